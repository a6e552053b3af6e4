"""`--fail-if`, which turns a verdict into an exit code for CI."""

from collections.abc import Sequence
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

from puzzletune.text.console import say

if TYPE_CHECKING:
    from puzzletune.stats.comparison import Comparison

GATE_FAILED = 3


class Condition(StrEnum):
    WORSE = "worse"
    NOT_IMPROVED = "not-improved"


FailIf = Annotated[
    Condition | None,
    typer.Option(
        metavar="|".join(Condition),
        help="Exit with 3 if this holds for a challenger on these tasks, or if the comparison "
        "is unfinished or a mock.",
    ),
]


def enforce(
    condition: Condition | None,
    comparisons: Sequence["Comparison"],
    *,
    complete: bool = True,
    mock: bool = False,
    critics_only: bool = False,
    unchanged: bool = False,
) -> None:
    """Exits if `condition` holds. A search that left the baseline `unchanged` is not worse."""
    if not condition:
        return
    if mock:
        reasons = ["a mock is no result"]
    elif not complete:
        reasons = ["the comparison is unfinished"]
    elif critics_only:
        reasons = ["no check graded the work, only a loop's own critics"]
    elif unchanged:
        reasons = ["the search kept the baseline"] * (condition is Condition.NOT_IMPROVED)
    elif not comparisons or not all(each.tasks for each in comparisons):
        reasons = ["there are no checked tasks on which the arms can be compared"]
    else:
        reasons = [reason for each in comparisons if (reason := _fault(condition, each))]
    if reasons:
        say(f"Failed --fail-if {condition}: {'; '.join(reasons)}.", "red")
        raise typer.Exit(GATE_FAILED)


def _fault(condition: Condition, result: "Comparison") -> str | None:
    if result.direction == "worse":
        return f"{result.challenger} is worse than {result.baseline}"
    if result.too_small and (result.difference or 0) < 0:
        return f"{result.challenger} scored lower, and the test is too small to show any loss"
    improved = result.on_these_tasks and result.on_these_tasks.verdict == "improved"
    if condition is Condition.NOT_IMPROVED and not improved:
        return f"{result.challenger} is not shown to beat {result.baseline} on these tasks"
    return None
