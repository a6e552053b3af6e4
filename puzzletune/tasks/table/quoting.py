"""Splits CSV and TSV text into cells, and refuses lines that a stray quote may have joined."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from puzzletune.errors import InputError
from puzzletune.text.console import warn

if TYPE_CHECKING:
    from _csv import Reader

_WRITERS_QUOTES = r'\A"[^"{0}\n]*"{0}"|(?:^|{0})"[^"{0}]+""'
"""Signs that a program did the quoting: quoted column names, or a doubled quote in a cell."""
_Shape = tuple[bool, bool, int]


class _Joined(NamedTuple):
    """A row with a cell of several lines."""

    lines: range
    cells: list[str]


def quoted_rows(text: str, separator: str, *, strict: bool = False) -> "Reader":
    lines = io.StringIO(text, newline=None)
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def rows_in(path: Path, text: str, separator: str, titles: int, width: int) -> Iterator[list[str]]:
    """Splits a text whose data follows `titles` rows. In many TSV files a quote is mere text."""
    if '"' not in text or re.search(_WRITERS_QUOTES.format(re.escape(separator)), text, re.M):
        return quoted_rows(text, separator, strict=True)
    try:
        joined, shapes = _survey(quoted_rows(text, separator, strict=True), titles)
    except csv.Error:
        return _unquoted(text) if separator == "\t" else quoted_rows(text, separator, strict=True)
    if separator == "\t" and joined and all(_are_whole_rows(each, width) for each in joined):
        lines = f"lines {joined[0].lines.start + 1} to {joined[0].lines.stop}"
        warn(f"{path}: {lines} are read as separate rows. If quotes join them, save it as CSV.")
        return _unquoted(text)
    for each in joined:
        if _look_like_rows(each, separator, width, shapes):
            raise InputError(
                f"{path}: lines {each.lines.start + 1} to {each.lines.stop} may be one row, or "
                "several that two stray quotes join. If they are several, put each cell that has "
                "a quote in quotes, and double that quote. If they are one, put the column names "
                "in quotes too, or save the file as .xlsx."
            )
    return quoted_rows(text, separator, strict=True)


def _survey(reader: "Reader", titles: int) -> tuple[list[_Joined], dict[int, set[_Shape]]]:
    """The rows of several lines with no doubled quote, and the shapes of each column's cells."""
    joined, shapes, start = [], defaultdict[int, set[_Shape]](set), 0
    for number, cells in enumerate(reader):
        if number >= titles and any(cells):
            if reader.line_num > start + 1 and '"' not in "".join(cells):
                joined.append(_Joined(range(start, reader.line_num), cells))
            for place, cell in enumerate(cells if number < 1000 else ()):
                shapes[place].add(_shape(cell))
        start = reader.line_num
    return joined, shapes


def _shape(cell: str) -> _Shape:
    """Whether it has digits, whether it has letters, and whether it has no, one or more words."""
    head = cell[:200]
    return any(map(str.isdigit, head)), any(map(str.isalpha, head)), min(2, len(head.split()))


def _as_rows(row: _Joined, separator: str) -> list[list[str]]:
    """The rows that its lines would be, if the quotes that join them were mere text."""
    rows: list[list[str]] = [[]]
    for cell in row.cells:
        first, *others = f'"{cell}"'.split("\n") if "\n" in cell else [cell]
        rows[-1] += first.split(separator) if others else [first]
        rows += (line.split(separator) for line in others)
    return [cells for cells in rows if any(map(str.strip, cells))]


def _are_whole_rows(row: _Joined, width: int) -> bool:
    """Whether each line has tabs like a row. That is far less likely within one quoted cell."""
    filled = [[cell.strip() for cell in cells] for cells in _as_rows(row, "\t")]
    return len(filled) > 1 and all(
        sum(map(bool, cells)) > 1 and not any(cells[width:]) for cells in filled
    )


def _look_like_rows(
    row: _Joined, separator: str, width: int, shapes: dict[int, set[_Shape]]
) -> bool:
    """Whether the joined lines fit the table as rows.

    In prose a space follows a comma, and what comes after it is unlike the next column.
    """
    quoted = next(place for place, cell in enumerate(row.cells) if "\n" in cell)

    def fits(cells: Sequence[str]) -> bool:
        others = [(place, cell) for place, cell in enumerate(cells) if place != quoted]
        return len(cells) == width > 1 and all(
            _shape(cell) in shapes[place] and not cell.startswith(" ") for place, cell in others
        )

    fitting = list(map(fits, _as_rows(row, separator)))
    return len(fitting) > 1 and fitting[0] and fitting[-1] and 2 * sum(fitting) > len(fitting)


def _unquoted(text: str) -> Iterator[list[str]]:
    return (line.rstrip("\n").split("\t") for line in io.StringIO(text, newline=None))
