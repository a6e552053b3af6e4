"""Turns the cells of a row into texts, lists and a name."""

import ast
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from puzzletune.tasks.table.formats import Numeral
from puzzletune.text.digest import digest
from puzzletune.text.unicode import well_formed

_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_OF_AN_ARRAY = re.compile(
    r"""(?P<item>'(?:[^'\\]|\\.)*+'?|"(?:[^"\\]|\\.)*+"?|\})(?P<gap>\s++(?=['"{]))?"""
    r"|\barray(?=\()|,\s*dtype=\w+"
)
"""NumPy prints `['a' 'b']` with no commas, or `array(['a', 'b'], dtype=object)`."""
_SAFE_NAME = re.compile(
    r"(?i)(?!(?:con|prn|aux|nul|com\d|lpt\d)\Z)[a-z\d](?:[\w.+-]{0,78}\w)?", re.A
)
_LONGEST_LITERAL = 100_000
_OUR_FILES = re.compile(r"(?i).*\.(?:jsonl?|html|md|csv)")


def plain(name: object) -> str:
    """A name in plain form, so that `Final Answer`, `final_answer` and `finalAnswer` are one."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


class Cells(dict[str, Any]):
    """A row as a scorer gets it. `row["answer"]` finds a column named `Answer` too."""

    def __missing__(self, key: str) -> Any:
        for name, value in self.items():
            if plain(name) == plain(key):
                return value
        raise KeyError(key)

    def get(self, key: str, default: Any = None) -> Any:
        with suppress(KeyError):
            return self[key]
        return default


def as_text(value: Any) -> str:
    """A cell as text, which is empty if it holds nothing."""
    if isinstance(value, str):
        text = value if value.isascii() else well_formed(str(value))
        return text.replace("\r\n", "\n").strip()
    if value is None or (isinstance(value, float | datetime) and value != value):
        return ""
    if isinstance(value, bytes):
        return as_text(value.decode(errors="replace"))
    if isinstance(value, Decimal):
        return f"{value:f}"
    if isinstance(value, list | tuple):
        if value and all(isinstance(each, Mapping) and "content" in each for each in value):
            return "\n\n".join(as_text(message["content"]) for message in value)
        return f"[{', '.join(map(as_text, value))}]"
    if isinstance(value, Mapping):
        return json.dumps(as_typed(dict(value)), ensure_ascii=False, default=str)
    return str(value)


def as_typed(value: Any) -> Any:
    """The value with JSON's numbers as numbers again."""
    if isinstance(value, Numeral):
        with suppress(ValueError):  # Python refuses to read thousands of digits.
            return json.loads(value)
    if isinstance(value, dict):
        return {key: as_typed(each) for key, each in value.items()}
    return list(map(as_typed, value)) if isinstance(value, list) else value


def as_list(value: Any) -> list[str]:
    """A list, also as a spreadsheet's cell holds one. An empty item keeps its place."""
    if isinstance(value, str) and value.lstrip().startswith("["):
        value = _written_list(value)
    if isinstance(value, Mapping):
        value = value.get("text", list(value.values()))
    if hasattr(value, "tolist"):  # A DataFrame holds its lists as arrays.
        value = value.tolist()
    if not isinstance(value, list | tuple):
        text = as_text(value)
        parts = text.split(next((mark for mark in "\n|;" if mark in text), "\n"))
        value = list(filter(str.strip, parts)) if "\n" in text else parts
    items = list(map(as_text, value))
    while items and not items[-1]:
        items.pop()
    return items


def _written_list(text: str) -> Any:
    """Parses a list in JSON, or as pandas saves one, `['a', 'b']`, or an array, `['a' 'b']`."""
    with suppress(ValueError, RecursionError):
        return json.loads(text, parse_int=str, parse_float=str)
    if re.fullmatch(r"\[[,\s]*\]", _QUOTED.sub("", text).strip()):
        with suppress(ValueError, SyntaxError):
            return list(map(ast.literal_eval, _QUOTED.findall(text)))
    return text


def structure_in(text: str) -> Any:
    """The object or list that a cell holds, in JSON or as pandas saves one; else None."""
    text = text.strip().removeprefix("```json").strip("`\n")
    if text[:1] + text[-1:] not in ("{}", "[]"):
        return None
    with suppress(ValueError, RecursionError):
        return json.loads(text, strict=False)
    with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if "'" in text and len(text) <= _LONGEST_LITERAL:
            literal = _OF_AN_ARRAY.sub(lambda m: (m["item"] or "") + "," * bool(m["gap"]), text)
            return json.loads(json.dumps(ast.literal_eval(literal)))
    return None


def name_of(given: str, statement: str) -> str:
    """A folder's name on any system, which does not depend on the row's place."""
    if not given:
        return f"row-{digest(statement)}"
    if _SAFE_NAME.fullmatch(given) and not _OUR_FILES.fullmatch(given):
        return given
    readable = re.sub(r"[^a-zA-Z\d]+", "-", given).strip("-")[:60] or "row"
    return f"{readable}-{digest(given)[:6]}"
