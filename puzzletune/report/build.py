"""Writes a report's files from stored results alone. Safe while a job is still running."""

from contextlib import suppress
from pathlib import Path

from puzzletune.core.records import Stored
from puzzletune.errors import InputError
from puzzletune.files.disk import read_record, write_atomically, write_json
from puzzletune.report.data import ReportData, job_folder, read_folder, read_pair
from puzzletune.report.findings import Report, assemble
from puzzletune.report.markdown import as_markdown
from puzzletune.report.page import as_html
from puzzletune.report.spreadsheet import as_csv
from puzzletune.store.redaction import is_marked_redacted, mark_redacted, unmark_redacted

PAGE, _JSON, _MARKDOWN, _CSV = (f"report.{kind}" for kind in ("html", "json", "md", "csv"))


def write_reports(folder: Path, out: Path | None = None, *, redact: bool | None = None) -> Report:
    """Writes the reports of a `run` or `optimize` folder, into `out` or else the folder itself.

    Unless `redact` says otherwise, they are redacted if that was ever asked of either folder.
    """
    out = out or folder
    return _write(read_folder(folder, _redacts(redact, folder, job_folder(folder), out)), out)


def write_comparison(
    baseline: Path, challenger: Path, out: Path, *, redact: bool | None = None
) -> Report:
    """Writes the reports that compare two folders with one arm each."""
    redact = _redacts(redact, baseline, challenger, *map(job_folder, (baseline, challenger)), out)
    return _write(read_pair(baseline, challenger, redact), out)


def read_report(folder: Path) -> Report:
    return read_record(folder / _JSON, Report)


def keep_redacted(out: Path) -> None:
    """Removes any full report, so that none is left if the job is killed before it writes one."""
    if not is_marked_redacted(out):
        for name in (PAGE, _JSON, _MARKDOWN, _CSV):
            (out / name).unlink(missing_ok=True)
        mark_redacted(out)


class _EarlierReport(Stored):
    redacted: bool


def _redacts(asked: bool | None, *folders: Path) -> bool:
    return any(map(was_redacted, set(folders))) if asked is None else asked


def was_redacted(folder: Path) -> bool:
    """Whether a folder is redacted. The first release left no mark but the report itself."""
    with suppress(InputError):
        return is_marked_redacted(folder) or read_record(folder / _JSON, _EarlierReport).redacted
    return False


def _write(data: ReportData, out: Path) -> Report:
    report = assemble(data)
    try:
        if data.redacted:
            keep_redacted(out)
        else:
            unmark_redacted(out)
        write_json(out / _JSON, report)
    except (PermissionError, FileExistsError, NotADirectoryError) as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose an --out.") from None
    write_atomically(out / _MARKDOWN, as_markdown(report))
    write_atomically(out / _CSV, as_csv(report, data))
    write_atomically(out / PAGE, as_html(report, data))
    return report
