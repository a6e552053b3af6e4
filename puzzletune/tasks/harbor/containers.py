"""The containers of a task: what to ask of a sandbox, and how to make one ready."""

import shlex
import time
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from puzzletune.core.sandbox import Sandbox, TaskImage
from puzzletune.errors import InputError, SandboxFault
from puzzletune.sandbox.image import ImageSandbox
from puzzletune.tasks.harbor.compose import Compose
from puzzletune.tasks.harbor.config import EnvironmentSection, Healthcheck
from puzzletune.tasks.harbor.folders import archive_of, folder_digest
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.rewards import LOGS

ARTIFACTS = "/logs/artifacts"
DOCKERFILE = "Dockerfile"


@dataclass(frozen=True)
class Container:
    task: str
    settings: EnvironmentSection
    folder: Path
    """Holds its Dockerfile and its Compose file, or else files for its working folder."""
    user: str | None
    permissions: Permissions

    @cached_property
    def digest(self) -> str:
        return folder_digest(self.folder)

    @cached_property
    def outline(self) -> Compose:
        """The Compose file, read without the variables of the host."""
        return Compose.read(self.folder, lambda name, required: self.settings.env.get(name))

    @property
    def has_image(self) -> bool:
        main = self.outline.main
        return bool(self.settings.docker_image or self._has_dockerfile or main.build or main.image)

    @property
    def image(self) -> str:
        return str(self.spec(network=False)["image"])

    def spec(self, network: bool) -> dict[str, Any]:
        """Changes to a SandboxSpec. Raises InputError if it needs a variable that it lacks."""
        settings, compose = self.settings, self._compose
        main, services = compose.main, compose.services()
        # A built image is named after its files, so it is built once and is never stale.
        image, context, options = f"puzzletune-task:{self.digest}", None, []
        if settings.docker_image:
            image = settings.docker_image
        elif main.build:
            image, context = compose.image(main.build), compose.context(main.build)
            options = compose.build_options(main.build)
        elif self._has_dockerfile or not main.image:
            context = self.folder
        else:
            image = main.image
        env = compose.env(main) | self._env
        given = [*env.values(), *(value for each in services for value in each.env.values())]
        secrets = self.permissions.secrets.items()
        limits = {"cpus": settings.cpus, "memory_mb": settings.memory_mb or settings.memory}
        return {
            "image": image,
            "task_image": TaskImage(
                context,
                settings.build_timeout_sec,
                self.user or main.user,
                settings.workdir or main.working_dir,
                options,
                main.entrypoint,
                main.command,
                compose.storage(main),
                services,
                compose.host_names(),
            ),
            "env": env,
            "secrets": {name: v for name, v in secrets if any(v in text for text in given)},
            "network": network,
            **{key: value for key, value in limits.items() if value},
        }

    def set_up(self, sandbox: Sandbox, watched: Collection[str] = ()) -> ImageSandbox:
        box = as_image_sandbox(sandbox)
        box.make_folders({"/logs": 0o755, "/logs/agent": 0o777, ARTIFACTS: 0o777, LOGS: 0o777})
        if self.folder.is_dir() and not (self._has_dockerfile or self.outline.path.is_file()):
            box.unpack(archive_of(self.folder), box.spec.workdir, self.user)
        for check in (self._compose_healthcheck, self.settings.healthcheck):
            if problem := health_problem(box, check, None):
                raise SandboxFault(problem)
        box.begin_work(watched)
        return box

    @property
    def _has_dockerfile(self) -> bool:
        return (self.folder / DOCKERFILE).is_file()

    @property
    def _env(self) -> dict[str, str]:
        return self.permissions.resolve(self.settings.env, self.task)

    @cached_property
    def _compose(self) -> Compose:
        def lookup(name: str, required: bool) -> str | None:
            if name in self.settings.env:
                return self._env[name]
            return self.permissions.value_of(name, self.task, required=required)

        compose = Compose.read(self.folder, lookup)
        compose.check()
        return compose

    @property
    def _compose_healthcheck(self) -> Healthcheck | None:
        if not ((probe := self._compose.main.healthcheck.probe) and probe.command):
            return None
        return Healthcheck(
            command=shlex.join(probe.command),
            timeout_sec=probe.seconds,
            start_period_sec=probe.patience,
            start_interval_sec=0.5,
            retries=1,
        )


def as_image_sandbox(sandbox: Sandbox | None) -> ImageSandbox:
    if not isinstance(sandbox, ImageSandbox):
        raise InputError("Harbor tasks need Docker. Use --sandbox docker.")
    return sandbox


def health_problem(box: ImageSandbox, check: Healthcheck | None, user: str | None) -> str:
    """Waits until the check passes. As in Docker, failures count only after the start period."""
    if not check:
        return ""
    counts_from, failures = time.monotonic() + check.start_period_sec, 0
    while (result := box.run_as(user, check.command, check.timeout_sec)).returncode:
        starting = time.monotonic() < counts_from
        failures += not starting
        if failures >= max(check.retries, 1):
            return f"The healthcheck `{check.command:.100}` failed. {result.output.strip()[-300:]}"
        pause = check.start_interval_sec if starting else check.interval_sec
        box.run(f"sleep {pause:f}", pause + 1)  # In the sandbox, where a stop can end it.
    return ""
