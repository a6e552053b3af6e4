"""The task of a benchfile that names none: each loop's own goal, with nothing to check it by."""

from dataclasses import dataclass, field
from pathlib import Path

from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext, Task
from puzzletune.report.wording import BY_CRITICS, CRITICS_ONLY


@dataclass(frozen=True, eq=False, repr=False)
class GoalTask(Task):
    source: Path = field()
    statement: str
    """The benchfile's label, for reports. No agent is told it."""

    kind = "goal"
    name = "verified-by-critics-only"
    rules = "Leave your work in the workspace, and say in your last reply what you did."

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        verified = attempt.ended == "submitted"  # A loop ends so when, and only when, it is.
        return Grade(
            correct=verified,
            score=float(verified),
            status="correct" if verified else "wrong",
            feedback=f"The loop {'was verified' if verified else 'halted'}. {CRITICS_ONLY}",
            details={"verified_by": BY_CRITICS},
        )
