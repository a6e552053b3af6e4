"""Results as tables on stdout."""

import difflib

from rich import box
from rich.table import Table

from run_eval.console import dollars, duration, printable, show, stdout
from run_eval.report.comparison import Comparison
from run_eval.report.search_record import OptimizeResult
from run_eval.report.summary import Summary


def percent(rate: float | None) -> str:
    return "n/a" if rate is None else f"{rate:.1%}"


def show_summary(summary: Summary) -> None:
    per_task = Table("Task", *summary.arms, box=box.SIMPLE_HEAD)
    for task in summary.tasks:
        figures = [arm.tasks.get(task) for arm in summary.arms.values()]
        per_task.add_row(
            printable(task), *(f"{f.passed}/{f.rollouts}" if f else "" for f in figures)
        )
    stdout.print(per_task)
    columns = ("Arm", "Pass rate", "Solved at least once", "Mean time", "Mean cost", "Unscored")
    totals = Table(*columns, box=box.SIMPLE_HEAD)
    for name, arm in summary.arms.items():
        totals.add_row(
            name,
            f"{percent(arm.pass_rate)} ({arm.passed}/{arm.rollouts})",
            f"{arm.solved_at_least_once}/{arm.tasks_scored}",
            duration(arm.mean_seconds),
            dollars(arm.mean_cost_usd),
            str(arm.unscored),
        )
    stdout.print(totals)
    show(f"Total cost: {dollars(summary.cost_usd)}")


def show_comparison(comparison: Comparison) -> None:
    if comparison.difference is not None:
        low, high = comparison.interval
        show(
            f"Paired difference: {comparison.difference * 100:+.1f} points "
            f"(95% interval {low * 100:+.1f} to {high * 100:+.1f})"
        )
    show(comparison.sentence, "bold")


def show_result(result: OptimizeResult) -> None:
    before, after = result.baseline_prompt.splitlines(), result.best_prompt.splitlines()
    for line in difflib.unified_diff(before, after, "baseline", "best", lineterm=""):
        show(line, {"+": "green", "-": "red"}.get(line[0]))
    show(
        f"\nSearch ({result.strategy}): {result.search_rollouts} rollouts, "
        f"{result.reflection_calls} reflection calls. {result.stop_reason}"
    )
    show(f"Total cost: {dollars(result.cost_usd)}")
    if result.held_out:
        show(
            f"Held-out pass rate: baseline {percent(result.baseline_rate)}, "
            f"best {percent(result.best_rate)}"
        )
    if result.comparison:
        show_comparison(result.comparison)
    else:
        show(result.sentence, "bold")
