"""Writes a report's files from stored results alone. Safe while a job is still running."""

from pathlib import Path

from puzzletune.core.errors import InputError
from puzzletune.core.files import write_atomically, write_json
from puzzletune.report.data import ReportData, read_folder, read_pair
from puzzletune.report.findings import Report, assemble
from puzzletune.report.markdown import as_markdown
from puzzletune.report.page import as_html
from puzzletune.report.spreadsheet import as_csv

PAGE = "report.html"


def write_reports(folder: Path, out: Path | None = None, *, redact: bool = False) -> Report:
    """Of a `run` or `optimize` folder, into `out` or else the folder itself."""
    return _write(read_folder(folder, redact), out or folder)


def write_comparison(
    baseline: Path, challenger: Path, out: Path, *, redact: bool = False
) -> Report:
    """Of two folders with one arm each."""
    return _write(read_pair(baseline, challenger, redact), out)


def _write(data: ReportData, out: Path) -> Report:
    report = assemble(data)
    try:
        write_json(out / "report.json", report)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose an --out.") from None
    write_atomically(out / "report.md", as_markdown(report))
    write_atomically(out / "report.csv", as_csv(data))
    write_atomically(out / PAGE, as_html(report, data))
    return report
