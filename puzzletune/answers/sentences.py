"""Splits a submission into sentences."""

import re
from dataclasses import dataclass

from puzzletune.answers.budget import spend_on
from puzzletune.answers.cues import COURTESY
from puzzletune.answers.keys import Key
from puzzletune.answers.markup import BOLD, BOX, END, marked, unmarked
from puzzletune.answers.quantity import Match
from puzzletune.answers.reading import read_value

_BREAK = re.compile(
    rf"(?:(?<=[.?!])|(?<=[.?!]{END}))(?<!\d\.(?= [A-Z][a-h]?x?[a-h]\d))"
    rf"(?<!\b[MD][rs]\.)(?<!\bMrs\.) (?={BOLD}?[A-Z]|{BOX})"
    r"| (?=Final Answer:)|(?<=[\d)}]) (?=(?:So|Therefore|Thus|Hence|Now),)"
    r"|(?<=[,;]) (?=(?:so|therefore|thus|hence) )"
)
_LEAD = re.compile(r"(?P<heading>#{1,6} ?(?:\d{1,2}[.)] )?)|(?P<item>[-*+•] |\d{1,2}[.)] )|")
_LISTING = re.compile(
    r"^(```(?:(?:python|py|c|cpp|c\+\+|rust|java|javascript|go|bash|sh|console)\r?\n|\w*\r?\n\$ )"
    r"[^`\n]*+\n[^`]++```)",
    re.MULTILINE,
)


@dataclass(frozen=True)
class Sentence:
    marked: str
    text: str
    heading: bool = False
    item: bool = False
    listing: bool = False
    """Whether this is a line of a program, or of a terminal session."""


def sentences_of(submitted: str, key: Key) -> list[Sentence]:
    blocks = enumerate(_LISTING.split(submitted))
    lines = ((line, index % 2 == 1) for index, text in blocks for line in marked(text).split("\n"))
    sentences: list[Sentence] = []
    for line, listing in lines:
        spend_on(line)
        if not key.text.startswith(">") and re.search(r"\w", key.text):
            line = re.sub(r"^ ?(?:> )+", "", line)  # A quotation in Markdown.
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
    while (
        len(sentences) > 1
        and COURTESY.match(sentences[-1].text)
        and not re.search(r"\d", sentences[-1].text)
    ):
        sentences.pop()
    return _joined(sentences, key)


def _joined(sentences: list[Sentence], key: Key) -> list[Sentence]:
    """Joins the last sentences into one, if they are a tuple or a list with one item a line."""
    size = len(re.split("[,;]", key.text))
    if size > 1 and key.kind in ("group", "text"):
        items = sentences[-size:]
        if len(items) == size and all(len(item.text.split()) in (1, 3) for item in items):
            text = ", ".join(item.text.rstrip(",") for item in items)
            if (reading := read_value(text, key)) and reading.match is Match.SAME:
                before = sentences[:-size]
                if not before or before[-1].heading or before[-1].text.endswith(":"):
                    return [*before, Sentence(text, text)]
    return sentences
