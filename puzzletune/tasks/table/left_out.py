"""Says what becomes of each column, and stops a job that would leave out part of the question."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from statistics import median

from puzzletune.errors import InputError
from puzzletune.tasks.table import assertions
from puzzletune.tasks.table.cells import plain
from puzzletune.tasks.table.columns import listed
from puzzletune.tasks.table.task import Row, Table
from puzzletune.text.console import say

_SAMPLE = 500
_WORDS_OF_PROSE = 5
_QUESTION_NAMES = re.compile(
    r"[ab]|(?:option|choice|ending|distractor|candidate|answer|incorrectanswer)s?[a-j\d]"
    r"|(?:image|figure|picture|audio)(?:url)?|table|schema|hint|entity|aspect|claim"
    r"|candidates|distractors|snippet|(?:source)?code|system(?:prompt|message)?"
)
_MEDIA = re.compile(r"(?i).+\.(?:png|jpe?g|gif|webp|pdf|mp3|wav)")
_WORD = re.compile(r"[\u0e00-\u0e7f\u3040-\u9fff]{2}|[^\s\u0e00-\u0e7f\u3040-\u9fff]+")
"""In Chinese, Japanese and Thai, which have no spaces, two characters count as one."""
_ASIDE_NAMES = re.compile(
    r"^(?:note|comment|remark|source|feedback)s?$"
    r"|\b(?:(?:url|link|date|time|author|tag|cot|step|other)s?\b|licen[cs]e|meta|answer|solution"
    r"|expla|rational|reason|equation|formula|predict|rubric|criteri|reference|expected|annotat"
    r"|parse|original|translat|support)"
)
"""Columns about a row or its answer, which the agent must not see. It searches a name's words."""
_REPLY_NAMES = re.compile(r"response|output|completion")
"""A model's stored reply. Beside a label, it may be what is to be labelled."""


def announce_columns(rows: Sequence[Row], used: Collection[str]) -> None:
    """Says which columns the agent gets. Those `used` reach it otherwise, as by placeholders."""
    table = rows[0].table
    columns, where = table.columns, table.path.name if table.path else "The rows"
    asked = [*columns.get("context", ()), *columns["statement"]]
    sent = [*asked, *columns.get("choices", ()), *columns.get("assets", ())]
    sent += [column for column in used if column not in sent]
    left_out = [column for column in table.present if column not in (*sent, table.answer_column)]
    # A `subject` may be that of an email, and no family.
    with_role = {column for role, named in columns.items() if role != "family" for column in named}
    unused = [] if table.statement_was_named else [c for c in left_out if c not in with_role]
    if doubtful := [column for column in unused if _is_part_of_question(column, rows[:_SAMPLE])]:
        raise InputError(
            f"{where}: {listed(doubtful)} may be part of the question, and would not reach the "
            f"agent. Send it with --columns 'statement={'+'.join([*doubtful, *asked])}' (or as "
            f"choices={'+'.join(doubtful)}), or leave it out with "
            f"--columns 'statement={'+'.join(asked)}'."
        )
    key = f" The key is `{table.answer_column}`." if table.answer_column else ""
    key += " Any one answer of its list passes." * any(row.accept for row in rows)
    last_turn = ", without a chat's last turn" * any(row.chats.keys() & sent for row in rows)
    rest = f" Left out: {listed(left_out)}." if left_out else ""
    say(f"{where}: the agent gets {listed(sent)}{last_turn}.{key}{rest}")


def _is_part_of_question(column: str, rows: Sequence[Row]) -> bool:
    """Judges a column by its name, by prose that varies, or by being all that explains the key."""
    cells = [(row, text) for row in rows if (text := row.cell(column))]
    if not cells or all(text in row.statement for row, text in cells):
        return False
    table = rows[0].table
    if _QUESTION_NAMES.fullmatch(plain(column)):
        return True
    if assertions.holds_assertions(table.answer_column):  # Other columns are promptfoo's inputs.
        return not column.startswith("__")
    if _is_aside(column, table):
        return False
    if not table.columns.get("assets") and all(_MEDIA.fullmatch(text) for _, text in cells):
        return True
    varies = 2 * len({text for _, text in cells}) > len(cells)
    if varies and median(len(_WORD.findall(text)) for _, text in cells) >= _WORDS_OF_PROSE:
        return True
    keys: dict[str, set[str]] = defaultdict(set)
    keys_with_it: dict[tuple[str, str], set[str]] = defaultdict(set)
    for row, text in cells:
        keys[row.statement].add(row.answer)
        keys_with_it[row.statement, text].add(row.answer)
    unexplained = sum(len(each) > 1 for each in keys.values())
    explains = not varies and all(len(each) == 1 for each in keys_with_it.values())
    return explains and 10 * unexplained > len(keys)


def _is_aside(column: str, table: Table) -> bool:
    if not table.by_key:  # A scorer of the user's may be what reads it.
        return True
    words = re.sub(r"(?<=[a-z])(?=[A-Z\d])|[\W_]+", " ", column).lower().strip()
    is_labelled = bool(table.labels) and "choices" not in table.columns
    return bool(_ASIDE_NAMES.search(words) or (_REPLY_NAMES.search(words) and not is_labelled))
