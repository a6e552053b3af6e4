"""How much each iteration does, and when the search is over."""

import itertools
import math
from collections import Counter
from typing import NamedTuple

from puzzletune.core.errors import ProviderError
from puzzletune.optimization.gepa_search.state import OPENING_WAIT, SearchState
from puzzletune.optimization.gepa_search.task_choice import passing_streak, unconfirmed_tasks
from puzzletune.store.decisions import Iteration

SMALLEST_MINIBATCH = 3
RULES_PER_SQRT_ROLLOUT = 2.0
"""A budget of n rollouts can tell apart about this many rules, times the square root of n."""
PROPOSING_SHARE = 0.7
"""The rest of the budget brings no new rules, since a late one could not prove itself."""
FRONT_LOADING = 0.5
"""The exponent in `size_of`. It brings rules in early, when most rollouts are still to come."""
_MOST_CHILDREN = 80
_FRUITLESS_IN_A_ROW = 10
_FRUITLESS_ITERATIONS = 5
_RETRY_EVERY = 4
_UNREADABLE_IN_A_ROW = 8
_STRAIGHT_PASSES = 16
"""Fewer would let a lucky streak on a few tasks pass for perfection."""
_NO_SIGNAL_REFLECTIONS, _NO_SIGNAL_ROLLOUTS = 15, 64
_EASIER_AFTER = 8
_SETTLED = 2.5


class Size(NamedTuple):
    """Of one iteration."""

    minibatches: list[int]
    reflections: int
    """So many of the children come from reflection. The others only recombine known rules."""
    validation: int
    last: bool


def opening_rollouts(workers: int) -> int:
    """No more of the baseline than it takes to fill the workers until the first children start."""
    return max(OPENING_WAIT, workers + workers // 4)


def size_of(state: SearchState, room: int) -> Size:
    """`room` is how many more rollouts the budget and the cost cap allow.

    After u of n rollouts, reflection is asked for more until the rules number
    RULES_PER_SQRT_ROLLOUT * sqrt(n) * (u / (PROPOSING_SHARE * n)) ** FRONT_LOADING.
    """
    budget = state.search.budget
    workers, total = state.search.parallel, budget.used + room
    minibatch = max(SMALLEST_MINIBATCH, total // _MOST_CHILDREN)
    # GEPA waits for the children. Validation runs queue behind them, and fill the idle workers.
    validation = min(workers * 5 // 8, room // 3) if state.book.rules else 0
    rollouts = min(room - validation, minibatch * math.ceil(workers / minibatch))
    minibatches = [min(minibatch, rollouts - start) for start in range(0, rollouts, minibatch)]
    elapsed = (budget.used + rollouts) / (PROPOSING_SHARE * total)
    allowed = RULES_PER_SQRT_ROLLOUT * math.sqrt(total) * min(1.0, elapsed) ** FRONT_LOADING
    own = sum(len(iteration.rules) for iteration in state.iterations)
    wanted = math.ceil((allowed - own) / max(1.0, own / max(len(state.reflections), 1)))
    if state.no_signal or not state.book.rules:
        wanted = len(minibatches)
    elif budget.used >= PROPOSING_SHARE * total:
        wanted = 0
    if _exhausted(state):  # Later failures may still bring new advice, so it is asked now and then.
        wanted = min(wanted, int(len(state.iterations) % _RETRY_EVERY == 0))
    if all(seen.passed for seen in state.observations):
        wanted = 0
    last = rollouts + validation == room
    return Size(minibatches, max(0, min(wanted, len(minibatches))), validation, last)


def wants_easier_tasks(state: SearchState) -> bool:
    if state.search.ablations.no_easier_tasks or any(
        each.easier_tasks for each in state.iterations
    ):
        return False
    seen = state.observations
    return len(seen) >= _EASIER_AFTER and state.no_signal and not seen[0].passed


def reason_to_stop(state: SearchState) -> str | None:
    """Apart from the budget."""
    if _nothing_is_scored(state):
        return "The latest rollouts all got no score: the provider refused or failed them."
    if passing_streak(state) >= _STRAIGHT_PASSES and not unconfirmed_tasks(state):
        return "The best prompt solves every training task, so there is nothing to learn from."
    reflected, ran = len(state.reflections), len(state.observations)
    if state.no_signal and reflected >= _NO_SIGNAL_REFLECTIONS and ran >= _NO_SIGNAL_ROLLOUTS:
        return (
            "No prompt got further than any other, so nothing can be learned. "
            "Add milestones or easier tasks, or try --judge."
        )
    estimates = state.estimates
    if _exhausted(state) and (
        state.no_signal or all(abs(estimates.effects) > _SETTLED * estimates.deviations)
    ):
        fruitless = [each for iteration in _fruitless(state) for each in iteration.reflections]
        [(commonest, _)] = Counter(
            each.objection or "It only deletes." for each in fruitless
        ).most_common(1)
        return (
            f'The last {len(fruitless)} proposals were all rejected, most often with "{commonest}" '
            "The report lists them. Try another --reflection-model."
        )
    return None


def check_reflection_works(state: SearchState) -> None:
    """A model that never gives a usable reply stops the job, so that it can be replaced."""
    if len(state.reflections) >= _UNREADABLE_IN_A_ROW and _never_readable(state):
        raise ProviderError(
            f"The reflection model gave no usable prompt {len(state.reflections)} times in a row. "
            f"{state.reflections[-1].objection} Choose another --reflection-model."
        )


def _never_readable(state: SearchState) -> bool:
    return all(each.outcome == "unreadable" for each in state.reflections)


def _fruitless(state: SearchState) -> list[Iteration]:
    """The latest iterations whose reflections brought no new rule, since the budget was raised."""
    latest = itertools.takewhile(
        lambda each: not (each.rules or each.closing), reversed(state.iterations)
    )
    return [iteration for iteration in latest if iteration.reflections]


def _nothing_is_scored(state: SearchState) -> bool:
    """Whether the latest iterations all ran rollouts, and none of those got a score."""
    latest = state.iterations[-_FRUITLESS_ITERATIONS:]
    runs = {run for iteration in latest for run in iteration.runs}
    scored = any(seen.run in runs for seen in reversed(state.observations))
    return len(latest) == _FRUITLESS_ITERATIONS and all(each.runs for each in latest) and not scored


def _exhausted(state: SearchState) -> bool:
    """Requests of one iteration see the same rules, so several iterations have to agree."""
    fruitless = _fruitless(state)
    asked = sum(len(iteration.reflections) for iteration in fruitless)
    enough = asked >= _FRUITLESS_IN_A_ROW and len(fruitless) >= _FRUITLESS_ITERATIONS
    return enough and not _never_readable(state)
