"""Where in a user's text a new rule may stand, and how it looks there."""

import re
from collections import Counter
from collections.abc import Sequence

from puzzletune.optimization.gepa_search.parts import (
    DIVIDER,
    ITEM,
    UNDERLINE,
    entries_of,
    indent_of,
    is_prose,
    is_row,
    is_rule,
    leads_in,
    level_of,
    title_of,
    unmarked,
)
from puzzletune.optimization.gepa_search.protection import (
    PLACEHOLDER,
    closing_sections,
    format_sections,
    kept_parts,
    literal_parts,
    next_filled,
    sample_parts,
    tagged,
)
from puzzletune.optimization.gepa_search.words import similarities, words_of_rule
from puzzletune.prompts.keep import KEEP_MARKER
from puzzletune.prompts.skills import front_matter_of

_RELATED = 0.1
_SHORT_LINE = 40
"""A last line with a placeholder and so few other characters hands over the input."""


class Layout:
    """An addition follows its anchor, a part whose style it takes. None is the usual place."""

    def __init__(self, parts: Sequence[str], protected: frozenset[int]) -> None:
        self._parts, self._protected = parts, protected
        self._kept, self._literal = kept_parts(parts), literal_parts(parts)
        self._samples = sample_parts(parts)
        self._headings = [n for n, part in enumerate(parts) if level_of(part)]
        self._closed = self._samples | format_sections(parts) | closing_sections(parts)
        if keep := [mark for part in parts for mark in KEEP_MARKER.findall(part)]:
            last = max(n for n, part in enumerate(parts) if KEEP_MARKER.search(part))
            self._samples |= set() if keep[-1] else set(range(last, len(parts)))
            self._closed |= self._samples
        self._usual = self._last_in(range(len(parts)), self._closed)
        if self._usual is None:
            self._usual = next((n for n in reversed(range(len(parts))) if parts[n].strip()), None)
        self._anchors: dict[int | None, int | None] = {}
        self._main_level = _main_level([level_of(parts[n]) for n in self._headings])

    def anchor(self, after: int | None) -> int | None:
        """The part to follow. It is never among examples or steps, in JSON or a keep section."""
        if after not in self._anchors:
            anchor = self._usual if after is None or after in self._samples else after
            while anchor is not None and (following := self._bound_to(anchor)) is not None:
                anchor = following
            self._anchors[after] = anchor
        return self._anchors[after]

    def slot(self, after: int | None) -> int | None:
        """The part that an addition really follows: it is past all that is nested in its anchor."""
        return None if (anchor := self.anchor(after)) is None else self._reach(anchor)

    def end_of_section(self, heading: str) -> int | None:
        """The part to follow, for an addition under this heading. None if there is no such one."""
        wanted = words_of_rule(heading)
        for number, part in enumerate(self._parts):
            if wanted and words_of_rule(title_of(part)) == wanted:
                if level_of(part):
                    end = next((n for n in self._headings if n > number), len(self._parts))
                    own = self._last_in(range(number, end), self._samples)
                elif inside := tagged(self._parts, number):
                    own = self._last_in(inside[:-1], self._samples)
                else:
                    own = None
                return number if own is None else own
        return None

    def place_for(self, text: str) -> int | None:
        """The part to follow in the section that is most like the rule, or else in the first."""
        ends = [*self._headings[1:], len(self._parts)]
        sections = [
            section
            for section in map(range, [0, *self._headings[1:]], ends)
            if any(is_rule(self._parts[n]) and n not in self._closed for n in section)
        ]
        if len(sections) < 2:
            return None
        texts = [text, *("\n".join(self._parts[n] for n in section) for section in sections)]
        alike = similarities([words_of_rule(each) for each in texts])[0, 1:]
        best = int(alike.argmax()) if alike.max() >= _RELATED else 0
        return self._last_in(sections[best], self._closed)

    def additions(self, text: str, anchor: int | None, before: int) -> list[str]:
        """Items of the list that they follow, after so many others; or a line or a paragraph."""
        if anchor is None:
            return [text]
        own, entries = self._parts[anchor], entries_of(text)
        is_list = all(map(ITEM.match, entries))
        if ITEM.match(own) and is_prose(text) and (is_list or len(entries) == 1):
            gap = "\n" * self._is_spaced(anchor)
            return [gap + self.like(anchor, x, n) for n, x in enumerate(entries, before + 1)]
        if is_row(own) and is_row(text):
            return [text]
        in_lines = anchor == 0 or self._parts[anchor - 1].strip()
        is_line = is_prose(text) and len(entries) == 1
        together = in_lines and is_prose(own) and is_line and anchor not in self._literal
        following = "".join(self._parts[self._reach(anchor) + 1 :][:1])
        # Over an underline it would become a heading.
        set_off = bool(UNDERLINE.fullmatch(following) or (following and len(entries) > 1))
        return ["\n" * (not together) + text + "\n" * set_off]

    def like(self, index: int, text: str, further: int = 0) -> str:
        """The text with the part's indent and list marker, if it has one."""
        part = self._parts[index]
        if not ((item := ITEM.match(part)) and is_prose(text)):
            return _indented(text, part[: indent_of(part)])
        marker = f"{item[1]}{int(item[2]) + further}{item[3]} " if item[2] and further else item[0]
        first, *rest = unmarked(text).split("\n")
        return "\n".join([marker + first, *(item[1] + line for line in rest)])

    @property
    def section_level(self) -> int:
        """The level of a new heading in the usual place: that of the text's main sections."""
        below = (level_of(self._parts[n]) for n in self._headings if n > (self.slot(None) or 0))
        return max(self._main_level, next(below, 0))

    def heading(self, title: str) -> str:
        return f"{'#' * self.section_level} {title}"

    def section(self, title: str, rules: Sequence[str]) -> str:
        """A new section, with the text's own list marker and its spacing under headings.

        A rule of several lines stays as it was written, and so does one that stands alone.
        """
        items = filter(None, map(ITEM.match, self._parts))
        markers = Counter(item[0] for item in items if not (item[1] or item[2]))
        marker = max(markers, key=markers.__getitem__, default="- ")
        tight = [n for n in self._headings if next_filled(self._parts, n) == n + 1]
        gap = "\n" if 2 * len(tight) > len(self._headings) else "\n\n"
        blocks, in_a_list = list[str](), False
        for rule in rules:
            entries = entries_of(rule)
            is_line = len(entries) == 1 and is_prose(rule) and len(rules) > 1
            listed = is_line or all((item := ITEM.match(x)) and not item[2] for x in entries)
            text = "\n".join(marker + unmarked(x) for x in entries) if listed else rule
            blocks.append(("\n" if listed and in_a_list else "\n\n") + text)
            in_a_list = listed
        return self.heading(title) + gap + "".join(blocks).lstrip("\n")

    def section_slot(self, after: int | None, level: int) -> int | None:
        """The part that a new section follows, so that no old line comes under its heading."""
        parts = self._parts
        ends = (n for n in self._headings if n > (after or 0) and level_of(parts[n]) <= level)
        if after is None or (end := next(ends, None)) is None:
            return self.slot(None)
        filled = (n for n in reversed(range(end)) if parts[n].strip())
        last = next((n for n in filled if not DIVIDER.fullmatch(parts[n])), None)
        return self.slot(None) if last is None or {last, end} <= self._kept else last

    def divider(self, slot: int, level: int) -> str:
        """What sets off a new section: the divider after its slot, or that of most main ones."""
        parts, following = self._parts, next_filled(self._parts, slot)
        if following and DIVIDER.fullmatch(parts[following]):
            return f"{parts[following]}\n\n"
        main = [n for n in self._headings if level_of(parts[n]) == self._main_level]
        before = [parts[n - 2] for n in main if n > 1 and DIVIDER.fullmatch(parts[n - 2])]
        usual = 2 * len(before) > len(main) and level <= self._main_level
        return f"{before[0]}\n\n" if usual else ""

    def _is_spaced(self, item: int) -> bool:
        """Whether blank lines stand between the items of its list."""
        parts, last = self._parts, self._reach(item)
        pairs = parts[max(item - 2, 0) : item][::-1], parts[last + 1 : last + 3]
        return any(len(x) == 2 and not x[0].strip() and ITEM.match(x[1]) for x in pairs)

    def _bound_to(self, anchor: int) -> int | None:
        """The next part, if nothing may come between the two."""
        parts, last = self._parts, self._reach(anchor)
        if (following := next_filled(parts, last)) is None:
            return None
        marks = KEEP_MARKER.findall(parts[last])
        steps = [ITEM.match(parts[n]) for n in (anchor, following)]
        bound = (
            (last in self._kept and not (marks and marks[-1]))
            or (leads_in(parts[last]) and not level_of(parts[following]))
            or (following == last + 1 and {last, following} <= self._protected - self._kept)
            or {last, following} <= self._samples
            or all(step and step[2] and len(step[1]) == indent_of(parts[anchor]) for step in steps)
        )
        return following if bound else None

    def _reach(self, anchor: int) -> int:
        own, last = self._parts[anchor], anchor
        for index in range(anchor + 1, len(self._parts)):
            part = self._parts[index]
            nested = ITEM.match(own) and indent_of(part) > indent_of(own) and part.strip()
            if nested or (is_row(own) and is_row(part) and last == index - 1):
                last = index
            elif part.strip():
                break
        return last

    def _last_in(self, span: range, without: set[int]) -> int | None:
        """The last part that is not nested, before any lines that hand over the input."""
        parts = self._parts
        filled = [n for n in span if parts[n].strip() and n not in without]
        if filled[1:] and front_matter_of(parts[filled[0]]):
            del filled[0]
        while len(filled) > 1 and self._ends_the_text(filled[-1]):
            filled.pop()
        while len(filled) > 1 and indent_of(parts[filled[-1]]):
            last = filled.pop()
            if not indent_of(parts[filled[-1]]) and not ITEM.match(parts[filled[-1]]):
                return last
        return filled[-1] if filled else None

    def _ends_the_text(self, number: int) -> bool:
        """Whether a part belongs at the end, as `Ticket: {body}`, `Answer:` and a divider do."""
        part = self._parts[number]
        rest, placeholders = PLACEHOLDER.subn("", part)
        bare = placeholders and len(rest) <= _SHORT_LINE and not re.search(r"[.!?。]\s*$", rest)
        bare = (bare or leads_in(part)) and not ITEM.match(part)
        return bool(bare or level_of(part) or DIVIDER.fullmatch(part))


def _main_level(levels: list[int]) -> int:
    """The level of the headings that divide a text. A first one above all others is its title."""
    main = levels[1:] if levels[1:] and levels[0] < min(levels[1:]) else levels
    return 2 if main in ([], [1]) else min(main)


def _indented(text: str, indent: str) -> str:
    """A line left at the margin would end a list item, and with it the code block in the item."""
    first, *rest = text.split("\n")
    if not all(line.startswith(indent) for line in rest if line):
        rest = [line and indent + line for line in rest]
    return "\n".join([indent + first, *rest])
