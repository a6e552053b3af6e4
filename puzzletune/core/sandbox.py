"""Where an agent's commands run. It needs the standard library only."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

WORKSPACE = "/workspace"
OUTPUT_BYTES = 20_000
LENT_PYTHON = "/.puzzletune"
"""Where a task's own image, which may have no Python, is shown ours."""


@dataclass(frozen=True)
class Probe:
    """A command that succeeds once a service is ready."""

    command: Sequence[str]
    seconds: float
    """The time limit of one try."""
    patience: float
    """Seconds for all tries."""

    @classmethod
    def of(
        cls, test: Sequence[str], interval: float, timeout: float, start: float, retries: int
    ) -> "Probe | None":
        """The probe for the fields of Docker's health check. A zero stands for its default."""
        if not test:
            return None
        ways = {"CMD": list(test[1:]), "CMD-SHELL": ["sh", "-c", " ".join(test[1:])]}
        patience = start + (interval or 30) * ((retries or 3) + 1)
        return cls(ways.get(test[0], []), timeout or 30, max(patience, 30))


@dataclass(frozen=True)
class Storage:
    """What a container of a task has besides its image."""

    volumes: Mapping[str, str] = field(default_factory=dict)
    """The name of the shared volume at each path, perhaps with `:ro`."""
    archives: Sequence[bytes] = field(default=(), repr=False)
    """Tar archives to unpack at `/` before it starts."""


@dataclass(frozen=True)
class Service:
    """A container that runs beside a task's own. What is unset is as its image says."""

    name: str
    image: str
    context: Path | None
    build_options: Sequence[str]
    entrypoint: Sequence[str] | None
    command: Sequence[str] | None
    env: Mapping[str, str] = field(repr=False)
    user: str | None
    workdir: str | None
    storage: Storage
    health: Probe | None
    runs_once: bool
    """Whether it has to end before the next service starts."""
    terminal: bool


@dataclass(frozen=True)
class TaskImage:
    """How to get and start an image that a task brings. What is unset is as the image says."""

    context: Path | None = None
    """The folder to build it from. Without one, it is pulled."""
    build_seconds: float = 600
    user: str | None = None
    workdir: str | None = None
    build_options: Sequence[str] = ()
    """Further arguments for `docker build`."""
    entrypoint: Sequence[str] | None = None
    command: Sequence[str] | None = None
    """What the entry point is given to run in the background."""
    storage: Storage = Storage()
    services: Sequence[Service] = ()
    host_names: Sequence[str] = ()
    """The names by which it and its services know each other."""


@dataclass(frozen=True)
class SandboxSpec:
    cpus: float
    memory_mb: int
    pids: int
    disk_mb: int
    """The size of each of /workspace and /tmp."""
    env: Mapping[str, str] = field(default_factory=dict)
    mounts: Mapping[str, Path] = field(default_factory=dict)
    """Host files, folders or sockets to show read-only, by their path inside."""
    image: str | None = None
    """A Docker image to work in as it is: as root, writable, with its own /workspace."""
    network: bool = False
    """Docker only. An agent has one only if the user allows it."""
    task_image: TaskImage | None = None
    """If set, `image` keeps its own user, working folder and entry point, and needs no Python."""
    secrets: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The user's variables in a task's image, whose values no command's output may show."""

    @property
    def workdir(self) -> str:
        """Where commands start. For a task's image, it is known once the sandbox is open."""
        return (self.task_image and self.task_image.workdir) or WORKSPACE

    @property
    def python(self) -> list[str]:
        """The command that runs our own programs in the sandbox."""
        if not self.task_image:
            return ["python3"]
        loader = [f"{LENT_PYTHON}/lib/ld.so", "--library-path", f"{LENT_PYTHON}/lib"]
        return [*loader, f"{LENT_PYTHON}/bin/python3", "-X", "utf8"]


SMALLEST = SandboxSpec(cpus=1, memory_mb=256, pids=16, disk_mb=1)
"""The smallest sandbox, which is enough for a check of ours."""


@dataclass(frozen=True)
class CommandResult:
    output: str
    returncode: int
    timed_out: bool = False
    note: str = ""
    """What the sandbox did to the command, in words for the agent; empty if nothing."""


class Sandbox(ABC):
    """One isolated machine with bash, Python 3.8 or later, an empty /workspace and no network.

    A class of your own is made with a SandboxSpec, once for each rollout, and closed after it.
    If the machine itself fails, raise SandboxFault: the rollout then gets no score, not a zero.
    Relative paths start at /workspace.
    """

    def __init__(self, spec: SandboxSpec) -> None:
        self.spec = spec

    @abstractmethod
    def put(self, files: Mapping[str, bytes]) -> None:
        """Write files by path, and the folders above them. Those that begin with #! can be run."""

    @abstractmethod
    def get(self, path: str, limit: int) -> bytes:
        """The first `limit` bytes of a regular file; none if there is no such file."""

    @abstractmethod
    def run(self, command: str, timeout: float, limit: int = OUTPUT_BYTES) -> CommandResult:
        """Run bash in the workspace. Past `limit` bytes, the middle of the output is dropped."""

    def run_privileged(self, command: str, timeout: float) -> CommandResult:
        """Like `run`, with the right to read and write any user's files. Snapshots use it."""
        return self.run(command, timeout)

    @abstractmethod
    def collect(self, target: Path, first: Sequence[str] = ()) -> dict[str, str]:
        """End every process and copy the workspace to the new folder `target`.

        Only regular files are copied, those in `first` before any limit can be reached.
        Returns what was left out, with the reasons.
        """

    def close(self) -> None:  # noqa: B027 - a sandbox may hold nothing to release
        """Release the machine."""
