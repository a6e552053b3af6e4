"""Finds the value that a sentence asserts."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice

from puzzletune.answers import cues
from puzzletune.answers.closing import result_of
from puzzletune.answers.groups import names_before
from puzzletune.answers.keys import Key, tokens_of
from puzzletune.answers.markup import BOLD, BOX, END, unmarked
from puzzletune.answers.quantity import Match
from puzzletune.answers.reading import Reading, read_mathematics, read_value, unreadable
from puzzletune.answers.sentences import Sentence

_SET_OFF = re.compile(f"([{BOLD}{BOX}])([^{BOLD}{BOX}{END}]*){END}")
_BETWEEN_BOXES = re.compile(f"{END}( ?(?:,|,? and|,? or|∪) ?){BOX}")
_EXTENDS = re.compile(r"[^ .,;\"]| ?[-+*/^×±∪\d]| [A-Z]{2}")
_MOST_TRIES = 6


class Rank(IntEnum):
    """How plainly a value is put forward as the answer."""

    STATED = 0
    SET_OFF = 1
    RESULT = 2
    ANSWER = 3
    FINAL = 4


@dataclass(frozen=True)
class Claim:
    rank: Rank
    reading: Reading | None
    """None if an answer is announced and prose follows."""
    before: str = ""
    """The words that lead up to the value."""
    alone: bool = False
    boxed: bool = False
    closes: bool = False
    """Whether the value is the result with which the working ends."""


def claim_in(sentence: Sentence, earlier: Sequence[Sentence], key: Key) -> Claim | None:
    """The value that a sentence asserts. The last of the `earlier` sentences may be its label."""
    claim = _claim(sentence, earlier[-1] if earlier else None, key)
    if claim and claim.reading is None and claim.before.endswith(":"):
        # As in "Answer: Ann keeps 7 of the pears."
        said, working = sentence.text.removeprefix(claim.before), [each.text for each in earlier]
        return replace(claim, reading=result_of(said.strip(), working, key, labelled=True))
    return claim


def _claim(sentence: Sentence, lead_in: Sentence | None, key: Key) -> Claim | None:
    claim = _labelled(sentence, key) or _unlabelled(sentence, key)
    if claim and claim.reading and claim.reading.match is Match.CONTRADICTORY:
        # In "39.96 ≈ \boxed{40}" the working may differ from the box.
        box = _set_off(sentence, key)
        claim = replace(claim, reading=box.reading) if box and box.boxed else claim
    if lead_in is None or not (lead_in.heading or _is_label(lead_in.text)):
        return claim
    label = next(
        (m for m in cues.LABEL.finditer(lead_in.text) if m.end() == len(lead_in.text)), None
    )
    rank = _rank(label) if label else Rank.STATED
    if claim is None:
        if rank < Rank.ANSWER or sentence.heading or _is_label(sentence.text):
            return None
        reading = read_value(sentence.text, key) or read_mathematics(sentence.text)
        return Claim(rank, reading, lead_in.text)
    if rank >= Rank.ANSWER or (claim.alone and label and not lead_in.heading):
        claim = replace(claim, rank=max(rank, claim.rank))
    if claim.alone and cues.DENIED.search(lead_in.text.rstrip(":")[-40:]) and not lead_in.heading:
        return None
    if claim.alone or label:
        return replace(claim, before=f"{lead_in.text} {claim.before}")
    return claim


def _is_label(text: str) -> bool:
    return text.endswith((":", " is")) or bool(cues.LABEL.fullmatch(text))


def _rank(label: re.Match[str]) -> Rank:
    if label["final"] or label[0].lower().startswith("final"):
        return Rank.FINAL
    return Rank.ANSWER if label["answer"] else Rank.RESULT


def _labelled(sentence: Sentence, key: Key) -> Claim | None:
    text = sentence.text
    label = max(cues.LABEL.finditer(text), key=_rank, default=None)
    if not label or not (rest := text[label.end() :].strip()):
        return None
    if key.kind == "text" and key.compare(text) is Match.SAME:
        return None
    before, rank = text[: label.end()], _rank(label)
    reading = read_value(rest, key)
    if not reading or (key.kind == "text" and reading.match is not Match.SAME):
        tail = sentence.marked[-(len(rest) + 4) :]
        inner = _stated(rest, key) or _set_off(replace(sentence, marked=tail), key)
        if inner and not (reading and reading.qualified):
            return replace(inner, rank=rank, before=f"{before} {inner.before}")
        if rank < Rank.ANSWER and not (reading and _is_short(reading.text, key)):
            reading = None if reading else read_mathematics(rest)
            return Claim(rank, reading, before) if reading else None
    return Claim(rank, reading or read_mathematics(rest), before)


def _unlabelled(sentence: Sentence, key: Key) -> Claim | None:
    text = sentence.text
    reading = read_value(text, key)
    if reading and key.kind == "text" and reading.match is not Match.SAME:
        prose = sentence.heading or _is_label(text) or cues.LINK.search(text)
        if prose or not _is_short(reading.text, key) or cues.ASIDE.search(text):
            reading = None
    boxed = BOX in sentence.marked
    box = last_box(sentence, key)
    if reading and box and (box.text not in reading.text or box.match is not reading.match):
        reading = None  # What was read is working, not the box.
    if reading and not text.endswith(":"):
        working = not boxed and BOLD not in sentence.marked and "=" in reading.text
        if sentence.heading and re.search(r"\d [A-Za-z]", text):  # A title: "100 Prisoners".
            return None
        rank = Rank.ANSWER if boxed else Rank.STATED if working else Rank.SET_OFF
        name = reading.text.partition("=")[0] if "=" in reading.text else ""
        return Claim(rank, reading, name, alone=not working, boxed=boxed)
    stated = None if sentence.heading and not boxed else _stated(text, key)
    if key.kind == "group":
        sentence = replace(sentence, marked=_BETWEEN_BOXES.sub(r"\1", sentence.marked))
    set_off = _set_off(sentence, key)
    if stated and set_off and stated.reading and set_off.reading:
        # The sentence shows more of the value than its emphasis: "is **3**/4", "is 5 or **6**".
        whole = set_off.reading.text in stated.reading.text or stated.reading.qualified
        if whole and (key.kind != "text" or set_off.reading.match is not Match.SAME):
            return replace(stated, rank=set_off.rank, boxed=boxed)
    return set_off or stated or _of_another_kind(sentence, key)


def _of_another_kind(sentence: Sentence, key: Key) -> Claim | None:
    """A value that cannot be read still keeps an earlier one from passing as the answer."""
    if sentence.heading or sentence.listing or key.kind == "text":
        return None
    text = sentence.text
    links = list(cues.LINK.finditer(text))
    start = links[-1].end() if links else 0
    reading = read_mathematics(text[start:])
    return Claim(Rank.STATED, reading, text[:start] or text) if reading else None


def last_box(sentence: Sentence, key: Key) -> Reading | None:
    _, box, rest = sentence.marked.rpartition(BOX)
    inside = unmarked(rest.partition(END)[0])
    if label := cues.LABEL.match(inside):
        inside = inside[label.end() :].strip()
    return (read_value(inside, key) or unreadable(inside)) if box and inside else None


def _is_short(text: str, key: Key) -> bool:
    return len(tokens_of(text[: 10 * len(key.text) + 100])) <= len(tokens_of(key.text)) + 1


def _stated(text: str, key: Key) -> Claim | None:
    """The value after the verb of `The sum of the cubes is 494209`."""
    for link in islice(cues.LINK.finditer(text), _MOST_TRIES):
        before = text[: link.end()]
        reading = read_value(text[link.end() :], key)
        if reading and key.kind == "text" and reading.match is not Match.SAME:
            if not _is_short(reading.text, key) and not reading.qualified:
                reading = None
            if cues.LINK.search(text, link.end()) and not re.search("[,;]", text):
                continue
            return Claim(Rank.STATED, reading, before) if reading else None
        if reading:
            rival = re.search(r"\b(?:is|are|be) \d[^ ]* (?:\w+ )?(?:and|or|but)\b", before)
            denied = re.search(r"(?:\bnot|n't|\bnever|cannot) \w+:?$", before[-40:])
            if denied:
                return None
            return Claim(
                Rank.STATED, replace(reading, qualified=True) if rival else reading, before
            )
    return None


def _set_off(sentence: Sentence, key: Key) -> Claim | None:
    claims = list(islice(_emphasised(sentence.marked, key), _MOST_TRIES))
    boxes = [claim for claim in claims if claim.boxed]
    if not claims:
        return None
    *others, last = boxes or claims
    if last.reading and any(not agree(other.reading, last.reading) for other in others):
        return replace(last, reading=replace(last.reading, qualified=True))
    return last


def _emphasised(text: str, key: Key) -> Iterator[Claim]:
    for span in islice(_SET_OFF.finditer(text), 4 * _MOST_TRIES):
        before, after = unmarked(text[: span.start()]), text[span.end() :]
        if span[1] == BOX:
            yield Claim(Rank.ANSWER, _boxed(before, span[2], after, key), before, boxed=True)
            continue
        inside = read_value(span[2], key)
        if not inside or _is_label(span[2]) or after.startswith(":"):
            continue
        if re.search(r"\b(?:in|of|for|from)$", before) and re.match(r" (?:is|are)\b", after):
            continue  # Part of the subject: "The longest word in `text.txt` is".
        if key.kind == "text" and inside.match is not Match.SAME:
            if not _is_short(span[2], key):
                continue
        elif cues.DENIED.search(before[-40:]) and not re.search(r"\b(?:or|and)$", before):
            continue
        reading = read_value(unmarked(span[2] + after), key)
        if not reading or key.kind == "text":
            # Prose goes on after it, which may neither extend the value nor weigh on it.
            extended = _EXTENDS.match(after)
            doubted = key.kind != "text" or cues.QUALIFIED.search(unmarked(after).lstrip(", "))
            reading = replace(inside, qualified=inside.qualified or bool(extended or doubted))
        if re.search(r"\b(?:or|and|nor)$", before):
            reading = replace(reading, qualified=True)
        yield Claim(Rank.SET_OFF, reading, before)


def _boxed(before: str, inside: str, after: str, key: Key) -> Reading:
    """Reads a box. What stands around it can only add a unit or cast doubt."""
    after = after.lstrip(END)
    if key.kind == "group":
        inside = names_before(before) + inside
    reading = None if key.kind == "text" else read_value(unmarked(inside + after), key)
    if not reading:
        reading = read_value(inside, key) or unreadable(inside)
        doubted = _EXTENDS.match(after) or cues.QUALIFIED.search(unmarked(after).lstrip(", "))
        reading = replace(reading, qualified=reading.qualified or bool(doubted))
    denied = cues.BOX_DENIED.search(before[-40:])
    return replace(reading, qualified=reading.qualified or bool(denied))


def agree(first: Reading | None, second: Reading | None) -> bool:
    if first is None or second is None:
        return first is second
    if {first.match, second.match} <= {Match.SAME, Match.ROUGH}:
        return first.match is second.match or "." in first.text + second.text
    return first.match is second.match and tokens_of(first.text) == tokens_of(second.text)
