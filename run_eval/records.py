"""What is known of a rollout once it is over, as stored in `grade.json`."""

from typing import Any, Final, Literal

from pydantic import BaseModel, ConfigDict

FORMAT_VERSION: Final = 1

Ending = Literal[
    "submitted", "timeout", "step_limit", "cost_limit", "context_limit", "format_errors", "crashed"
]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True)


class Step(Stored):
    """One command of an agent. A reply that held no usable command has `command` None."""

    thought: str = ""
    command: str | None = None
    output: str = ""
    returncode: int | None = None
    timed_out: bool = False


class MilestoneResult(Stored):
    description: str
    value: str | None = None
    reached: bool | None = None
    """None if the milestone has no value to look for."""


class Grade(Stored):
    correct: bool | None
    """None if the rollout was not scored, because the infrastructure failed."""
    score: float | None
    """The reported score from 0 to 1. It never holds partial credit for a puzzle."""
    status: str
    """correct, wrong, no_answer or ambiguous; if not scored, what failed."""
    feedback: str
    answer: str | None = None
    """The final answer as it was read from the submission."""
    expected: str | None = None
    failure: str | None = None
    """The class of the failure: one of `run_eval.grading.diagnosis.FAILURES`."""
    credit: float | None = None
    """How far the rollout got, from 0 to 1. Only the search uses it."""
    milestones: tuple[MilestoneResult, ...] = ()
    details: dict[str, Any] = {}
    """Figures particular to a kind of task."""


class Rollout(Grade):
    format_version: Literal[1] = FORMAT_VERSION
    task: str
    arm: str
    run: int
    ended: Ending | None = None
    cost_usd: float | None = None
    """None if unknown."""
    seconds: float = 0.0
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    finished_at: str = ""
    agent_details: dict[str, Any] = {}
    """Figures particular to a kind of agent."""
    not_kept: dict[str, str] = {}
    """Files of the workspace that were not copied out, with the reasons."""
    earlier_grades: tuple[Grade, ...] = ()
