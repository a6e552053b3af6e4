"""A backend starts sandboxes of one kind."""

from contextlib import AbstractContextManager, closing
from typing import Protocol

from puzzletune.core.sandbox import Sandbox, SandboxSpec
from puzzletune.core.stop import Stop


class Backend(Protocol):
    name: str

    def prepare(self) -> None:
        """Do the slow, one-off work, such as building the image. Raises SandboxError."""

    def fetch(self, image: str) -> None:
        """Make an image ready for `SandboxSpec.image`. Raises SandboxFault."""

    def open(self, spec: SandboxSpec, stop: Stop) -> AbstractContextManager[Sandbox]:
        """A fresh sandbox, gone when the context ends. Raises SandboxFault."""


def open_sandbox(
    backend: Backend, spec: SandboxSpec, stop: Stop
) -> AbstractContextManager[Sandbox]:
    """Gets the image first, if the spec names one."""
    if spec.image and not spec.task_image:  # A backend gets a task's image as it opens it.
        backend.fetch(spec.image)
    return backend.open(spec, stop)


class PluginBackend:
    """Starts sandboxes of a user's own class."""

    def __init__(self, name: str, kind: type[Sandbox]) -> None:
        self.name, self._kind = name, kind

    def prepare(self) -> None:
        """The class has no step of its own for this: its first sandbox does the one-off work."""

    def fetch(self, image: str) -> None:
        """The class finds the image in the SandboxSpec of each sandbox that needs it."""

    def open(self, spec: SandboxSpec, stop: Stop) -> AbstractContextManager[Sandbox]:
        stop.check()
        return closing(self._kind(spec))
