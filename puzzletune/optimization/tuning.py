"""`--strategy optuna`: the default search, in whose second half Optuna's TPE makes the children.

It chooses among the doubtful rules, and the agent's settings that `tune` lists.
"""

from collections.abc import Sequence

import optuna
from numpy.random import Generator
from optuna.distributions import BaseDistribution, CategoricalDistribution

from puzzletune.optimization.gepa_search.engine import run_gepa
from puzzletune.optimization.gepa_search.rule_choice import admissible, best_rules, drawn_rules
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.search import Search

_MOST_RULES = 24
_LEFT_OUT = -1


def run_optuna(search: Search) -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    run_gepa(search, _suggested_rules)


def _suggested_rules(state: SearchState, tasks: Sequence[int], random: Generator) -> RuleSet:
    """The study is made anew from the candidates so far, so it needs no storage of its own."""
    search, estimates, groups = state.search, state.estimates, state.book.relations.groups
    if search.budget.used < search.settings.max_rollouts / 2 or state.no_signal:
        return drawn_rules(state, tasks, random)
    clarity = abs(estimates.gains / estimates.deviations)
    order = sorted(range(len(groups)), key=lambda n: (not state.book.rules[n].setting, clarity[n]))
    rivals = {
        str(group): [rule for rule in range(len(groups)) if groups[rule] == group]
        for group in list(dict.fromkeys(groups[rule] for rule in order))[:_MOST_RULES]
    }
    space: dict[str, BaseDistribution] = {
        name: CategoricalDistribution([_LEFT_OUT, *rules]) for name, rules in rivals.items()
    }
    sampler = optuna.samplers.TPESampler(seed=int(random.integers(2**32)), n_startup_trials=2)
    study = optuna.create_study(direction="maximize", sampler=sampler)
    for held in state.rule_sets.values():
        params = {name: min(held & {*own}, default=_LEFT_OUT) for name, own in rivals.items()}
        value = float(estimates.gains[list(held)].sum())
        study.add_trial(optuna.create_trial(params=params, distributions=space, value=value))
    suggested = set(study.ask(space).params.values()) - {_LEFT_OUT}
    settled = {rule for rule in best_rules(state) if str(groups[rule]) not in rivals}
    return admissible(state, suggested | settled)
