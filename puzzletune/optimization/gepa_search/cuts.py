"""Brings a baseline under a length limit that is below its own length.

A cut is a rule that leaves out one of the user's sentences, or words it more briefly.
"""

from bisect import bisect_left
from collections.abc import Mapping

from puzzletune.errors import InputError
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.rules import RuleBook, RuleSet
from puzzletune.optimization.gepa_search.sentences import SentenceDocument
from puzzletune.store.decisions import Rule

MOST_CUTS = 700


def possible_cuts(baseline: Candidate) -> list[Rule]:
    return [
        Rule(kind="change", prompt=name, line=number)
        for name, text in baseline.prompts.items()
        for number in SentenceDocument(text).cuttable
    ]


def check_can_shorten(baseline: Candidate, limit: int) -> None:
    """Refuses, before anything is spent, a limit that no search could meet."""
    cuts = possible_cuts(baseline)
    least = RuleBook(baseline.prompts, by_sentence=True).with_rules(cuts).size
    if least > limit:
        raise InputError(
            f"`max_prompt_chars` is {limit:,}, but {least:,} of the prompt's {baseline.size:,} "
            "characters are protected: placeholders, output formats, code blocks, keep sections "
            "and their headings. Raise the limit, or shorten those yourself."
        )
    if len(cuts) > MOST_CUTS:
        raise InputError(
            f"The prompt has {len(cuts):,} sentences, and a search can shorten one of {MOST_CUTS}. "
            "Put those that must stay between <!-- keep --> and <!-- /keep -->."
        )


def within_limit(
    book: RuleBook, wanted: RuleSet, losses: Mapping[int, float], limit: int
) -> RuleSet:
    """The `wanted` rules, made to fit by the steps that lose least for each character saved.

    A step is to take a cut, or to give up a wanted addition. `losses` has each step's loss of
    score. No step is taken that the limit does not need.
    """
    groups = book.relations.groups
    steps = sorted(losses, key=lambda n: (losses[n] / max(abs(book.growths[n]), 1), n))

    def after(taken: list[int]) -> RuleSet:
        """The rules once these steps are taken. A sentence gets the cut that saves most."""
        rules = sorted(wanted.symmetric_difference(taken), key=lambda n: -book.growths[n])
        return frozenset({groups[rule]: rule for rule in rules}.values())

    def spare(taken: list[int]) -> int:
        return limit - book.candidate(after(taken)).size

    needed = bisect_left(range(len(steps)), True, key=lambda count: spare(steps[:count]) >= 0)
    taken = steps[:needed]
    left = spare(taken)
    for step in reversed(steps[:needed]):
        others = [each for each in taken if each != step]
        if abs(book.growths[step]) <= left and (rest := spare(others)) >= 0:
            taken, left = others, rest
    return after(taken)
