"""The verdicts on the tasks that were run, and what a planned test can find."""

from datetime import UTC, datetime, timedelta
from itertools import combinations, product
from statistics import fmean

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from puzzletune.stats import permutation
from puzzletune.stats.comparison import compare_all, compare_scores
from puzzletune.stats.permutation import shuffle_p, shuffle_variance
from puzzletune.stats.power import detectable_gain
from puzzletune.stats.these_tasks import cost_verdict, score_verdict
from puzzletune.store.rollout import Rollout


def shuffled_gains(old, new):
    pool = [*old, *new]
    for drawn in combinations(pool, len(new)):
        yield fmean(drawn) - (sum(pool) - sum(drawn)) / len(old)


def runs_of(values, count):
    return st.lists(st.sampled_from(values), min_size=count[0], max_size=count[1])


passes, quarters = runs_of([0, 1], (1, 2)), runs_of([0, 0.25, 0.5, 1], (3, 3))


@settings(max_examples=60)
@given(
    st.lists(st.tuples(passes, passes), min_size=1, max_size=4)
    | st.lists(st.tuples(quarters, quarters), min_size=1, max_size=2)
)
def test_the_p_value_is_that_of_trying_every_shuffle(pairs):
    totals = [sum(gains) for gains in product(*(shuffled_gains(*pair) for pair in pairs))]
    observed = sum(fmean(new) - fmean(old) for old, new in pairs)
    for sign in (1, -1):
        tail = fmean(sign * total >= sign * observed - 1e-9 for total in totals)
        assert shuffle_p(pairs, sign > 0) == pytest.approx(min(1, 2 * tail))
    assert shuffle_variance(pairs) == pytest.approx(fmean(total**2 for total in totals))


def test_the_normal_curve_takes_over_smoothly(monkeypatch):
    pairs = [([0, 0, 1], [0, 1, 1])] * 60 + [([1, 1, 0], [0, 0, 1])] * 40
    exact = shuffle_p(pairs, rising=True)
    monkeypatch.setattr(permutation, "_MOST_WORK", 0)
    assert exact != shuffle_p(pairs, rising=True) == pytest.approx(exact, rel=0.02)


def test_the_narrow_claim_does_not_pass_for_the_wide_one():
    before = {str(task): [0, 0, 0] for task in range(8)}
    result = compare_scores(before, before | {str(task): [1, 1, 1] for task in range(5)})
    assert (result.verdict, result.on_these_tasks.verdict) == ("no_evidence", "improved")
    assert result.on_these_tasks.p_value == pytest.approx(2 / 20**5, rel=1e-5)
    assert result.sentence.startswith("Better on these tasks: challenger scored 62.5 points above")
    assert "is not shown for other tasks like them (p = 0.062)" in result.sentence


scores = st.lists(st.sampled_from([0, 1]) | st.floats(0, 1), min_size=1, max_size=4)


@settings(max_examples=60)
@given(st.lists(st.tuples(scores, scores), min_size=1, max_size=4), st.integers(1, 5))
def test_verdict_and_interval_agree(pairs, copies):
    result = score_verdict(pairs * copies, comparisons=2)
    low, high = result.interval
    assert -1 <= low <= round(fmean(fmean(b) - fmean(a) for a, b in pairs), 12) + 1e-9
    assert (low > 0, high < 0) == (result.verdict == "improved", result.verdict == "worse")
    assert (result.p_value < 0.05) == (result.verdict != "no_evidence")
    cost = cost_verdict(pairs * copies)
    if cost.interval:
        low, high = cost.interval
        assert (high < 0, low > 0) == (cost.verdict == "improved", cost.verdict == "worse")


def test_the_noise_of_the_arm_with_fewer_runs_is_no_gain():
    """The baseline is a coin, and lucky on three of four tasks. The other arm is steady."""
    pairs = [([1], [0] * 10)] * 4 + [([1], [1] * 10)] * 3 + [([0], [1] * 10)]
    assert shuffle_p(pairs, rising=False) < 0.01
    assert score_verdict(pairs).verdict == "no_evidence"


def rollouts(costs, minutes=lambda arm, run: run):
    start = datetime(2026, 1, 1, tzinfo=UTC)
    for (arm, cost), task, run in product(costs.items(), "wxyz", (1, 2, 3)):
        yield Rollout(
            correct=True,
            score=1,
            status="",
            feedback="",
            arm=arm,
            task=task,
            run=run,
            seconds=30,
            cost_usd=cost and cost * (1 + run / 20),
            finished_at=(start + timedelta(minutes=minutes(arm, run))).isoformat(),
        )


def test_cost_gets_a_verdict_of_its_own():
    costs = {"old": 0.2, "lean": 0.12, "dear": 0.3, "same": 0.2, "unknown": None, "free": 0.0}
    lean, dear, same, unknown, free = (c.cost for c in compare_all(rollouts(costs), list(costs)))
    assert (lean.verdict, lean.change) == ("improved", pytest.approx(-0.4))
    assert -0.5 < lean.interval[0] < -0.4 < lean.interval[1] < -0.3
    assert (dear.verdict, same.verdict, free.verdict) == ("worse", "no_evidence", "improved")
    assert (unknown.verdict, unknown.interval) == ("no_evidence", None)
    assert compare_all(rollouts(costs), ["free", "old"])[0].cost.interval is None
    [mock] = compare_all(rollouts(costs), ["old", "lean"], mocks=["lean"])
    assert mock.cost.verdict == "no_evidence"


def test_arms_that_ran_at_different_times_are_noticed():
    costs = {"a": 1, "b": 1}
    assert not compare_all(rollouts(costs), "ab")[0].ran_apart
    later = rollouts(costs, lambda arm, run: run + 60 * (arm == "b"))
    assert compare_all(later, "ab")[0].ran_apart


@pytest.mark.parametrize(("tasks", "runs"), list(product((1, 2, 3, 5, 6), (1, 2, 3, 4))))
def test_a_test_is_said_to_find_nothing_just_when_a_total_win_is_no_verdict(tasks, runs):
    planned = detectable_gain(tasks, runs)
    result = compare_scores(*({str(t): [score] * runs for t in range(tasks)} for score in (0, 1)))
    assert bool(planned.on_these_tasks) == (result.on_these_tasks.verdict == "improved")
    assert bool(planned.on_tasks_like_these) == (result.verdict == "improved")
    assert planned.on_these_tasks or "runs of each task if" in planned.sentence
