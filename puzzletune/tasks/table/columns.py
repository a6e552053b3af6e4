"""Works out which column of a table plays which role."""

import re
from collections.abc import Collection, Sequence
from itertools import product, takewhile
from string import ascii_lowercase

from puzzletune.core.console import say
from puzzletune.core.errors import InputError
from puzzletune.core.text import suggestion

Columns = dict[str, list[str]]
"""The columns of each role. Only a statement or its choices can come from several."""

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
}
_ROLE_OF = {name: role for role, names in USUAL_NAMES.items() for name in names.split()}
_NEEDED = ("statement", "answer")


def plain(name: object) -> str:
    """`Final Answer`, `final_answer` and `finalAnswer` are one name."""
    return re.sub(r"[\W_]+", "", str(name).casefold())


def usual_role(column: str) -> str | None:
    return _ROLE_OF.get(plain(column)) or _ROLE_OF.get(plain(column).removesuffix("s"))


def parse_columns(text: str | None) -> dict[str, str]:
    """From `statement=Q,answer=A`. A role with nothing after its `=` has no column."""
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
    table: str, present: Sequence[str], asked: dict[str, str], *, needs_answer: bool
) -> Columns:
    """`table` names it in messages."""
    columns = {role: _named(table, text, present, role) for role, text in asked.items()}
    taken = {column for named in columns.values() for column in named}
    free = [column for column in present if column not in taken]
    found = {role: [each for each in free if usual_role(each) == role] for role in USUAL_NAMES}
    solution = [column for column in found["answer"] if plain(column) == "solution"]
    if solution and len(found["answer"]) == 2 and "answer" not in columns:
        found["answer"].remove(solution[0])
        found["explanation"] += solution
        say(f"{table}: `{found['answer'][0]}` is the answer, and `{solution[0]}` explains it.")
    for role, candidates in found.items():
        if role in columns or not candidates:
            continue
        if len(candidates) == 1:
            columns[role] = candidates
            continue
        doubt = f"{table}: the {role} could be in {_listed(candidates, ' or ')}."
        remedy = f"--columns {role}={candidates[0]}"
        if role == "statement":
            remedy += f", or join them with --columns statement={'+'.join(candidates)}"
        if role in _NEEDED:
            raise InputError(f"{doubt} Choose with {remedy}")
        say(f"{doubt} Neither is used; choose with {remedy}")
    columns.setdefault("choices", _lettered(free))
    for role in _NEEDED if needs_answer else _NEEDED[:1]:
        if not columns.get(role):
            other = ", or grade with --scorer" if role == "answer" else ""
            raise InputError(
                f"{table} has no column for the {role}. Its columns are {_listed(present)}. "
                f"Name one with --columns {role}=COLUMN{other}."
            )
    if shown := set(columns["statement"]) & set(columns.get("answer", ())):
        raise InputError(f"{table}: `{shown.pop()}` is both statement and answer. Check --columns.")
    background = [column for column in free if plain(column) in ("context", "passage")]
    if background and "statement" not in asked:
        joined = "+".join([*background, *columns["statement"]])
        say(
            f"{table}: the agent does not see {_listed(background)}. "
            f"Add it with --columns statement={joined}"
        )
    pair = [column for column in free if plain(column) in ("a", "b")]
    if len(pair) == 2 and not columns["choices"] and "choices" not in asked:
        say(
            f"{table}: the agent does not see {_listed(pair)}. "
            f"If they are choices, pass --columns choices={'+'.join(pair)}"
        )
    return {role: named for role, named in columns.items() if named}


def _named(table: str, text: str, present: Sequence[str], role: str) -> list[str]:
    several = role in ("statement", "choices") and text not in present
    columns = []
    for name in filter(None, map(str.strip, text.split("+") if several else [text])):
        alike = [name] if name in present else [c for c in present if plain(c) == plain(name)]
        if len(alike) != 1:
            raise InputError(
                f"{table} has no column `{name:.80}`.{suggestion(name, present)} "
                f"Its columns are {_listed(present)}. Check --columns."
            )
        columns += alike
    return columns


def _lettered(present: Collection[str]) -> list[str]:
    """Columns such as A, B, C and D, option_a and option_b, or choice1 and choice2."""
    by_name = {plain(each): each for each in present}
    series = (ascii_lowercase, range(27), range(1, 28))
    for word, marks in (*product(("option", "choice"), series), ("", ascii_lowercase)):
        names = list(takewhile(by_name.__contains__, (f"{word}{mark}" for mark in marks)))
        if len(names) > (1 if word else 2):
            return [by_name[name] for name in names]
    return []


def _listed(columns: Sequence[str], joint: str = ", ") -> str:
    return joint.join(f"`{column:.60}`" for column in columns[:30]) or "unnamed"
