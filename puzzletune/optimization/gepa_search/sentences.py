"""A text to shorten, whose parts are single sentences, so that a paragraph can lose one."""

from collections.abc import Iterable, Mapping

from puzzletune.optimization.gepa_search.document import Document, PartEdit
from puzzletune.optimization.gepa_search.parts import (
    ITEM,
    indent_of,
    is_rule,
    leads_in,
    level_of,
    section_of,
    sentences_of,
)
from puzzletune.optimization.gepa_search.protection import (
    kept_parts,
    literal_parts,
    protected_parts,
)


class SentenceDocument:
    """A Document whose parts are sentences. A line here is a part of the Document beneath it."""

    def __init__(self, text: str) -> None:
        self._whole = Document(text)
        self._lines, self.layout = self._whole.parts, self._whole.layout
        unsplit = kept_parts(self._lines) | literal_parts(self._lines)
        split = [[x] if n in unsplit else sentences_of(x) for n, x in enumerate(self._lines)]
        self._owners = [number for number, own in enumerate(split) for _ in own]
        self._spaced = [sentence for own in split for sentence in own]
        self._last = {owner: number for number, owner in enumerate(self._owners)}
        self.parts = [
            sentence if self._last[self._owners[number]] == number else sentence.rstrip()
            for number, sentence in enumerate(self._spaced)
        ]
        self.protected = protected_parts(self.parts)

    @property
    def cuttable(self) -> list[int]:
        """The sentences that may go. One that a list hangs on goes only with that list."""
        hung_on = {last for line, last in self._last.items() if self._under(line)}
        return [
            number
            for number, part in enumerate(self.parts)
            if is_rule(part) and number not in self.protected and number not in hung_on
        ]

    def slot(self, after: int | None) -> int | None:
        return self._end_of(self._whole.slot(self._line_of(after)))

    def end_of_section(self, heading: str) -> int | None:
        return self._end_of(self._whole.end_of_section(heading))

    def place_for(self, text: str) -> int | None:
        return self._end_of(self._whole.place_for(text))

    def edited(self, changes: Iterable[PartEdit]) -> str:
        """A heading or a line with a colon goes when all that was under it has gone."""
        changes = list(changes)
        new = {change.part: change.text for change in changes if change.part is not None}
        additions = [c._replace(after=self._line_of(c.after)) for c in changes if c.part is None]
        used = {self.layout.anchor(c.after) for c in additions if not (c.apart or c.heading)}
        lines = {line: self._reworded(line, new) for line in {self._owners[n] for n in new}}
        for line, last in reversed(self._last.items()):
            under = [n for n in self._under(line) if self._lines[n].strip()]
            emptied = under and all(lines.get(n) == "" and n not in used for n in under)
            announces = level_of(self._lines[line]) or leads_in(self._lines[line])
            if emptied and announces and last not in self.protected:
                lines[line] = self._reworded(line, new | {last: ""})
        return self._whole.edited([*(PartEdit(text, n) for n, text in lines.items()), *additions])

    def _under(self, line: int) -> range:
        """A heading's section, an item's nested items, or the list after a colon."""
        lines, end = self._lines, line + 1
        if level_of(lines[line]):
            return section_of(lines, line)[1:]
        if not (ITEM.match(lines[line]) or leads_in(lines[line])):
            return range(0)
        margin = indent_of(lines[line]) if ITEM.match(lines[line]) else -1
        for number in range(line + 1, len(lines)):
            listed = ITEM.match(lines[number]) or indent_of(lines[number])
            if lines[number].strip():
                if not listed or indent_of(lines[number]) <= margin:
                    break
                end = number + 1
        return range(line + 1, end)

    def _reworded(self, line: int, new: Mapping[int, str]) -> str:
        """The line's new text, without the indent that the edit gets from the old line."""
        own = range(self._last.get(line - 1, -1) + 1, self._last[line] + 1)
        gaps = {n: self._spaced[n][len(self.parts[n]) :] for n in own}
        text = "".join(new.get(n, self.parts[n]) + gaps[n] for n in own if new.get(n) != "")
        return text.strip()

    def _line_of(self, part: int | None) -> int | None:
        return None if part is None else self._owners[part]

    def _end_of(self, line: int | None) -> int | None:
        return None if line is None else self._last[line]
