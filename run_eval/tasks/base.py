"""What the runner needs of any kind of task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from run_eval.records import Ending, Grade, Step, Stored

if TYPE_CHECKING:
    from run_eval.rollout import Bench


class Milestone(Stored):
    description: str
    value: str | None = None


@dataclass(frozen=True)
class Attempt:
    """What an agent left behind. All of it is untrusted."""

    folder: Path
    """The rollout's folder, which holds `workspace/`."""
    steps: Sequence[Step]
    ended: Ending
    not_kept: Mapping[str, str] = field(default_factory=dict)


class Task(Protocol):
    """Holds its content, so that it can be tried on a machine that lacks its folder."""

    @property
    def kind(self) -> str: ...

    @property
    def name(self) -> str: ...

    @property
    def source(self) -> Path:
        """The folder that it was read from."""

    @property
    def family(self) -> str | None: ...

    @property
    def difficulty(self) -> str | None: ...

    @property
    def statement(self) -> str:
        """What the agent is told to do, without the submission rules."""

    @property
    def rules(self) -> str:
        """How to submit. No search may change it."""

    @property
    def files(self) -> Mapping[str, bytes]:
        """The workspace at the start."""

    @property
    def images(self) -> Sequence[str]:
        """Those of `files` that the model has to see."""

    @property
    def deliverables(self) -> Sequence[str]:
        """The files to copy out of the workspace before any other."""

    @property
    def key_digest(self) -> str:
        """Changes when the grading would."""

    @property
    def explanation(self) -> str:
        """The worked solution, for reflection; empty if there is none."""

    @property
    def secrets(self) -> Sequence[str]:
        """Answers and intermediate values, which no prompt may carry."""

    def grade(self, attempt: Attempt, bench: "Bench") -> Grade:
        """Grade, and write what was compared into `grade/` of the attempt's folder."""
