"""Results as tables on stdout."""

import difflib
from collections.abc import Iterable, Sequence

import rich.table
from rich import box

from puzzletune.report import search_tables, tables
from puzzletune.report.cautions import cautions, mock_banner, set_aside_notes
from puzzletune.report.error_tables import error_lines
from puzzletune.report.findings import Report
from puzzletune.report.prompts import headline_diffs
from puzzletune.report.result import OptimizeResult
from puzzletune.report.summary import Summary, first_notes, mock_arms
from puzzletune.report.unread import UNREAD_LEAD
from puzzletune.report.wording import EARLIER_TEST, percent
from puzzletune.stats.comparison import Comparison
from puzzletune.store.handover import CHALLENGER
from puzzletune.store.search import BEST, CauseRecord, RuleRecord
from puzzletune.text.console import printable, show, stdout
from puzzletune.text.wording import count, dollars

_MOST_ROWS = 120
_MOST_CAUSES = 5


def show_summary(summary: Summary, report: Report) -> None:
    """The folder's `report` adds where the arms fail."""
    first = first_notes(summary.arms)
    show_banners(mock_banner(mock_arms(summary.arms)), *first)
    show_table(tables.tasks_table(summary.arms))
    show_table(tables.arms_table(summary.arms))
    show_errors(report)
    show(f"Total cost: {dollars(summary.cost_usd)}")
    notes = [*set_aside_notes(summary.set_aside), *cautions(summary.arms, summary.comparisons)]
    _show_verdicts(summary.comparisons, notes, first)


def show_report(report: Report) -> None:
    first = first_notes(report.arms)
    show_banners(report.mock_banner, *first)
    show_table(tables.tasks_table(report.arms))
    show_table(tables.arms_table(report.arms))
    show_table(tables.loops_table(report.arms))
    if report.search:
        _show_rules_and_causes(report.search.rules, report.search.unmended)
        show(search_tables.search_line(report.search))
    show_errors(report)
    show(tables.cost_line(report))
    show_banners(report.stopped)
    if report.headline_is_a_comparison:
        _show_verdicts(report.comparisons, report.notes, first)
        return
    _show_verdicts((), report.notes, first)
    for comparison in report.comparisons:
        show(EARLIER_TEST + comparison.sentence)
    show(report.sentence, "bold")


def show_errors(report: Report) -> None:
    for line in error_lines(report):
        show(line)


def show_table(table: tables.TextTable) -> None:
    if not table.rows:
        return
    columns = (rich.table.Column(printable(name), overflow="fold") for name in table.columns)
    drawn = rich.table.Table(*columns, box=box.SIMPLE_HEAD)
    for row in table.rows[:_MOST_ROWS]:
        drawn.add_row(*map(printable, row))
    stdout.print(drawn)
    if len(table.rows) > _MOST_ROWS:
        show(f"{len(table.rows) - _MOST_ROWS:,} more rows are in report.md.")


def show_comparison(comparison: Comparison) -> None:
    lines = tables.difference_line(comparison), tables.cost_sentence(comparison)
    for line in filter(None, lines):
        show(line)
    show(comparison.sentence, "bold")


def show_result(result: OptimizeResult, report: Report) -> None:
    """The folder's `report` adds its notes, and what became of the candidates."""
    first = first_notes(report.arms)
    show_banners(report.mock_banner, *first)
    if report.search and report.search.evolved and not report.redacted:
        diff = [line for lines in headline_diffs(report).values() for line in lines]
    else:
        name, winner = BEST, result.best_prompt
        if result.challenger_prompt is not None:
            name, winner = CHALLENGER, result.challenger_prompt
        before, after = result.baseline_prompt.splitlines(), winner.splitlines()
        diff = list(difflib.unified_diff(before, after, "baseline", name, lineterm=""))
    for line in diff:
        show(line, {"+": "green", "-": "red"}.get(line[0]))
    _show_rules_and_causes(result.rules, result.unmended)
    if report.search:
        show(f"\n{search_tables.search_line(report.search)}")
    else:
        show(f"\nSearch ({result.strategy}): {result.stop_reason}")
    show_errors(report)
    show(f"Total cost: {dollars(result.cost_usd)}")
    if result.held_out:
        measure = "mean score" if result.fractional_scores else "pass rate"
        show(
            f"Held-out {measure}: baseline {percent(result.baseline_rate)}, "
            f"{CHALLENGER if result.kept_baseline else BEST} {percent(result.best_rate)}"
        )
    _show_verdicts([result.comparison] if result.comparison else [], report.notes, first)
    if not result.comparison:
        show(result.sentence, "bold")


def _show_rules_and_causes(rules: Sequence[RuleRecord], unmended: Sequence[CauseRecord]) -> None:
    kept = search_tables.rules_table(rules, kept=True)
    if kept.rows:
        show(f"\n{kept.title}", "bold")
        for text, cause, rollouts, effect in kept.rows:
            show(f"- {text}")
            show(
                f"  Estimated effect {effect}; rollouts: {rollouts}"
                + f"; for: {cause}" * bool(cause)
            )
        show(search_tables.EFFECT_NOTE)
    if dropped := len(rules) - len(kept.rows):
        show(f"Tried and dropped: {count(dropped, 'rule')}. The report lists them.")
    causes = search_tables.unmended_table(unmended)
    if causes.rows:
        show(f"\n{causes.title}", "bold")
        for cause, failures, _ in causes.rows[:_MOST_CAUSES]:
            show(f"- {cause} (failures: {failures})")


def show_banners(*banners: str | None) -> None:
    for banner in filter(None, banners):
        show(banner, "bold yellow")


def _show_verdicts(
    comparisons: Sequence[Comparison], notes: Iterable[str], first: Sequence[str]
) -> None:
    """The `first` notes were shown at the top, which may have scrolled away."""
    reminder = [f"{UNREAD_LEAD} See the top."] if first else []
    for note in [*reminder, *(note for note in notes if note not in first)]:
        show(f"Note: {note}", "yellow")
    for comparison in comparisons:
        show_comparison(comparison)
