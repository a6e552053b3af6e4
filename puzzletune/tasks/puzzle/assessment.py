"""How far a puzzle rollout got, and why it failed. Only the search and the reports use this."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

from puzzletune.answers.answer import AnswerCheck
from puzzletune.answers.value_matching import appears, as_number, chance_of_match, value_of
from puzzletune.core.records import Ending, MilestoneResult, Step
from puzzletune.tasks.credit import MOST_PARTIAL_CREDIT, WELL_FORMED
from puzzletune.tasks.puzzle.meta import Meta
from puzzletune.text.wording import shorten

_LUCK = 0.2
"""A value does not count as computed if an output is likelier than this to hold it by chance."""
LONGEST_ANSWER = 1000
_SEARCHED_CHARACTERS = 20_000


@dataclass(frozen=True)
class Assessment:
    failure: str | None
    credit: float
    milestones: tuple[MilestoneResult, ...]


def assess(
    meta: Meta, given: str, check: AnswerCheck, submitted: str, steps: Sequence[Step], ended: Ending
) -> Assessment:
    """Assesses an attempt. A value in `given`, all that the agent was told, is no progress."""
    milestones = tuple(
        MilestoneResult(
            description=milestone.description,
            value=milestone.value,
            reached=computed(milestone.value, steps)
            if milestone.value and not appears(milestone.value, given)
            else None,
        )
        for milestone in meta.milestones
    )
    if check.correct:
        return Assessment(None, 1.0, milestones)

    key = meta.answer
    # The answer becomes a search pattern and a formula below. Both are slow to build from a
    # huge text, and would hold up the other rollouts of this process.
    if len(check.answer or "") > LONGEST_ANSWER:
        check = replace(check, answer=None)
    # A submission that could not be read may still show that the answer was computed.
    traces = [*steps, Step(output=shorten(submitted, _SEARCHED_CHARACTERS, mark=" ... "))]
    found = check.status != "wrong" and not appears(key, given) and computed(key, traces)
    closeness = _leading_digits(key, check.answer) if check.status == "wrong" else 0.0
    reached = [milestone.reached for milestone in milestones if milestone.reached is not None]
    # The answer is the last milestone; once it is found, the way there no longer matters.
    progress = 1.0 if found else max(closeness, sum(reached) / (len(reached) + 1))
    credit = (1 - WELL_FORMED) * progress + WELL_FORMED * (check.status == "wrong")
    failure = _failure(check, steps, ended, found=found, closeness=closeness, reached=reached)
    return Assessment(failure, round(MOST_PARTIAL_CREDIT * credit, 4), milestones)


def computed(value: str, steps: Sequence[Step]) -> bool:
    """Whether a command printed the value: not typed in before, and not in a dump of numbers."""
    for step in steps:
        if appears(value, step.command or ""):
            return False
        if appears(value, step.output) and chance_of_match(value, step.output) <= _LUCK:
            return True
    return False


def _leading_digits(key: str, answer: str | None) -> float:
    """The share of the key's digits that are right, past the first, which a guess can get."""
    expected, given = value_of(key), value_of(answer or "")
    if not expected or not given or not expected.size or expected.size == given.size:
        return 0.0
    error = abs(1 - Fraction(given.size) / expected.size)
    right = math.log10(error.denominator) - math.log10(error.numerator)
    digits = len("".join(filter(str.isdigit, key)).lstrip("0"))
    if "/" in key or not as_number(key):
        digits = 10  # An exact value has no last digit.
    return min(1.0, max(0.0, math.floor(right) - 1) / digits)


def _failure(
    check: AnswerCheck,
    steps: Sequence[Step],
    ended: Ending,
    *,
    found: bool,
    closeness: float,
    reached: Sequence[bool],
) -> str:
    if found or ended == "format_errors" or check.status == "ambiguous":
        return "format"
    if ended == "timeout" or (steps and steps[-1].timed_out):
        return "timeout"
    if check.status == "no_answer":
        if ended == "crashed" or (steps and steps[-1].returncode):
            return "crash"
        # With one step allowed, the limit is how every rollout ends.
        return "limit" if ended != "submitted" and len(steps) > 1 else "format"
    if closeness:
        return "imprecise"
    answer = check.answer or ""
    typed = any(appears(answer, step.command or "") for step in steps)
    if typed and not any(reached) and not computed(answer, steps):
        return "early_guess"
    return "ignored_constraint" if not all(reached) else "wrong"
