"""Splits a submission into sentences, and finds the value that each of them asserts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice

from puzzletune.answers import cues
from puzzletune.answers.budget import spend_on
from puzzletune.answers.keys import Key, words_of
from puzzletune.answers.markup import BOLD, BOX, END, marked, unmarked
from puzzletune.answers.quantity import Match
from puzzletune.answers.reading import Reading, read_value

_BREAK = re.compile(
    rf"(?:(?<=[.?!])|(?<=[.?!]{END}))(?<!\d\.(?= [A-Z][a-h]?x?[a-h]\d)) (?={BOLD}?[A-Z])"
    r"|(?<=[,;]) (?=(?:so|therefore|thus|hence) )"
)
_LEAD = re.compile(r"(?P<heading>#{1,6} ?(?:\d{1,2}[.)] )?)|(?P<item>[-*+•] |\d{1,2}[.)] )|")
_SET_OFF = re.compile(f"([{BOLD}{BOX}])([^{BOLD}{BOX}{END}]*){END}")
_LISTING = re.compile(
    r"^(```(?:(?:python|py|c|cpp|c\+\+|rust|java|javascript|go|bash|sh|console)\r?\n|\w*\r?\n\$ )"
    r"[^`\n]*+\n[^`]++```)",
    re.MULTILINE,
)
_MOST_TRIES = 6


class Rank(IntEnum):
    """How plainly a value is put forward as the answer."""

    STATED = 0
    SET_OFF = 1
    RESULT = 2
    ANSWER = 3
    FINAL = 4


@dataclass(frozen=True)
class Sentence:
    marked: str
    text: str
    heading: bool = False
    item: bool = False
    listing: bool = False
    """It is a line of a program, or of a terminal session."""


@dataclass(frozen=True)
class Claim:
    rank: Rank
    reading: Reading | None
    """None if an answer is announced, and what follows cannot be read."""
    before: str = ""
    """The words that lead up to the value."""
    alone: bool = False
    boxed: bool = False


def sentences_of(submitted: str, key: Key) -> list[Sentence]:
    blocks = enumerate(_LISTING.split(submitted))
    lines = ((line, index % 2 == 1) for index, text in blocks for line in marked(text).split("\n"))
    sentences: list[Sentence] = []
    for line, listing in lines:
        spend_on(line)
        lead = _LEAD.match(line := line.strip())
        assert lead
        line = line if line == key.text else line[lead.end() :]
        if line.startswith("|"):
            line = ": ".join(cell.strip() for cell in line.strip("|").split("|"))
        for part in [line] if _BREAK.search(key.text) else _BREAK.split(line):
            if (text := unmarked(part)).strip("-=*_: ") or text == key.text:
                sentences.append(
                    Sentence(part, text, bool(lead["heading"]), bool(lead["item"]), listing)
                )
    return _joined(sentences, key)


def _joined(sentences: list[Sentence], key: Key) -> list[Sentence]:
    """A tuple or a list of moves may be written one item a line."""
    size = len(re.split("[,;]", key.text))
    if size > 1 and key.kind in ("tuple", "text"):
        items = sentences[-size:]
        if len(items) == size and all(len(item.text.split()) in (1, 3) for item in items):
            text = ", ".join(item.text.rstrip(",") for item in items)
            if (reading := read_value(text, key)) and reading.match is Match.SAME:
                before = sentences[:-size]
                if not before or before[-1].heading or before[-1].text.endswith(":"):
                    return [*before, Sentence(text, text)]
    return sentences


def claim_in(sentence: Sentence, lead_in: Sentence | None, key: Key) -> Claim | None:
    """`lead_in` is the sentence before, which may be a label for this one."""
    claim = _labelled(sentence, key) or _unlabelled(sentence, key)
    if lead_in is None or not (lead_in.heading or _is_label(lead_in.text)):
        return claim
    label = next(
        (m for m in cues.LABEL.finditer(lead_in.text) if m.end() == len(lead_in.text)), None
    )
    rank = _rank(label) if label else Rank.STATED
    if claim is None:
        if rank < Rank.ANSWER or sentence.heading or _is_label(sentence.text):
            return None
        return Claim(rank, read_value(sentence.text, key), lead_in.text)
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
            return None
    return Claim(rank, reading, before)


def _unlabelled(sentence: Sentence, key: Key) -> Claim | None:
    text = sentence.text
    reading = read_value(text, key)
    if reading and key.kind == "text" and reading.match is not Match.SAME:
        prose = sentence.heading or _is_label(text) or cues.LINK.search(text)
        if prose or not _is_short(reading.text, key) or cues.ASIDE.search(text):
            reading = None
    boxed = BOX in sentence.marked
    if reading and not text.endswith(":"):
        working = not boxed and BOLD not in sentence.marked and "=" in reading.text
        if sentence.heading and re.search(r"\d [A-Za-z]", text):  # A title: "100 Prisoners".
            return None
        rank = Rank.ANSWER if boxed else Rank.STATED if working else Rank.SET_OFF
        name = reading.text.partition("=")[0] if "=" in reading.text else ""
        return Claim(rank, reading, name, alone=not working, boxed=boxed)
    stated = None if sentence.heading and not boxed else _stated(text, key)
    set_off = _set_off(sentence, key)
    if stated and set_off and stated.reading and set_off.reading:
        # The sentence shows more of the value than its emphasis: "is **3**/4", "is 5 or **6**".
        whole = set_off.reading.text in stated.reading.text or stated.reading.qualified
        if whole and (key.kind != "text" or set_off.reading.match is not Match.SAME):
            return replace(stated, rank=set_off.rank, boxed=boxed)
    return set_off or stated


def _is_short(text: str, key: Key) -> bool:
    return len(words_of(text[: 10 * len(key.text) + 100])) <= len(words_of(key.text)) + 1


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
        inside = read_value(span[2], key)
        if not inside or _is_label(span[2]) or after.startswith(":"):
            continue
        if re.search(r"\b(?:in|of|for|from)$", before) and re.match(r" (?:is|are)\b", after):
            continue  # Part of the subject: "The longest word in `text.txt` is".
        if key.kind == "text" and inside.match is not Match.SAME and span[1] != BOX:
            if not _is_short(span[2], key):
                continue
        elif cues.DENIED.search(before[-40:]) and not re.search(r"\b(?:or|and)$", before):
            continue
        reading = read_value(unmarked(span[2] + after), key)
        if not reading or key.kind == "text":
            # Prose goes on after it, which may neither extend the value nor weigh on it.
            extended = re.match(r"[^ .,;\"]| ?[-+*/^×\d]| [A-Z]{2}", after)
            doubted = key.kind != "text" or cues.QUALIFIED.search(unmarked(after).lstrip(", "))
            reading = replace(inside, qualified=inside.qualified or bool(extended or doubted))
        if re.search(r"\b(?:or|and|nor)$", before):
            reading = replace(reading, qualified=True)
        boxed = span[1] == BOX
        yield Claim(Rank.ANSWER if boxed else Rank.SET_OFF, reading, before, boxed=boxed)


def agree(first: Reading | None, second: Reading | None) -> bool:
    if first is None or second is None:
        return first is second
    if {first.match, second.match} <= {Match.SAME, Match.ROUGH}:
        return first.match is second.match or "." in first.text + second.text
    return first.match is second.match and words_of(first.text) == words_of(second.text)
