"""The task of a benchfile that names none: each loop's own goal, with nothing to check it by."""

from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from run_eval.records import Grade
from run_eval.report.wording import BY_CRITICS, CRITICS_ONLY
from run_eval.tasks.base import Attempt

if TYPE_CHECKING:
    from run_eval.rollout import Bench


@dataclass(frozen=True, eq=False)
class GoalTask:
    source: Path
    statement: str
    """The benchfile's label, for reports. No agent is told it."""

    kind = "goal"
    name = "verified-by-critics-only"
    rules = "Leave your work in the workspace, and say in your last reply what you did."
    files = MappingProxyType[str, bytes]({})
    family = difficulty = None
    images = deliverables = secrets = ()
    key_digest = explanation = ""

    def grade(self, attempt: Attempt, bench: "Bench") -> Grade:
        verified = attempt.ended == "submitted"  # A loop ends so when, and only when, it is.
        return Grade(
            correct=verified,
            score=float(verified),
            status="correct" if verified else "wrong",
            feedback=f"The loop {'was verified' if verified else 'halted'}. {CRITICS_ONLY}",
            details={"verified_by": BY_CRITICS},
        )
