"""Makes a task of each row of a table, and names all the rows that are wrong at once."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from string import ascii_uppercase
from typing import Any

from puzzletune.core.digest import digest
from puzzletune.core.errors import InputError
from puzzletune.core.task import Task
from puzzletune.core.text import first_problems
from puzzletune.core.tree import LazyFiles, list_tree
from puzzletune.tasks.puzzle.task import Puzzle, is_litter
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.tasks.table.cells import (
    accepted_answers,
    as_list,
    as_text,
    as_typed,
    key_in,
    name_of,
    statement_of,
    structure_in,
)
from puzzletune.tasks.table.choices import choices_in, letter_the_answers
from puzzletune.tasks.table.columns import Columns, find_columns, parse_columns, plain, usual_role
from puzzletune.tasks.table.formats import Record, read_records, records_of
from puzzletune.tasks.table.json_scorer import grade_by_fields
from puzzletune.tasks.table.scorers import needs_answer, scorer_of
from puzzletune.tasks.table.task import ROWS_PER_LABEL, Row, Table

MOST_ROWS = 2_000_000
_MOST_LABELS = 200
_MOST_KEYS = 2000


def load_table(settings: SelectionSettings) -> dict[str, Row]:
    """By name, in an order that does not depend on the order of the rows."""
    asked = parse_columns(settings.columns)
    path, where = (None, "The rows") if settings.rows else (settings.root, str(settings.root))
    if settings.rows:
        stream, asked = records_of(settings.rows.items), _dspy_roles(settings.rows.items) | asked
    else:
        named = {plain(part) for text in asked.values() for part in (text, *text.split("+"))}
        stream = read_records(
            settings.root, lambda c: bool(usual_role(c)) or plain(c) in named - {""}
        )
    records = list(islice(stream, MOST_ROWS + 1))
    if not records or len(records) > MOST_ROWS:
        problem = f"over {MOST_ROWS:,} rows. Split it" if records else "no rows. Add some"
        raise InputError(f"{where}: there are {problem}.")
    present = list(dict.fromkeys(name for record in records for name in record.fields))
    keyed = needs_answer(settings)
    columns = find_columns(where, present, asked, needs_answer=keyed)
    answer_column = columns.get("answer", [None])[0]
    table = Table(path and path.resolve(), scorer_of(settings), settings.read_with, answer_column)
    table.key_columns = [*columns.get("answer", ()), *columns.get("explanation", ())]

    rows: list[tuple[int, Row]] = []  # Two rows of JSON may share a line.
    problems: list[tuple[int, str]] = []
    for record in records:
        try:
            if row := _row(table, record, columns, needs_answer=keyed):
                rows.append((record.number, row))
        except InputError as error:
            problems.append((record.number, str(error)))
    if "choices" in columns and answer_column:
        unmatched = letter_the_answers(rows, columns["choices"][0])
        problems += unmatched if keyed else []  # Another scorer may read keys such as `A,C`.
    keys = [structure_in(row.answer) for _, row in rows]
    objects = settings.scorer in (None, "auto") and all(isinstance(key, dict) for key in keys)
    if objects or settings.scorer == "json":
        grade_by_fields(table, [row for _, row in rows], keys)
        problems += [
            (number, "its key is no JSON object or list. Correct it.")
            for (number, _), key in zip(rows, keys, strict=True)
            if key is None
        ]
    problems += _name_apart(rows, given="name" in columns)
    if problems:
        lines = first_problems(sorted(problems), lambda each: f"{where}, row {each[0]}: {each[1]}")
        raise InputError("\n".join(lines))
    answers = [row.answer for _, row in rows]
    table.labels = _labels(answers)
    if settings.scorer == "choice" and len(distinct := set(answers)) <= _MOST_KEYS:
        table.keys = sorted(distinct)
    ordered = sorted((row for _, row in rows), key=lambda row: (len(row.name), row.name))
    return {row.name: row for row in ordered}


def with_scorer(tasks: Sequence[Task], settings: SelectionSettings) -> list[Task]:
    """Puzzles as rows whose cells are their meta.yaml, so that a scorer can grade them."""
    scorer, rows = scorer_of(settings), list[Task]()
    for task in tasks:
        if not isinstance(task, Puzzle):
            raise InputError(f"--scorer grades tables and puzzles, and `{task.name}` is neither.")
        if settings.scorer == "json" and structure_in(task.meta.answer) is None:
            raise InputError(f"The key of `{task.name}` is no JSON object. Drop --scorer json.")
        fields = task.meta.model_dump() | {"name": task.name, "statement": task.statement}
        hidden = [name for name in fields if name not in ("name", "statement")]
        rows.append(
            Row(
                Table(task.source, scorer, settings.read_with, key_columns=hidden),
                task.name,
                task.statement,
                task.meta.answer,
                fields,
                assets=task.assets,
                explanation=task.explanation,
                family=task.family,
                difficulty=task.difficulty,
                rules=task.rules,
            )
        )
    return rows


def _dspy_roles(rows: Sequence[Any]) -> dict[str, str]:
    """A dspy.Example knows which of its fields are inputs."""
    if not (rows and getattr(rows[0], "_input_keys", None)):
        return {}
    inputs, others = rows[0].inputs().keys(), rows[0].labels().keys()
    inputs = [name for name in inputs if usual_role(name) not in ("choices", "assets")]
    only_label = len(others) == 1 and usual_role(others[0]) not in ("name", "choices", "assets")
    return {"statement": "+".join(inputs)} | ({"answer": others[0]} if only_label else {})


def _row(table: Table, record: Record, columns: Columns, *, needs_answer: bool) -> Row | None:
    fields = record.fields

    def cell(role: str) -> str:
        return as_text(fields.get(columns[role][0])) if role in columns else ""

    if record.problem:
        raise InputError(record.problem)
    statement = statement_of(fields, columns["statement"])
    typed = table.answer_column and fields.get(table.answer_column)
    answer, *others = accepted_answers(typed)
    if table.scorer.version == "json" and isinstance(typed, list | dict):
        answer, others = json.dumps(as_typed(typed), ensure_ascii=False, default=str), []
    if others and needs_answer:
        raise InputError("it has several right answers. Keep one, or grade with your own --scorer.")
    if not any(map(as_text, fields.values())):
        return None
    for role, text in (("statement", statement), ("answer", answer or not needs_answer)):
        if not text:
            raise InputError(f"`{columns[role][0]}` is empty. Fill it in, or delete the row.")
    choices = choices_in(fields, columns.get("choices", ()))
    if choices:
        lettered = map("{}. {}".format, ascii_uppercase, choices)
        statement = "\n".join([statement, "", *lettered])
    key = answer if structure_in(answer) else key_in(answer)
    row = Row(
        table,
        name_of(cell("name"), statement),
        statement,
        key,
        fields,
        choices,
        explanation=cell("explanation") or (answer if key != answer else ""),
        family=cell("family") or None,
        difficulty=cell("difficulty") or None,
    )
    if "assets" in columns and _is_content(fields.get(columns["assets"][0])):
        raise InputError(
            f"`{columns['assets'][0]}` holds a file, not a file's name. Save the files beside the "
            "table and name them, or pass `--columns assets=` to do without them."
        )
    if cell("assets"):
        row.assets = _assets(table.path, as_list(fields[columns["assets"][0]]))
    return row


def _is_content(cell: Any) -> bool:
    """Hugging Face keeps an image in its cell: as bytes in Parquet, and decoded in a dataset."""
    cell = cell[0] if isinstance(cell, list) and cell else cell
    return bool(cell.get("bytes")) if isinstance(cell, dict) else hasattr(cell, "getpixel")


def _assets(table: Path | None, names: Sequence[str]) -> Mapping[str, bytes]:
    """A table may be someone else's, so it can name only files beside or below itself."""
    folder = table.parent if table else Path.cwd()
    parts = []
    for name in filter(None, names):
        path = folder / name.replace("\\", "/")
        if len(name) > 255 or "\0" in name or not path.exists():
            raise InputError(
                f"there is no file `{name:.80}` in {folder}. Correct it, or pass "
                "`--columns assets=` if that column names no files."
            )
        real = path.resolve()
        if not real.is_relative_to(folder) or (table and table.is_relative_to(real)):
            raise InputError(f"`{name}` is outside {folder}, or holds the table. Move the asset.")
        if real.is_dir():
            files = list_tree(real, within=folder, skip=is_litter)
            parts.append(files.under(f"assets/{real.name}"))
        else:
            parts.append(LazyFiles.of_file(real).under("assets"))
    merged = LazyFiles.merged(*parts)
    if len(merged) < sum(map(len, parts)):
        raise InputError("two of its assets have the same name. Rename one.")
    return merged


def _name_apart(rows: Sequence[tuple[int, Row]], *, given: bool) -> list[tuple[int, str]]:
    """Rows with one statement and no id are told apart by their other cells."""
    counts = Counter(row.name.lower() for _, row in rows)
    first: dict[str, int] = {}
    copies, problems = Counter[str](), []
    for number, row in rows:
        if counts[name := row.name.lower()] == 1:
            continue
        if given and not name.startswith("row-"):
            if name in first:
                remedy = "Change one, or pass `--columns name=` to ignore the ids."
                problems.append(
                    (number, f"row {first[name]} has the id `{row.name}` too. {remedy}")
                )
            first.setdefault(name, number)
            continue
        cells = {plain(column): as_text(value) for column, value in row.fields.items()}
        row.name += f"-{digest(cells)[:6]}"
        copies[row.name] += 1
        row.name += f"-{copies[row.name]}" if copies[row.name] > 1 else ""
    return problems


def _labels(answers: Sequence[str]) -> Sequence[str]:
    """A number of several digits is a result and no label, however often it occurs."""
    distinct = set(answers)
    if not 2 <= len(distinct) <= min(_MOST_LABELS, len(answers) / ROWS_PER_LABEL):
        return ()
    words = all(len(each) == 1 or (each[:1].isalpha() and len(each) <= 60) for each in distinct)
    return sorted(distinct) if words else ()
