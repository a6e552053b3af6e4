"""How often verdicts are given on simulated runs, with copies and unscored rollouts among them."""

from random import Random
from statistics import fmean

import pytest

from puzzletune.stats.comparison import compare_all
from puzzletune.stats.copies import fingerprint, only_copies, rollouts_needed
from puzzletune.stats.these_tasks import cost_verdict
from puzzletune.store.rollout import Rollout

ARMS = ("old", "new")


def rollout(arm, task, run, score, said=None, **more):
    correct = None if score is None else score == 1
    grade = {"score": score, "correct": correct, "status": "", "feedback": ""}
    return Rollout(arm=arm, task=str(task), run=run, replies_digest=said, **grade, **more)


def trial(random, tasks, *, gain=0.0, copied=0.0, bare=False, tests=1, unscored=0.0):
    for task in range(tasks):
        rate = random.uniform(0, 1 - gain)
        for arm, own in zip(ARMS, (rate, rate + gain), strict=True):
            usual, *fresh = (fmean(random.random() < own for _ in range(tests)) for _ in range(4))
            for run, drawn in enumerate(fresh, 1):
                score, said = (usual, arm) if random.random() < copied else (drawn, f"{arm}{run}")
                lost = arm == "new" and not score and random.random() < unscored
                yield rollout(arm, task, run, None if lost else score, str(score) if bare else said)


def verdicts(tasks, trials=150, **world):
    random = Random(0)
    return [compare_all(trial(random, tasks, **world), ARMS)[0] for _ in range(trials)]


@pytest.mark.parametrize(
    "world",
    [
        {},
        {"tests": 40},
        {"copied": 1},
        {"copied": 1, "bare": True},
        {"copied": 0.9},
        {"copied": 0.9, "bare": True},
        {"unscored": 0.8},
    ],
    ids=str,
)
def test_equal_arms_rarely_get_a_verdict(world):
    results = verdicts(20, trials=300, **world)
    # 5%, and two standard errors of this few trials. benchmarks/calibration.py runs more.
    assert sum(r.direction != "no_evidence" for r in results) <= 0.075 * len(results)
    assert sum(r.interval[0] <= 0 <= r.interval[1] for r in results) >= 0.92 * len(results)


@pytest.mark.parametrize(("bare", "tasks"), [(False, 8), (True, 20)])
def test_a_noisy_agents_runs_all_count(bare, tasks):
    results = verdicts(tasks, gain=0.5, bare=bare)
    assert sum(r.on_these_tasks.verdict == "improved" for r in results) >= 0.85 * len(results)
    assert sum(r.copies for r in results) <= 0.05 * len(results)


@pytest.mark.parametrize(("ratio", "least", "most"), [(1, 0, 0.06), (0.6, 0.5, 1)])
def test_cost_verdicts(ratio, least, most):
    random, found = Random(0), 0
    for _ in range(150):
        levels = [random.lognormvariate(0, 1) for _ in range(8)]
        pairs = [
            [
                [level * side * random.lognormvariate(0, 0.5) for _ in range(3)]
                for side in (1, ratio)
            ]
            for level in levels
        ]
        found += cost_verdict(pairs).verdict != "no_evidence"
    assert least <= found / 150 <= most


def seven_wins_three_losses(said, **more):
    for task in range(20):
        for arm, fails in zip(ARMS, (range(7), range(7, 10)), strict=True):
            cost = 0.02 if task in fails else 0.01
            for run in (1, 2, 3):
                score = float(task not in fails)
                yield rollout(arm, task, run, score, said(arm, run), cost_usd=cost, **more)


def test_the_replies_decide_whether_the_same_scores_are_evidence():
    [fresh] = compare_all(seven_wins_three_losses(lambda arm, run: f"{arm}{run}"), ARMS)
    assert (fresh.on_these_tasks.verdict, fresh.cost.verdict) == ("improved", "improved")
    [copied] = compare_all(seven_wins_three_losses(lambda arm, run: arm), ARMS)
    assert (copied.direction, copied.cost.verdict) == ("no_evidence", "no_evidence")
    assert (copied.on_these_tasks.p_value, copied.runs_per_task) == (0.34375, None)


def test_token_counts_stand_in_for_the_replies_of_an_earlier_release():
    old = seven_wins_three_losses(lambda arm, run: None, output_tokens=40)
    assert compare_all(old, ARMS)[0].copies
    assert fingerprint(rollout("a", 0, 1, 1)) != fingerprint(rollout("a", 0, 2, 1))


def test_one_repeat_that_differs_makes_all_runs_needed():
    first = [rollout("a", task, 1, 1, "same") for task in range(30)]
    repeats = [rollout("a", task, 2, 1, "same") for task in range(12)]
    assert rollouts_needed(first[:-1] + repeats, tasks=30, runs=3, arms=2) == 42
    assert not only_copies(first + repeats[1:], arms=2)
    for other in (rollout("a", 20, 2, 1, "other"), rollout("a", 20, 2, 0, "same")):
        assert rollouts_needed([*first, *repeats, other], tasks=30, runs=3, arms=2) == 90


@pytest.mark.parametrize(("unscored", "verdict"), [(16, "no_evidence"), (1, "improved")])
def test_a_verdict_must_hold_whatever_the_unscored_rollouts_score(unscored, verdict):
    old = [rollout("old", task, 1, float(task >= 10)) for task in range(40)]
    new = [rollout("new", task, 1, None if task >= 40 - unscored else 1) for task in range(40)]
    [result] = compare_all(old + new, ARMS)
    assert (result.verdict, result.direction, result.unscored) == (verdict, verdict, unscored)
    assert ("16 unscored rollouts" in result.sentence) == (unscored == 16)
    assert (compare_all(old + new, ARMS[::-1])[0].direction == "worse") == (unscored == 1)


@pytest.mark.parametrize(
    ("rare", "found", "one_answer"), [(10, 0, True), (10, 1, True), (10, 6, False), (3, 3, False)]
)
def test_one_label_for_nearly_every_row_is_no_gain(rare, found, one_answer):
    old = [rollout("old", task, 1, task % 2, answer="ab"[task % 2]) for task in range(100)]
    new = [
        rollout(
            "new", task, 1, not found <= task < rare, answer="rare" if task < found else "usual"
        )
        for task in range(100)
    ]
    [result] = compare_all(old + new, ARMS)
    assert result.direction == ("no_evidence" if one_answer else "improved")
    assert result.sentence.startswith("One answer for all" if one_answer else "Improved")


@pytest.mark.parametrize(("size", "verdict"), [(1, "improved"), (6, "no_evidence")])
def test_a_group_of_tasks_is_one_piece_of_evidence(size, verdict):
    """Of sixty tasks, `new` wins the first 42 and loses the others."""
    rollouts = [
        rollout(arm, task, 1, (task < 42) == (arm == "new"), group=str(task - task % size))
        for arm in ARMS
        for task in range(60)
    ]
    [result] = compare_all(rollouts, ARMS)
    assert (result.direction, result.difference) == (verdict, pytest.approx(0.4))
    assert (result.interval[0] < 0, result.interval[1] > 0.4) == (size == 6, True)
    assert size == 1 or (result.groups, result.p_value) == (10, 0.34375)
