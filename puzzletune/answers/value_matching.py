"""Finds a known value in free text, however it is spelt."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

from puzzletune.answers.arithmetic import TooLarge, Unreadable
from puzzletune.answers.expression import evaluate

_NUMBER = re.compile(
    r"(?<![\w.])(?P<digits>\d{1,3}(?:[,_\u202f]\d{3})+(?!\d)(?:\.\d+)?|\d+(?:\.\d+)?|\.\d+)"
    r"(?:[eE](?P<exponent>[-+]?\d{1,3})(?!\d))?(?:\s?/\s?(?P<divisor>[1-9]\d*)(?![\d.]\d))?"
)
_WORD = re.compile(r"[^\W_]+")
_LONGEST_NUMBER = 400
_LONGEST_VALUE = 2000
_MOST_WORDS = 20
_CLOSE_DIGITS = 5
"""A decimal stands for a value when they agree in this many digits, or in all of the value's."""


@dataclass(frozen=True)
class Number:
    """A number that was found in a text. It has no sign, which text often sets apart."""

    size: int | Fraction
    last_place: int | Fraction
    """What one unit in its last digit is worth; 0 if it is exact."""

    def stands_for(self, value: "Number") -> bool:
        if self.size == value.size or not (self.last_place or value.last_place):
            return self.size == value.size
        size = Fraction(value.size)
        gap = abs(self.size - size)
        if size.denominator == 1 and not value.last_place:
            return gap < Fraction(1, 10**6)  # Floating-point rounding.
        precise = self.last_place <= max(value.last_place, size / 10 ** (_CLOSE_DIGITS - 1))
        return precise and gap <= max(self.last_place, value.last_place, size / 10**12)


def numbers_in(text: str) -> Iterator[Number]:
    """The numbers in a text. A fraction also yields its parts, and `1,234` also 1 and 234."""
    for match in _NUMBER.finditer(text):
        if len(match[0]) <= _LONGEST_NUMBER:
            yield _number(match)
            if match["divisor"] or "," in match[0]:
                yield from numbers_in(re.sub("[,/]", " ", match[0]))


def _number(match: re.Match[str]) -> Number:
    if match[0].isdecimal():
        return Number(int(match[0]), 0)
    digits = re.sub(r"[,_\u202f]", "", match["digits"])
    scale = Fraction(10) ** int(match["exponent"] or 0) / int(match["divisor"] or 1)
    inexact = "." in digits or match["exponent"]
    last_place = scale / 10 ** len(digits.partition(".")[2]) if inexact else Fraction(0)
    return Number(Fraction(digits) * scale, last_place)


def as_number(value: str) -> Number | None:
    match = _NUMBER.fullmatch(value.strip(" +-\u2212$%"))
    return _number(match) if match and len(match[0]) <= _LONGEST_NUMBER else None


def value_of(value: str) -> Number | None:
    """A number, or what a closed form comes to."""
    return _value_of(value) if len(value) <= _LONGEST_VALUE else None


@lru_cache(1024)
def _value_of(value: str) -> Number | None:
    if (number := as_number(value)) or not re.search(r"\d|\bpi\b|\u03c0", value):
        return number
    try:
        size = abs(evaluate(value, 30).value)
    except (Unreadable, TooLarge):
        return None
    return Number(size, 0 if size.denominator == 1 else size / 10**25)


def appears(value: str, text: str) -> bool:
    number = value_of(value)
    if number and any(found.stands_for(number) for found in numbers_in(text)):
        return True
    if as_number(value):
        return False
    words = _WORD.findall(value)
    if words and (len(words) > _MOST_WORDS or len(value) > _LONGEST_VALUE):
        # A pattern this long could take quadratic time, and so many letters match by no accident.
        return "".join(words).casefold() in "".join(_WORD.findall(text)).casefold()
    pattern = r"(?<![^\W_])" + r"[\W_]{0,5}".join(map(re.escape, words)) + r"(?![^\W_])"
    return bool(words and re.search(pattern, text, re.IGNORECASE))


def chance_of_match(value: str, text: str) -> float:
    """Roughly how likely `text` would show `value` by luck, given how many numbers it shows."""
    number = value_of(value)
    if number is None:
        letters = len(re.findall(r"[^\W_]", value))
        return len(text.split()) / 5.0 ** min(letters, 5)
    digits = len(re.sub(r"\D", "", value).lstrip("0")) or 1
    if "/" in value or not as_number(value):
        digits = _CLOSE_DIGITS
    largest = 10 * number.size + 10
    rivals = {found.size for found in numbers_in(text) if found.size <= largest}
    return len(rivals) / 10.0 ** min(digits, 4)
