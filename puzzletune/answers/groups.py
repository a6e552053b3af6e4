"""Splits a tuple, set, interval, union or list of solutions into its items."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from puzzletune.answers.arithmetic import TooLarge
from puzzletune.answers.budget import spend_on
from puzzletune.answers.expression import MOST_TOKENS

UNION = "∪"
_NAME = r"[^\W\d]\w*+(?:\{\w+\})?"
_NAMED_GROUP = re.compile(rf"(?P<lead>\((?P<names>{_NAME}(?:, ?{_NAME})++)\) ?[=∈]|{_NAME} ?∈) ?")
_NAMED_ITEM = re.compile(rf"({_NAME}) ?= ?")
_UNION_SIGN = r"∪|(?<=[\])}]) ?U ?(?=[\[({])"
_AND = r",? and "
_OR = r",? or |(?<=\))or(?=\()"


@dataclass(frozen=True)
class Group:
    brackets: str
    """The two brackets around the items, UNION, or nothing for a bare list."""
    items: list[str]
    names: list[str]
    """The unknowns that the items are values of, as in `x = 1, y = 2` or `(x, y) = (1, 2)`."""
    solutions: bool = False
    """The items are values of one unknown: `x = 1, 2`, `1 or 2`, `±1`."""
    named_singly: bool = False
    """Each name stands by its item."""


def group_in_key(text: str) -> Group:
    """Splits a key into items. Spacing tells their commas from those within a number."""
    spaced = _group(text, f"{_AND}|{_OR}|, |;")
    if len(spaced.items) > 1 and any(re.search(r",\d{3}\b", item) for item in spaced.items):
        return spaced
    return _group(text, f"{_AND}|{_OR}|[,;]")


def group_in_answer(text: str, count: int, *, solutions: bool) -> Group:
    """Splits an answer into items, in a way that gives `count` of them if there is one.

    "Or" joins the items only if the key has several `solutions`. Otherwise it is a hedge.
    """
    if text.count(",") + text.count(" ") > 4 * count + MOST_TOKENS:
        raise TooLarge
    words = f"{_AND}|{_OR}" if solutions else _AND
    separators = (f"{words}|, |;|→|->", f"{words}|[,;]", " (?![-+*/] )")
    choices = [_group(text, separator) for separator in separators]
    return next((group for group in choices if len(group.items) == count), choices[1])


def names_before(text: str) -> str:
    """The `(x, y) =` that `text` ends in, if it does. It tells which item is which."""
    names = re.search(rf"\({_NAME}(?:, ?{_NAME})++\) ?=$", text[-100:])
    return names[0] if names else ""


def is_bracketed_list(text: str) -> bool:
    return "," in text and bool(_brackets(text)) and len(_split(text[1:-1], ",")) > 1


def _group(text: str, separator: str) -> Group:
    named = _NAMED_GROUP.match(text)
    text = text[named.end() :] if named else text
    if len(parts := _split(text, _UNION_SIGN)) > 1:
        if any(_brackets(part) != "{}" for part in parts):
            return Group(UNION, parts, [])
        text = "{" + ", ".join(part[1:-1] for part in parts) + "}"
    brackets = _brackets(text)
    if brackets not in ("", "{}") and text.count("±") == 1:  # (±1, 2) is two pairs.
        brackets = ""
    parts = _split(text[1:-1] if brackets else text, separator)
    names = [match[1] for part in parts if (match := _NAMED_ITEM.match(part))]
    values = [part[match.end() :] if (match := _NAMED_ITEM.match(part)) else part for part in parts]
    items = [item for value in values for item in _with_both_signs(value)]
    if named and named["names"]:
        if not any(map(is_bracketed_list, items)):
            return Group(brackets, items, re.split(", ?", named["names"]))
        items = [item if "=" in item else f"{named['lead']} {item}" for item in items]
        return Group(brackets, items, [], solutions=True)
    one_unknown = len(set(names)) == 1 and bool(_NAMED_ITEM.match(text))
    solutions = one_unknown or len(items) > len(parts) or bool(re.search(_OR, text))
    return Group(brackets, items, names, solutions and not brackets, named_singly=True)


def _with_both_signs(item: str) -> list[str]:
    return [item.replace("±", sign) for sign in "+-"] if item.count("±") == 1 else [item]


def _outside_brackets(text: str) -> Iterator[bool]:
    depth = 0
    for character in text:
        depth += (character in "([{") - (character in ")]}")
        yield depth == 0


def _brackets(text: str) -> str:
    wrapped = text.startswith(("(", "[", "{")) and text.endswith((")", "]", "}"))
    return text[0] + text[-1] if wrapped and not any(_outside_brackets(text[:-1])) else ""


def _split(text: str, separator: str) -> list[str]:
    spend_on(text)
    text = text.strip()
    outside = list(_outside_brackets(text))
    parts, start = [], 0
    for match in re.finditer(separator, text):
        if outside[match.start()]:
            parts.append(text[start : match.start()].strip())
            start = match.end()
    return [*parts, text[start:].strip()]
