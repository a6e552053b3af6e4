"""A bench's result, or its dry run, as tables on stdout."""

from collections.abc import Callable, Sequence

from rich import box
from rich.table import Column, Table

from puzzletune.bench.job import BenchOutline, BenchResult
from puzzletune.commands.estimate import show_estimate
from puzzletune.report.findings import Report
from puzzletune.report.terminal import show_banners, show_comparison, show_errors
from puzzletune.report.wording import percent
from puzzletune.text.console import show, stdout
from puzzletune.text.wording import count, dollars, duration

_ROWS: Sequence[tuple[str, str, Callable[[float], str]]] = (
    ("Runs", "n", str),
    ("True pass rate (checks)", "true_pass_rate", percent),
    ("Mean score (checks)", "mean_score", "{:.2f}".format),
    ("Verified by the loop", "pass_rate", percent),
    ("False approvals, of verified", "false_approval_rate", percent),
    ("Mean iterations", "mean_iterations", "{:.1f}".format),
    ("Iterations to verified", "mean_iterations_to_verified", "{:.1f}".format),
    ("Mean cost", "cost_mean_usd", dollars),
    ("Median cost", "cost_median_usd", dollars),
    ("p90 cost", "cost_p90_usd", dollars),
    ("Wasted executor cost", "mean_wasted_executor_cost_usd", dollars),
    ("Wasted fraction", "wasted_fraction_mean", percent),
    ("Mean time", "wall_ms_mean", lambda milliseconds: duration(milliseconds / 1000)),
)


def show_bench(result: BenchResult, report: Report) -> None:
    show(f"{result.name}: {result.task}", "bold")
    show_banners(*result.banners)
    columns = [
        Column(f"{c.id}\n{c.mode}", justify="right", overflow="fold") for c in result.configs
    ]
    table = Table("", *columns, box=box.SIMPLE_HEAD)
    for title, key, write in _ROWS:
        values = [getattr(config.stats, key) for config in result.configs]
        if key.startswith("cost"):
            table.add_row(title, *map(dollars, values))
        elif any(value is not None for value in values):
            table.add_row(title, *("n/a" if value is None else write(value) for value in values))
    stdout.print(table)
    show_errors(report)
    show(f"A ranking, not a test: {result.verdict}" if len(result.configs) > 1 else result.verdict)
    for note in result.notes:
        show(f"Note: {note}", "yellow")
    if result.paired:
        show("\nBy the checks, paired over tasks:")
    for comparison in result.paired:
        show_comparison(comparison)
    show(f"Really spent: {dollars(result.spent_usd)}")


def show_outline(outline: BenchOutline) -> None:
    show(f"{outline.name}: {count(outline.repeat, 'run')} of {', '.join(outline.tasks)}", "bold")
    show_banners(*outline.banners)
    for config in outline.configs:
        rail = config.cost_rail_usd
        limit = "no cost limit" if rail is None else f"cost limits add up to {dollars(rail)}"
        models = ", ".join(config.models) or "no model"
        show(f"{config.id} ({config.mode}): {count(config.rollouts, 'rollout')}, {models}, {limit}")
    show_estimate(outline.estimate)
