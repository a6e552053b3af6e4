"""Compares a submission with a key."""

import re
from dataclasses import dataclass
from typing import Literal

from puzzletune.answers.arithmetic import TooLarge
from puzzletune.answers.budget import OverBudget, work_budget
from puzzletune.answers.cut_off import finished_part
from puzzletune.answers.final_answer import MOST_SENTENCES, UNREADABLE, NoFinalAnswer, final_answer
from puzzletune.answers.keys import read_key
from puzzletune.answers.quantity import Match
from puzzletune.errors import InputError

Status = Literal["correct", "wrong", "no_answer", "ambiguous"]

LONGEST_SUBMISSION = 100_000
_MOST_BREAKS = MOST_SENTENCES - 1
_BREAK = re.compile(r"[.?!] [A-Z]|[^\n]\n")
_END = 10_000
"""So many last characters are read of a submission with more characters or sentences than that."""
_TOO_LONG = "The submission is too large to read whole, and does not end in a stated answer."
_INTEGER = re.compile(r"-?[1-9][0-9]*+|0")
_VERDICTS: dict[Match, tuple[Status, str]] = {
    Match.SAME: ("correct", "The answer matches the key."),
    Match.DIFFERENT: ("wrong", "The answer differs from the key."),
    Match.ROUGH: ("wrong", "The answer is not given as precisely as the puzzle asks."),
    Match.CONTRADICTORY: ("ambiguous", "The answer is given in two forms that are not equal."),
    Match.TOO_LARGE: ("no_answer", "The answer is too large or too deeply nested to work out."),
    Match.UNREADABLE: ("no_answer", UNREADABLE),
}


@dataclass(frozen=True)
class AnswerCheck:
    status: Status
    reason: str
    """One sentence. It never gives the key away."""
    answer: str | None = None
    """The final answer as it was read from the submission."""

    @property
    def correct(self) -> bool:
        return self.status == "correct"


def check_answer(
    expected: str,
    submitted: str,
    *,
    decimals: int | None = None,
    significant: int | None = None,
    cut_off: bool = False,
    question: str = "",
) -> AnswerCheck:
    """Whether the final answer in `submitted` means the same as `expected`.

    With `decimals` or `significant`, both are rounded to that many places or digits first.
    Of a text that was `cut_off`, only an answer that it stated in full counts.
    With the `question`, a sentence that repeats it with the answer put in counts too.
    It is safe on untrusted text and from any thread.
    """
    expected, submitted = expected.strip(), submitted.strip()
    if not submitted:
        return AnswerCheck("no_answer", "The submission is empty.")
    if cut_off and not (submitted := finished_part(submitted)):
        return AnswerCheck("no_answer", "The submission stops before it reaches an answer.")
    if not significant and _INTEGER.fullmatch(expected) and _INTEGER.fullmatch(submitted):
        match = Match.SAME if submitted == expected else Match.DIFFERENT
        return AnswerCheck(*_VERDICTS[match], submitted)
    is_long = len(submitted) > LONGEST_SUBMISSION or len(_BREAK.findall(submitted)) > _MOST_BREAKS
    if is_long:
        submitted = "...\n" + "\n".join(submitted[-_END:].split("\n")[1:][-_MOST_BREAKS // 4 :])
    try:
        key = read_key(expected, decimals, significant)
    except TooLarge:
        raise InputError("The key is too large to work out. Write it in digits.") from None
    if submitted == expected:
        return AnswerCheck(*_VERDICTS[Match.SAME], submitted)
    try:
        with work_budget():
            reading = final_answer(submitted, key, question, stated_only=cut_off or is_long)
    except OverBudget:
        return AnswerCheck(*_VERDICTS[Match.TOO_LARGE])
    except NoFinalAnswer as refusal:
        return AnswerCheck(refusal.status, _TOO_LONG if is_long else refusal.reason)
    return AnswerCheck(*_VERDICTS[reading.match], reading.text)


def key_problem(
    expected: str, *, decimals: int | None = None, significant: int | None = None
) -> str | None:
    """Why right answers could fail against this key, with the remedy; None if it is sound."""
    if _INTEGER.fullmatch(expected.strip()):
        return None
    try:
        key = read_key(expected.strip(), decimals, significant)
    except TooLarge:
        return "it is too large to work out. Write it in digits."
    if key.kind == "text" and (decimals is not None or significant):
        return "it is rounded, but cannot be read as a number. Write only the value."
    unread = key.kind == "text" and re.search(r"[\\^√≈]|sqrt", key.text)
    if unread or re.search(r"\d or \d", key.text):
        return "it cannot be read as one expression. Write one value, and others under `accept`."
    labelled = f"Answer: {expected}"
    if not check_answer(expected, labelled, decimals=decimals, significant=significant).correct:
        return "it does not pass as its own answer. Write only the value, on one line."
    return None
