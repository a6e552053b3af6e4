"""A number with its unit, and whether it is the one that a key asks for."""

import math
import re
from dataclasses import dataclass, replace
from enum import Enum, auto
from fractions import Fraction

from puzzletune.answers.arithmetic import CONSTANTS, FUNCTIONS, Unreadable
from puzzletune.answers.expression import Evaluated, evaluate
from puzzletune.answers.groups import is_bracketed_list

GUARD_DIGITS = 30
"""So many of the last computed digits are not compared."""


class Match(Enum):
    SAME = auto()
    ROUGH = auto()
    """The right value, rounded or cut to fewer digits than are needed."""
    DIFFERENT = auto()
    CONTRADICTORY = auto()
    """Forms that are said to be equal, and are not."""
    TOO_LARGE = auto()
    UNREADABLE = auto()
    """A text that is put forward as a value, but is not of the key's kind or cannot be parsed."""


_UNITS = {
    spelling: spellings.split()[0]
    for spellings in (
        "% percent percentage pct", "$ dollar usd", "€ euro eur", "£ gbp pound", "° degree deg",
        "rad radian",
        "m meter metre", "cm centimeter centimetre", "mm millimeter millimetre",
        "km kilometer kilometre", "g gram", "kg kilogram", "s second sec", "min minute",
        "h hour hr", "ft foot feet", "inch inche in", "l liter litre",
    )
    for spelling in spellings.split()
}  # fmt: skip
_SIZES = (
    {"mm": 1, "cm": 10, "m": 1000, "km": 10**6},
    {"g": 1, "kg": 1000},
    {"s": 1, "min": 60, "h": 3600},
    {"inch": 1, "ft": 12},
)
"""Units that convert into each other."""
_POWERS = {"hundred": 2, "thousand": 3, "lakh": 5, "million": 6, "crore": 7, "billion": 9}
_SCALES = {word: 10**power for word, power in _POWERS.items()}
_SMALL = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
SPELT = {word: value for value, word in enumerate(_SMALL.split())} | {
    word: 20 + 10 * index for index, word in enumerate(_TENS.split())
}
_NO_UNIT = re.compile(
    r"(?:or|and|not|no|is|to|at|plus|minus|over|under|more|less|fewer|above|below|than|divided"
    r"|multiplied|squared|cubed|factorial|doubled?|halved?|half|third|quarter|dozen|mod|base|root"
    r"|\w+illion|\w+th|negative|maybe|perhaps|possibly|ish|wrong|incorrect|fail|too|off|bn|pm|am"
    r"|reversed|inverted|negated|tripled|(?:up|down|on|back)ward|hexadecimal|octal"
    r"|tau|gamma|theta|alpha|zeta|isn|can|cannot|might|may|could|was|doe|would|if|unless)s?"
)
_WORD = re.compile(r"[A-Za-z]+(?:[-/][A-Za-z]+)?(?:\^[({]?[23][)}]?)?")


@dataclass(frozen=True)
class Quantity:
    number: Evaluated
    unit: str = ""


def read_quantity(text: str, digits: int) -> Quantity:
    """Parses a number with its unit. Raises Unreadable or TooLarge."""
    text = re.sub(r"(?i)^(?:minus|negative) ", "-", text.replace("per cent", "percent"))
    text = re.sub(r"^([$€£][\d.]+)M$", r"\1 million", text.replace("US dollar", "dollar"))
    words = re.sub(r"(?i)^[a-z]+(?:[- ][a-z]+)?\b", _in_digits, text).split(" ")
    units: list[str] = []
    while len(words) > 1 and _is_unit(words[-1]) and len(units) < 6:
        units.insert(0, words.pop().lower())
    scale = _SCALES[units.pop(0)] if units and units[0] in _SCALES else 1
    if any(_NO_UNIT.fullmatch(u) or u in SPELT or u in _SCALES for u in units):
        raise Unreadable
    text = " ".join(words)
    if money := re.fullmatch(r"(-?)(?:US)?([$€£]|USD|EUR) ?(.+)", text):
        text, units = money[1] + money[3], [money[2].lower()]
    elif sign := re.search(r"(?:[%°$€£]|(?<=\d)(?:[ck]m|mm|kg))$", text):
        text, units = text[: sign.start()], [sign[0]]
    text = re.sub(r"(?<=\d)(?:\.\.\.|st|nd|rd|th)$", "", text.strip())
    if is_bracketed_list(text):  # (3,141) is a pair.
        raise Unreadable
    return Quantity(_scaled(evaluate(text, digits), Fraction(scale)), _unit_named(units))


def _unit_named(words: list[str]) -> str:
    """One spelling for each unit, so that "square centimetres" is `cm^2`."""
    unit = " ".join(_UNITS.get(w) or _UNITS.get(w[:-1]) or w.removesuffix("s") for w in words)
    unit = re.sub(r"^(?:square|sq) (\w+)", r"\1^2", re.sub(r"^cubic (\w+)", r"\1^3", unit))
    return "%" if "%" in unit else re.sub(r"[(){}]", "", unit)


def _in_digits(match: re.Match[str]) -> str:
    first, *rest = re.split("[- ]", match[0].lower())
    if first not in SPELT:
        return match[0]
    if rest and SPELT[first] >= 20 and 0 < SPELT.get(rest[0], 0) < 10:
        return str(SPELT[first] + SPELT[rest[0]])
    return f"{SPELT[first]}{match[0][len(first) :]}"


def _is_unit(word: str) -> bool:
    name = word.partition("^")[0]
    if len(name) == 1 and name not in _UNITS and name not in "NJVW":
        return False
    return bool(_WORD.fullmatch(word)) and not {*name.lower().split("/")} & {*CONSTANTS, *FUNCTIONS}


def _scaled(number: Evaluated, scale: Fraction) -> Evaluated:
    last_place = number.last_place and number.last_place * scale
    return replace(number, value=number.value * scale, last_place=last_place)


def equal(first: Evaluated, second: Evaluated, digits: int) -> bool:
    if first.exact and second.exact:
        return first.value == second.value
    return bool(abs(first.value - second.value) * 10 ** (digits - GUARD_DIGITS) <= abs(first.value))


def compare(
    key: Quantity, given: Quantity, digits: int, decimals: int | None, significant: int | None
) -> Match:
    wanted, number = key.number, given.number
    if given.unit == "%" and not key.unit:
        # The key to "what percent" is often a bare number. Up to 1 it may be a probability.
        if not (1 < wanted.value <= 100 and number.value == wanted.value):
            number = _scaled(number, Fraction(1, 100))
    elif key.unit and given.unit and key.unit != given.unit:
        if not (sizes := next((s for s in _SIZES if {key.unit, given.unit} <= s.keys()), None)):
            return Match.DIFFERENT
        number = _scaled(number, Fraction(sizes[given.unit], sizes[key.unit]))
    elif key.unit == "%" and not given.unit and abs(number.value) * 10 < abs(wanted.value):
        number = _scaled(number, Fraction(100))
    if equal(wanted, number, digits):
        return Match.SAME
    step = _step(wanted, decimals, significant)
    if step and _rounded(wanted.value, step) == _rounded(number.value, step):
        return Match.SAME
    place = number.last_place
    if step and place and place < step and _rounded(wanted.value, place) * place == number.value:
        return Match.SAME  # 1.235 is 1.2346 with a digit to spare, though it rounds to 1.24.
    if place and (place > step if step else place != 1 or wanted.value.denominator != 1):
        return Match.ROUGH if abs(number.value - wanted.value) < place else Match.DIFFERENT
    return Match.DIFFERENT


def _step(key: Evaluated, decimals: int | None, significant: int | None) -> Fraction | None:
    """The place that answers are rounded to; None if they must be exact."""
    if decimals is not None:
        return Fraction(1, 10**decimals)
    size = abs(key.value)
    if significant and size:
        power = math.floor(math.log10(size.numerator) - math.log10(size.denominator)) + 1
        while Fraction(10) ** power > size:  # The logarithm may be off by one.
            power -= 1
        return Fraction(10) ** (power + 1 - significant)
    # A long decimal was rounded, but 0.5 and 12.75 mean just what they say.
    place = key.last_place
    return place if place and place <= Fraction(1, 10**4) and size >= place * 10**4 else None


def _rounded(value: Fraction, step: Fraction) -> int:
    """The nearest whole number of steps. Halves go away from zero, as taught in school."""
    return math.floor(abs(value) / step + Fraction(1, 2)) * (-1 if value < 0 else 1)
