"""What still fails, as sentences and tables for every output."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from puzzletune.report.doubtful_keys import DoubtfulKey
from puzzletune.report.figures import grouped
from puzzletune.report.findings import Report
from puzzletune.report.slices import Confusion, SliceFigures
from puzzletune.report.summary import labels
from puzzletune.report.tables import TextTable
from puzzletune.text.wording import count, shorten

NO_LABEL = "no label"
KEYS_NOTE = (
    "Every rollout of these rows gave the same other answer. Either the key is wrong, or all "
    "prompts miss the same thing. After you correct a key, `puzzletune grade` scores it again."
)
_MOST_IN_A_MATRIX = 12
_LONGEST_NAME = 80


def brief(text: str | None) -> str:
    return shorten(text or "", _LONGEST_NAME, mark="…")


def rate_and_interval(figures: SliceFigures) -> tuple[str, str]:
    """A slice's score and interval in whole points. Only a flawless slice is at 100%."""
    low, high = figures.interval
    return f"{min(figures.score, 0.99 if figures.failed else 1):.0%}", f"{low:.0%} to {high:.0%}"


def worst_slice_sentence(report: Report, arm: str) -> str:
    worst, slices = report.worst_slices[arm], [s for s in report.slices if arm in s.arms]
    is_numbered = report.redacted and worst.by != "difficulty"
    name = worst.name if is_numbered else f"{worst.by} “{brief(worst.name)}”"
    rate, interval = rate_and_interval(worst.figures)
    facts = f"{rate} on {count(worst.figures.tasks, 'task')} (95% interval {interval})"
    if not worst.stands_out:
        return (
            f"No slice stands out. The worst of {len(slices):,}, {name}, scores {facts}, "
            "which could be chance."
        )
    failures = count(sum(report.arms[arm].failures.values()), "failure")
    others = sum(each.arms[arm].stands_out for each in slices) - 1
    return (
        f"The weak spot is {name}, which scores {facts} and has {worst.figures.failed:,} of the "
        f"{failures}."
    ) + f" The report marks {count(others, 'more weak spot')}." * bool(others)


def worst_slice_lines(report: Report) -> list[str]:
    return [f"{arm}: {worst_slice_sentence(report, arm)}" for arm in report.worst_slices]


def error_lines(report: Report) -> Iterator[str]:
    """The terminal's lines on the worst slices and the keys to check."""
    yield from worst_slice_lines(report)
    if doubts := report.doubtful_keys:
        names = ", ".join(doubt.task for doubt in doubts[:3]) + ", …" * (len(doubts) > 3)
        yield (
            f"Keys to check: on {count(len(doubts), 'row')} every rollout gave the same other "
            f"answer ({names}). The report shows them."
        )


def slice_tables(report: Report) -> Iterator[TextTable]:
    def cell(figures: SliceFigures | None) -> str:
        if not figures:
            return ""
        rate, interval = rate_and_interval(figures)
        return (
            f"{rate} ({interval}), {figures.failed:,} failed" + ", weak spot" * figures.stands_out
        )

    for kind, slices in grouped(report.slices, "by").items():
        rows = [
            (brief(each.name), f"{each.tasks:,}", *map(cell, map(each.arms.get, report.arms)))
            for each in slices
        ]
        columns = (kind.capitalize(), "Tasks", *labels(report.arms).values())
        yield TextTable(f"By {kind}, with 95% intervals", columns, rows)


@dataclass(frozen=True)
class Matrix:
    keys: Sequence[str]
    answers: Sequence[str | None]
    cells: Counter[tuple[str, str | None]]
    totals: Counter[str]


def matrix_of(cells: Sequence[Confusion]) -> Matrix | None:
    """The confusion matrix; None if there are too many labels to read one."""
    totals = Counter[str]()
    for cell in cells:
        totals[cell.key] += cell.rollouts
    keys = sorted(totals)
    others = sorted({cell.answer for cell in cells} - {*keys}, key=lambda a: (a is None, a or ""))
    if len(keys) + len(list(filter(None, others))) > _MOST_IN_A_MATRIX:
        return None
    counts = Counter({(cell.key, cell.answer): cell.rollouts for cell in cells})
    return Matrix(keys, [*keys, *others], counts, totals)


def mix_ups(cells: Sequence[Confusion]) -> list[Confusion]:
    return [cell for cell in cells if cell.key != cell.answer]


def confusion_table(arm: str, cells: Sequence[Confusion]) -> TextTable:
    title = f"Labels that {arm} gave"
    if matrix := matrix_of(cells):
        rows = [(k, *(str(matrix.cells[k, a]) for a in matrix.answers)) for k in matrix.keys]
        return TextTable(title, ("Key", *(answer or NO_LABEL for answer in matrix.answers)), rows)
    wrong = [(each.key, each.answer or NO_LABEL, str(each.rollouts)) for each in mix_ups(cells)]
    return TextTable(f"{title} wrongly", ("Key", "Answer", "Rollouts"), wrong)


def evidence(doubt: DoubtfulKey) -> str:
    agreed = f"{count(doubt.rollouts, 'rollout')} of {count(doubt.arms, 'arm')}"
    return agreed + f"; {doubt.twin} has the same text and that key" * bool(doubt.twin)


def keys_table(doubts: Sequence[DoubtfulKey]) -> TextTable:
    rows = [(each.task, brief(each.key), brief(each.answer), evidence(each)) for each in doubts]
    return TextTable("Keys to check", ("Task", "Key", "Answer", "Given by"), rows)
