"""A task, and what its grader is given."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from pathlib import Path
from types import MappingProxyType
from typing import Any, ClassVar, Literal, Protocol, Self, TypeVar, cast

from puzzletune.core.job_settings import GradingSettings
from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.records import Ending, Grade, Step
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.stop import Stop
from puzzletune.errors import InputError
from puzzletune.plugins import reference_to

WORKSPACE_COPY = "workspace"

Value = TypeVar("Value")
Verification = Literal["files", "fresh_sandbox", "live_sandbox"]
OpenSandbox = Callable[..., AbstractContextManager[Sandbox]]
"""Opens a sandbox with changes to its SandboxSpec, as `GradingContext.sandbox` does."""


@dataclass(frozen=True)
class Attempt:
    """What an agent left behind. All of it is untrusted: never run it on the host."""

    folder: Path
    """The rollout's folder. A grader may keep what it compared in `grade/` there."""
    steps: Sequence[Step]
    ended: Ending
    not_kept: Mapping[str, str] = field(default_factory=dict)
    """Files that were not copied out of the sandbox, with the reasons."""
    sandbox: Sandbox | None = None
    """The sandbox that the task's `verification` asks for; None for `files`."""

    @property
    def workspace(self) -> Path:
        """A copy of the regular files that the agent left."""
        return self.folder / WORKSPACE_COPY


@dataclass(frozen=True)
class Flaws:
    """What `puzzletune puzzles check` finds wrong with a task."""

    problems: Sequence[str] = ()
    warnings: Sequence[str] = ()
    shown: str = ""
    """What running the task has shown, if it has no problems."""


class GradingContext(Protocol):
    """What the job lends a grader."""

    @property
    def grading(self) -> GradingSettings: ...

    @property
    def stop(self) -> Stop:
        """Tells a grader that waits when the job ends."""

    def sandbox(self, **changes: Any) -> AbstractContextManager[Sandbox]:
        """An empty sandbox with the job's limits, and with `changes` to its SandboxSpec."""

    def judge(self) -> ModelSpec | None:
        """The judge's model, checked and ready to call; None without `--judge`."""

    def session(self, journal: Path) -> Session:
        """A session for calls of the judge, whose replies are kept in the file `journal`."""

    def watching(self, name: str, version: str) -> AbstractContextManager[None]:
        """Goes around grading code that may pay for something outside a session."""


class Stage(Protocol):
    """One of several parts of a task, which are done in turn in one sandbox and graded there."""

    @property
    def task(self) -> "Task":
        """What the agent is given, in a new conversation."""

    @property
    def time_limit(self) -> float | None: ...

    def begin(self, sandbox: Sandbox) -> str:
        """Makes the sandbox ready. If the work so far does not allow that, returns why."""

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade: ...

    def lets_go_on(self, grade: Grade) -> bool: ...


class Task(ABC):
    """Something for an agent to do, and the way to grade it.

    A class of your own needs a `name` and a `statement` on each task, `load_all` and `grade`.
    The other attributes have defaults.
    """

    name: str
    """Unique among the tasks, and usable as a folder's name."""
    statement: str
    """What the agent is told to do."""

    verification: ClassVar[Verification] = "files"
    """`grade` gets no sandbox, a fresh one that holds the agent's files, or the agent's own.

    The agent's own is not stored, so `puzzletune grade` leaves such a task's grades as they are.
    """
    environment: Mapping[str, Any] = MappingProxyType({})
    """Changes to the SandboxSpec of its sandboxes, such as `image` or `memory_mb`."""
    metered: ClassVar[bool] = False
    """True if a `grade` of your own pays for nothing outside `context.session`.

    Else a connection or process of its own makes the job's cost unknown.
    """
    kind: ClassVar[str] = "plugin"
    """A label for listings."""
    source: Path | None = None
    """The folder or table that it was read from, if any."""
    rules: str = ""
    """How to submit. The agent is told it, and no search may change it."""
    files: Mapping[str, bytes] = MappingProxyType({})
    """The workspace at the start."""
    images: Sequence[str] = ()
    """The paths in `files` of the images that the model has to see."""
    deliverables: Sequence[str] = ()
    """The files to copy out of the workspace before any other."""
    family: str | None = None
    difficulty: str | None = None
    size: int = 0
    """Any measure of its work. `--smoke` takes the smallest of the easy tasks."""
    date: datetime | None = None
    """When it arose, with a time zone. `--split-by-date` holds out the latest tasks."""
    time_limit: float | None = None
    """Seconds for the agent, if that is less than the arm's `timeout`."""
    stages: Sequence[Stage] = ()
    """The parts that are done and graded in the task's place. `total` joins their grades."""
    setup_digest: str = ""
    """Any text that changes when the agent would be given something else, `files` aside."""
    cells_digest: str = ""
    """Any text that changes when a `cell` outside the statement would."""
    key_digest: str = ""
    """Any text that changes when the grading would, so that a resumed job notices."""
    explanation: str = ""
    """The worked solution, which only reflection and the judge see."""
    secrets: Sequence[str] = ()
    """Answers and intermediate values, which no evolved prompt may carry."""
    hidden_texts: Sequence[str] = ()
    """The files of its solution and tests, from which no evolved text may copy a line."""

    label: str | None = None
    """The task's answer, if many tasks share it and the statement is all that it takes.

    A prompt may show such a task as an example.
    """
    duplicate_key: str | None = None
    """Tasks that share it ask the same thing, so a split keeps them on one side."""
    question_and_key: tuple[str, str] | None = None
    """All that it asks, and its key, if both are plain text.

    Its near copies then stay on its side of a split, and no prompt that quotes it is scored on it.
    """
    group: str | None = None
    """Tasks that share it stay on one side of a split, as the messages of one customer should."""
    read_with: Mapping[str, str] = MappingProxyType({})
    """The settings that it takes to load this task again from its `source`."""

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"  # DSPy logs it, so it holds no answer.

    @property
    def inputs(self) -> dict[str, Any]:
        """The `row` that a program gets: a fresh copy, with nothing that gives away the answer."""
        return {"name": self.name, "statement": self.statement, "files": dict(self.files)}

    def cell(self, column: str) -> str:
        """What a prompt's placeholder for that column is filled with."""
        return ""

    @classmethod
    def load_all(cls) -> Iterable[Self]:
        """The tasks that `--puzzles module:Class` stands for."""
        raise InputError(f"{reference_to(cls)} has no tasks. Give it the class method `load_all`.")

    def prepare(self, context: GradingContext) -> None:  # noqa: B027 - most tasks need nothing
        """Prepares the task once, before anything is paid. Raise InputError if it cannot run."""

    def set_up(self, sandbox: Sandbox) -> None:  # noqa: B027 - most tasks need only their files
        """Sets up the agent's new sandbox, before any file is put in."""

    def check(self, context: GradingContext) -> None:  # noqa: B027 - most tasks need no check
        """Raises RolloutFault, before an agent is paid, if its work could not be graded."""

    @abstractmethod
    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        """Grades the work. Raise RolloutFault if grading itself fails, to give no score."""

    def total(self, grades: Sequence[Grade]) -> Grade:
        """The task's grade, from those of the stages that were reached."""
        return grades[-1]

    def flaws_when_read(self) -> Flaws:
        """What is wrong with the files of a task that loads."""
        return Flaws()

    def flaws_when_run(self, open_sandbox: OpenSandbox, grading_network: bool) -> Flaws:
        """What only a sandbox can show to be wrong with a `live_sandbox` task."""
        return Flaws()


def submission_rule(file: str) -> str:
    return f"Write only your final answer to {file}."


def derived(compute: Callable[[Any], Value]) -> Value:
    """`cached_property`, typed so that it may override one of a Task's plain attributes."""
    return cast(Value, cached_property(compute))
