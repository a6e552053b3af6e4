"""`report.csv`: one row for each rollout."""

import csv
import io

from puzzletune.report.data import ReportData
from puzzletune.report.figures import MARKS, marks_of
from puzzletune.report.findings import Report
from puzzletune.report.summary import REAL
from puzzletune.text.console import printable

_FIELDS = (
    *("arm", "task", "run", "correct", "score", "status", "failure", "ended", "cost_usd"),
    *("seconds", "steps", "input_tokens", "output_tokens", "finished_at", "answer", "expected"),
)
_SLICES = ("family", "difficulty", "label")
_COLUMNS = (
    *("phase", "mode", *_FIELDS, "kept_journal", *(f"judge_{mark}" for mark in MARKS)),
    *(*_SLICES, "given_label", "wrong_fields", "doubtful_key"),
)


def as_csv(report: Report, data: ReportData) -> str:
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(_COLUMNS)
    doubtful = {doubt.task for doubt in report.doubtful_keys}
    for phase in data.phases:
        for rollout, tag in zip(phase.rollouts, data.tags[phase.name], strict=True):
            slices = {str(by): name for by, name in tag.slices_to_show(data.redacted).items()}
            row = [
                phase.name,
                phase.arms[rollout.arm].settings.get("mode", REAL),
                *(getattr(rollout, field) for field in _FIELDS),
                rollout.agent_details.get("kept_journal"),
                *map(marks_of(rollout).get, MARKS),
                *map(slices.get, _SLICES),
                None if data.redacted else tag.label,
                "; ".join(tag.wrong_fields),
                rollout.task in doubtful,
            ]
            writer.writerow([_inert(cell) if isinstance(cell, str) else cell for cell in row])
    return text.getvalue()


def _inert(text: str) -> str:
    """A cell's text, quoted if a spreadsheet would run it as a formula."""
    line = " ".join(printable(text).split())
    return f"'{line}" if line.startswith(("=", "+", "-", "@")) else line
