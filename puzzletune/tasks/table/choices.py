"""Reads the choices of a row, and which of them its key names."""

import re
from collections.abc import Mapping, Sequence
from string import ascii_uppercase
from typing import Any

from puzzletune.errors import InputError
from puzzletune.tasks.table.cells import as_list
from puzzletune.tasks.table.task import Row

_WAYS = ("own label", "letter", "text", "letter and text", "from 0", "from 1")
_DOUBTS = {
    ("letter", "text"): "be the choices' letters or their texts. Write both, as in `B. its text`.",
    ("text", "from 0"): "be the choices' text, or count them from 0. Use letters.",
    ("text", "from 1"): "be the choices' text, or count them from 1. Use letters.",
    ("from 0", "from 1"): "count from 0 or from 1. Use letters.",
}


def choices_in(fields: Mapping[str, Any], columns: Sequence[str]) -> Sequence[str]:
    cells = [fields.get(column) for column in columns]
    choices = as_list(cells[0] if len(cells) == 1 else cells) if cells else ()
    if len(choices) == 1 and choices[0].startswith(("A)", "(A)", "A.")):  # All on one line.
        parts = re.split(r"\s+(?=\(?[A-Z][).])", choices[0])
        choices = parts if without_letters(parts) != parts else choices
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


def choices_written_in(statement: str) -> Sequence[str]:
    """The last lettered list in a statement, with one choice a line."""
    choices: list[str] = []
    for letter, text in re.findall(r"(?m)^\(?([A-Z])[).] *(.+)", statement):
        if letter == "A":
            choices = []
        if ascii_uppercase.index(letter) == len(choices):
            choices.append(text)
    return choices if len(choices) > 1 else ()


def without_letters(choices: Sequence[str]) -> Sequence[str]:
    """The choices without their own letters, as in `(A) copper`, if those are in order."""
    marks = (rf"(?is)\(?{letter}(?:[):]|\.(?![a-z]\.))\s*(.+)" for letter in ascii_uppercase)
    found = list(map(re.fullmatch, marks, choices))
    return [each[1] for each in found if each] if all(found) else choices


def letter_the_answers(rows: Sequence[tuple[int, Row]], column: str) -> list[tuple[int, str]]:
    """The keys name a choice by its letter, its text or its place: all in the same way."""
    asked = [(number, row) for number, row in rows if row.choices and row.answer]
    read = {way: [_letter(row, way, column) for _, row in asked] for way in _WAYS}
    way = min(_WAYS, key=lambda each: read[each].count(""))
    for (first, second), doubt in _DOUBTS.items():
        fits_too = read[second].count("") == read[way].count("")
        if first == way and fits_too and read[second] != read[way]:
            return [(asked[0][0], f"the answers may {doubt}")]
    problems = []
    for (number, row), letter in zip(asked, read[way], strict=True):
        if row.accept:
            problems.append((number, "it has several right choices. Grade with your own --scorer."))
        elif not letter:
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
    elif way == "letter and text":
        key = re.sub(r"\A\(?([A-Z])[).:]\s*", r"\1 ", row.answer)
        names = [f"{a} {b}" for a, b in zip(ascii_uppercase, row.choices, strict=False)]
    elif way != "text":
        names = [str(place + (way == "from 1")) for place in range(count)]
    elif row.answer in row.choices:  # `Aa` and `aa` may both be choices.
        key, names = row.answer, row.choices
    else:
        key, names = row.answer.casefold(), [choice.casefold() for choice in row.choices]
    return ascii_uppercase[names.index(key)] if key in names[:count] else ""
