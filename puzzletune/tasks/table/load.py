"""Makes a task of each row of a table, and names all the rows that are wrong at once."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import islice
from string import ascii_uppercase
from typing import Any

from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.tasks.puzzle.task import Puzzle
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.tasks.table import assertions
from puzzletune.tasks.table.answer_form import FORM_OF_CHOICES, form_of_labels, form_of_objects
from puzzletune.tasks.table.assets import assets_in
from puzzletune.tasks.table.cells import as_text, name_of, plain, structure_in
from puzzletune.tasks.table.chats import Chat, chat_in, ends_in_keys
from puzzletune.tasks.table.choices import choices_in, letter_the_answers, without_letters
from puzzletune.tasks.table.columns import (
    Columns,
    find_columns,
    is_usual,
    listed,
    parse_columns,
    usual_role,
)
from puzzletune.tasks.table.formats import RawRow, read_records, records_of
from puzzletune.tasks.table.json_scorer import grade_by_fields
from puzzletune.tasks.table.keys import (
    TableKey,
    are_lists_of_items,
    are_objects,
    are_padded_numbers,
    are_sets_of_labels,
    key_of,
    labels_among,
)
from puzzletune.tasks.table.scorers import key_scorer, needs_answer, scorer_of
from puzzletune.tasks.table.task import Row, Table
from puzzletune.text.digest import digest
from puzzletune.text.wording import first_problems

MOST_ROWS = 2_000_000
_MOST_KEYS = 2000
_SAMPLE = 200
_SEVERAL_LABELS = (
    "its key lists several labels. If a reply must give them all, pass --scorer json. "
    "If any one will do, grade with a scorer of your own."
)
_SEVERAL_ITEMS = (
    "its key lists several items. If a reply must give them all, pass --scorer json. "
    "If any one will do, pass --scorer answer."
)

Numbered = Sequence[tuple[int, Row]]
"""Rows with their numbers. Two rows of JSON may share a line."""
Problems = list[tuple[int, str]]


def load_table(settings: SelectionSettings) -> dict[str, Row]:
    """A table's rows by name, in an order that does not depend on that of the file."""
    where = "The rows" if settings.rows else str(settings.root)
    records, asked = _records(settings)
    if not records or len(records) > MOST_ROWS:
        problem = f"over {MOST_ROWS:,} rows. Split it" if records else "no rows. Add some"
        raise InputError(f"{where}: there are {problem}.")
    table = _table(where, [record.fields for record in records], asked, settings)

    rows: list[tuple[int, Row]] = []
    problems: Problems = []
    keyed = needs_answer(settings)
    for record in records:
        try:
            if row := _row(table, record, needs_answer=keyed):
                rows.append((record.number, row))
        except InputError as error:
            problems.append((record.number, str(error)))
    if "choices" in table.columns and table.answer_column:
        unmatched = letter_the_answers(rows, table.columns["choices"][0])
        problems += unmatched if keyed else []  # Another scorer may read keys such as `A,C`.
    problems += _read_keys(table, rows)
    problems += _name_apart(rows, given="name" in table.columns)
    if problems:
        lines = first_problems(sorted(problems), lambda each: f"{where}, row {each[0]}: {each[1]}")
        raise InputError("\n".join(lines))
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


def _records(settings: SelectionSettings) -> tuple[list[RawRow], dict[str, str]]:
    """The table's raw rows, and the columns that were asked for."""
    asked = parse_columns(settings.columns)
    if settings.rows:
        stream, asked = records_of(settings.rows.items), _dspy_roles(settings.rows.items) | asked
    else:
        named = {plain(part) for text in asked.values() for part in (text, *text.split("+"))} - {""}
        stream = read_records(settings.root, lambda name: is_usual(name) or plain(name) in named)
    return list(islice(stream, MOST_ROWS + 1)), asked


def _dspy_roles(rows: Sequence[Any]) -> dict[str, str]:
    """A dspy.Example knows which of its fields are inputs."""
    if not (rows and getattr(rows[0], "_input_keys", None)):
        return {}
    inputs, others = rows[0].inputs().keys(), rows[0].labels().keys()
    inputs = [name for name in inputs if usual_role(name) not in ("choices", "assets")]
    only_label = len(others) == 1 and usual_role(others[0]) not in ("name", "choices", "assets")
    return {"statement": "+".join(inputs)} | ({"answer": others[0]} if only_label else {})


def _table(
    where: str,
    rows: Sequence[Mapping[str, Any]],
    asked: dict[str, str],
    settings: SelectionSettings,
) -> Table:
    present = list(dict.fromkeys(name for fields in rows for name in fields))
    columns = find_columns(where, present, rows, asked)
    table = Table(
        None if settings.rows else settings.root.resolve(),
        scorer_of(settings),
        settings.read_with,
        columns.get("answer", [None])[0],
        present=present,
        columns=columns,
        statement_was_named="statement" in asked,
        by_key=key_scorer(settings),
        key_columns=_key_columns(present, columns),
    )
    sample = rows[:: -(-len(rows) // _SAMPLE)]
    last_turns = (chat_in(fields.get(columns["statement"][-1])) for fields in sample)
    if table.answer_column:
        keys = [_key(table, fields).spellings for fields in sample]
        table.ending_in_keys = [
            name
            for name in _may_hold_chats(table)
            if ends_in_keys(
                [(fields.get(name), key) for fields, key in zip(sample, keys, strict=True)],
                is_question=name in columns["statement"],
            )
        ]
    elif needs_answer(settings) and not any(chat and chat.by_assistant for chat in last_turns):
        raise InputError(
            f"{where} has no column for the answer. Its columns are {listed(present)}. "
            "Name one with --columns answer=COLUMN, or grade with --scorer."
        )
    return table


def _may_hold_chats(table: Table) -> list[str]:
    """The columns that may reach the agent as text, even by a placeholder or as an input."""
    lists = (*table.columns.get("choices", ()), *table.columns.get("assets", ()))
    return [name for name in table.present if name not in (*table.key_columns, *lists)]


def _chats(table: Table, fields: Mapping[str, Any], key: TableKey) -> dict[str, Chat]:
    """The row's chats whose last turn is kept from the agent, by column."""
    chats = {}
    for name in _may_hold_chats(table):
        ends_in_key = name in table.ending_in_keys
        if chat := chat_in(fields.get(name), transcripts=ends_in_key):
            is_asked = name in table.columns["statement"]
            if ends_in_key or (chat.by_assistant and (is_asked or chat.gives(key.spellings))):
                chats[name] = chat
    return chats


def _key_columns(present: Sequence[str], columns: Columns) -> list[str]:
    """The columns of the key and its explanation, and any free one named like them."""
    roles, taken = ("answer", "explanation"), {c for named in columns.values() for c in named}
    alike = [column for column in present if column not in taken and usual_role(column) in roles]
    return [*(column for role in roles for column in columns.get(role, ())), *alike]


def _row(table: Table, record: RawRow, *, needs_answer: bool) -> Row | None:
    fields, columns = record.fields, table.columns

    def cell(role: str) -> str:
        return as_text(fields.get(columns[role][0])) if role in columns else ""

    if record.problem:
        raise InputError(record.problem)
    if not any(map(as_text, fields.values())):
        return None
    key = _key(table, fields)
    chats = _chats(table, fields, key)
    if not (question := _statement(fields, columns["statement"], chats)):
        raise InputError(f"`{columns['statement'][0]}` is empty. Fill it in, or delete the row.")
    if needs_answer and not key.answer:
        empty = f"`{table.answer_column}`" if table.answer_column else "the assistant's last turn"
        raise InputError(f"{empty} is empty. Fill it in, or delete the row.")
    typed = choices_in(fields, columns.get("choices", ()))
    choices, statement = without_letters(typed), question
    if context := [name for name in columns.get("context", ()) if as_text(fields.get(name))]:
        statement = _statement(fields, [*context, *columns["statement"]], chats)
    is_assertion = table.by_key in ("auto", "answer")
    is_assertion &= assertions.holds_assertions(table.answer_column)
    if is_assertion:
        assertions.refuse_further_assertions(fields, table.answer_column)
    return Row(
        table,
        name_of(cell("name"), _with_choices(question, typed)),
        _with_choices(statement, choices),
        key.answer,
        fields,
        choices,
        assets_in(table.path, fields, columns.get("assets", ())),
        explanation=cell("explanation") or key.worked_solution,
        family=cell("family") or None,
        difficulty=cell("difficulty") or None,
        group=cell("group") or None,
        accept=key.accept,
        chats=chats,
        is_assertion=is_assertion and assertions.is_assertion(key.answer),
    )


def _statement(fields: Mapping[str, Any], columns: Sequence[str], chats: Mapping[str, Chat]) -> str:
    parts = {c: chats[c].question if c in chats else as_text(fields.get(c)) for c in columns}
    if len(parts) == 1:
        return parts[columns[0]]
    return "\n\n".join(f"{column}: {text}" for column, text in parts.items() if text)


def _with_choices(statement: str, choices: Sequence[str]) -> str:
    lettered = map("{}. {}".format, ascii_uppercase, choices)
    return "\n".join([statement, "", *lettered]) if choices else statement


def _key(table: Table, fields: Mapping[str, Any]) -> TableKey:
    """A row's key. Without a column for it, that is a chat's last turn, as for fine-tuning."""
    if table.answer_column:
        return key_of(fields.get(table.answer_column), table.by_key)
    chat = chat_in(fields.get(table.columns["statement"][-1]))
    return key_of(chat.reply if chat and chat.by_assistant else "", table.by_key)


def _read_keys(table: Table, numbered: Numbered) -> Problems:
    """Notes in the table what kind of keys it has."""
    rows = [row for _, row in numbered]
    answers = [row.answer for row in rows]
    if rows and (table.by_key == "json" or (table.by_key == "auto" and are_objects(answers))):
        keys = list(map(structure_in, answers))
        grade_by_fields(table, rows, keys)
        table.answer_form = form_of_objects(keys)
        unread = (number for (number, _), key in zip(numbered, keys, strict=True) if key is None)
        return [(number, "its key is no JSON object or list. Correct it.") for number in unread]
    if table.by_key and are_sets_of_labels(rows):
        number = next(number for number, row in numbered if row.accept)
        return [(number, _SEVERAL_LABELS)]
    if table.by_key == "auto" and are_lists_of_items(rows):
        return [(next(number for number, row in numbered if row.accept), _SEVERAL_ITEMS)]
    if not any(row.accept or row.is_assertion for row in rows):
        table.labels = labels_among(answers)
    if table.by_key == "choice" and len(distinct := set(answers)) <= _MOST_KEYS:
        table.keys = sorted(distinct)
    table.pads_numbers = are_padded_numbers(rows)
    if table.by_key in ("auto", "choice"):
        if rows and all(row.choices for row in rows):
            table.answer_form = FORM_OF_CHOICES
        elif table.labels and not any(row.choices for row in rows):
            table.answer_form = form_of_labels(table.labels)
    return []


def _name_apart(rows: Numbered, *, given: bool) -> Problems:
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
