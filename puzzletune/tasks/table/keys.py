"""Reads the key of a row from its cell, and what the keys of a table have in common."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from puzzletune.answers.arithmetic import TooLarge
from puzzletune.answers.keys import read_key
from puzzletune.tasks.table.cells import as_text, as_typed, structure_in
from puzzletune.tasks.table.formats import Numeral
from puzzletune.tasks.table.task import ROWS_PER_LABEL, Row

_MOST_LABELS = 200
_LONGEST_LABEL = 60
_MARKED_ANSWER = re.compile(r"\n#### *(\S.*)\Z")
_BOX = re.compile(r"\\(?:boxed|fbox|framebox)(?: ?(\{)| ([^\s$]*[^\s$.,]))")
_ALIAS_FIELDS = ("value", "text", "aliases", "normalized_aliases")
"""Where SQuAD and TriviaQA keep the right answers."""
_SPAN_FIELDS = {"text", "answer_start", "answer_end"}
_ASKS_FOR_LIST = re.compile(
    r"(?im)(?:^|[.:?] |please )(?:list|sort|extract|rank|(?:name|find|give|select) all)\b"
)
_ASKS_FOR_CODE = re.compile(
    r"(?i)\b(?:codes?|zip|pin|id|identifier|serial|binary|bits?|strings?|leading zero\w*|padded)\b"
)


class TableKey(NamedTuple):
    answer: str
    accept: Sequence[str] = ()
    """The other right answers."""
    worked_solution: str = ""

    @property
    def spellings(self) -> list[str]:
        return [self.answer, *self.accept]


def key_of(cell: Any, scorer: str) -> TableKey:
    """Reads a key's cell. `scorer` names a bundled scorer that compares with it, or is empty."""
    if scorer == "json" and isinstance(cell, list | dict):
        return TableKey(json.dumps(as_typed(cell), ensure_ascii=False, default=str))
    text = as_text(cell)
    if scorer == "json" or (scorer == "exact" and isinstance(cell, str)):
        return TableKey(text)
    written = structure_in(cell) if isinstance(cell, str) else cell
    if aliases := _aliases(written) if scorer or isinstance(cell, Mapping) else None:
        return TableKey(aliases[0], aliases[1:])
    answer = text if isinstance(written, Mapping) else final_answer_in(text)
    return TableKey(answer, (), text if answer != text else "")


def _aliases(value: Any) -> list[str] | None:
    """The right answers that a cell lists; None for a tuple of numbers or structured output."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        field = "aliases" if value.keys() & {"value", "normalized_aliases"} else ""
        if not isinstance(value.get("text" if _is_span(value) else field), list):
            return None
        parts = (value[name] for name in _ALIAS_FIELDS if value.get(name))
        found = [each for part in parts for each in (part if isinstance(part, list) else [part])]
        return list(dict.fromkeys(map(as_text, found))) or [""]
    if not (isinstance(value, list | tuple) and value):
        return None
    texts = [each.get("text") if _is_span(each) else each for each in value]
    if all(isinstance(each, str) and not isinstance(each, Numeral) for each in texts):
        return list(dict.fromkeys(filter(None, map(as_text, texts)))) or [""]
    return None


def _is_span(value: Any) -> bool:
    return isinstance(value, Mapping) and value.keys() <= _SPAN_FIELDS


def are_objects(answers: Sequence[str]) -> bool:
    """Whether each is an object or a list of objects, which may be empty."""

    def fits(key: Any) -> bool:
        return all(isinstance(each, dict) for each in (key if isinstance(key, list) else [key]))

    return all(map(fits, map(structure_in, answers))) and any(map(structure_in, answers))


def final_answer_in(solution: str) -> str:
    """The answer in a worked solution: after a last `####`, as in GSM8K, or boxed, as in MATH.

    Several boxes in its last such paragraph are a set of solutions, or else values with names.
    """
    if (marked := _MARKED_ANSWER.search(solution)) and not re.match(r"#+ ", solution):
        return marked[1]
    paragraph = next(filter(_BOX.search, reversed(solution.split("\n\n"))), "")
    boxes = dict(_boxes(paragraph))
    if len(boxes) < 2:
        return next(iter(boxes), solution)
    names = set(boxes.values())
    in_order = len(names) == len(boxes) and "" not in names
    return ", ".join(boxes) if in_order else f"{{{', '.join(boxes)}}}"


def _boxes(text: str) -> Iterator[tuple[str, str]]:
    """What each box holds, with the name before it, as in `x = \\boxed{2}`."""
    position = 0
    while box := _BOX.search(text, position):
        position = _closing_brace(text, box.end()) if box[1] else box.end()
        name = re.search(r"(\w+) ?= ?\Z", text[max(0, box.start() - 20) : box.start()])
        if position < len(text) + bool(box[2]) and (inside := box[2] or text[box.end() : position]):
            yield inside.strip(), name[1] if name else ""


def _closing_brace(text: str, start: int) -> int:
    depth = 1
    for brace in re.compile(r"\\.|[{}]").finditer(text, start):
        depth += {"{": 1, "}": -1}.get(brace[0], 0)
        if not depth:
            return brace.start()
    return len(text)


def labels_among(answers: Sequence[str]) -> Sequence[str]:
    """The labels, if many rows share a few answers. A number of several digits is no label."""
    distinct = set(answers)
    if not 2 <= len(distinct) <= min(_MOST_LABELS, len(answers) / ROWS_PER_LABEL):
        return ()
    words = sum(map(_is_word, distinct))
    fit = all(len(each) <= _LONGEST_LABEL and not each.isdigit() for each in distinct if each[1:])
    return sorted(distinct) if fit and "" not in distinct and 2 * words > len(distinct) else ()


def _is_word(answer: str) -> bool:
    if len(answer) == 1 or answer[:1].isalpha():
        return True
    with suppress(TooLarge):
        has_letter = len(answer) <= _LONGEST_LABEL and re.search(r"(?<![\\\w])\d*[^\W\d]", answer)
        return bool(has_letter) and read_key(answer, None, None).kind == "text"
    return False


def are_sets_of_labels(rows: Sequence[Row]) -> bool:
    """Whether lists in the keys combine a few labels, where aliases would keep to one group."""
    groups: dict[str, set[frozenset[str]]] = defaultdict(set)
    if any(row.accept for row in rows):
        for row in rows:
            for answer in (group := frozenset([row.answer, *row.accept])):
                groups[answer].add(group)
    mixed = sum(len(each) > 1 for each in groups.values())
    return len(groups) <= _MOST_LABELS and 2 * mixed > len(groups)


def are_lists_of_items(rows: Sequence[Row]) -> bool:
    """Whether most lists in the keys are asked for whole, or are separate parts of the question."""

    def has_items(row: Row) -> bool:
        items, asked = [each.casefold() for each in (row.answer, *row.accept)], row.statement
        words = [word for item in items for word in set(re.findall(r"\w+", item))]
        is_extracted = len(words) == len(set(words)) and all(i in asked.casefold() for i in items)
        return is_extracted or bool(_ASKS_FOR_LIST.search(asked))

    lists = [row for row in rows if row.accept]
    return 2 * sum(map(has_items, lists)) > len(lists)


def are_padded_numbers(rows: Sequence[Row]) -> bool:
    """Whether `033` is the number 33, as in AIME, and no code: so if all keys are such numbers."""
    if not all(row.answer.isdecimal() and len(row.answer) <= 3 for row in rows):
        return False
    padded = [row for row in rows if row.answer.startswith("0") and row.answer[1:]]
    binary = all(set(row.answer) <= {"0", "1"} for row in rows)
    codes = sum(bool(_ASKS_FOR_CODE.search(row.statement)) for row in padded)
    return 2 * codes < len(padded) and not binary
