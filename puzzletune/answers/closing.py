"""Reads the number that a sentence of prose gives as its result."""

import re
from collections.abc import Sequence
from dataclasses import replace

from puzzletune.answers import cues
from puzzletune.answers.keys import Key
from puzzletune.answers.reading import Reading, read_value

_LONGEST = 400
_NUMBER = re.compile(
    r"(?<![\w.,/])-?[$€£]?(\d++(?:,\d{3})*+(?:[./]\d+)?)(?:%|[kc]?[gm])?(?![\w(]|-[a-z]|[.,:][\d.])"
)
_ARITHMETIC = re.compile(r"\d[^=\d]{0,40}?(?:[-+*/×]|\bx) ?\(?[$€£]?\.?\d[^=]*=")


def result_of(text: str, working: Sequence[str], key: Key, *, concludes: bool) -> Reading | None:
    """As in "So he runs 9 * 60 = 540 metres a week", or "Therefore, Ann keeps 7 of the pears".

    `working` are the sentences before it. Unless it `concludes`, it must go on from their sums.
    """
    doubts = (cues.ASIDE, cues.PROVISIONAL, cues.HEDGE, cues.STILL_TO_DO)
    if key.kind != "number" or len(text) > _LONGEST or any(cue.search(text) for cue in doubts):
        return None
    results = [found[1] for each in working[-20:] if (found := _after_equals(each[:_LONGEST]))]
    if "=" in text:
        number = _after_equals(text) if results or concludes or not working else None
    else:
        number = _only_number(text, results[-1] if results else "", concludes=concludes)
    if not number or cues.CHANGES_NUMBER.search(after := text[number.end() :]):
        return None
    unit = re.match(r" [a-z]+", after)
    reading = (unit and read_value(number[0] + unit[0], key)) or read_value(number[0], key)
    return reading and replace(reading, text=number[0])


def _after_equals(text: str) -> re.Match[str] | None:
    """The number after the last equals sign, if arithmetic comes before that."""
    start = len(text) - len(text.rpartition("=")[2].lstrip())
    return _NUMBER.match(text, start) if _ARITHMETIC.search(text) else None


def _only_number(text: str, last_result: str, *, concludes: bool) -> re.Match[str] | None:
    """The one that was just worked out; else, in a conclusion, the only one that is no premise."""
    found = _NUMBER.finditer(text)
    numbers = [number for number in found if not cues.BOUNDED.search(text[: number.start()])]
    if repeated := [number for number in numbers if number[1] == last_result]:
        return repeated[-1] if concludes or len(numbers) == 1 else None
    free = [number for number in numbers if not cues.CIRCUMSTANCE.search(text[: number.start()])]
    concludes &= text[:1].isalpha()  # What follows a bare number may change it: "7 reversed".
    return free[0] if concludes and len(free) == 1 else None
