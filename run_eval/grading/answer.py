"""Compares a submission with a key."""

import re
from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class AnswerCheck:
    status: Literal["correct", "wrong", "no_answer", "ambiguous"]
    reason: str
    """One sentence. It never gives the key away."""
    answer: str | None = None
    """The final answer as it was read from the submission."""

    @property
    def correct(self) -> bool:
        return self.status == "correct"


def check_answer(
    expected: str, submitted: str, *, decimals: int | None = None, significant: int | None = None
) -> AnswerCheck:
    """Whether the last line of `submitted` ends in `expected`."""
    lines = submitted.strip().splitlines()
    if not lines:
        return AnswerCheck("no_answer", "The submission is empty.")
    answer = re.split(r":|=|\bis\b", lines[-1])[-1].strip(" .*`'\"")
    if answer.casefold() == expected.strip().casefold():
        return AnswerCheck("correct", "The answer matches the key.", answer)
    return AnswerCheck("wrong", "The answer differs from the key.", answer)
