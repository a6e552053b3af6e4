"""A prompt or a Markdown file as rules to edit. All that no edit touches stays byte for byte."""

import re
from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from puzzletune.optimization.gepa_search.layout import Layout
from puzzletune.optimization.gepa_search.parts import entries_of, level_of, spans_of_parts
from puzzletune.optimization.gepa_search.protection import next_filled, protected_parts

_BOM = "\ufeff"
_RAW_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")


class PartEdit(NamedTuple):
    text: str
    """The new text. It is empty if the edit deletes a part."""
    part: int | None
    """The part that it replaces or deletes; None if it is an addition."""
    after: int | None = None
    """The part that an addition follows; None is the usual place, near the end.

    A text that begins with a heading follows all of that part's section.
    """
    apart: bool = False
    """Whether it goes into a paragraph of its own kind at the very end, as examples do."""
    heading: str = ""
    """The title of a new section that it goes into."""
    renumbered: int = 0
    """What to add to the number of the list item that it replaces."""


class Document:
    def __init__(self, text: str) -> None:
        self._bom = _BOM if text.startswith(_BOM) else ""
        found = [line for line in _RAW_LINE.findall(text, len(self._bom)) if any(line)]
        lines, endings = [line for line, _ in found], [ending for _, ending in found]
        self._newline = max(("\n", "\r\n", "\r"), key=endings.count)
        self.parts: list[str] = []
        """The text's parts, with plain newlines inside and none at the end."""
        self._raw: list[tuple[str, str]] = []
        for start, end in spans_of_parts(lines):
            self.parts.append("\n".join(lines[start:end]))
            body = "".join(map("".join, found[start : end - 1])) + lines[end - 1]
            self._raw.append((body, endings[end - 1]))
        self.protected = protected_parts(self.parts)
        self.layout = Layout(self.parts, self.protected)

    def slot(self, after: int | None) -> int | None:
        """The part that an addition really follows."""
        return self.layout.slot(after)

    def end_of_section(self, heading: str) -> int | None:
        return self.layout.end_of_section(heading)

    def place_for(self, text: str) -> int | None:
        return self.layout.place_for(text)

    def edited(self, changes: Iterable[PartEdit]) -> str:
        layout, pieces = self.layout, [[piece] for piece in self._raw] or [[]]
        added, apart, grouped = [0] * len(pieces), list[str](), defaultdict[str, list[str]](list)
        sections: list[tuple[int | None, str]] = []
        for change in changes:
            if change.apart:
                apart.append(change.text)
            elif change.heading:
                grouped[change.heading].append(change.text)
            elif change.part is not None:
                text = layout.like(change.part, change.text, change.renumbered)
                ending = self._raw[change.part][1]
                pieces[change.part][0] = (self._own(text), ending) if change.text else ("", "")
            elif _opening_level(change.text):
                sections.append((change.after, change.text))
            else:
                slot = layout.slot(change.after) or 0
                texts = layout.additions(change.text, layout.anchor(change.after), added[slot])
                added[slot] += len(texts)
                pieces[slot] += [(self._own(text), self._newline) for text in texts]
        sections += [(None, layout.section(*each)) for each in grouped.items()]
        runs_on = set[int]()
        for after, section in sections:
            slot = layout.section_slot(after, level := _opening_level(section)) or 0
            text = "\n" * bool(pieces[slot]) + layout.divider(slot, level) + section
            pieces[slot].append((self._own(text), self._newline))
            runs_on |= {slot} if next_filled(self.parts, slot) == slot + 1 else set()
        for slot in runs_on:
            pieces[slot].append(("", self._newline))
        kept = _without_new_gaps([piece for group in pieces for piece in group])
        if apart:
            kept.append((self._own("\n".join(["", *apart])), self._newline))
        text = "".join(body + (ending or self._newline) for body, ending in kept)
        open_ended = self._raw and not self._raw[-1][1]
        return self._bom + (re.sub(r"(?:\r\n?|\n)\Z", "", text) if open_ended else text)

    def _own(self, text: str) -> str:
        return re.sub(r"\r\n?|\n", self._newline, text)


def _opening_level(text: str) -> int:
    return level_of(entries_of(text)[0])


def _without_new_gaps(pieces: list[tuple[str, str]]) -> list[tuple[str, str]]:
    """Leaves out the deleted pieces, and the blank line of a paragraph that has gone."""
    kept, deleted = list[tuple[str, str]](), False
    for body, ending in pieces:
        after_a_gap = not (kept and kept[-1][0].strip())
        if not (body or ending):
            deleted = True
        elif body.strip() or not (deleted and after_a_gap):
            kept.append((body.lstrip("\r\n") if deleted and after_a_gap else body, ending))
            deleted = False
    return kept[:-1] if deleted and kept and not kept[-1][0].strip() else kept
