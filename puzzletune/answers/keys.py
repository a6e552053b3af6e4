"""The kinds of key. Each compares a phrase with itself, or finds it Unreadable."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from puzzletune.answers.arithmetic import MOST_DIGITS, TooLarge, Unreadable
from puzzletune.answers.budget import spend_on
from puzzletune.answers.expression import MOST_TOKENS, Number, evaluate, variables_in
from puzzletune.answers.markup import marked, unmarked
from puzzletune.answers.quantity import GUARD_DIGITS, Match, compare, equal, read_quantity

_DIGIT_STRING = re.compile(rf"0\d+|\d+(?:-\d+)+|\d+(?:/\d+){{2,}}|-?\d{{{MOST_DIGITS},}}")
"""A code, a score, a date or a very long integer, which is compared as text."""
_TOKEN = re.compile(r"(?<![\w')])-(?=\d)|\d+(?:[.:]\d+)+|[^\W_]+'*|[^\w\s,;:.!?\"'()\[\]{}→—-]")
_POINTS = (1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 19, 30)
_DEEPEST_TUPLE = 5


@dataclass(frozen=True)
class Key:
    kind: Literal["number", "formula", "tuple", "text"]
    text: str
    compare: Callable[[str], Match]


@lru_cache(maxsize=4096)
def read_key(expected: str, decimals: int | None, significant: int | None) -> Key:
    """Raises TooLarge."""
    return _key(" ".join(unmarked(marked(expected)).split()), decimals, significant, 0)


def _key(text: str, decimals: int | None, significant: int | None, depth: int) -> Key:
    digits = 2 * GUARD_DIGITS + min(len(text), 1000) + (decimals or significant or 0)
    value = re.sub(r"^[A-Za-z](?:\([a-z]\))? ?= ?(?=[^=]*$)", "", text)
    if depth > _DEEPEST_TUPLE:
        raise TooLarge
    if _DIGIT_STRING.fullmatch(text) or not re.search(r"\d|π|^e$|\bpi\b|[-+*/^!]", text):
        return _text_key(text)
    with suppress(Unreadable):
        wanted = read_quantity(value, digits)
        # "3 Blind Mice" is a phrase, and "12 cm" a length.
        if not re.search(r"\d [A-Z][A-Za-z]*$|\d [A-Za-z]{3,} (?!m\b|cm|feet|met|unit)\w+", value):
            return Key(
                "number",
                text,
                lambda phrase: compare(
                    wanted, read_quantity(phrase, digits), digits, decimals, significant
                ),
            )
    if len(parts := _split(_unbracketed(value), "[,;]")) > 1:
        if any(re.search(r",\d{3}\b", part) for part in _split(_unbracketed(value), ", |;")):
            parts = max(_split(_unbracketed(value), ", |;"), parts, key=lambda p: len(p) > 1)
        items = [_key(part, decimals, significant, depth + 1) for part in parts]
        if all(item.kind != "text" for item in items):
            return _tuple_key(text, items, ordered=not value.startswith("{"))
    return _formula_key(value, digits) or _text_key(text)


def _verdict(same: bool) -> Match:
    return Match.SAME if same else Match.DIFFERENT


def words_of(text: str) -> list[str]:
    """Without case and punctuation, but for signs that carry meaning, such as a move's prime."""
    text = re.sub(r"^'(.*)'$", r"\1", text.replace("->", " ").replace("&", " and "))
    text = re.sub(r"(?<!\S)\d{1,3}\.+ ?(?=[A-Za-z]{1,3}\d)|(?<=[a-h][1-8])[+#]", "", text)
    text = re.sub(r"\bB(?=x[a-h][1-8])", "♗", text)  # Bxc4 is a bishop's move, bxc4 a pawn's.
    text = re.sub(r"(?<=\w)'(?=[a-z])|(?<=\w\ws)'", "", text.casefold())
    words = _TOKEN.findall(text)
    spelt_out = len(words) > 2 and all(len(word) == 1 and word.isalpha() for word in words)
    return ["".join(words)] if spelt_out else words


def _text_key(text: str) -> Key:
    words = words_of(text)

    def matches(phrase: str) -> Match:
        if len(phrase) > 10 * len(text) + 100:
            return Match.DIFFERENT
        return _verdict(words_of(phrase) == words if words else phrase == text)

    return Key("text", text, matches)


def _formula_key(text: str, digits: int) -> Key | None:
    """Two formulas are the same if they agree at a dozen points."""
    names = variables_in(text)
    if not 0 < len(names) <= 4 or not re.search(r"[+*/^(!√\\]|\d[a-z]$| - |[a-z]-\d", text):
        return None
    values: list[tuple[dict[str, int], Number]] = []
    for point in _POINTS:
        at = {name: point + index * (point * point % 7 + index) for index, name in enumerate(names)}
        with suppress(Unreadable, TooLarge):
            values.append((at, evaluate(text, digits, at)))
    if len(values) < len(_POINTS) // 2:
        return None

    def matches(phrase: str) -> Match:
        found = ((value, evaluate(phrase, digits, at)) for at, value in reversed(values))
        return _verdict(all(equal(wanted, given, digits) for wanted, given in found))

    return Key("formula", text, matches)


def _tuple_key(text: str, items: list[Key], *, ordered: bool) -> Key:
    def matches(phrase: str) -> Match:
        parts = _items_of(phrase, len(items))
        if len(parts) != len(items):
            for part in parts:
                items[0].compare(part)  # Prose is unreadable, not wrong.
            return Match.DIFFERENT
        if ordered:
            found = {item.compare(part) for item, part in zip(items, parts, strict=True)}
            return _verdict(found == {Match.SAME})
        return _verdict(all(Match.SAME in map(item.compare, parts) for item in items))

    return Key("tuple", text, matches)


def _items_of(phrase: str, count: int) -> list[str]:
    if phrase.count(",") + phrase.count(" ") > 4 * count + MOST_TOKENS:
        raise TooLarge
    inner = _unbracketed(phrase)
    choices = [_split(inner, by) for by in (",? and |, |;|→|->", ",? and |[,;]", " (?![-+*/] )")]
    parts = next((parts for parts in choices if len(parts) == count), choices[1])
    if len(parts) < 2:
        raise Unreadable
    named = [re.fullmatch(r"(?:(\w+) ?= ?)?(.*)", part) for part in parts]
    letters = [match[1] for match in named if match and len(match[1] or "") == 1]
    if letters != sorted(set(letters)):  # "y = 1, x = 2" is not (1, 2).
        raise Unreadable
    return [match[2] for match in named if match]


def _outside_brackets(text: str) -> Iterator[bool]:
    depth = 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        yield depth == 0


def _unbracketed(text: str) -> str:
    wrapped = text.startswith(("(", "[", "{")) and not any(_outside_brackets(text[:-1]))
    return text[1:-1].strip() if wrapped and text[-1] in ")]}" else text


def _split(text: str, separator: str) -> list[str]:
    spend_on(text)
    outside = list(_outside_brackets(text))
    parts, start = [], 0
    for match in re.finditer(separator, text):
        if outside[match.start()]:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    return [*parts, text[start:].strip()]
