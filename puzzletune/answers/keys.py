"""The kinds of key. Each compares a phrase with itself, or finds it Unreadable."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

from puzzletune.answers.arithmetic import MOST_DIGITS, TooLarge, Unreadable
from puzzletune.answers.expression import Evaluated, evaluate, variables_in
from puzzletune.answers.groups import UNION, Group, group_in_answer, group_in_key
from puzzletune.answers.markup import marked, unmarked
from puzzletune.answers.quantity import GUARD_DIGITS, Match, compare, equal, read_quantity
from puzzletune.answers.relations import as_interval, same_relation

_DIGIT_STRING = re.compile(rf"0\d+|\d+(?:-\d+)+|\d+(?:/\d+){{2,}}|-?\d{{{MOST_DIGITS},}}")
"""A code, a score, a date or a very long integer, which is compared as text."""
_TOKEN = re.compile(r"(?<![\w')])-(?=\d)|\d+(?:[.:]\d+)+|[^\W_]+'*|[^\w\s,;:.!?\"'()\[\]{}→—-]")
_INFINITY = re.compile(r"(?:[-+] ?)?(?:∞|oo|inf|infinity)")
_SYMBOLIC = re.compile(r"[\\^<≤≥≠∞∪±]|(?<!-)>|=(?![QRBN])|\d_|(?<![\w)])-[a-z]\b|^\[.*\)$|^\(.*\]$")
"""A key with one of these is mathematics, not words. An arrow or a chess promotion is not."""
_ALGEBRA = re.compile(r"[+*/^(!√\\]|\d[a-z]$| - |[a-z]-\d|^\d*[a-z]?-\d*[a-z]$")
_DECIMAL_COMMA = re.compile(r"^([-$€£]?\d+),(?=\d\d?(?![\d,.]))")
_POINTS = (1, 2, 3, 4, 5, 6, 7, 8, 11, 12, 19, 30)
_DEEPEST_GROUP = 5


@dataclass(frozen=True)
class Key:
    kind: Literal["number", "formula", "group", "text"]
    text: str
    compare: Callable[[str], Match]


@lru_cache(maxsize=4096)
def read_key(expected: str, decimals: int | None, significant: int | None) -> Key:
    """Parses a key, as a number, a formula, a group or a text. Raises TooLarge."""
    expected = re.sub(r"(?<=\$)\.$", "", expected)
    expected = re.sub(
        r"^(-?\$?[\d.,/]+) \([A-Za-z ]{2,}\)$", r"\1", expected
    )  # As in `9 (apples)`.
    return _key(" ".join(unmarked(marked(expected)).split()), decimals, significant, 0, expected)


def _key(
    text: str, decimals: int | None, significant: int | None, depth: int, typed: str = ""
) -> Key:
    """Parses a key. The markup in `typed` tells a unit from a phrase and a set from a list."""
    digits = 2 * GUARD_DIGITS + min(len(text), 1000) + (decimals or significant or 0)
    value = re.sub(r"^[^\W\d](?:_\w+|\([a-z, ]+\))? ?= ?(?=[^=]*$)", "", text)
    if depth > _DEEPEST_GROUP:
        raise TooLarge
    if _INFINITY.fullmatch(value) and (depth or "∞" in value):
        return _infinite_key(value, digits)
    if _DIGIT_STRING.fullmatch(text) or not re.search(r"\d|[π∞]|^e$|\bpi\b|[-+*/^!\\]", text):
        return _text_key(text)
    with suppress(Unreadable):
        wanted = read_quantity(value, digits)
        # "3 Blind Mice" is a phrase, and "12 cm" a length.
        phrase = re.search(r"\d [A-Z][A-Za-z]*$|\d [A-Za-z]{3,} (?!m\b|cm|feet|met|unit)\w+", value)
        if not phrase or re.search(r"\d\W{0,3}\\(?:text|mbox)", typed):
            # Only beside a key with decimals is `2,5` a number, and not a list.
            comma = _DECIMAL_COMMA if "." in value and not depth else None

            def matches(given: str) -> Match:
                given = comma.sub(r"\1.", given) if comma else given
                return compare(wanted, read_quantity(given, digits), digits, decimals, significant)

            return Key("number", text, matches)
    group = group_in_key(value)
    if not group.brackets:  # In `x = 1, 2` the name shows that both are solutions.
        group = group_in_key(text)
    if len(group.items) > 1:
        items = [_key(item, decimals, significant, depth + 1) for item in group.items]
        if all(item.kind != "text" for item in items):
            # Tables of mathematics write a set of solutions as a bare list between dollar signs.
            listed = typed[:1] == typed[-1:] == "$" and not group.brackets and not group.names
            ordered = not (group.brackets in ("{}", UNION) or group.solutions or listed)
            return _group_key(text, group, items, ordered=ordered)
    return _formula_key(value, digits) or _text_key(text)


def _verdict(same: bool) -> Match:
    return Match.SAME if same else Match.DIFFERENT


def tokens_of(text: str) -> list[str]:
    """A text's words in lower case, and the signs that carry meaning, such as a move's prime."""
    text = re.sub(r"^'(.*)'$", r"\1", text.replace("->", " ").replace("&", " and "))
    text = re.sub(r"(?<!\S)\d{1,3}\.+ ?(?=[A-Za-z]{1,3}\d)|(?<=[a-h][1-8])[+#]", "", text)
    text = re.sub(r"\bB(?=x[a-h][1-8])", "♗", text)  # Bxc4 is a bishop's move, bxc4 a pawn's.
    text = re.sub(r"(?<=\w)'(?=[a-z])|(?<=\w\ws)'", "", text.casefold())
    words = _TOKEN.findall(text)
    spelt_out = len(words) > 2 and all(len(word) == 1 and word.isalpha() for word in words)
    return ["".join(words)] if spelt_out else words


def _symbols_of(text: str) -> list[str]:
    """Every symbol, sign and bracket of a text, without spaces or braces around one symbol."""
    return re.findall(r"\d+|\\[A-Za-z]+|\S", re.sub(r"\{(\w)\}", r" \1 ", text))


def _text_key(text: str) -> Key:
    split = _symbols_of if _SYMBOLIC.search(text) else tokens_of
    wanted = split(text)
    bare = wanted[1:] if wanted[:1] == ["the"] and wanted[1:] else wanted

    def matches(phrase: str) -> Match:
        if len(phrase) > 10 * len(text) + 100:
            return Match.DIFFERENT
        same = split(phrase) in (wanted, bare) if wanted else phrase == text
        return _verdict(same or same_relation(text, phrase))

    return Key("text", text, matches)


def _infinite_key(text: str, digits: int) -> Key:
    def matches(phrase: str) -> Match:
        if _INFINITY.fullmatch(phrase.lower()):
            return _verdict(phrase.startswith("-") == text.startswith("-"))
        read_quantity(phrase, digits)  # Prose is unreadable, not wrong.
        return Match.DIFFERENT

    return Key("number", text, matches)


def _formula_key(text: str, digits: int) -> Key | None:
    """The key as a formula, if it is one. Two are the same if they agree at a dozen points."""
    names = variables_in(text)
    if not 0 < len(names) <= 4 or not _ALGEBRA.search(text):
        return None
    values: list[tuple[dict[str, int], Evaluated]] = []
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


def _group_key(text: str, wanted: Group, items: list[Key], *, ordered: bool) -> Key:
    brackets = _equivalent_brackets(wanted, ordered=ordered)

    def matches(phrase: str) -> Match:
        given = group_in_answer(as_interval(phrase), len(items), solutions=not ordered)
        if len(given.items) < 2:
            raise Unreadable
        if not ordered:
            same = _same_members(items, given.items)
        elif len(given.items) == len(items):
            found = [_is(*pair) for pair in zip(items, _in_order(given, wanted), strict=True)]
            same = all(found) and not given.solutions
        else:
            for part in given.items:
                _is(items[0], part)  # Prose is unreadable, not wrong.
            same = False
        return _verdict(same and given.brackets in brackets)

    return Key("group", text, matches)


def _equivalent_brackets(wanted: Group, *, ordered: bool) -> set[str]:
    """The brackets that an answer may use. They matter wherever an interval could be meant."""
    if wanted.brackets in (UNION, "[)", "(]"):
        return {wanted.brackets}
    if len(wanted.items) == 2 and not ordered:
        return {"", "{}"}
    if len(wanted.items) == 2 and wanted.brackets and not wanted.names and _rises(*wanted.items):
        return {"", "[]"} if wanted.brackets == "[]" else {"", "()", "{}"}
    return {"", "()", "[]", "{}"}


def _rises(first: str, second: str) -> bool:
    try:
        low, high = (read_quantity(end, 2 * GUARD_DIGITS).number.value for end in (first, second))
    except Unreadable:  # An end is infinite or a formula, unless this is a pair of groups.
        return "," not in first + second
    return low < high


def _in_order(given: Group, wanted: Group) -> list[str]:
    """The given items in the order of the key's names: `y = 1, x = 2` is not (1, 2)."""
    if len(given.names) == len(given.items) and sorted(given.names) == sorted(wanted.names):
        return [given.items[given.names.index(name)] for name in wanted.names]
    letters = [name for name in given.names if len(name) == 1]
    if (given.named_singly or wanted.names) and letters != sorted(set(letters)):
        raise Unreadable
    return given.items


def _same_members(items: list[Key], parts: list[str]) -> bool:
    """Whether each part matches an item, and each item a part of its own. Parts may repeat."""
    missing = set(range(len(items)))
    all_belong = True
    for part in parts:
        matching = {index for index, item in enumerate(items) if _is(item, part)}
        all_belong &= bool(matching)
        missing -= set(sorted(matching & missing)[:1])
    return all_belong and not missing


def _is(item: Key, part: str) -> bool:
    """Whether a part matches the item. Words are Unreadable; another kind of value differs."""
    try:
        return item.compare(part) is Match.SAME
    except Unreadable:
        if re.search(r"(?<![\\A-Za-z])[A-Za-z]", part) or not re.search(r"[\dπ∞]", part):
            raise
        return False
