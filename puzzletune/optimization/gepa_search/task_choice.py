"""Chooses the tasks for an iteration's rollouts.

A rollout has two uses: a new task may show a new cause, and a task that is sometimes solved tells
good rules from bad.
"""

import itertools
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from statistics import fmean

import numpy as np
from numpy.random import Generator

from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.words import Array

_NOISE_EXPONENT = 2.0
"""How strongly tasks that are sometimes solved are preferred to the others."""
_REPEAT_PENALTY = 0.5
"""How quickly a task's weight falls with its rollouts, so that no few tasks decide everything."""
_WORDING_EXPONENT = 4
"""How strongly tasks are preferred if their way of naming the key has often gone with failure."""
_UNTRIED = 6
"""All untried tasks together weigh as much as this many of them would."""
_UNTRIED_SHARE = 0.1
"""Or as this share of all tasks, so that rules are not fitted to a few rows of a large table."""
_RECENT_TASKS = 32
_FULL_YIELD = 0.15
"""If this share of the recent new tasks led to a fact, all rollouts go to new tasks."""
_SUSPICIOUS_STREAK = 8


def choose_tasks(state: SearchState, rules: RuleSet, count: int, random: Generator) -> list[int]:
    """`rules` are the best so far."""
    tried = np.zeros(len(state.tasks))
    for (_, name), runs in state.runs.items():
        tried[state.task_ids[name]] += runs
    usable = np.ones(len(tried), dtype=bool)
    usable[[state.task_ids[name] for name in state.unusable]] = False
    if not usable.any():
        return []
    if state.no_signal:
        return _drawn(0.1 ** (tried - tried.min()).clip(max=9) * usable, count, random)
    if passing_streak(state) >= _SUSPICIOUS_STREAK and (rest := unconfirmed_tasks(state)):
        first = [rest[n] for n in random.permutation(len(rest))[:count]]
        return first + _drawn(usable * 1.0, count - len(first), random)

    new = usable & (tried == 0)
    new[[state.task_ids[name] for name in state.by_task]] = False
    exploring = random.binomial(count, min(1.0, _facts_by_new_task(state) / _FULL_YIELD))
    chosen = _drawn(_promise(state, rules) * new, min(new.sum(), exploring), random)

    weights = state.estimates.noise(rules) ** _NOISE_EXPONENT / (1 + tried) ** _REPEAT_PENALTY
    weights[new] *= min(1, max(_UNTRIED, len(tried) * _UNTRIED_SHARE) / max(new.sum(), 1))
    weights[chosen] *= 1e-6
    return chosen + _drawn((weights + 1e-12) * usable, count - len(chosen), random)


def _drawn(weights: Array, count: int, random: Generator) -> list[int]:
    """No task comes twice until each has come once."""
    usable, chosen = int(np.count_nonzero(weights)), list[int]()
    while usable and (size := min(count - len(chosen), usable)):
        chances = weights / weights.sum()
        chosen += random.choice(len(weights), size, replace=False, p=chances).tolist()
    return chosen


def _facts_by_new_task(state: SearchState) -> float:
    """The share of the latest new tasks that led to a fact."""
    shown = {run.task for reflection in state.reflections for run in reflection.failures}
    settled = [name for name, own in state.by_task.items() if own[0].passed or name in shown]
    recent = settled[-_RECENT_TASKS:]
    taught = {name for rule in state.estimates.facts for name in state.book.rules[rule].sources}
    return (sum(name in taught for name in recent) + 0.2) / (len(recent) + 1)


def _promise(state: SearchState, rules: RuleSet) -> Array:
    """How likely each task is to show a new cause: no fact touches it, and its like have failed.

    Tasks are alike if they have the same label or family, and if they name their key as plainly.
    """
    misses = {state.task_ids[name]: 1 - own[0].score for name, own in state.by_task.items()}
    by_label = _rates([task.label or task.family for task in state.tasks], misses, doubt=1)
    by_wording = _rates(state.scopes.key_shown, misses, doubt=4)
    estimates = state.estimates
    untouched: Array = 1 - estimates.scopes[list(rules & estimates.facts)].max(0, initial=0)
    return by_label * by_wording**_WORDING_EXPONENT * untouched + 0.001


def _rates(kinds: Sequence[Hashable], misses: Mapping[int, float], doubt: int) -> Array:
    """For each task, how often its kind fails, as a multiple of how often all tasks do.

    `doubt` is how many usual rollouts each kind starts with.
    """
    usual, seen = max(fmean(misses.values()), 0.01), defaultdict[Hashable, list[float]](list)
    for task, miss in misses.items():
        seen[kinds[task]].append(miss)
    rates = {kind: (sum(own) / usual + doubt) / (len(own) + doubt) for kind, own in seen.items()}
    return np.array([rates.get(kind, 1.0) for kind in kinds])


def passing_streak(state: SearchState) -> int:
    return sum(1 for _ in itertools.takewhile(lambda seen: seen.passed, reversed(state.rollouts)))


def unconfirmed_tasks(state: SearchState) -> list[int]:
    """The tasks that have had no rollout, or whose latest was no pass."""
    unusable, latest = state.unusable, {name: own[-1] for name, own in state.by_task.items()}
    return [
        index
        for name, index in state.task_ids.items()
        if name not in unusable and not (name in latest and latest[name].passed)
    ]
