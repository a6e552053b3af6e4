"""Turns the cells of a row into a statement, a key, choices and a name."""

import ast
import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from decimal import Decimal
from typing import Any

from puzzletune.core.digest import digest
from puzzletune.core.unicode import well_formed
from puzzletune.tasks.table.columns import plain
from puzzletune.tasks.table.formats import Numeral

_MARKED_ANSWER = re.compile(r"\n#### *(\S.*)\Z")
_QUOTED = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*\"""")
_SAFE_NAME = re.compile(
    r"(?i)(?!(?:con|prn|aux|nul|com\d|lpt\d)\Z)[a-z\d](?:[\w.+-]{0,78}\w)?", re.A
)
_LONGEST_LITERAL = 100_000
_OUR_FILES = re.compile(r"(?i).*\.(?:jsonl?|html|md|csv)")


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
    """Empty for a cell that holds nothing."""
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
    """With JSON's numbers as numbers again."""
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
    """In JSON, or as pandas saves a list, `['a', 'b']`, or an array, `['a' 'b']`."""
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
            return json.loads(json.dumps(ast.literal_eval(text)))
    return None


def statement_of(fields: Mapping[str, Any], columns: Sequence[str]) -> str:
    if len(columns) == 1:
        return _asked_in(fields.get(columns[0]))
    parts = {column: _asked_in(fields.get(column)) for column in columns}
    return "\n\n".join(f"{column}: {text}" for column, text in parts.items() if text)


def _asked_in(cell: Any) -> str:
    """A chat that ends in the assistant's turn ends in the answer, which the agent must not see."""
    last = cell[-1] if isinstance(cell, list) and cell else None
    if isinstance(last, Mapping) and last.get("role") == "assistant":
        cell = cell[:-1] or None
    return as_text(cell)


def accepted_answers(cell: Any) -> list[str]:
    """One, but for a cell such as SQuAD's `{"text": [...]}`, which lists each marker's answer."""
    if isinstance(cell, Mapping) and isinstance(cell.get("text"), list):
        return list(dict.fromkeys(map(as_text, cell["text"]))) or [""]
    return [as_text(cell)]


def key_in(answer: str) -> str:
    """A worked solution ends in `#### 42`, as in GSM8K, or boxes its result, as in MATH."""
    if marked := _MARKED_ANSWER.search(answer):
        return marked[1]
    depth, inside = 1, answer.rpartition("\\boxed{")[2] if "\\boxed{" in answer else ""
    for brace in re.finditer(r"\\.|[{}]", inside):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return inside[: brace.start()].strip() or answer
    return answer


def name_of(given: str, statement: str) -> str:
    """A folder's name on any system, which does not depend on the row's place."""
    if not given:
        return f"row-{digest(statement)}"
    if _SAFE_NAME.fullmatch(given) and not _OUR_FILES.fullmatch(given):
        return given
    readable = re.sub(r"[^a-zA-Z\d]+", "-", given).strip("-")[:60] or "row"
    return f"{readable}-{digest(given)[:6]}"
