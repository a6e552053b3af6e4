"""Splits a prompt or a Markdown file into parts, and says what kind each part is.

A part is a line, a sentence that is wrapped over several, a code block or front matter.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache

FENCE = re.compile(r"[ \t]*(?:(?:[-*+]|\d{1,9}[.)]) +)?(`{3,}(?!.*`)|~{3,})")
ITEM = re.compile(r"([ \t]*)(?:[-*+]|(\d{1,9})([.)]))[ \t]+")
UNDERLINE = re.compile(r" {0,3}(?:=+|-+)[ \t]*")
_TABLE_RULE = re.compile(r"(?=.*\|)(?=.*-)[ \t|:-]+")
_HEADING = re.compile(rf" {{0,3}}#{{1,6}}(?:[ \t\xa0].*)?|.*\n{UNDERLINE.pattern}")
DIVIDER = re.compile(r"[ \t]*([-=*_])(?:[ \t]*\1){2,}[ \t]*")
_STRUCTURE = re.compile(
    rf"\s*|{_HEADING.pattern}|.*\n{_TABLE_RULE.pattern}"
    rf"|{DIVIDER.pattern}"
    r"|(?s:(---|\+\+\+)[ \t]*\n.*(?:\2|\.\.\.)[ \t]*)"  # Front matter.
    r"|(?s:[ \t]*<!--.*-->[ \t]*)|[ \t]*</?[A-Za-z][^<>\n]*>[ \t]*"
)
_OPENS_BLOCK = re.compile(r"[ \t]*[|<>@]")
_WRAPPED_WIDTH = 50
"""A line this long that ends no sentence goes on in the next."""
_SENTENCE_GAP = re.compile(r"(?<=\w\w[.!?])\s+(?=[^\W\d_])|(?<=[。！？])(?=\w)")


def spans_of_parts(lines: Sequence[str]) -> Iterator[tuple[int, int]]:
    """The first line of each part, and the line after its last."""
    start = 0
    while start < len(lines):
        yield start, (start := _end_of_part(lines, start))


def parts_of(text: str) -> list[str]:
    lines = re.split(r"\r\n?|\n", text.removeprefix("\ufeff"))
    return ["\n".join(lines[start:end]) for start, end in spans_of_parts(lines)]


def sentences_of(part: str) -> list[str]:
    """A part's sentences, each with the space after it, so that together they are the part."""
    gaps = _SENTENCE_GAP.finditer(part) if is_prose(part) and "<!--" not in part else ()
    starts = [
        gap.end()
        for gap in gaps
        if not part[gap.end()].islower() and not _is_within_marks(part[: gap.end()])
    ]
    return [part[a:b] for a, b in zip([0, *starts], [*starts, len(part)], strict=True)]


def _is_within_marks(before: str) -> bool:
    """Whether a quotation, a bracket or an emphasis is still open."""
    unclosed = (before.count(a) > before.count(b) for a, b in ("()", "[]", "{}", "“”", "「」"))
    return any(unclosed) or any(before.count(mark) % 2 for mark in ("`", '"', "**"))


def is_rule(line: str) -> bool:
    """Headings, front matter, comments, tags, table heads and blank lines are not."""
    return not _STRUCTURE.fullmatch(line)


def leaves_a_block_open(text: str) -> bool:
    """Whether the text would turn the rest of its file into code, or into a comment."""
    return any(
        "\n" not in part and (FENCE.match(part) or _opens_comment(part)) for part in parts_of(text)
    )


def level_of(part: str) -> int:
    """A heading's level, from 1 to 6; and 0 for any other part."""
    if not _HEADING.fullmatch(part):
        return 0
    if "\n" in part:
        return 1 if part.rstrip().endswith("=") else 2
    return len(part.lstrip()) - len(part.lstrip().lstrip("#"))


def title_of(heading: str) -> str:
    """A heading's words. A tag, a bold line and a line before a colon serve as headings too."""
    return heading.partition("\n")[0].strip("#*<>:： \t\xa0")


def section_of(parts: Sequence[str], heading: int) -> range:
    """The heading and all that is under it, subsections included."""
    ends = (
        n
        for n in range(heading + 1, len(parts))
        if 0 < level_of(parts[n]) <= level_of(parts[heading])
    )
    return range(heading, next(ends, len(parts)))


def leads_in(part: str) -> bool:
    """Whether it announces what follows, as "Reply in this form:" does."""
    return is_prose(part) and part.rstrip("* \t").endswith((":", "："))


def _end_of_part(lines: Sequence[str], start: int) -> int:
    line, rest = lines[start], range(start + 1, len(lines))
    closing = None
    if start == 0 and (mark := line.rstrip()) in ("---", "+++"):
        closing = next((n for n in rest if lines[n].rstrip() in (mark, "...")), None)
    elif fence := FENCE.match(line):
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
    while end < len(lines) and is_prose(line) and _goes_on(lines, start, end):
        end += 1
    return end


def _goes_on(lines: Sequence[str], start: int, index: int) -> bool:
    """Whether this line continues the sentence or the list item before it."""
    line, before = lines[index], lines[index - 1].rstrip()
    if not is_prose(line) or ITEM.match(line):
        return False
    if ITEM.match(lines[start]) and indent_of(line) > indent_of(lines[start]):
        return True
    heads = index + 1 < len(lines) and _TABLE_RULE.fullmatch(lines[index + 1])
    wrapped = len(before) >= _WRAPPED_WIDTH and not before.endswith(tuple(".!?:"))
    return wrapped and not heads and not _is_underlined(lines, index)


def _is_underlined(lines: Sequence[str], index: int) -> bool:
    underline = index + 1 < len(lines) and UNDERLINE.fullmatch(lines[index + 1])
    return bool(underline) and not ITEM.match(lines[index]) and is_prose(lines[index])


def _opens_comment(line: str) -> bool:
    return line.lstrip().startswith("<!--") and "-->" not in line


def is_prose(text: str) -> bool:
    first = text.partition("\n")[0]
    return is_rule(text) and is_rule(first) and not (FENCE.match(text) or _OPENS_BLOCK.match(text))


def is_row(text: str) -> bool:
    return text.lstrip().startswith("|")


def indent_of(text: str) -> int:
    return len(text) - len(text.lstrip(" \t"))


def unmarked(text: str) -> str:
    """The text without its list marker."""
    return text[own.end() :] if (own := ITEM.match(text)) else text


@lru_cache(1 << 13)
def entries_of(text: str) -> tuple[str, ...]:
    """The parts at its margin, each with the lines that are nested in it."""
    entries: list[str] = []
    for part in parts_of(text):
        if entries and (indent_of(part) or not part.strip()):
            entries[-1] += f"\n{part}"
        else:
            entries.append(part)
    return tuple(entry.rstrip("\n") for entry in entries)


def sections_in(text: str) -> list[tuple[str, str]]:
    """Split at its highest headings: each heading, and what is under it. The first may be none."""
    parts = parts_of(text)
    top = min(filter(None, map(level_of, parts)), default=None)
    sections: list[tuple[str, list[str]]] = [("", [])]
    for part in parts:
        if level_of(part) == top:
            sections.append((part, []))
        else:
            sections[-1][1].append(part)
    bodies = ((heading, "\n".join(body).strip()) for heading, body in sections)
    return [(heading, body) for heading, body in bodies if body]
