"""Works out which column of a table plays which role."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import product, takewhile
from string import ascii_lowercase
from typing import Any

from puzzletune.errors import InputError
from puzzletune.tasks.table.cells import as_text, plain
from puzzletune.text.console import say
from puzzletune.text.wording import suggestion

Columns = dict[str, list[str]]
"""The columns of each role. Only a statement, its choices or its assets can come from several."""

USUAL_NAMES = {
    "statement": "statement question problem input prompt query text sentence task puzzle "
    "instruction problemstatement questiontext",
    "answer": "answer target solution label output expected gold reference groundtruth "
    "finalanswer correctanswer expectedanswer expectedoutput goldanswer answerkey",
    "name": "name id uid uuid uniqueid taskid questionid problemid instanceid",
    "explanation": "explanation rationale reasoning workedsolution",
    "choices": "choices options",
    "assets": "assets asset files file attachments image images",
    "family": "family category subject topic",
    "difficulty": "difficulty level",
    "group": "",
}
_ROLE_OF = {name: role for role, names in USUAL_NAMES.items() for name in names.split()}
_RARER_NAMES = {
    "statement": ("messages", "conversation", "conversations", "chat", "content", "goal"),
    "answer": ("ideal", "correct", "cop"),
    "choices": ("endings", "answerchoices", "answeroptions"),
}
"""These count where no column has a usual name."""
_CONTEXT = re.compile(
    r"(?:context|ctx|passage|paragraph|article|document|story|body|background|premise"
    r"|hypothesis)s?\d?|(?:sentence|question|text)[12ab]"
)
_IMAGE = re.compile(r"image\d+|img|image(?:path|file)")
_NEEDED = ("statement", "answer", "choices")


def usual_role(column: str) -> str | None:
    return _ROLE_OF.get(plain(column)) or _ROLE_OF.get(plain(column).removesuffix("s"))


def is_usual(column: str) -> bool:
    rarer = any(plain(column) in names for names in _RARER_NAMES.values())
    return bool(usual_role(column) or rarer or _CONTEXT.fullmatch(plain(column)))


def parse_columns(text: str | None) -> dict[str, str]:
    """Parses `statement=Q,answer=A`. A role with nothing after its `=` has no column."""
    asked = {}
    for part in re.split(r"[,;]\s*(?=\w+\s*=)", text.strip(" ,")) if text else ():
        word, equals, column = map(str.strip, part.partition("="))
        role = word.lower() if word.lower() in USUAL_NAMES else usual_role(word)
        if not (equals and role):
            raise InputError(
                f"--columns has `{part:.80}`.{suggestion(word, USUAL_NAMES)} "
                f"Write ROLE=COLUMN, with the roles {', '.join(USUAL_NAMES)}."
            )
        asked[role] = column
    return asked


def find_columns(
    table: str, present: Sequence[str], rows: Sequence[Mapping[str, Any]], asked: dict[str, str]
) -> Columns:
    """The columns of each role. `context` goes before a statement that was not `asked` for."""
    columns = {role: _named(table, text, present, role) for role, text in asked.items()}
    taken = {column for role in columns.keys() - {"group"} for column in columns[role]}
    free = [column for column in present if column not in taken]
    found = {role: _candidates(role, free, rows) for role in USUAL_NAMES if role not in columns}
    solution = [column for column in found.get("answer", ()) if plain(column) == "solution"]
    if solution and len(found["answer"]) == 2:
        found["answer"].remove(solution[0])
        found["explanation"] = [*found.get("explanation", ()), *solution]
    for role, candidates in found.items():
        if len(candidates) > 1 and role != "assets":
            doubt = f"{table}: the {role} could be in {listed(candidates, ' or ')}."
            remedy = f"--columns {role}={candidates[0]}"
            if role == "statement":
                remedy += f", or join them with --columns statement={'+'.join(candidates)}"
            if role in _NEEDED:
                raise InputError(f"{doubt} Choose with {remedy}")
            say(f"{doubt} Neither is used; choose with {remedy}")
        else:
            columns.setdefault(role, candidates)
    if "choices" not in asked:
        columns["choices"] = columns.get("choices") or _lettered(free)
    if "statement" not in asked:
        context = [column for column in free if _CONTEXT.fullmatch(plain(column))]
        columns["context" if columns["statement"] else "statement"] = context
    if not columns["statement"]:
        raise InputError(
            f"{table} has no column for the statement. Its columns are {listed(present)}. "
            "Name one with --columns statement=COLUMN."
        )
    if shown := set(columns["statement"]) & set(columns.get("answer", ())):
        raise InputError(f"{table}: `{shown.pop()}` is both statement and answer. Check --columns.")
    return {role: named for role, named in columns.items() if named}


def _candidates(role: str, free: Sequence[str], rows: Sequence[Mapping[str, Any]]) -> list[str]:
    """The columns named for a role. Among several, one that is empty or a repeat does not count."""
    named = [column for column in free if usual_role(column) == role]
    if role == "assets":
        return named + [column for column in free if _IMAGE.fullmatch(plain(column))]
    if len(named) < 2:
        return named or [each for each in free if plain(each) in _RARER_NAMES.get(role, ())]
    texts = {column: tuple(as_text(row.get(column)) for row in rows) for column in named}
    first = {cells: column for column, cells in reversed(texts.items()) if any(cells)}
    return [column for column in named if column in first.values()] or named[:1]


def _named(table: str, text: str, present: Sequence[str], role: str) -> list[str]:
    several = role in ("statement", "choices", "assets") and text not in present
    columns = []
    for name in filter(None, map(str.strip, text.split("+") if several else [text])):
        alike = [name] if name in present else [c for c in present if plain(c) == plain(name)]
        if len(alike) != 1:
            raise InputError(
                f"{table} has no column `{name:.80}`.{suggestion(name, present)} "
                f"Its columns are {listed(present)}. Check --columns."
            )
        columns += alike
    return columns


def _lettered(present: Collection[str]) -> list[str]:
    """Columns such as A, B, C and D, option_a and option_b, or choice1 and choice2."""
    by_name = {plain(each): each for each in present}
    series = (ascii_lowercase, range(27), range(1, 28))
    lettered = product(("answer", "op", ""), [ascii_lowercase])
    for word, marks in (*product(("option", "choice", "ending", "sol"), series), *lettered):
        names = list(takewhile(by_name.__contains__, (f"{word}{mark}" for mark in marks)))
        if len(names) > (1 if word else 2):
            return [by_name[name] for name in names]
    return []


def listed(columns: Sequence[str], joint: str = ", ") -> str:
    return joint.join(f"`{column:.60}`" for column in columns[:30]) or "unnamed"
