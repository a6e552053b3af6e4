"""The containers of a task: what to ask of a sandbox, and how to make one ready."""

import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from puzzletune.core.errors import InputError, SandboxFault
from puzzletune.core.sandbox import Sandbox, TaskImage
from puzzletune.sandbox.image import ImageSandbox
from puzzletune.tasks.harbor.config import Environment, Healthcheck
from puzzletune.tasks.harbor.folders import archive_of, folder_digest
from puzzletune.tasks.harbor.rewards import LOGS

ARTIFACTS = "/logs/artifacts"
DOCKERFILE = "Dockerfile"

OpenSandbox = Callable[..., AbstractContextManager[Sandbox]]
"""Takes changes to a SandboxSpec, as `GradingContext.sandbox` does."""


@dataclass(frozen=True)
class Container:
    settings: Environment
    folder: Path
    """Holds its Dockerfile, or files for its working folder."""
    user: str | None

    @cached_property
    def digest(self) -> str:
        return folder_digest(self.folder)

    @property
    def image(self) -> str:
        """A built image is named after its files, so it is built once and is never stale."""
        return self.settings.docker_image or f"puzzletune-task:{self.digest}"

    def spec(self, env: dict[str, str], *, network: bool) -> dict[str, Any]:
        """Changes to a SandboxSpec."""
        settings = self.settings
        context = None if settings.docker_image else self.folder
        limits = {"cpus": settings.cpus, "memory_mb": settings.memory_mb or settings.memory}
        return {
            "image": self.image,
            "task_image": TaskImage(
                context, settings.build_timeout_sec, self.user, settings.workdir
            ),
            "env": env,
            "network": network,
            **{key: value for key, value in limits.items() if value},
        }

    def set_up(self, sandbox: Sandbox) -> ImageSandbox:
        box = as_image_sandbox(sandbox)
        box.make_folders({"/logs": 0o755, "/logs/agent": 0o777, ARTIFACTS: 0o777, LOGS: 0o777})
        if self.folder.is_dir() and not (self.folder / DOCKERFILE).is_file():
            box.unpack(archive_of(self.folder), box.spec.workdir, self.user)
        if self.settings.healthcheck:
            _wait_until_healthy(box, self.settings.healthcheck)
        box.begin_work()
        return box


def as_image_sandbox(sandbox: Sandbox | None) -> ImageSandbox:
    if not isinstance(sandbox, ImageSandbox):
        raise InputError("Harbor tasks need Docker. Use --sandbox docker.")
    return sandbox


def _wait_until_healthy(box: ImageSandbox, check: Healthcheck) -> None:
    """Failures count only after the start period, as in Docker."""
    counts_from, failures = time.monotonic() + check.start_period_sec, 0
    while (result := box.run_as(None, check.command, check.timeout_sec)).returncode:
        starting = time.monotonic() < counts_from
        failures += not starting
        if failures >= max(check.retries, 1):
            raise SandboxFault(
                f"The healthcheck `{check.command:.100}` failed. {result.output.strip()[-300:]}"
            )
        pause = check.start_interval_sec if starting else check.interval_sec
        box.run(f"sleep {pause:f}", pause + 1)  # In the sandbox, where a stop can end it.
