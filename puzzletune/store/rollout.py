"""What is stored of one rollout: `grade.json`, and the trajectory beside it."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from pydantic import Field, field_validator

from puzzletune.core.records import FORMAT_VERSION, Ending, Grade, Step, Stored
from puzzletune.core.task import WORKSPACE_COPY
from puzzletune.files.disk import read_if_intact, write_json
from puzzletune.store.trace import steps_of
from puzzletune.store.workspace import listing_digest
from puzzletune.text.digest import digest

GRADE = "grade.json"
TRAJECTORY = "trajectory.json"
NO_SUBMISSION = "no_submission"
"""A key in the `agent_details` of a program that failed before it returned an answer."""
WORK = "work.json"
_WORK_OF_EARLIER_RELEASES = "ungraded.json"


class Resume(Stored):
    """One time that a stopped rollout went on."""

    after_replies: int
    source: str
    """What its sandbox was made from: a `snapshot`, its `commands` run again, or the `start`."""
    may_have_lost: str

    @property
    def sentence(self) -> str:
        lost = f"may have lost {self.may_have_lost}" if self.may_have_lost else "lost nothing"
        return f"After {self.after_replies} replies, from its {self.source}; {lost}."


class Rollout(Grade):
    format_version: Literal[1] = FORMAT_VERSION
    task: str
    arm: str
    run: int
    group: str | None = Field(default=None, exclude=True)
    """The first of the tasks that count as one with its own. Its batch fills that in."""
    ended: Ending | None = None
    cost_usd: float | None = None
    """None if unknown."""
    seconds: float = 0.0
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    replies_digest: str | None = None
    """A hash that is equal for two runs in which the model said the same; None if unknown."""
    finished_at: str = ""
    agent_details: dict[str, Any] = {}
    """Figures particular to a kind of agent."""
    not_kept: dict[str, str] = {}
    """Files of the workspace that were not copied out, with the reasons."""
    unchanged_files: tuple[str, ...] = ()
    """Large files of the task that the agent left as they were. `workspace/` does without them."""
    resumes: tuple[Resume, ...] = ()
    earlier_grades: tuple[Grade, ...] = ()


class _FinishedWork(Stored):
    """An agent's finished run, from which it can be graded again if `grade.json` is lost."""

    format_version: Literal[1] = FORMAT_VERSION
    setup: str
    """The digest of the arm and task, which may be corrected while nothing has a score."""
    facts: dict[str, Any]
    """The fields of its Rollout that do not come from grading."""
    listing: str | None = None

    @field_validator("facts")
    @classmethod
    def _fit_a_rollout(cls, facts: dict[str, Any]) -> dict[str, Any]:
        others = dict(Grade.of(0)) | {"task": "", "arm": "", "run": 1}
        if facts.keys() & others.keys() or not facts.keys() >= {"ended", "not_kept"}:
            raise ValueError("these are not the facts of a run")
        Rollout.model_validate(others | facts)
        return facts


def keep_work(rollout_folder: Path, setup: str, facts: dict[str, Any], *, sync: bool) -> None:
    listing = listing_digest(rollout_folder, ())
    write_json(
        rollout_folder / WORK, _FinishedWork(setup=setup, facts=facts, listing=listing), sync=sync
    )


def finished_work(rollout_folder: Path, setup: str) -> dict[str, Any]:
    """The facts of a finished run whose workspace is still whole; empty if there is none."""
    work = read_if_intact(rollout_folder / WORK, _FinishedWork) or read_if_intact(
        rollout_folder / _WORK_OF_EARLIER_RELEASES, _FinishedWork
    )
    if not work or work.setup != setup or not (rollout_folder / WORKSPACE_COPY).is_dir():
        return {}
    listing = listing_digest(rollout_folder, work.facts.get("unchanged_files", ()))
    return work.facts if work.listing in (None, listing) else {}


def replies_digest(steps: Sequence[Step], answer: str | None, output_tokens: int) -> str | None:
    """A hash of what the model said. The tokens stand for replies that no step shows.

    Outputs of commands may hold a time, so only the last one counts: for a command-line agent,
    that is all it printed.
    """
    if not (steps or answer or output_tokens):
        return None
    said = [text for step in steps for text in (step.reasoning, step.thought, step.command)]
    said += [steps[-1].output if steps else "", answer]
    return digest({"said": [(text or "").split() for text in said], "tokens": output_tokens})


def read_steps(rollout_folder: Path) -> list[Step]:
    """A rollout's steps; none if the trajectory is damaged or was deleted to save space."""
    try:
        return steps_of(json.loads((rollout_folder / TRAJECTORY).read_bytes()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return []
