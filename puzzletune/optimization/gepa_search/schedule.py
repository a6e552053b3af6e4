"""How much each iteration does, and when the search is over."""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Sequence
from statistics import fmean

from puzzletune.errors import ProviderError
from puzzletune.optimization.gepa_search.evidence import SearchRollout
from puzzletune.optimization.gepa_search.rule_choice import best_rules
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.task_choice import passing_streak, unconfirmed_tasks
from puzzletune.store.decisions import Iteration, Reflection

SMALLEST_BATCH = 4
"""The rollouts of one iteration."""
_SMALLEST_MINIBATCH = 2
"""The rollouts of one child."""
_MOST_ITERATIONS, _MOST_CHILDREN = 50, 100
_FAILURES_IN_A_REQUEST = 4
_DRAFT_TASKS, _DRAFT_CHARS = 32, 40_000
TRACES_IN_A_REQUEST = 8
_MOST_RULES = 1000
_FRUITLESS_IN_A_ROW = 10
_FRUITLESS_ITERATIONS = 5
_RETRY_EVERY = 4
_UNREADABLE_IN_A_ROW = 8
_STRAIGHT_PASSES = 16
"""Fewer would let a lucky streak on a few tasks pass for perfection."""
_NO_SIGNAL_REFLECTIONS, _NO_SIGNAL_ROLLOUTS = 15, 64
_NOWHERE = 0.06
"""A mean score that well-formed answers and a lucky digit or two give."""
_EASIER_AFTER = 8
_SETTLED = 2.5


def opening_rollouts(workers: int) -> int:
    """No more of the baseline than it takes to fill the workers until the first children start."""
    return max(SMALLEST_BATCH, workers + workers // 4)


def minibatches(state: SearchState, room: int) -> list[int]:
    """The rollouts of each child. `room` is how many the budget and the cost cap still allow."""
    total = state.search.budget.used + room
    batch = min(room, _batch(state, total))
    size = max(_SMALLEST_MINIBATCH, total // _MOST_CHILDREN)
    return [min(size, batch - start) for start in range(0, batch, size)]


def _batch(state: SearchState, total: int) -> int:
    return max(SMALLEST_BATCH, state.search.parallel // 2, total // _MOST_ITERATIONS)


def left_running(state: SearchState, started: int) -> int:
    """How many rollouts keep the workers busy while the next iteration decides."""
    return min(state.search.parallel - 1, started - min(started, SMALLEST_BATCH))


def in_requests(
    state: SearchState, failures: Sequence[SearchRollout]
) -> list[Sequence[SearchRollout]]:
    """Groups failures into requests. Those that failed alike share one, and get one answer."""
    size = max(_FAILURES_IN_A_REQUEST, _batch(state, state.search.settings.max_rollouts) // 4)
    symptoms = list(dict.fromkeys(seen.symptom for seen in failures))
    ordered = sorted(failures, key=lambda seen: symptoms.index(seen.symptom))
    size = math.ceil(len(ordered) / max(1, math.ceil(len(ordered) / size))) or 1
    return [ordered[start : start + size] for start in range(0, len(ordered), size)]


def for_small_model(
    state: SearchState, failures: Sequence[SearchRollout]
) -> list[Sequence[SearchRollout]]:
    """A small model writes one rule at a time, for the commonest class of failure."""
    symptoms = Counter(seen.symptom for seen in failures)
    return [sorted(failures, key=lambda seen: -symptoms[seen.symptom])] if failures else []


def draft_size(state: SearchState) -> int:
    """How many tasks to draft from now: some at first, and more while those bring facts."""
    drafts = [each for each in state.reflections if each.drafted_from]
    drafted = sum(len(each.drafted_from) for each in drafts)
    if state.search.one_rule_at_a_time or all(seen.passed for seen in state.rollouts):
        return 0
    if drafts and sum(rule.kind == "fact" for rule in drafts[-1].rules) < 2:
        return 0
    if _written(state) > state.search.room / 2:  # The rest is for what failures teach.
        return 0
    return max(0, min(_DRAFT_TASKS, state.search.settings.max_rollouts - drafted))


def fitting_one_draft(sizes: Iterable[int]) -> int:
    """How many tasks of these sizes one request shows."""
    totals = itertools.accumulate(min(size, _DRAFT_CHARS // 8) for size in sizes)
    return sum(total <= _DRAFT_CHARS for total in totals)


def _written(state: SearchState) -> int:
    return sum(len(rule.text) for rule in state.book.rules)


def has_no_room(state: SearchState) -> bool:
    """Whether the search has as many rules as its model can fit in good time."""
    return len(state.book.rules) >= _MOST_RULES


def asks_now(state: SearchState) -> bool:
    """A model that has stopped giving new rules is asked only now and then."""
    return not _exhausted(state) or len(state.iterations) % _RETRY_EVERY == 0


def wants_easier_tasks(state: SearchState) -> bool:
    if any(each.easier_tasks for each in state.iterations):
        return False
    seen = state.rollouts
    return len(seen) >= _EASIER_AFTER and state.no_signal and not seen[0].passed


def reason_to_stop(state: SearchState) -> str | None:
    """Why the search should end before its budget does, if it should."""
    if _nothing_is_scored(state):
        return "The latest rollouts all got no score: the provider refused or failed them."
    if _solves_everything(state):
        return "The best prompt solves every training task, so there is nothing to learn from."
    latest = state.iterations[-_FRUITLESS_ITERATIONS:]
    if len(latest) == _FRUITLESS_ITERATIONS and not any(i.runs or i.closing for i in latest):
        return _all_rejected(state) or "Further rollouts would only repeat earlier ones."
    reflected, ran = len(state.reflections), len(state.rollouts)
    nowhere = state.no_signal or fmean(s.traced.credit for s in state.rollouts) < _NOWHERE
    hopeless = nowhere and not any(seen.passed for seen in state.rollouts)
    if hopeless and reflected >= _NO_SIGNAL_REFLECTIONS and ran >= _NO_SIGNAL_ROLLOUTS:
        return (
            "No prompt got further than any other, so nothing can be learned. "
            "Add milestones or easier tasks, or try --judge."
        )
    estimates = state.estimates
    settled = all(abs(estimates.gains) > _SETTLED * estimates.deviations)
    return _all_rejected(state) if state.no_signal or settled else None


def _solves_everything(state: SearchState) -> bool:
    """Whether every task passes, and not thanks to a changed line that the winner lacks."""
    if passing_streak(state) < _STRAIGHT_PASSES or unconfirmed_tasks(state):
        return False
    streak, rules = state.rollouts[-_STRAIGHT_PASSES:], state.book.rules
    lacking = {n for n in state.held - best_rules(state) if rules[n].kind == "change"}
    return all(2 * sum(rule in seen.rules for seen in streak) < len(streak) for rule in lacking)


def _all_rejected(state: SearchState) -> str | None:
    if not _exhausted(state):
        return None
    fruitless = [each for iteration in _fruitless(state) for each in iteration.reflections]
    [(commonest, _)] = Counter(map(_objection, fruitless)).most_common(1)
    return (
        f'The last {len(fruitless)} proposals were all rejected, most often with "{commonest}" '
        "The report lists them. Try another --reflection-model."
    )


def _objection(reflection: Reflection) -> str:
    return reflection.rejected[-1].reason if reflection.rejected else "It adds nothing."


def check_reflection_works(state: SearchState) -> None:
    """A model that never gives a usable reply stops the job, so that it can be replaced."""
    if len(state.reflections) >= _UNREADABLE_IN_A_ROW and _never_readable(state):
        raise ProviderError(
            f"The reflection model gave no usable prompt {len(state.reflections)} times in a row. "
            f"{_objection(state.reflections[-1])} Choose another --reflection-model."
        )


def _never_readable(state: SearchState) -> bool:
    return not any(each.readable for each in state.reflections)


def _fruitless(state: SearchState) -> list[Iteration]:
    """The latest iterations whose reflections brought no new rule, since the budget was raised."""
    latest = itertools.takewhile(
        lambda each: not (each.closing or any(one.rules for one in each.reflections)),
        reversed(state.iterations),
    )
    return [iteration for iteration in latest if iteration.reflections]


def _nothing_is_scored(state: SearchState) -> bool:
    """Whether the latest iterations all ran rollouts, and none of those got a score."""
    latest = state.iterations[-_FRUITLESS_ITERATIONS:]
    runs = {run for iteration in latest for run in iteration.runs}.difference(state.unread)
    scored = any(s.run in runs and not s.traced.refused for s in reversed(state.rollouts))
    return len(latest) == _FRUITLESS_ITERATIONS and bool(runs) and not scored


def _exhausted(state: SearchState) -> bool:
    """Requests of one iteration see the same rules, so several iterations have to agree."""
    fruitless = _fruitless(state)
    asked = sum(len(iteration.reflections) for iteration in fruitless)
    enough = asked >= _FRUITLESS_IN_A_ROW and len(fruitless) >= _FRUITLESS_ITERATIONS
    return enough and not _never_readable(state)
