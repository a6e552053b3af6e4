"""Chooses the tasks for a candidate's next rollouts."""

import itertools
from collections import Counter

import numpy as np
from numpy.random import Generator

from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState

NOISE_EXPONENT = 2.0
"""How strongly tasks that are sometimes solved are preferred to the others."""
REPEAT_PENALTY = 0.5
"""How quickly a task's weight falls with its rollouts, so that no few tasks decide everything."""
UNTRIED = 6
"""All untried tasks together weigh as much as this many of them would."""
_UNTRIED_SHARE = 0.1
"""Or as this share of all tasks, so that rules are not fitted to a few rows of a large table."""
_SUSPICIOUS_STREAK = 8


def choose_tasks(
    state: SearchState, rules: RuleSet, count: int, taken: Counter[int], random: Generator
) -> list[int]:
    """`taken` counts the tasks that this iteration has chosen so far, and is added to."""
    tried = np.zeros(len(state.tasks))
    for (_, name), runs in state.runs.items():
        tried[state.task_ids[name]] += runs
    for task, times in taken.items():
        tried[task] += times
    weights = np.ones(len(tried))
    if state.no_signal or state.search.ablations.no_task_selection:
        weights = 0.1 ** (tried - tried.min())
    else:
        estimates = state.estimates
        weights = (
            estimates.noise(estimates.lift(rules)) ** NOISE_EXPONENT / (1 + tried) ** REPEAT_PENALTY
        )
        untried = max(UNTRIED, len(tried) * _UNTRIED_SHARE)
        weights[tried == 0] *= min(1, untried / max((tried == 0).sum(), 1))
    if passing_streak(state) >= _SUSPICIOUS_STREAK and (rest := unconfirmed_tasks(state)):
        weights[rest] += 100 * weights.sum()
    weights += 1e-12
    weights[[state.task_ids[name] for name in state.refused | state.shown_as_examples]] = 0
    usable, chosen = int(np.count_nonzero(weights)), list[int]()
    while usable and (size := min(count - len(chosen), usable)):
        chosen += random.choice(
            len(weights), size, replace=False, p=weights / weights.sum()
        ).tolist()
    taken.update(chosen)
    return chosen


def passing_streak(state: SearchState) -> int:
    return sum(
        1 for _ in itertools.takewhile(lambda seen: seen.passed, reversed(state.observations))
    )


def unconfirmed_tasks(state: SearchState) -> list[int]:
    """Those whose latest rollout, if they have had one, was no pass."""
    latest = {seen.task.name: seen.passed for seen in state.observations}
    unused = state.refused | state.shown_as_examples
    return [
        index
        for name, index in state.task_ids.items()
        if not latest.get(name) and name not in unused
    ]
