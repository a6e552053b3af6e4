"""A prompt or a Markdown file as rules to edit. All that no edit touches stays byte for byte."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from puzzletune.optimization.gepa_search.protection import protected_parts

_BOM = "\ufeff"
_RAW_LINE = re.compile(r"([^\r\n]*)(\r\n?|\n|\Z)")
_FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}(?!.*`)|~{3,})")
_ITEM = re.compile(r"([ \t]*)(?:[-*+]|(\d{1,9})([.)]))[ \t]+")
_UNDERLINE = re.compile(r" {0,3}(?:=+|-+)[ \t]*")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")
_HEADING = re.compile(rf" {{0,3}}#{{1,6}}(?:[ \t\xa0].*)?|.*\n{_UNDERLINE.pattern}")
_STRUCTURE = re.compile(
    rf"\s*|{_HEADING.pattern}|.*\n{_TABLE_RULE.pattern}"
    r"|[ \t]*([-=*_])(?:[ \t]*\1){2,}[ \t]*"  # A horizontal rule.
    r"|(?s:(---|\+\+\+)[ \t]*\n.*(?:\2|\.\.\.)[ \t]*)"  # Front matter.
    r"|(?s:[ \t]*<!--.*-->[ \t]*)|[ \t]*</?[A-Za-z][^<>\n]*>[ \t]*"
)
_OPENS_BLOCK = re.compile(r"[ \t]*[|<>@]")
_WRAPPED_WIDTH = 50
"""A line this long that ends no sentence goes on in the next."""


class Change(NamedTuple):
    text: str
    """Empty if it deletes a part."""
    part: int | None
    """The part that it replaces or deletes; None if it is an addition."""
    after: int | None = None
    """The part that an addition follows; None is the end."""
    apart: bool = False
    """Whether it goes into a paragraph of its own kind at the very end, as examples do."""


def is_rule(line: str) -> bool:
    """Headings, front matter, comments, tags, table heads and blank lines are not."""
    return not _STRUCTURE.fullmatch(line)


def parts_of(text: str) -> list[str]:
    return Document(text).parts


def leaves_a_block_open(text: str) -> bool:
    """Such an edit would turn the rest of the file into code, or into a comment."""
    return any(
        "\n" not in part and (_FENCE.match(part) or _opens_comment(part)) for part in parts_of(text)
    )


class Document:
    """A part is a line, a sentence that is wrapped over several, a code block or front matter."""

    def __init__(self, text: str) -> None:
        self._bom = _BOM if text.startswith(_BOM) else ""
        found = [line for line in _RAW_LINE.findall(text, len(self._bom)) if any(line)]
        lines, endings = [line for line, _ in found], [ending for _, ending in found]
        self._newline = max(("\n", "\r\n", "\r"), key=endings.count)
        self.parts: list[str] = []
        """With plain newlines inside, and none at the end."""
        self._raw: list[tuple[str, str]] = []
        start = 0
        while start < len(lines):
            end = _end_of_part(lines, start)
            self.parts.append("\n".join(lines[start:end]))
            body = "".join(map("".join, found[start : end - 1])) + lines[end - 1]
            self._raw.append((body, endings[end - 1]))
            start = end
        self.protected = protected_parts(self.parts)

    def edited(self, changes: Iterable[Change]) -> str:
        pieces = [[piece] for piece in self._raw] or [[]]
        added, apart = [0] * len(pieces), list[str]()
        for change in changes:
            if change.apart:
                apart.append(change.text)
            elif change.part is not None:
                text = self._like(change.part, change.text, 0)
                ending = self._raw[change.part][1]
                pieces[change.part][0] = (self._own(text), ending) if change.text else ("", "")
            else:
                anchor, slot = self._anchor(change.after), self.slot(change.after) or 0
                added[slot] += 1
                text = self._addition(change.text, anchor, added[slot])
                pieces[slot].append((self._own(text), self._newline))
        if apart:
            pieces.append([(self._own("\n".join(["", *apart])), self._newline)])
        kept = (piece for group in pieces for piece in group if any(piece))
        text = "".join(body + (ending or self._newline) for body, ending in kept)
        open_ended = self._raw and not self._raw[-1][1]
        return self._bom + (re.sub(r"(?:\r\n?|\n)\Z", "", text) if open_ended else text)

    def slot(self, after: int | None) -> int | None:
        """Where an addition really goes: past what is nested in that part, and past its table."""
        if (anchor := self._anchor(after)) is None:
            return None
        own, last = self.parts[anchor], anchor
        for index in range(anchor + 1, len(self.parts)):
            part = self.parts[index]
            nested = _ITEM.match(own) and _indent(part) > _indent(own) and part.strip()
            if nested or (_is_row(own) and _is_row(part) and last == index - 1):
                last = index
            elif part.strip():
                break
        return last

    def end_of_section(self, heading: str) -> int | None:
        """The part to follow, for an addition under this heading. None if there is no such one."""
        headings = [n for n, part in enumerate(self.parts) if _HEADING.fullmatch(part)]
        for start, end in zip(headings, [*headings[1:], len(self.parts)], strict=False):
            if heading and _title(self.parts[start]) == _title(heading):
                return self._last_outermost(start, end)
        return None

    def _anchor(self, after: int | None) -> int | None:
        return self._last_outermost(0, len(self.parts)) if after is None else after

    def _last_outermost(self, start: int, end: int) -> int | None:
        filled = [n for n in range(start, end) if self.parts[n].strip()]
        while len(filled) > 1 and _indent(self.parts[filled[-1]]):
            last = filled.pop()
            if not _indent(self.parts[filled[-1]]) and not _ITEM.match(self.parts[filled[-1]]):
                return last
        return filled[-1] if filled else None

    def _addition(self, text: str, anchor: int | None, number: int) -> str:
        """An item of the list that it follows, or else a line or paragraph of its own."""
        if anchor is None:
            return text
        own = self.parts[anchor]
        if _ITEM.match(own) and _is_prose(text):
            return self._like(anchor, text, number)
        if _is_row(own) and _is_row(text):
            return text
        in_lines = anchor == 0 or self.parts[anchor - 1].strip()
        together = in_lines and _is_prose(own) and _is_prose(text)
        following = self.parts[(self.slot(anchor) or 0) + 1 :][:1]
        underlined = any(map(_UNDERLINE.fullmatch, following))  # It would become a heading.
        return "\n" * (not together) + text + "\n" * underlined

    def _like(self, index: int, text: str, further: int) -> str:
        """With the part's indent and list marker, if it has one."""
        item = _ITEM.match(self.parts[index])
        if not (item and _is_prose(text)):
            return _indented(text, self.parts[index][: _indent(self.parts[index])])
        marker = f"{item[1]}{int(item[2]) + further}{item[3]} " if item[2] and further else item[0]
        own = _ITEM.match(text)
        first, *rest = text[own.end() if own else 0 :].split("\n")
        return "\n".join([marker + first, *(item[1] + line for line in rest)])

    def _own(self, text: str) -> str:
        return re.sub(r"\r\n?|\n", self._newline, text)


def _end_of_part(lines: Sequence[str], start: int) -> int:
    line, rest = lines[start], range(start + 1, len(lines))
    closing = None
    if start == 0 and (mark := line.rstrip()) in ("---", "+++"):
        closing = next((n for n in rest if lines[n].rstrip() in (mark, "...")), None)
    elif fence := _FENCE.match(line):
        closes = re.compile(rf"[ \t]*{fence[1]}{fence[1][0]}*[ \t]*")
        closing = next((n for n in rest if closes.fullmatch(lines[n])), None)
    elif _opens_comment(line):
        closing = next((n for n in rest if "-->" in lines[n]), None)
    if closing is not None:
        return closing + 1
    if not rest or not is_rule(line):
        return start + 1
    if _TABLE_RULE.fullmatch(lines[start + 1]) or _is_underlined(lines, start):
        return start + 2
    end = start + 1
    while end < len(lines) and _is_prose(line) and _goes_on(lines, start, end):
        end += 1
    return end


def _goes_on(lines: Sequence[str], start: int, index: int) -> bool:
    """Whether this line continues the sentence or the list item before it."""
    line, before = lines[index], lines[index - 1].rstrip()
    if not _is_prose(line) or _ITEM.match(line):
        return False
    if _ITEM.match(lines[start]) and _indent(line) > _indent(lines[start]):
        return True
    heads = index + 1 < len(lines) and _TABLE_RULE.fullmatch(lines[index + 1])
    wrapped = len(before) >= _WRAPPED_WIDTH and not before.endswith(tuple(".!?:"))
    return wrapped and not heads and not _is_underlined(lines, index)


def _is_underlined(lines: Sequence[str], index: int) -> bool:
    underline = index + 1 < len(lines) and _UNDERLINE.fullmatch(lines[index + 1])
    return bool(underline) and not _ITEM.match(lines[index]) and _is_prose(lines[index])


def _opens_comment(line: str) -> bool:
    return line.lstrip().startswith("<!--") and "-->" not in line


def _is_prose(text: str) -> bool:
    first = text.partition("\n")[0]
    return is_rule(text) and is_rule(first) and not (_FENCE.match(text) or _OPENS_BLOCK.match(text))


def _is_row(text: str) -> bool:
    return text.lstrip().startswith("|")


def _indent(text: str) -> int:
    return len(text) - len(text.lstrip(" \t"))


def _indented(text: str, indent: str) -> str:
    """A line left at the margin would end a list item, and with it the code block in the item."""
    first, *rest = text.split("\n")
    if not all(line.startswith(indent) for line in rest if line):
        rest = [line and indent + line for line in rest]
    return "\n".join([indent + first, *rest])


def _title(heading: str) -> str:
    return heading.partition("\n")[0].strip("# \t\xa0").lower()
