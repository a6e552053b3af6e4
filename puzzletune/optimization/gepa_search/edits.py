"""Reads a reflection model's reply as edits to a numbered text."""

import itertools
import math
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from puzzletune.core.examples import example_in
from puzzletune.core.text import json_values, plain_key
from puzzletune.optimization.gepa_search.wording import is_rewording, same_advice
from puzzletune.optimization.reflection import new_instructions

MOST_EDITS = 8
"""More rules than this at once could not be told apart by their rollouts."""
_MOST_IMPLIED_DELETIONS = 2
"""A rewrite drops many lines in passing, and few of them on purpose."""
_LINE = re.compile(
    r"(?ms)\A---\n.*?^---[ \t]*$|^[ \t]*(`{3,})[^\n`]*\n.*?^[ \t]*\1`*[ \t]*$|^[^\n]*$"
)
_STRUCTURE = re.compile(r"\s*\Z|#{1,6} |---\n|\s*[-=*_]{3,}\s*\Z")
_NUMBER = re.compile(r"^\d{1,4}\. ")
_OTHER_NAMES = {"insert": "add", "append": "add", "remove": "delete", "edit": "replace"}


def _plain_op(op: object) -> str:
    return _OTHER_NAMES.get(plain_key(op), plain_key(op))


def _as_text(value: object) -> str:
    """JSON can spell half of a character, which no file or request can hold."""
    return "" if value is None else str(value).strip().encode(errors="replace").decode()


def _as_number(value: object) -> int | None:
    digits = re.search(r"\d{1,6}", _as_text(value))
    return int(digits[0]) if digits else None


def _as_line_number(value: object) -> int | None:
    """`T2` names a rule that was tried, and not the second line."""
    return None if re.match(r"(?i)t\s*\d", _as_text(value)) else _as_number(value)


Text = Annotated[str, BeforeValidator(_as_text)]
LooseNumber = Annotated[int | None, BeforeValidator(_as_number)]


class Edit(BaseModel):
    op: Annotated[Literal["add", "replace", "delete"], BeforeValidator(_plain_op)]
    text: Text = ""
    rule: Annotated[int | None, BeforeValidator(_as_line_number)] = None
    """The number that the request showed."""
    cause: Text = ""
    after: LooseNumber = None
    same_as: LooseNumber = None
    """The number of a rule that was tried before, and that this one repeats."""
    file: Text = ""
    under: Text = ""
    """Where files evolve: the path, and the heading, that an addition belongs under."""


def plain_fields(found: object) -> dict[str, Any]:
    """A JSON object with its keys made plain. Anything else has no fields."""
    return {plain_key(key): found[key] for key in found} if isinstance(found, dict) else {}


def lines_of(text: str) -> list[str]:
    """They join to the text again. A fenced block, or front matter, is one line."""
    return [match[0] for match in _LINE.finditer(text)]


def is_rule(line: str) -> bool:
    """Blank lines, headings and front matter get no number, so no edit can touch them."""
    return not _STRUCTURE.match(line)


def rules_of(text: str) -> list[str]:
    return list(filter(is_rule, lines_of(text)))


def numbered(lines: Sequence[str], is_rule: Callable[[str], bool] = is_rule) -> str:
    numbers = itertools.count(1)
    return "\n".join(f"{next(numbers)}. {line}" if is_rule(line) else line for line in lines)


def read_edits(
    reply: str,
    rules: Sequence[str],
    template: frozenset[str] = frozenset(),
    rules_of: Callable[[str], list[str]] = rules_of,
) -> list[Edit] | None:
    """`rules` are the lines that the request numbered. None if the reply cannot be read.

    `template` is the RuleBook's, so that a line in another of the model's phrasings is no edit.
    """
    for found in json_values(reply):
        fields = plain_fields(found)
        if isinstance(fields.get("edits"), list):
            return _valid(fields["edits"], len(rules)) if fields["edits"] else []
    if re.search(r'"(?:edits|op)"\s*:', reply):  # A bare list, or else JSON that broke off.
        listed = next((found for found in json_values(reply) if isinstance(found, list)), [])
        return _valid(listed, len(rules))
    text, whole = new_instructions(reply)
    if not (whole and text.strip()) or text.lstrip().startswith("{"):
        return None
    return _compared(rules, _without_our_numbers(rules_of(text), rules), template)


def _valid(listed: list[Any], rules: int) -> list[Edit] | None:
    edits = []
    for entry in listed:
        with suppress(ValidationError):
            edit = Edit.model_validate(plain_fields(entry))
            if (edit.text or edit.op == "delete") and (
                edit.op == "add" or 1 <= (edit.rule or 0) <= rules
            ):
                edits.append(edit)
    return edits[:MOST_EDITS] or None


def _without_our_numbers(lines: list[str], rules: Sequence[str]) -> list[str]:
    echoed = bool(lines) and lines[0].startswith("1. ") and not (rules and lines[0] == rules[0])
    return [_NUMBER.sub("", line) for line in lines] if echoed else lines


def _compared(old: Sequence[str], new: Sequence[str], template: frozenset[str]) -> list[Edit]:
    """The edits that a whole new text stands for. A line that was only reworded is no edit."""

    def same(one: str, other: str) -> bool:
        if example_in(one) or example_in(other):
            return example_in(one) == example_in(other)
        return same_advice(one, other, template)

    added = [line for line in new if not any(same(line, other) for other in old)]
    gone = [n for n, line in enumerate(old, 1) if not any(same(line, other) for other in new)]
    for number in list(gone):
        if reworded := next((line for line in added if is_rewording(old[number - 1], line)), None):
            added.remove(reworded)
            gone.remove(number)
    size = max(1, math.ceil(len(added) / MOST_EDITS))
    groups = ["\n".join(added[start : start + size]) for start in range(0, len(added), size)]
    return [
        *(Edit(op="add", text=text) for text in groups),
        *(Edit(op="delete", rule=number) for number in gone[:_MOST_IMPLIED_DELETIONS]),
    ]


def fenced(lines: Sequence[str], is_rule: Callable[[str], bool] = is_rule) -> str:
    """The numbered text, in a fence that nothing in it can close."""
    text = numbered(lines, is_rule)
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"
