"""The verdict and its methods, against scipy, enumeration and simulation."""

from itertools import combinations, product
from statistics import fmean

import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from puzzletune.stats.comparison import compare_all, compare_scores
from puzzletune.stats.inference import mean_interval, pass_all_k, pass_at_k, sign_flip_p
from puzzletune.store.rollout import Rollout


def compare(pairs, **options):
    sides = ({f"t{i:02}": pair[side] for i, pair in enumerate(pairs)} for side in (0, 1))
    return compare_scores(*sides, **options)


def tally(wins, losses, ties):
    return [([0], [1])] * wins + [([1], [0])] * losses + [([0], [0])] * ties


def rollout(arm, task, score):
    correct = None if score is None else score == 1
    return Rollout(arm=arm, task=task, run=1, score=score, correct=correct, status="", feedback="")


@pytest.mark.parametrize(
    ("wins", "losses", "ties", "verdict"),
    [
        (8, 0, 12, "improved"),
        (6, 0, 0, "improved"),
        (0, 8, 12, "worse"),
        (5, 0, 0, "no_evidence"),
        (5, 0, 45, "no_evidence"),
        (7, 3, 10, "no_evidence"),
        (200, 150, 0, "improved"),
    ],
)
def test_on_single_runs_it_is_the_sign_test(wins, losses, ties, verdict):
    result = compare(tally(wins, losses, ties))
    assert result.verdict == verdict
    assert (result.wins, result.losses, result.ties) == (wins, losses, ties)
    assert result.p_value == pytest.approx(stats.binomtest(wins, wins + losses).pvalue, abs=0.002)


@given(st.lists(st.integers(-6, 6), min_size=1, max_size=9))
def test_the_p_value_is_that_of_trying_every_sign(sixths):
    totals = [abs(sum(signed)) for signed in product(*[(size, -size) for size in sixths])]
    expected = fmean(total >= abs(sum(sixths)) for total in totals)
    assert sign_flip_p([size / 6 for size in sixths]) == pytest.approx(expected)


@pytest.mark.parametrize(("passed", "tasks"), [(0, 5), (5, 5), (1, 8), (13, 20), (0, 1)])
def test_on_single_runs_the_interval_is_clopper_pearson(passed, tasks):
    expected = tuple(stats.binomtest(passed, tasks).proportion_ci())
    assert mean_interval([1] * passed + [0] * (tasks - passed)) == pytest.approx(expected)


runs = st.lists(st.sampled_from([0, 1]) | st.floats(0, 1), min_size=1, max_size=3)


@given(
    st.lists(st.tuples(runs, runs), min_size=1, max_size=8), st.integers(1, 9), st.integers(1, 3)
)
def test_verdict_interval_and_p_value_agree(pairs, copies, comparisons):
    result = compare(pairs * copies, comparisons=comparisons)
    low, high = result.interval
    assert -1 <= low < high <= 1
    assert low - 1e-9 <= result.difference <= high + 1e-9
    assert (low > 0, high < 0) == (result.verdict == "improved", result.verdict == "worse")
    assert (result.p_value < 0.05) == (result.verdict != "no_evidence")
    mirrored = compare([pair[::-1] for pair in pairs] * copies, comparisons=comparisons)
    assert mirrored.interval == pytest.approx((-high, -low))


def test_many_runs_of_few_tasks_give_no_verdict():
    result = compare([([0] * 50, [1] * 50)] * 3)
    assert result.verdict == "no_evidence"
    assert "fewer than 6 tasks can never give a verdict" in result.sentence
    assert (result.more_tasks, result.runs_per_task) == (3, None)


def test_small_steady_gains_count_and_ties_do_not():
    assert compare([([0.5], [0.55])] * 10).verdict == "improved"
    tied = compare([([0.5], [0.51])] * 10)
    assert (tied.verdict, tied.ties, tied.most_improved) == ("no_evidence", 10, ())


def test_more_runs_of_one_arm_are_no_gain():
    result = compare([([0], [0] * 9 + [1])] * 12)
    assert (result.verdict, result.uneven_tasks) == ("no_evidence", 12)


def test_the_advice_would_settle_it():
    result = compare(tally(4, 1, 5))
    assert f"about {result.more_tasks} more tasks would settle" in result.sentence
    assert compare(tally(4, 1, 5) * round(1 + result.more_tasks / 10)).verdict == "improved"
    noisy = compare([([0, 0], [0, 1])] * 5 + [([0, 1], [0, 1])] * 4 + [([0, 1], [0, 0])])
    assert f"or {noisy.runs_per_task} runs of each task would settle" in noisy.sentence


def test_the_advice_counts_a_group_as_one_task():
    groups = {f"t{number:02}": f"customer {number % 3}" for number in range(30)}
    result = compare([([0, 0], [1, 1]), ([0, 0], [0, 1])] * 15, groups=groups)
    assert (result.more_tasks, result.runs_per_task) == (3, None)
    assert "fewer than 6 groups can never give a verdict" in result.sentence
    assert "about 3 more groups would" in result.sentence


def test_only_scored_shared_tasks_are_compared():
    scores = [("a", "x", 0), ("b", "x", 0.5), ("a", "y", 1), ("b", "y", None), ("b", "z", 1)]
    [result] = compare_all([rollout(*row) for row in scores], "ab")
    assert (result.tasks, result.unshared_tasks, result.difference) == (1, 2, 0.5)
    [nothing] = compare_all([], "ab")
    assert (nothing.difference, nothing.interval) == (None, (-1, 1))


def test_several_arms_are_corrected_for():
    rollouts = [rollout(arm, str(task), float(arm != "a")) for arm in "abc" for task in range(6)]
    assert compare_all(rollouts, "ab")[0].verdict == "improved"
    for result in compare_all(rollouts, "abc"):
        assert (result.verdict, result.p_value) == ("no_evidence", 0.0625)


def test_the_five_largest_changes_are_listed():
    result = compare([([0.5], [score / 20]) for score in range(21)])
    assert [change.task for change in result.most_improved] == ["t20", "t19", "t18", "t17", "t16"]
    assert [change.task for change in result.most_regressed] == ["t00", "t01", "t02", "t03", "t04"]


@pytest.mark.parametrize(("passed", "k"), list(product(range(6), (1, 2, 5))))
def test_pass_at_k_is_the_share_of_subsets(passed, k):
    subsets = list(combinations([True] * passed + [False] * (5 - passed), k))
    assert pass_at_k(5, passed, k) == pytest.approx(fmean(map(any, subsets)))
    assert pass_all_k(5, passed, k) == pytest.approx(fmean(map(all, subsets)))
