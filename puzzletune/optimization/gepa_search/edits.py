"""Reads a reflection model's reply as edits to a numbered text."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from puzzletune.optimization.gepa_search.words import overlap, words_of_rule
from puzzletune.optimization.reflection import new_instructions
from puzzletune.text.json_values import json_values
from puzzletune.text.wording import plain_key

MOST_EDITS = 100
"""The most edits that count in one reply."""
_MOST_IMPLIED_DELETIONS = 2
"""A rewrite drops many lines in passing, and few of them on purpose."""
_REWORDED = 0.6
_FEWEST_WORDS = 3
"""A plain reply of fewer words, such as a label or a number, is neither a prompt nor advice."""
_NUMBER = re.compile(r"^\d{1,4}\. ")
_OTHER_NAMES = {"insert": "add", "append": "add", "remove": "delete", "edit": "replace"}
_IS_NARROW = {"narrow": True, "general": False}


def _plain_op(op: object) -> str:
    return _OTHER_NAMES.get(plain_key(op), plain_key(op))


def _as_text(value: object) -> str:
    """JSON can spell half of a character, which no file or request can hold."""
    text = "" if value is None else str(value).strip().encode(errors="replace").decode()
    return re.sub(r"\r\n?", "\n", text)


def _as_number(value: object) -> int | None:
    digits = re.search(r"\d{1,6}", _as_text(value))
    return int(digits[0]) if digits else None


def _as_line_number(value: object) -> int | None:
    """`T2` names a rule that was tried, and not the second line."""
    return None if re.match(r"(?i)t\s*\d", _as_text(value)) else _as_number(value)


def _as_numbers(value: object) -> list[int]:
    return list(map(int, re.findall(r"\d{1,6}", _as_text(value))))


Text = Annotated[str, BeforeValidator(_as_text)]
LooseNumber = Annotated[int | None, BeforeValidator(_as_number)]
LooseNumbers = Annotated[list[int], BeforeValidator(_as_numbers)]


class Edit(BaseModel):
    op: Annotated[Literal["add", "replace", "delete"], BeforeValidator(_plain_op)]
    text: Text = ""
    rule: Annotated[int | None, BeforeValidator(_as_line_number)] = None
    """The number that the request showed."""
    cause: Text = ""
    after: LooseNumber = None
    same_as: LooseNumber = None
    """The number of a rule that was tried before, and that this one repeats."""
    file: Text = ""
    under: Text = ""
    """The text, if there are several, and the heading that an addition belongs under."""
    cases: LooseNumbers = Field(default=[], validation_alias="for")
    """The numbers of the cases in the request that it answers."""
    scope: Text = ""

    @property
    def narrow(self) -> bool | None:
        return _IS_NARROW.get(self.scope.lower())


def plain_fields(found: object) -> dict[str, Any]:
    """A JSON object with its keys made plain. Anything else has no fields."""
    return {plain_key(key): found[key] for key in found} if isinstance(found, dict) else {}


def read_edits(
    reply: str,
    rules: Sequence[str],
    own: Sequence[bool],
    rules_of: Callable[[str], list[str]],
    *,
    shortening: bool = False,
) -> list[Edit] | None:
    """The edits that a reply asks for, or None if it cannot be read.

    `rules` are the lines that the request numbered, and `own` marks those that the user wrote.
    `rules_of` splits a whole new text in the same way.
    """
    for found in json_values(reply):
        fields = plain_fields(found)
        if isinstance(fields.get("edits"), list):
            return _valid(fields["edits"], len(rules)) if fields["edits"] else []
    if re.search(r'"(?:edits|op)"\s*:', reply):  # A bare list, or else JSON that broke off.
        lists = (found for found in json_values(reply) if isinstance(found, list))
        return next(filter(None, (_valid(listed, len(rules)) for listed in lists)), None)
    text, whole = new_instructions(reply)
    if not (whole and text.strip()) or text.lstrip().startswith("{"):
        return None
    if is_plain_text(reply) and len(words_of_rule(text)) < _FEWEST_WORDS:
        return None
    new = _without_our_numbers(rules_of(text), rules)
    if shortening:
        return _compared(rules, own, new, len(rules))
    # Plain text that keeps no line is a remark or advice, and not a new prompt.
    keeps_a_line = not set(map(words_of_rule, rules)).isdisjoint(map(words_of_rule, new))
    is_rewrite = keeps_a_line or not is_plain_text(reply)
    return _compared(rules, own, new, _MOST_IMPLIED_DELETIONS if is_rewrite else 0)


def is_plain_text(reply: str) -> bool:
    """Whether a reply has neither the JSON that was asked for, nor a prompt in a fenced block."""
    return "```" not in reply and not re.search(r'(?i)"(?:edits|op|new_instruction)"', reply)


def _valid(listed: list[Any], rules: int) -> list[Edit] | None:
    edits = []
    for entry in listed:
        with suppress(ValidationError):
            edit = Edit.model_validate(plain_fields(entry))
            if (edit.text or edit.op == "delete") and (
                edit.op == "add" or 1 <= (edit.rule or 0) <= rules
            ):
                edits.append(edit)
    return edits[:MOST_EDITS] or None


def _without_our_numbers(lines: list[str], rules: Sequence[str]) -> list[str]:
    echoed = bool(lines) and lines[0].startswith("1. ") and not (rules and lines[0] == rules[0])
    return [_NUMBER.sub("", line) for line in lines] if echoed else lines


def _compared(
    old: Sequence[str], own: Sequence[bool], new: Sequence[str], most_deletions: int
) -> list[Edit]:
    """The edits that a whole new text stands for.

    A rule of the search's that it leaves out is no edit, since the rollouts decide on those.
    """
    old_words, new_words = ({words_of_rule(line) for line in side} for side in (old, new))
    gone = {n: line for n, line in enumerate(old, 1) if words_of_rule(line) not in new_words}
    edits = []
    for line in new:
        if words_of_rule(line) in old_words:
            continue
        for number, before in gone.items():
            if extends(before, line) or (own[number - 1] and overlap(before, line) >= _REWORDED):
                edits.append(Edit(op="replace", rule=number, text=line))
                del gone[number]
                break
        else:
            edits.append(Edit(op="add", text=line))
    deleted = [number for number in gone if own[number - 1]][:most_deletions]
    return [*edits[:MOST_EDITS], *(Edit(op="delete", rule=number) for number in deleted)]


def extends(old: str, new: str) -> bool:
    """Whether the new line is the old one with words put in."""
    return is_within(words_of_rule(old), words_of_rule(new))


def is_within(old: Sequence[str], new: Sequence[str]) -> bool:
    """Whether all the old words are there in their order, but for one that may have moved.

    The "or" of a list does when the list grows.
    """
    if not old or Counter(old) - Counter(new):
        return False
    rests = ((iter(new), (*old[:moved], *old[moved + 1 :])) for moved in range(len(old)))
    return any(all(word in words for word in rest) for words, rest in rests)
