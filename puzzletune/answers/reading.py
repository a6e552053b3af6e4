"""Reads the value that a piece of a sentence begins with, and weighs the remarks after it."""

import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

from puzzletune.answers import cues
from puzzletune.answers.arithmetic import CONSTANTS, FUNCTIONS, TooLarge, Unreadable
from puzzletune.answers.budget import spend_on
from puzzletune.answers.groups import names_before
from puzzletune.answers.keys import Key, tokens_of
from puzzletune.answers.quantity import Match

_MOST_CUTS = 8
_EQUALS = re.compile(r"(?<![<>!=])[=≈](?![=>])|(?<=[\d)}] )~(?= ?\d*\.\d)")
_NAMES = "|".join(name for name in (*CONSTANTS, *FUNCTIONS) if name.isalpha() and len(name) > 1)
_TERM = re.compile(rf"\(?(?:(?:{_NAMES}|gamma|zeta|tau)(?![a-z])|[a-z][\w.]+\()")
"""After a dash, comma or bracket: the expression goes on, as in `1 - sqrt(2)`."""


@dataclass(frozen=True)
class Reading:
    text: str
    match: Match
    qualified: bool = False
    """A remark after it offers another answer, or casts doubt on this one."""


def read_value(text: str, key: Key) -> Reading | None:
    """The value that `text` begins with; None if that is no whole value of the key's kind."""
    spend_on(text)
    text = text.strip()
    notes = cues.PHRASE_NOTE if key.kind == "text" else cues.NOTE
    cuts = islice(notes.finditer(text), _MOST_CUTS + len(key.text) // 2)
    splits = [(text[: cut.start()], text[cut.end() :].strip()) for cut in cuts] + [(text, "")]
    if key.kind == "text":
        return _read_phrase(splits, key)
    splits = [(head, note) for head, note in splits if not _TERM.match(note)]
    # A later item could pass for a remark, so the longest reading of a group is tried first.
    for head, note in reversed(splits) if key.kind == "group" else splits[:_MOST_CUTS]:
        try:
            return _with_note(_trimmed(head), _forms(head, key), note, key)
        except TooLarge:
            return Reading(_trimmed(head), Match.TOO_LARGE)
        except Unreadable:
            continue
    return None


def unreadable(text: str) -> Reading:
    return Reading(_trimmed(text), Match.UNREADABLE)


def read_mathematics(text: str) -> Reading | None:
    """The start of `text` as an unreadable value, if it is symbols and not prose."""
    head = cues.NOTE.split(cues.FILLER.sub("", text.strip()), maxsplit=1)[0]
    words = re.findall(r"(?<![\\A-Za-z])[A-Za-z]{3,}(?![A-Za-z(])", head)
    return unreadable(head) if re.search(r"[\dπ∞∅\\^]", head) and not words else None


def _trimmed(text: str) -> str:
    return re.sub(r"(?<!\.\.)[.,;]$", "", text.strip()).strip('" ')


def _read_phrase(splits: list[tuple[str, str]], key: Key) -> Reading | None:
    for head, note in splits:
        head = _trimmed(head)
        bare = cues.FILLER.sub("", head)
        for phrase in (head, bare, cues.ARTICLE.sub("", bare), re.sub(r"^\w+ ?= ?", "", head)):
            if key.compare(_trimmed(phrase)) is Match.SAME:
                rival = len(tokens_of(note)) == 1 and not cues.ASIDE.search(note)
                asked = "?" in head and "?" not in key.text
                return Reading(head, Match.SAME, rival or asked or _qualifies(note))
    head, note = splits[0]
    if not tokens_of(head[:100]):
        return None
    alternatives = " or " in head.lower() and " or " not in key.text.lower()
    return Reading(_trimmed(head), Match.DIFFERENT, alternatives)


def _qualifies(note: str) -> bool:
    return bool(cues.QUALIFIED.search(note))


def _forms(text: str, key: Key) -> set[Match]:
    """How each value of `name = form ≈ decimal` compares."""
    text = _trimmed(cues.FILLER.sub("", text.strip()))
    if key.kind == "group":
        with suppress(Unreadable):
            return {key.compare(text)}
    *earlier, last = map(str.strip, _EQUALS.split(text, maxsplit=20))
    if key.kind == "group" and earlier:
        last = names_before(f"{earlier[-1]} =") + last
    found = {key.compare(_trimmed(last))}
    for index, part in enumerate(earlier):
        if index == 0 and part.isalpha() and part.isascii():
            continue
        try:
            form = cues.LINK.split(part)[-1].strip()  # In "The chance is 2/3 ≈ 0.67", it is 2/3.
            found.add(key.compare(cues.FILLER.sub("", form)))
        except (Unreadable, TooLarge):
            # It names the value, or is working that we cannot follow. It may not hide a rival.
            rival = r"\b(?:or|not)\b|n't" + (r"|\d[,;] |\band\b" if index else "")
            if re.search(rival, part) or cues.CONDITION.search(part):
                raise
    return found


def _with_note(head: str, found: set[Match], note: str, key: Key) -> Reading:
    remark = _trimmed(note)
    if bracketed := re.fullmatch(r"\((.*)\)", remark):
        remark = bracketed[1]
    restated = cues.RESTATEMENT.sub("", remark)
    qualified = _qualifies(remark) or (remark[:1].isdigit() and not bracketed)
    if restated != remark or cues.FILLER.match(remark) or (bracketed and not remark[-1:].isalpha()):
        with suppress(Unreadable, TooLarge):
            others = _forms(restated, key)
            if not remark.startswith("or"):
                found, qualified = found | others, False
            elif others == {Match.SAME} or (others == {Match.ROUGH} and "." in restated):
                qualified = False
    if Match.SAME in found:
        match = Match.CONTRADICTORY if Match.DIFFERENT in found else Match.SAME
    else:
        match = Match.DIFFERENT if Match.DIFFERENT in found else Match.ROUGH
    return Reading(head, match, qualified)
