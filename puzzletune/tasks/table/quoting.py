"""Splits CSV and TSV text into cells. In many TSV files a quote is mere text."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from puzzletune.core.console import warn

if TYPE_CHECKING:
    from _csv import Reader

_WRITERS_QUOTES = re.compile(r'\A"[^"\t\n]*"\t"|(?:^|\t)"[^"\t]*""', re.MULTILINE)
"""Signs that a program did the quoting: quoted column names, or a doubled quote in a cell."""
_INNER_TAB = re.compile(r"(?:\A|[^\n\t])\t")
"""Not one that indents a line, as in code."""


def quoted_rows(text: str, separator: str, *, strict: bool = False) -> "Reader":
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def tsv_rows(path: Path, text: str, titles: int, width: int) -> Iterator[list[str]]:
    """`titles` rows come before the data. A stray quote has no partner, or one in another row."""
    reader = quoted_rows(text, "\t", strict=True)
    try:
        spans = dict(_spans(reader, titles))
    except csv.Error:
        if _WRITERS_QUOTES.search(text):
            warn(
                f"{path}, line {reader.line_num}: its quotes do not pair up, so all of the file's "
                "quotes are read as text. If they are not, correct that line."
            )
        return _unquoted_rows(text)
    widths = [_width(cells) for cells in _unquoted_rows(text)] if spans else []
    doubtful = [
        span for span, tabs in spans.items() if tabs and all(widths[n] <= width for n in span)
    ]
    if doubtful:
        where = f"{path}: lines {doubtful[0].start + 1} to {doubtful[0].stop}"
        if len(doubtful) > 1:
            where += f", and more such lines in {len(doubtful)} places in all,"
        all_rows = doubtful == list(spans) and all(widths[n] != 1 for span in spans for n in span)
        if all_rows and not _WRITERS_QUOTES.search(text):
            warn(f"{where} are read as separate rows. If quotes join them, save the file as CSV.")
            return _unquoted_rows(text)
        warn(f"{where} are read as one row. If they are several, remove the quote that joins them.")
    return quoted_rows(text, "\t", strict=True)


def _spans(reader: "Reader", titles: int) -> Iterator[tuple[range, bool]]:
    """The lines of each row that has several, and whether tabs there could be between cells."""
    start = 0
    for number, cells in enumerate(reader):
        if number >= titles and (joined := [cell for cell in cells if "\n" in cell]):
            yield range(start, reader.line_num), any(map(_INNER_TAB.search, joined))
        start = reader.line_num


def _width(cells: Sequence[str]) -> int:
    return max((place for place, cell in enumerate(cells, 1) if cell.strip()), default=0)


def _unquoted_rows(text: str) -> Iterator[list[str]]:
    return (line.rstrip("\n").split("\t") for line in io.StringIO(text, newline=None))
