"""The scorer for structured output: the share of a reply's fields that are right."""

import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

from puzzletune.answers.fields import DEEPEST, compare_fields, field_paths, json_in
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext
from puzzletune.tasks.puzzle.grader import read_submission, unread_reply, was_cut_off
from puzzletune.tasks.table.cells import structure_in
from puzzletune.tasks.table.own_scorer import graded
from puzzletune.tasks.table.task import ROWS_PER_LABEL, Row, Table
from puzzletune.text.wording import first_problems


class JsonScorer:
    """Grades by fields. `details["fields"]` of a grade says of each whether it is right."""

    def __init__(self, version: str = "json") -> None:
        self.version = version

    def grade(self, row: Row, attempt: Attempt, context: GradingContext) -> Grade:
        submitted, missing = read_submission(attempt)
        key = structure_in(row.answer)
        given = json_in(submitted, key, row.table.fields)
        wanted, found = _as_object(key, row), _as_object(given, row)
        fields = compare_fields(wanted, found, row.table.fields)
        details: dict[str, Any] = {
            "fields": {each.name: given is not None and not each.mistake for each in fields}
        }
        if given is None:
            details |= unread_reply(submitted)
            form = f"JSON object with the fields {', '.join(wanted)}" if key is wanted else "list"
            reason = "was cut off before a whole" if was_cut_off(attempt) else "holds no valid"
            feedback = missing.reason if missing else f"The reply {reason} {form}."
            grade = graded(row, submitted, 0, feedback, status="no_answer", failure="format")
        elif wrong := [each for each in fields if each.mistake]:
            score = round(max(0.0, 1 - sum(each.share for each in wrong)), 10)
            lines = first_problems(wrong, lambda each: f"`{each.name}` {each.mistake}.")
            grade = graded(row, json.dumps(given, ensure_ascii=False), score, " ".join(lines))
        else:
            grade = graded(row, json.dumps(given, ensure_ascii=False), 1, "Every field is right.")
        return grade.model_copy(update={"details": details})


def grade_by_fields(table: Table, rows: Sequence[Row], keys: Sequence[Any]) -> None:
    """Sets up a table whose `keys` are objects or lists."""
    table.scorer = JsonScorer(table.scorer.version)
    table.fields = {path for key in keys if isinstance(key, dict) for path in field_paths(key)}
    seen: dict[str, set[str]] = defaultdict(set)
    for key in keys:
        for name, value in _values(key):
            seen[name].add(value)
    # A prompt has to be able to name the values of a field that has only a few.
    free = {name for name, values in seen.items() if len(values) * ROWS_PER_LABEL > len(keys)}
    for row, key in zip(rows, keys, strict=True):
        row.secrets = [value for name, value in _values(key) if name in free]


def _values(value: Any, name: str = "", depth: int = 0) -> Iterator[tuple[str, str]]:
    """The texts and numbers in a key, each with the name of its field."""
    if not isinstance(value, dict | list):
        yield from [(name, str(value))] if value and value is not True else []
    elif depth < DEEPEST:
        for inner, each in value.items() if isinstance(value, dict) else ((name, v) for v in value):
            yield from _values(each, inner, depth + 1)


def _as_object(value: Any, row: Row) -> dict[str, Any]:
    """The value as an object. A list becomes one field, with its column's name."""
    if isinstance(value, list):
        return {row.table.answer_column or "answer": value}
    return value or {}
