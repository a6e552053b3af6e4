"""Writes a report's files from stored results alone. Safe while a job is still running."""

from pathlib import Path

from run_eval.errors import InputError
from run_eval.files import write_atomically, write_json
from run_eval.report.evidence import Evidence, read_folder, read_pair
from run_eval.report.findings import Report, assemble
from run_eval.report.markdown import as_markdown
from run_eval.report.page import as_html
from run_eval.report.spreadsheet import as_csv

PAGE = "report.html"


def write_reports(folder: Path, out: Path | None = None, *, redact: bool = False) -> Report:
    """Of a `run` or `optimize` folder, into `out` or else the folder itself."""
    return _write(read_folder(folder, redact), out or folder)


def write_comparison(
    baseline: Path, challenger: Path, out: Path, *, redact: bool = False
) -> Report:
    """Of two folders with one arm each."""
    return _write(read_pair(baseline, challenger, redact), out)


def _write(evidence: Evidence, out: Path) -> Report:
    report = assemble(evidence)
    try:
        write_json(out / "report.json", report)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose an --out.") from None
    write_atomically(out / "report.md", as_markdown(report))
    write_atomically(out / "report.csv", as_csv(evidence))
    write_atomically(out / PAGE, as_html(report, evidence))
    return report
