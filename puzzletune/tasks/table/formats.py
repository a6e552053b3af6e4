"""Reads the records of a CSV, TSV, Excel, JSON, JSON Lines or Parquet file."""

import csv
import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from puzzletune.errors import InputError
from puzzletune.files.disk import read_bytes
from puzzletune.tasks.class_labels import with_class_names
from puzzletune.tasks.table.quoting import quoted_rows, rows_in
from puzzletune.tasks.table.workbook import sheets_in
from puzzletune.text.unicode import decoded

LARGEST_TABLE = 1 << 30
_SEPARATORS = ",;\t|"
_HEADER_WITHIN = 30
"""So many rows may come before the column names, such as a title and empty rows."""
_SPLITS = ("train", "training", "dev", "val", "valid", "validation", "eval", "test")
_NEXT_VALUE = re.compile(r"\S")


class RawRow(NamedTuple):
    number: int
    """As the user would count it: the spreadsheet's row, the line, or the place in the list."""
    fields: dict[str, Any]
    problem: str = ""


class Numeral(str):
    """A number of a JSON file, as it was typed."""

    __slots__ = ()


def read_records(path: Path, is_known: Callable[[str], bool]) -> Iterator[RawRow]:
    """Reads a table's file. `is_known` tells a column's name, by which the header is found."""
    content, suffix = read_bytes(path, LARGEST_TABLE), path.suffix.lower()
    if suffix == ".parquet":
        return _from_parquet(path, content)
    if suffix == ".xlsx":
        return _from_workbook(path, content, is_known)
    try:
        text = decoded(content)
    except UnicodeDecodeError:
        raise InputError(
            f'{path} is not UTF-8 text. Save it again as UTF-8 (in Excel, "CSV UTF-8").'
        ) from None
    if suffix in (".csv", ".tsv"):
        return _from_csv(path, text, is_known)
    return _from_json(path, text)


class _Header(NamedTuple):
    merit: tuple[int, bool, int]
    """First of all, how many known names it has."""
    number: int
    names: list[str]


def _from_csv(path: Path, text: str, is_known: Callable[[str], bool]) -> Iterator[RawRow]:
    csv.field_size_limit(LARGEST_TABLE)
    headers = {each: _header(quoted_rows(text[: 1 << 20], each), is_known) for each in _SEPARATORS}
    separator = max(headers, key=lambda each: headers[each].merit)
    header = headers[separator]
    rows = rows_in(path, text, separator, header.number, len(header.names))
    return _below(header, rows, path, is_known, f"Put quotes around a `{separator}`.")


def _from_workbook(path: Path, content: bytes, is_known: Callable[[str], bool]) -> Iterator[RawRow]:
    sheets = sheets_in(path, content, LARGEST_TABLE)
    headers = {
        name: _header(rows, is_known) for name, rows in sheets.items() if any(map(any, rows))
    }
    tables = [name for name, header in headers.items() if header.merit[0] > 1] or list(headers)
    if len(tables) > 1:
        raise InputError(
            f"{path} has rows on both the sheets `{tables[0]}` and `{tables[1]}`. "
            "Join them, or hide all sheets but one."
        )
    for name in tables:
        yield from _below(headers[name], sheets[name], path, is_known, "Name every column.")


def _header(rows: Iterable[Sequence[str]], is_known: Callable[[str], bool]) -> _Header:
    """The row that has the most known names."""
    best, widest = _Header((0, False, -_HEADER_WITHIN - 1), 0, []), 0
    for number, row in enumerate(islice(rows, _HEADER_WITHIN), 1):
        cells = [cell.strip() for cell in row]
        known, width = sum(map(is_known, set(cells))), sum(map(bool, cells))
        if known == 1 and width <= widest:  # It is data, such as the label `question`.
            known = 0
        widest = max(widest, width)
        best = max(best, _Header((known, width > 1, -number), number, cells))
    return best


def _below(
    header: _Header,
    rows: Iterable[Sequence[str]],
    path: Path,
    is_known: Callable[[str], bool],
    remedy: str,
) -> Iterator[RawRow]:
    """The rows below the header. `remedy` is the advice for a row with too many cells."""
    names, number = header.names, 0
    if twice := [name for name in names if name and is_known(name) and names.count(name) > 1]:
        raise InputError(f"{path} has two columns named `{twice[0]}`. Rename one.")
    try:
        for number, cells in enumerate(rows, 1):
            if number <= header.number or not any(map(str.strip, cells)):
                continue
            fields = dict(zip_longest(names, cells[: len(names)], fillvalue=""))
            fields.pop("", None)
            if any(map(str.strip, cells[len(names) :])):
                yield RawRow(number, fields, f"it has more cells than columns. {remedy}")
            elif list(map(str.strip, cells)) != names:  # Joined files repeat their header.
                yield RawRow(number, fields)
    except csv.Error as error:
        raise InputError(
            f"{path}, row {number + 1}: its quotes do not pair up ({error}). "
            "Put the whole cell in quotes, and double each quote inside it."
        ) from None


def _from_json(path: Path, text: str) -> Iterator[RawRow]:
    """Reads JSON values one after another, so that the file's suffix does not matter."""
    decoder = json.JSONDecoder(parse_int=Numeral, parse_float=Numeral, strict=False)
    text = text if "\n" in text else text.replace("\r", "\n")
    values, start, end, line = [], 0, 0, 1
    while found := _NEXT_VALUE.search(text, end):
        line, start = line + text.count("\n", start, found.start()), found.start()
        try:
            value, end = decoder.raw_decode(text, start)
        except json.JSONDecodeError as error:
            where = error.lineno if path.suffix.lower() == ".json" else line
            raise InputError(
                f"{path}, line {where} is not JSON: {error.msg}. Correct it."
            ) from None
        except RecursionError:
            raise InputError(f"{path}, line {line} is nested too deeply. Flatten it.") from None
        values.append((line, value))
    if len(values) == 1 and (path.suffix.lower() == ".json" or isinstance(values[0][1], list)):
        return records_of(_items(path, values[0][1]))
    return (_record(line, value) for line, value in values)


def _items(path: Path, document: Any) -> Sequence[Any]:
    """A list of rows, bare or under one key; or columns, as pandas and Hugging Face write them."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = [k for k, v in document.items() if isinstance(v, list) and v and isinstance(v[0], dict)]
    if len(lists) == 1:
        return list(document[lists[0]])
    if len(splits := [name for name in lists if name.lower() in _SPLITS]) > 1:
        raise InputError(
            f"{path} has rows under both `{splits[0]}` and `{splits[1]}`. Save one list to a file "
            "of its own, or join them: puzzletune holds out its own test rows."
        )
    with suppress(TypeError, ValueError):
        if document.keys() - {"index"} == {"columns", "data"}:
            return _named(path, document["columns"], document["data"])
        if all(isinstance(column, list) or _is_indexed(column) for column in document.values()):
            columns = [c.values() if isinstance(c, dict) else c for c in document.values()]
            return [dict(zip(document, row, strict=True)) for row in zip(*columns, strict=True)]
    if all(isinstance(row, dict) for row in document.values()):
        return [{"id": name} | row for name, row in document.items()]
    return [document]


def _named(path: Path, columns: Sequence[str], rows: Sequence[Sequence[Any]]) -> list[Any]:
    if len(set(columns)) < len(columns):
        raise InputError(f"{path}: `columns` has a name twice. Rename one of the two.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(columns):
            raise InputError(f"{path}, row {number}: give it one cell for each of `columns`.")
    return [dict(zip(columns, row, strict=True)) for row in rows]


def _is_indexed(column: Any) -> bool:
    return isinstance(column, dict) and all(map(str.isdigit, column))


def _from_parquet(path: Path, content: bytes) -> Iterator[RawRow]:
    import pyarrow
    import pyarrow.parquet  # Slow to import.

    try:
        file = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(content))
        groups = map(file.metadata.row_group, range(file.num_row_groups))
        if sum(group.total_byte_size for group in groups) > LARGEST_TABLE:
            raise InputError(f"{path} unpacks to over {LARGEST_TABLE >> 20} MB. Make it smaller.")
        rows = (row for batch in file.iter_batches(4096) for row in _widened(batch).to_pylist())
        about = json.loads((file.schema_arrow.metadata or {}).get(b"huggingface", "{}"))
        named = with_class_names(rows, about.get("info", {}).get("features", {}))
        yield from (_record(number, row) for number, row in enumerate(named, 1))
    except (pyarrow.ArrowException, OSError, json.JSONDecodeError) as error:
        raise InputError(f"{path} is not a Parquet file ({error}). Write it again.") from None


def _widened(batch: Any) -> Any:
    """Widens 32-bit floats by way of text, or 0.1 would become 0.10000000149011612."""
    for place, column in enumerate(batch.columns):
        if column.type == "float32":
            wide = column.cast("string").cast("float64")
            batch = batch.set_column(place, batch.schema.names[place], wide)
    return batch


def records_of(rows: Sequence[Any]) -> Iterator[RawRow]:
    """Numbers rows that are dicts, or anything with `items`, such as a dspy.Example."""
    return (_record(number, row) for number, row in enumerate(rows, 1))


def _record(number: int, row: Any) -> RawRow:
    if type(row) is dict and all(type(name) is str for name in row):
        return RawRow(number, row)
    if isinstance(row, Mapping) or hasattr(row, "items"):
        return RawRow(number, {str(name): cell for name, cell in row.items()})
    return RawRow(number, {}, "it has no named fields. Write it as an object with a question.")
