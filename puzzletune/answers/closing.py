"""Reads the number that a sentence of prose gives as its result."""

import re
from collections.abc import Sequence
from dataclasses import replace

from puzzletune.answers import cues
from puzzletune.answers.budget import spend_on
from puzzletune.answers.keys import Key
from puzzletune.answers.reading import Reading, read_value

_LONGEST = 400
_NUMBER = re.compile(
    r"(?<![\w.,/])-?[$€£]?(\d++(?:,\d{3})*+(?:[./]\d+)?)(?:%|[kc]?[gm])?(?![\w(]|-[a-z]|[.,:][\d.])"
)
_ARITHMETIC = re.compile(r"\d[^=\d]{0,40}?(?:[-+*/×]|\bx) ?\(?[$€£]?\.?\d[^=]*=")


def result_of(
    text: str, working: Sequence[str], key: Key, *, labelled: bool = False
) -> Reading | None:
    """The result in a sentence such as "So he runs 9 * 60 = 540 metres a week".

    Unless it is `labelled` as the answer or concludes, it must go on from the sums in `working`.
    """
    doubts = (cues.ASIDE, cues.HEDGE, *(() if labelled else (cues.PROVISIONAL, cues.STILL_TO_DO)))
    if key.kind != "number" or len(text) > _LONGEST or any(cue.search(text) for cue in doubts):
        return None
    concludes = labelled or bool(cues.CONCLUSION.match(text) or cues.SUMS_UP.match(text))
    spend_on("".join(lines := [each[-_LONGEST:] for each in working]))
    results = [found[1] for each in lines if (found := _after_equals(each))]
    if "=" in text:
        goes_on = results or concludes or not working
        number = _after_equals(text) if goes_on and _ARITHMETIC.search(text) else None
    else:
        number = _only_number(
            text, results[-1] if results else "", concludes=concludes, labelled=labelled
        )
    if not number or cues.CHANGES_NUMBER.search(after := text[number.end() :]):
        return None
    unit = re.match(r" [a-z]+", after)
    reading = (unit and read_value(number[0] + unit[0], key)) or read_value(number[0], key)
    return reading and replace(reading, text=number[0])


def _after_equals(text: str) -> re.Match[str] | None:
    start = len(text) - len(text.rpartition("=")[2].lstrip())
    number = _NUMBER.match(text, start) if "=" in text else None
    return None if not number or cues.CHANGES_NUMBER.match(text[number.end() :]) else number


def _only_number(
    text: str, last_result: str, *, concludes: bool, labelled: bool
) -> re.Match[str] | None:
    """The one that was just worked out; else, in a conclusion, the only one that is no premise."""
    found = _NUMBER.finditer(text)
    numbers = [number for number in found if not cues.BOUNDED.search(text[: number.start()])]
    free = [number for number in numbers if not cues.CIRCUMSTANCE.search(text[: number.start()])]
    if repeated := [number for number in numbers if number[1] == last_result]:
        return repeated[-1] if concludes or free == repeated else None
    if not (concludes and text[:1].isalpha()):  # What follows a bare number may change it.
        return None
    alone = free or (numbers if labelled else [])
    return alone[0] if len(alone) == 1 else None
