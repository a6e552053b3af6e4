"""Chooses which of the known rules a candidate holds."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.special import ndtri

from puzzletune.optimization.gepa_search.cuts import within_limit
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.words import Array

PRICE = 0.01 / 20_000
"""The price of one character, in score: 20,000 of them have to gain a point."""
MARGIN = 0.3
"""A rule stays in the winner if its gain is above its price by this many deviations."""
_TRUST = 1.0
"""How far full support from the failures lowers a habit's margin, in deviations."""
FACT_MARGIN = -1.0
"""A fact comes straight from feedback and is usually right, so doubt alone does not drop it."""
_TRIED = 20
"""A habit that counts as a fact gets a fact's margin once so many rollouts have held it."""
_REVISION_LEEWAY = 0.7
"""A revised fact takes the old one's place, unless it does this much worse in log-odds."""
BOLDNESS = 0.3
"""How much of its draw counts for a habit that was tried, and is not among the best."""
_FEW_DOUBTFUL = 4
"""While there are no more such habits than this, all of the draw counts."""
ON_TRIAL = 12
"""A child holds at most this many habits beside the best ones, so that harm cannot pile up."""
_FALSE_CHANGE = 0.02
"""The chance that a search changes any of the user's lines for nothing."""
_UNPROPOSED_MARGIN = 1.5
"""The loss, in deviations, that a cut counts as if reflection did not propose it."""
_TOUCHES = 0.2
_NEWEST, _SHARE_WITH_FEW = 1, 1 / 3
_MARKUP = 20
_SURE_FACT = 1.0
_LEAN_SHARE = 1 / 6
_CLEARLY = 1.0
_WORTH_TESTING = 2 / 3
"""A winner less likely than this to beat the baseline is not worth a paid test."""


def fate(state: SearchState, rule: int) -> Literal["helps", "harms", "unclear"]:
    z = state.estimates.gains[rule] / state.estimates.deviations[rule]
    return "unclear" if abs(z) < _CLEARLY else "helps" if z > 0 else "harms"


def merits(state: SearchState) -> Array:
    """Each rule's gain, less its price and the margin that its kind has to clear."""
    estimates, rules = state.estimates, state.book.rules
    changes = np.array([rule.kind == "change" for rule in rules], dtype=bool)
    margins = np.where(changes, -ndtri(_FALSE_CHANGE / max(changes.sum(), 1)), MARGIN)
    if not state.search.one_rule_at_a_time:  # A small model's rules all echo the feedback.
        margins -= _TRUST * estimates.support
    trusted = (
        n for n in estimates.facts if rules[n].kind == "fact" or state.times_held[n] >= _TRIED
    )
    margins[list(trusted)] = FACT_MARGIN
    margins[[kind == "watched fact" for kind in estimates.kinds]] = 0
    margins[list(estimates.facts & state.book.doubted)] = _CLEARLY
    merit: Array = estimates.gains - _prices(state) - margins * estimates.deviations
    return merit


def _prices(state: SearchState) -> Array:
    return np.array([PRICE * max(growth, 0) for growth in state.book.growths])


def best_rules(state: SearchState) -> RuleSet:
    """The rules with merit. Only a fact gets in without having been run."""
    merit, able = merits(state), state.held | state.estimates.facts
    worth = {n: merit[n] for n in able if merit[n] > 0 and not state.book.rules[n].barred}
    in_scope, groups = state.estimates.in_scope, state.book.relations.groups
    latest: dict[int, int] = {}
    for rule in sorted(state.estimates.facts.intersection(worth)):
        old = latest.setdefault(groups[rule], rule)
        if old != rule and in_scope[rule] > in_scope[old] - _REVISION_LEEWAY:
            latest[groups[rule]] = rule
    outdated = state.estimates.facts.difference(latest.values())
    return _admissible(state, {n: each for n, each in worth.items() if n not in outdated})


def winning_rules(state: SearchState) -> RuleSet:
    """The best rules, or none if they are not likely enough to beat the baseline."""
    best = best_rules(state)
    if state.search.must_shorten:  # The baseline is too long to stay.
        return best
    likely = not state.no_signal and state.estimates.chance_better(best, ()) >= _WORTH_TESTING
    return best if likely else frozenset()


def working_rules(state: SearchState) -> RuleSet:
    """What reflection builds on: the best rules, and those that still wait for their first run."""
    if state.no_signal:
        return _all_advice(state)
    waiting = {n: 0.0 for n in untried(state) if state.book.rules[n].kind != "change"}
    merit = merits(state)
    return _admissible(state, waiting | {n: merit[n] for n in best_rules(state)})


def untried(state: SearchState) -> list[int]:
    """The rules whose advice no rollout has had, in any wording."""
    groups = state.book.relations.groups
    tried = {groups[rule] for rule in state.held}
    return [rule for rule, group in enumerate(groups) if group not in tried]


def _all_advice(state: SearchState) -> RuleSet:
    """All added rules, for when no prompt gets anywhere and so the scores cannot rank them."""
    rules = enumerate(state.book.rules)
    return _admissible(state, {n: n + 1 for n, rule in rules if rule.kind != "change"})


def drawn_rules(state: SearchState, tasks: Sequence[int], random: Generator) -> RuleSet:
    """The rules of a child that will run these tasks.

    Each rule is in or out by a draw of its gain (Thompson sampling). So a doubtful rule is in some
    children and not in others, and each rollout says something about many rules at once.
    """
    if state.no_signal and state.search.must_shorten:
        return _admissible(
            state, {n: 0.0 for n in _all_advice(state) if not _is_cut(state, n)}, random
        )
    if state.no_signal:
        advice = sorted(_all_advice(state))
        # One very harmful rule would hide every gain, so some children have only the newest.
        few = len(advice) > 2 * _NEWEST and random.random() < _SHARE_WITH_FEW
        return frozenset(advice[-_NEWEST:] if few else advice)
    estimates, groups = state.estimates, state.book.relations.groups
    prices, best = _prices(state), best_rules(state)
    drawn, z = estimates.draw(random) - prices, (estimates.gains - prices) / estimates.deviations
    meant = estimates.scopes[:, list(tasks)].max(1, initial=0) >= _TOUCHES
    outside = set(groups) - {groups[rule] for rule in best | estimates.facts}
    boldness = min(1.0, max(BOLDNESS, _FEW_DOUBTFUL / max(len(outside), 1)))
    hopes = (1 - boldness) * (estimates.gains - prices) + boldness * drawn
    fresh = set(untried(state))
    leaders: dict[int, int] = {}
    wordings: dict[int, int] = {}
    allowed = [number for number, rule in enumerate(state.book.rules) if not rule.barred]
    for rule in sorted(allowed, key=lambda rule: (rule not in best, -z[rule])):
        leaders.setdefault(groups[rule], rule)
    for rule in [*(best & estimates.facts), *sorted(allowed, key=lambda rule: -drawn[rule])]:
        wordings.setdefault(groups[rule], rule)

    idle = _idle_facts(state, best, random)
    chosen, doubtful = [], []
    for rule in leaders.values():
        if _is_cut(state, rule):
            continue
        if rule in estimates.facts:
            sure = rule in best and z[rule] > _SURE_FACT
            wanted = (sure or drawn[rule] > 0 or rule in fresh) if meant[rule] else rule in idle
            chosen += [rule] * bool(wanted)
        elif rule in best:
            chosen += [rule] * bool(drawn[rule] > 0)
        elif rule in fresh and meant[rule]:
            chosen.append(rule)
        elif state.book.rules[rule].kind == "change" and rule not in fresh:
            # Only a clear gain admits a change, and that takes as many runs without it as with it.
            doubtful += [rule] * bool(hopes[rule] > 0 and random.random() < 0.5)
        elif hopes[rule] > 0 or (rule in fresh and drawn[rule] > 0):
            doubtful.append(rule)
    chosen += sorted(doubtful, key=lambda rule: -z[rule] - (rule in fresh) / 2)[:ON_TRIAL]
    worth = {wordings[groups[rule]]: abs(drawn[rule]) for rule in chosen}
    return _admissible(state, worth, random)


def _idle_facts(state: SearchState, best: RuleSet, random: Generator) -> RuleSet:
    """The facts that a child holds even if they touch none of its tasks.

    Some children go without, which shows whether facts do harm outside their scopes. If they do,
    each child holds a random half of them all, which shows the ones at fault or clears them.
    """
    facts, kinds = sorted(best & state.estimates.facts), state.estimates.kinds
    if "watched fact" in kinds:
        watched = (rule for rule, kind in enumerate(kinds) if kind == "watched fact")
        return frozenset(rule for rule in watched if random.random() < 0.5)
    if facts and random.random() < _LEAN_SHARE:  # A lead's scope on a new task is not known.
        return frozenset(rule for rule in facts if state.book.rules[rule].kind != "fact")
    return frozenset(facts)


def admissible(state: SearchState, rules: Collection[int]) -> RuleSet:
    """As many of these rules as a candidate may hold, the best first."""
    gains = state.estimates.gains
    return _admissible(state, {rule: gains[rule] for rule in rules})


def _admissible(
    state: SearchState, worth: Mapping[int, float], random: Generator | None = None
) -> RuleSet:
    """The best of any rivals. Past the length limit, those that gain least by character go.

    With `random`, any cuts that the limit needs are drawn.
    """
    book, by_group = state.book, dict[int, int]()
    for rule in sorted(worth, key=lambda rule: (-worth[rule], rule)):
        if not book.rules[rule].barred:
            by_group.setdefault(book.relations.groups[rule], rule)
    chosen = sorted(by_group.values(), key=lambda rule: -worth[rule] / max(book.growths[rule], 1))
    limit = state.search.baseline.size + state.search.room
    if state.search.must_shorten:
        wanted = frozenset(rule for rule in chosen if not _is_cut(state, rule))
        return within_limit(book, wanted, _losses(state, wanted, random), limit)
    # List marks and indents take room too, so only the rendered text says whether it fits.
    is_hard = state.search.settings.max_prompt_chars is not None
    if is_hard or 2 * sum(len(book.rules[n].text) + _MARKUP for n in chosen) > state.search.room:
        while chosen and (excess := book.candidate(frozenset(chosen)).size - limit) > 0:
            while chosen and excess > 0:
                excess -= max(book.growths[chosen.pop()], 1)
    return frozenset(chosen)


def _is_cut(state: SearchState, rule: int) -> bool:
    book = state.book
    return state.search.must_shorten and book.growths[rule] < 0 and not book.rules[rule].barred


def _losses(state: SearchState, wanted: RuleSet, random: Generator | None) -> dict[int, float]:
    """What it may cost to take each cut, and to give up each wanted addition.

    A sentence may be there for a reason that no score shows. So the cuts that reflection proposed
    come before all other steps, unless the rollouts show that they do harm.
    """
    book, estimates = state.book, state.estimates
    gains = estimates.gains if random is None else estimates.draw(random)
    losses = {n: float(gains[n]) for n in wanted if book.growths[n] > 0}
    for rule in (n for n in range(len(book.rules)) if _is_cut(state, n)):
        deviation, proposed = estimates.deviations[rule], rule in book.proposed
        doubt = (MARGIN if proposed else _UNPROPOSED_MARGIN) * deviation
        goes_first = proposed and gains[rule] > -_CLEARLY * deviation
        losses[rule] = doubt - gains[rule] + goes_first * book.growths[rule]
    return losses
