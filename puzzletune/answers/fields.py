"""Compares the JSON in a reply with a key, field by field."""

import json
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from puzzletune.text.json_values import outer_json_values
from puzzletune.text.thinking import split_text
from puzzletune.text.wording import shorten

FieldPath = tuple[str, ...]
"""The names that lead to a field, from the outermost object in."""

DEEPEST = 30
_NUMBER = re.compile(r"-?(?:0|[1-9]\d{0,99})(?:\.\d{1,100})?")
_ORDERED = re.compile(r"ordered|order$|sort|rank|step|sequence|route|path|moves")
"""In a field's name: its list is no mere collection."""
_ABSENT: Any = object()


@dataclass(frozen=True)
class Field:
    name: str
    """With dots between the names of nested objects."""
    share: float
    """What it adds to the score if it is right."""
    mistake: str
    """Empty if it is right."""


class _Decimal(float):
    """A number of a reply with the digits that it was written in, for a key that is text."""

    def __init__(self, written: str) -> None:
        self.written = written


def json_in(reply: str, key: dict[str, Any] | list[Any], known: Collection[FieldPath] = ()) -> Any:
    """The value that is meant as the answer: the last with most of the key's names. Else None.

    An object with none of the `known` fields, such as an error, is no answer.
    """
    text = split_text(reply)[1]
    values = outer_json_values(text, _Decimal)
    found: list[Any] = [each for each in values if type(each) is type(key)][::-1]
    if isinstance(key, list):
        return next(iter(found), None)
    names = _by_name(key).keys()
    best = max(found, key=lambda value: len(names & _by_name(value).keys()), default=None)
    if best and known and not any((name,) in known for name in _by_name(best)):
        return None
    is_whole = best is not None and text.strip().strip("`json\n").startswith("{")
    return best if is_whole or (best and names & _by_name(best).keys()) else None


def compare_fields(
    key: dict[str, Any], given: dict[str, Any], known: Collection[FieldPath] = ()
) -> list[Field]:
    """Compares each field. A nested object counts as one, and divides its share among its own.

    `known` are the fields of the table's other keys. To fill in one that this key lacks is a
    mistake. Any other extra field, such as a reason, is ignored.
    """
    return list(_compared(key, given, known, (), 1.0)) or [Field("", 1.0, "")]


def field_paths(key: dict[str, Any], above: FieldPath = ()) -> Iterator[FieldPath]:
    for name, value in key.items():
        yield (path := (*above, _plain(name)))
        if isinstance(value, dict) and len(path) < DEEPEST:
            yield from field_paths(value, path)


def _compared(
    key: dict[str, Any], given: Any, known: Collection[FieldPath], above: FieldPath, share: float
) -> Iterator[Field]:
    inside, plain_above = given if isinstance(given, dict) else {}, tuple(map(_plain, above))
    expected, values = _by_name(key), _by_name(inside)
    invented = {
        name: None
        for name, value in inside.items()
        if _plain(name) not in expected
        and (*plain_above, _plain(name)) in known
        and value not in (None, "", [], {})
    }
    fields = key | invented
    for name, wanted in fields.items():
        value, path = inside.get(name, values.get(_plain(name), _ABSENT)), (*above, name)
        if isinstance(wanted, dict) and wanted and len(path) < DEEPEST:
            yield from _compared(wanted, value, known, path, share / len(fields))
        else:
            yield Field(".".join(path), share / len(fields), _mistake(name, wanted, value))


def _mistake(name: str, wanted: Any, value: Any) -> str:
    if value is _ABSENT:
        return "" if wanted is None else f"is missing, and should be {_shown(wanted)}"
    numeric = set(_numeric_names(name, wanted))
    if _meaning(name, wanted, numeric) == _meaning(name, value, numeric):
        return ""
    return f"is {_shown(value)}, and should be {_shown(wanted)}"


def _numeric_names(name: str, wanted: Any, depth: int = 0) -> Iterator[str]:
    """The fields that the key gives as numbers."""
    if isinstance(wanted, int | float):
        yield _plain(name)
    elif isinstance(wanted, dict | list) and depth <= DEEPEST:
        items = wanted.items() if isinstance(wanted, dict) else ((name, each) for each in wanted)
        for inner, each in items:
            yield from _numeric_names(inner, each, depth + 1)


def _meaning(name: str, value: Any, numeric: Collection[str], depth: int = 0) -> str:
    """A text that is the same for equal values, whatever their letter case, spacing or quotes.

    Only in a `numeric` field is 1.10 the same as 1.1. As text, it may be a version or a section.
    """
    if isinstance(value, dict | list) and depth > DEEPEST:
        return "too deep"
    if isinstance(value, dict):
        given = {k: v for k, v in _by_name(value).items() if v is not None}
        parts = {k: _meaning(k, v, numeric, depth + 1) for k, v in given.items()}
        return f"{{{','.join(f'{k}:{v}' for k, v in sorted(parts.items()))}}}"
    if isinstance(value, list):
        items = [_meaning(name, item, numeric, depth + 1) for item in value]
        is_collection = all(isinstance(item, str | dict) for item in value)
        return f"[{','.join(sorted(items) if is_collection and not _keeps_order(name) else items)}]"
    is_number = _plain(name) in numeric
    if isinstance(value, _Decimal) and not is_number:
        value = value.written
    elif isinstance(value, float):
        value = f"{Decimal(repr(value)):f}"
    text = " ".join((value if isinstance(value, str) else json.dumps(value)).casefold().split())
    is_decimal = is_number and "." in text and _NUMBER.fullmatch(text)
    return repr(text.rstrip("0").rstrip(".") if is_decimal else text)


def _keeps_order(name: str) -> bool:
    return bool(_ORDERED.search(_plain(name)))


def _plain(name: str) -> str:
    return re.sub(r"[\s_-]+", "", name.casefold())


def _by_name(values: dict[str, Any]) -> dict[str, Any]:
    return {_plain(name): value for name, value in values.items()}


def _shown(value: Any) -> str:
    text = value.written if isinstance(value, _Decimal) else json.dumps(value, ensure_ascii=False)
    return shorten(text, 200, mark=" ... ")
