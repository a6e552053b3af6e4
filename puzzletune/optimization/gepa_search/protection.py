"""The parts of a user's text that no search may change, whatever the scores say."""

import re
from collections.abc import Callable, Sequence

from puzzletune.optimization.gepa_search.parts import (
    FENCE,
    ITEM,
    indent_of,
    is_row,
    leads_in,
    level_of,
    section_of,
    title_of,
)
from puzzletune.prompts.keep import KEEP_MARKER

PLACEHOLDER = re.compile(
    r"\{[^{}]*\}|\$[A-Za-z_]\w*|%\(\w+\)\w|(?<![\w%])%[sd]\b|%\w+%|<<[^<>]+>>|<%.*?%>"
    r"|\[\[[^\[\]]+\]\]|\[[A-Z][A-Z\d_ ]{2,}\](?![(\[])|__[A-Z][A-Z\d_]*__|</?[^\W\d][\w -]*>"
)
_FORMAT = r"format(?:o|s|ting)?\b|schema\b|формат|格式|形式|형식"
_REPLY = (
    r"\b(?:repl(?:y|ies)|respon[ds]|answer|output|return|print|antwort|ausgabe|r[ée]pon[ds]"
    r"|respuesta|resposta|rispo[ns]|salida|sortie|ответ|отвеч)|回答|回复|输出|返回|出力|응답|출력"
)
_STRICTLY = (
    r"json|xml|yaml|csv|\b(?:only|exactly|nothing (?:else|but)|(?:one|single) (?:word|line|letter)"
    r"|last line|nur|uniquement|s[oó]lo|apenas|только)\b|只|仅|のみ"
)
_SPEAKS_OF_REPLY, _SPEAKS_OF_FORM = (
    re.compile(pattern, re.IGNORECASE) for pattern in (_REPLY, f"{_FORMAT}|{_STRICTLY}")
)
_FORMAT_TITLE = re.compile(rf"(?i){_FORMAT}|^(?:output|response|reply|ausgabe|输出|出力)s?$")
_NEAR = 60
"""In a line on the form of the reply, the two words for those are at most so far apart."""
_SAMPLES_TITLE = re.compile(
    r"(?i)(?:\S+ ){0,2}(?:examples?|beispiele?|ejemplos?|exemples?|exemplos?|esempio?|примеры?)"
    r"(?: \d+)?|.{0,4}(?:示例|例子|範例|范例|예시)|例"
)
_CLOSING_TITLE = re.compile(
    r"(?i)references?(?: \w+)?|see also|further reading|links|licen[cs]e|credits|参考.{0,2}"
)
_SAMPLE_LINE = re.compile(r"(?i)(?:example(?: \d+)?|input|output|user|assistant|q|a)\s*:")
_OPENS_JSON = re.compile(r"""\s*(?:\{|\[\s*(?:[{\["]|$))""")


def protected_parts(parts: Sequence[str]) -> frozenset[int]:
    """Keep sections, placeholders, output formats, and code with the line that announces it."""
    literal = literal_parts(parts)
    protected = kept_parts(parts) | literal | format_sections(parts)
    for number, part in enumerate(parts):
        following = next_filled(parts, number)
        if PLACEHOLDER.search(part) or "```" in part or (leads_in(part) and following in literal):
            protected.add(number)
        if _gives_a_format(part) or (leads_in(part) and _FORMAT_TITLE.search(title_of(part))):
            protected.add(number)
            protected.update(_announced(parts, number) if leads_in(part) else ())
    return frozenset(protected)


def kept_parts(parts: Sequence[str]) -> set[int]:
    """Keep sections, with their markers. One that is not closed goes on to the end."""
    kept, keeping = set(), False
    for number, part in enumerate(parts):
        marks = [] if FENCE.match(part) else KEEP_MARKER.findall(part)
        if keeping or marks:
            kept.add(number)
        keeping = not marks[-1] if marks else keeping
    return kept


def literal_parts(parts: Sequence[str]) -> set[int]:
    """Code blocks, fenced or indented, and JSON that stands in no block."""
    literal, depth, outer = set[int](), 0, ""
    for number, part in enumerate(parts):
        if not part.strip() or level_of(part):
            depth = 0
            continue
        margin = part[: indent_of(part)].expandtabs(4)
        set_off = number - 1 in literal or not (number and parts[number - 1].strip())
        if FENCE.match(part) or (len(margin) >= 4 and set_off and not ITEM.match(outer)):
            literal.add(number)
        elif depth > 0 or _OPENS_JSON.match(part) or part.rstrip().endswith("{"):
            literal.add(number)
            depth += sum(map(part.count, "{[")) - sum(map(part.count, "}]"))
        outer = outer if margin else part
    return literal


def format_sections(parts: Sequence[str]) -> set[int]:
    """The parts under a heading such as "Output format"."""
    return _sections(parts, lambda title: bool(_FORMAT_TITLE.search(title)))


def closing_sections(parts: Sequence[str]) -> set[int]:
    """The parts under a heading such as "References"."""
    return _sections(parts, lambda title: bool(_CLOSING_TITLE.fullmatch(title)))


def sample_parts(parts: Sequence[str]) -> set[int]:
    """The user's worked examples: under a heading or in a tag that says so, or as "Q:" and "A:"."""
    samples = _sections(parts, lambda title: bool(_SAMPLES_TITLE.fullmatch(title)))
    for number, part in enumerate(parts):
        if _SAMPLE_LINE.match(part) or (
            leads_in(part) and _SAMPLES_TITLE.fullmatch(title_of(part))
        ):
            samples.update([number, *(_announced(parts, number) if leads_in(part) else ())])
    return samples


def next_filled(parts: Sequence[str], number: int) -> int | None:
    return next((n for n in range(number + 1, len(parts)) if parts[n].strip()), None)


def tagged(parts: Sequence[str], opening: int) -> range:
    """The parts from a line such as `<rules>` to its `</rules>`. Empty for any other part."""
    if not (tag := re.fullmatch(r"\s*<([\w-]+)[^<>]*>\s*", parts[opening])):
        return range(0)
    closings = (n for n in range(opening, len(parts)) if parts[n].strip() == f"</{tag[1]}>")
    return range(opening, next(closings, opening - 1) + 1)


def _sections(parts: Sequence[str], named: Callable[[str], bool]) -> set[int]:
    """The title of the whole text names no section."""
    found = set[int]()
    headings = [number for number, part in enumerate(parts) if level_of(part)]
    for number, part in enumerate(parts):
        if named(title_of(part).replace("_", " ")):
            section = section_of(parts, number) if level_of(part) else tagged(parts, number)
            if not (len(headings) > 1 and headings[0] in section and headings[-1] in section):
                found.update(section)
    return found


def _gives_a_format(part: str) -> bool:
    return any(
        _SPEAKS_OF_FORM.search(part, max(0, found.start() - _NEAR), found.end() + _NEAR)
        for found in _SPEAKS_OF_REPLY.finditer(part)
    )


def _announced(parts: Sequence[str], lead: int) -> range:
    """The paragraph, list or table that follows a line with a colon."""
    if (start := next_filled(parts, lead)) is None:
        return range(0)
    listed, end = bool(ITEM.match(parts[start])), start
    while end < len(parts) and parts[end].strip() and not level_of(parts[end]):
        if listed and not (ITEM.match(parts[end]) or indent_of(parts[end]) or is_row(parts[end])):
            break
        end += 1
    return range(start, end)
