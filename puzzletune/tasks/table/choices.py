"""Reads the choices of a row, and which of them its key names."""

from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from puzzletune.core.errors import InputError
from puzzletune.tasks.table.cells import as_list
from puzzletune.tasks.table.task import Row

_WAYS = ("own label", "letter", "text", "from 0", "from 1")


def choices_in(fields: Mapping[str, Any], columns: Sequence[str]) -> Sequence[str]:
    cells = [fields.get(column) for column in columns]
    choices = as_list(cells[0] if len(cells) == 1 else cells) if cells else ()
    if len(choices) > len(ascii_uppercase):
        raise InputError("it has over 26 choices. Write them in the statement.")
    if len(choices) == 1:
        raise InputError(
            f"`{choices[0]:.80}` is its only choice. Put `|` between choices, or pass "
            "`--columns choices=` if the table has none."
        )
    if "" in choices:  # Closing the gap would move the key to another choice.
        raise InputError(f"choice {ascii_uppercase[choices.index('')]} is empty. Fill it in.")
    return choices


def letter_the_answers(rows: Sequence[tuple[int, Row]], column: str) -> list[tuple[int, str]]:
    """The keys name a choice by its letter, its text or its place: all in the same way."""
    asked = [(number, row) for number, row in rows if row.choices and row.answer]
    read = {way: [_letter(row, way, column) for _, row in asked] for way in _WAYS}
    way = min(_WAYS, key=lambda each: read[each].count(""))
    for other in ("from 0", "from 1") if way in ("text", "from 0") else ():
        if read[other].count("") == read[way].count("") and read[other] != read[way]:
            first = "be the choices' text, or count them" if way == "text" else "count from 0 or"
            return [(asked[0][0], f"the answers may {first} {other}. Use letters.")]
    problems = []
    for (number, row), letter in zip(asked, read[way], strict=True):
        if not letter:
            problems.append((number, f"`{row.answer:.80}` is none of its choices. Correct it."))
        row.answer = letter or row.answer
    return problems


def _letter(row: Row, way: str, column: str) -> str:
    key, count = row.answer.lower().strip("(). "), len(row.choices)
    names: Sequence[str]
    if way == "own label":  # As in ARC, where some rows use letters and some numbers.
        cell = row.fields.get(column)
        key, names = row.answer, as_list(cell.get("label")) if isinstance(cell, dict) else ()
    elif way == "letter":
        names = list(ascii_uppercase.lower())
    elif way != "text":
        names = [str(place + (way == "from 1")) for place in range(count)]
    elif row.answer in row.choices:  # `Aa` and `aa` may both be choices.
        key, names = row.answer, row.choices
    else:
        key, names = row.answer.casefold(), [choice.casefold() for choice in row.choices]
    return ascii_uppercase[names.index(key)] if key in names[:count] else ""
