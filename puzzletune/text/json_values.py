"""Finds the JSON in a model's reply, and writes any value as JSON."""

import json
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any

_OPENING_BRACKET = re.compile(r'\{\s*"|\[\s*[{"]')
_OPENING_VALUE = re.compile(r'\{(?=\s*["}])|\[(?=\s*[-\d\[\]{"])')
_MOST_JSON_TRIES = 200


def json_values(reply: str, *, numbers_as_text: bool = False) -> Iterator[Any]:
    """The JSON objects and lists in a model's reply, bare or fenced, the last to start first."""
    number = str if numbers_as_text else None
    decoder = json.JSONDecoder(strict=False, parse_float=number, parse_int=number)
    starts = [match.start() for match in _OPENING_BRACKET.finditer(reply)]
    for start in reversed(starts[-_MOST_JSON_TRIES:]):
        with suppress(ValueError, RecursionError):
            yield decoder.raw_decode(reply, start)[0]


def outer_json_values(reply: str, parse_float: Callable[[str], Any] = float) -> Iterator[Any]:
    """The JSON objects and lists in a reply that are inside no other, in their order."""
    decoder, position = json.JSONDecoder(strict=False, parse_float=parse_float), 0
    for _ in range(_MOST_JSON_TRIES):
        if not (opening := _OPENING_VALUE.search(reply, position)):
            return
        try:
            value, position = decoder.raw_decode(reply, opening.start())
        except json.JSONDecodeError as error:  # What came before the error is inside this value.
            position = max(error.pos, opening.end())
        except (ValueError, RecursionError):
            return
        else:
            yield value


def as_json(value: Any) -> str:
    """Any value as JSON that is the same in every process. This never fails."""
    try:
        return json.dumps(value, ensure_ascii=False, default=_plain)
    except (TypeError, ValueError, RecursionError):
        return repr(value)


def _plain(value: Any) -> Any:
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    if hasattr(value, "items"):  # DSPy's examples and predictions.
        return dict(value.items())
    if fields := getattr(type(value), "model_fields", None):
        return {name: getattr(value, name) for name in fields}
    if hasattr(value, "__dataclass_fields__"):
        return {name: getattr(value, name) for name in value.__dataclass_fields__}
    if hasattr(value, "tolist"):  # NumPy's arrays and numbers.
        return value.tolist()
    return re.sub(r" at 0x[0-9a-f]+", "", str(value))
