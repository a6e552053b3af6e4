"""The steps of a rollout, and its grade."""

from collections.abc import Sequence
from typing import Any, Final, Literal

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION: Final = 1

Ending = Literal[
    "submitted", "timeout", "step_limit", "cost_limit", "context_limit", "format_errors", "crashed"
]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Step(Stored):
    """One command of an agent. A reply that held no usable command has `command` None.

    In a program it is one call of a model or a tool: `command` shows the call with its inputs,
    and `output` what came back.
    """

    thought: str = ""
    """What the model wrote beside the command."""
    reasoning: str = ""
    """What a reasoning model thought before it wrote that."""
    command: str | None = None
    output: str = ""
    returncode: int | None = None
    timed_out: bool = False
    component: str | None = None
    """In a program, the name of the text that instructed this step, if that is known."""


class MilestoneResult(Stored):
    description: str
    value: str | None = None
    reached: bool | None = None
    """Whether the rollout reached it; None if the milestone has no value to look for."""


class Grade(Stored):
    correct: bool | None
    """Whether it passed; None if it was not scored, because the infrastructure failed."""
    score: float | None
    """The reported score from 0 to 1. It never holds partial credit for a puzzle."""
    status: str
    """correct, wrong, no_answer or ambiguous; if not scored, what failed."""
    feedback: str
    answer: str | None = None
    """The final answer as it was read from the submission."""
    expected: str | None = None
    failure: str | None = None
    """The class of the failure: one of `puzzletune.tasks.credit.FAILURES`."""
    credit: float | None = None
    """How far the rollout got, from 0 to 1. Only the search uses it."""
    milestones: tuple[MilestoneResult, ...] = ()
    details: dict[str, Any] = {}
    """Figures particular to a kind of task."""

    @classmethod
    def of(cls, score: float, feedback: str = "") -> "Grade":
        """The grade for a score from 0 to 1, where only 1 passes. Reflection reads `feedback`."""
        if not 0 <= score <= 1:
            raise ValueError(f"A score must be from 0 to 1, not {score}.")
        status = "correct" if score == 1 else "wrong"
        return Grade(correct=score == 1, score=float(score), status=status, feedback=feedback)


def total_cost(costs: Sequence[float | None]) -> float | None:
    """The sum of the costs, or None if any is unknown: a partial sum would pass for the total."""
    return None if None in costs else round(sum(filter(None, costs)), 10)
