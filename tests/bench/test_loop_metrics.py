"""The bench's figures, on cases worked out on paper."""

import pytest

from puzzletune.agents.loop.record import LoopRecord, Turn
from puzzletune.bench.metrics import p90, stats_of, verdict_line
from puzzletune.report.loops import wasted_fraction, wasted_usd
from puzzletune.store.rollout import Rollout


def loop(status, *executor_costs):
    """The plan costs $0.50, and each iteration's critic $0.25."""
    turns = [Turn(iteration=0, node="plan", role="planner", cost_usd=0.5)]
    for iteration, cost in enumerate(executor_costs, 1):
        turns.append(Turn(iteration=iteration, node="do", role="executor", cost_usd=cost))
        turns.append(Turn(iteration=iteration, node="crit", role="critic", cost_usd=0.25))
    costs = [turn.cost_usd for turn in turns]
    return LoopRecord(
        mode="mock",
        status=status,
        reason="",
        iterations=len(executor_costs),
        replans=0,
        cost_usd=None if None in costs else sum(costs),
        turns=turns,
    )


def rollout(record, correct):
    details = {"loop": record.model_dump(mode="json")} if record else {}
    graded = {"correct": correct, "score": correct, "status": "", "feedback": ""}
    return Rollout(**graded, task="t", arm="a", run=1, seconds=2, cost_usd=7, agent_details=details)


def stats(name, *records, correct=True):
    return stats_of(name, [rollout(record, correct) for record in records], checked=True)


AT_THREE = loop("verified", 1, 2, 5)  # costs 0.5 + 8 + 0.75
AT_ONE = loop("verified", 4)  # 0.5 + 4 + 0.25
HALTED = loop("halted", 1, 2)  # 0.5 + 3 + 0.5
BEFORE_ANY_EXECUTOR = loop("halted")  # 0.5


@pytest.mark.parametrize(
    ("record", "dollars", "fraction"),
    [(AT_THREE, 3, 3 / 8), (AT_ONE, 0, 0), (HALTED, 3, 1), (BEFORE_ANY_EXECUTOR, 0, 0)],
)
def test_waste(record, dollars, fraction):
    assert (wasted_usd(record), wasted_fraction(record)) == (dollars, fraction)


def test_stats():
    cases = [(AT_THREE, True), (AT_ONE, False), (HALTED, False), (BEFORE_ANY_EXECUTOR, False)]
    rollouts = [rollout(*case) for case in [*cases, (None, None)]]
    assert stats_of("a", rollouts, checked=True).model_dump() == {
        "id": "a",
        "n": 4,
        "passRate": 0.5,
        "meanIterations": 1.5,
        "meanIterationsToVerified": 2,
        "medianIterations": 1.5,
        "costMeanUsd": (9.25 + 4.75 + 4 + 0.5) / 4,
        "costMedianUsd": (4 + 4.75) / 2,
        "costP90Usd": 9.25,
        "wallMsMean": 2000,
        "meanWastedExecutorCostUsd": 1.5,
        "wastedFractionMean": (3 / 8 + 1) / 4,
        "meanRedoIterations": 0.75,
        "truePassRate": 0.25,
        "meanScore": 0.25,
        "falseApprovalRate": 0.5,
        "unscored": 1,
    }
    unchecked = stats_of("a", rollouts, checked=False)
    assert (unchecked.true_pass_rate, unchecked.false_approval_rate) == (None, None)


def test_an_unknown_cost_is_not_zero():
    unknown = stats("a", AT_ONE, loop("verified", None, 1))
    assert (unknown.cost_mean_usd, unknown.wasted_fraction_mean) == (None, None)


def test_p90_is_by_nearest_rank():
    assert [p90(range(1, n + 1)) for n in (1, 5, 10, 11, 30)] == [1, 5, 9, 10, 27]


def test_verdict_line():
    half, slow, quick = stats("baseline", AT_ONE, HALTED), stats("b", AT_THREE), stats("c", AT_ONE)
    assert verdict_line([slow, half, quick]) == (
        '"c" beat "baseline": verified rate +50 points, wasted fraction -50 points.'
    )
    assert "the same verified rate" in verdict_line([slow, quick])
    assert verdict_line([quick, slow]) == 'Nothing beat "c" (verified rate: "c" 100%, "b" 100%).'
    assert verdict_line([quick, stats("baseline", AT_ONE)]).startswith('Nothing beat "baseline"')
    assert verdict_line([stats("baseline", AT_ONE, correct=False), stats("plain", None)]) == (
        '"plain" beat "baseline": true pass rate +100 points.'
    )
