"""Chooses which of the known rules a prompt holds."""

import math
from collections.abc import Hashable, Mapping
from typing import Literal

from numpy.random import Generator

from puzzletune.optimization.gepa_search.rule_model import Array
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState

PRUNING_MARGIN = 0.2
"""A rule stays in the winner if its effect is this many deviations above zero."""
_CLEARLY = 1.0


def fate(state: SearchState, rule: int) -> Literal["helps", "harms", "unclear"]:
    estimates = state.estimates
    [rule] = estimates.advice([rule])
    z = estimates.effects[rule] / estimates.deviations[rule]
    return "unclear" if abs(z) < _CLEARLY else "helps" if z > 0 else "harms"


def penalised_lift(state: SearchState, rules: RuleSet) -> float:
    """A candidate's lift, less the pruning margin of each rule. Idle rules lower it."""
    return float(_penalised_effects(state)[state.estimates.advice(rules)].sum())


def _penalised_effects(state: SearchState) -> Array:
    estimates = state.estimates
    margin = 0 if state.search.ablations.no_pruning else PRUNING_MARGIN
    return estimates.effects - margin * estimates.deviations


def best_rules(state: SearchState) -> RuleSet:
    """The rules that help, without those that harm or do nothing."""
    tried = state.estimates.advice(rule for seen in state.observations for rule in seen.rules)
    merits = {rule: merit for rule, merit in enumerate(_penalised_effects(state)) if rule in tried}
    return _admissible(state, merits)


def recombined(
    state: SearchState, parent: RuleSet, added: RuleSet, removed: RuleSet, random: Generator
) -> RuleSet:
    """The edited parent, with each other rule in or out by a draw of its effect.

    This is Thompson sampling. A doubtful rule is in some children and not in others, so each
    rollout says something about many rules at once. A rule that harms is soon left out.
    """
    parent, added, removed = (
        frozenset(state.estimates.advice(s)) for s in (parent, added, removed)
    )
    if state.no_signal or state.search.ablations.no_recombination:
        merits = dict.fromkeys(parent, 1.0)
    else:
        merits = dict(enumerate(state.estimates.draw(random)))
    merits |= {rule: math.inf for rule in added if fate(state, rule) != "harms"}
    merits |= {rule: 0.0 for rule in removed - added if fate(state, rule) != "helps"}
    return _admissible(state, merits)


def _admissible(state: SearchState, merits: Mapping[int, float]) -> RuleSet:
    """The rules with merit, the best first, for as long as the guard allows the whole."""
    by_place: dict[Hashable, int] = {}
    for rule in sorted(merits.keys() - state.refused_rules, key=lambda rule: (-merits[rule], rule)):
        if merits[rule] > 0 and state.book.first_wordings[rule] == rule:
            by_place.setdefault(state.book.place(rule), rule)

    def allowed(rules: RuleSet) -> bool:
        return state.book.allows(rules, state.guard)

    if allowed(everything := frozenset(by_place.values())):
        return everything
    chosen: RuleSet = frozenset()
    for rule in by_place.values():
        chosen = chosen | {rule} if allowed(chosen | {rule}) else chosen
    return chosen
