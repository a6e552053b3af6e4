"""Containers for the commands that run tasks without a job: `puzzles check` and `puzzles mine`."""

from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from puzzletune.core.sandbox import Sandbox
from puzzletune.core.stop import Stop
from puzzletune.sandbox.backend import open_sandbox
from puzzletune.sandbox.container import DockerBackend
from puzzletune.sandbox.settings import SandboxSettings


class Containers:
    def __init__(self, settings: SandboxSettings) -> None:
        """Raises SandboxError if no engine can run a sandbox."""
        self._limits, self.backend = settings.limits, DockerBackend(settings.image)
        self.backend.prepare()

    def open(self, **changes: Any) -> AbstractContextManager[Sandbox]:
        return open_sandbox(self.backend, replace(self._limits, **changes), Stop())
