"""Whether one arm is better than another, with the task as the unit."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from statistics import fmean
from typing import Literal

import numpy as np

from puzzletune.core.records import Stored
from puzzletune.core.text import count
from puzzletune.report.inference import (
    ALPHA,
    difference_interval,
    fewest_tasks,
    sign_flip_p,
    tasks_for_power,
)
from puzzletune.report.wording import p_text, points
from puzzletune.store.rollout import Rollout

Verdict = Literal["improved", "worse", "no_evidence"]
Scores = Mapping[str, Sequence[float]]
"""An arm's scores on each task, in the order of its runs."""

TIE = 0.01
_LISTED = 5
_GAIN_WORTH_FINDING = 0.1
_MOST_RUNS_ADVISED = 30


class TaskChange(Stored):
    task: str
    baseline: float
    challenger: float
    difference: float


class Comparison(Stored):
    baseline: str
    challenger: str
    tasks: int
    """How many tasks both arms have a score on. All figures are over these."""
    baseline_rate: float | None
    challenger_rate: float | None
    """Both are means of `score`: pass rates for puzzles, shares of tests for repositories."""
    difference: float | None
    interval: tuple[float, float]
    p_value: float
    """It and the interval are corrected for the number of `comparisons`."""
    verdict: Verdict
    sentence: str
    comparisons: int = 1
    mock: bool = False
    """An arm is scripted, so the figures are no result and the verdict is `no_evidence`."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    most_improved: tuple[TaskChange, ...] = ()
    most_regressed: tuple[TaskChange, ...] = ()
    unshared_tasks: int = 0
    """Left out, because only one of the arms has a score on them."""
    uneven_tasks: int = 0
    """Shared, but with more runs of one arm than of the other."""
    more_tasks: int | None = None
    runs_per_task: int | None = None
    """Without a verdict: about how many more tasks, or else runs of each, would give one."""


def compare_all(
    rollouts: Iterable[Rollout], arms: Sequence[str], mocks: Collection[str] = ()
) -> list[Comparison]:
    """Each arm against the first."""
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rollout in sorted(rollouts, key=lambda rollout: rollout.run):
        if rollout.score is not None:
            scores[rollout.arm][rollout.task].append(rollout.score)
    return [
        compare_scores(
            scores[arms[0]],
            scores[arm],
            names=(arms[0], arm),
            comparisons=max(1, sum(other not in mocks for other in arms[1:])),
            mock=arms[0] in mocks or arm in mocks,
        )
        for arm in arms[1:]
    ]


def compare_scores(
    before: Scores,
    after: Scores,
    *,
    names: tuple[str, str] = ("baseline", "challenger"),
    comparisons: int = 1,
    mock: bool = False,
) -> Comparison:
    pairs = {task: (before[task], after[task]) for task in sorted(before.keys() & after.keys())}
    changes = [
        TaskChange(
            task=task, baseline=fmean(old), challenger=fmean(new), difference=_gain(old, new)
        )
        for task, (old, new) in pairs.items()
    ]
    gains = [change.difference for change in changes]
    alpha = ALPHA / comparisons
    p_value = _paired_p(pairs.values(), gains)
    verdict: Verdict = "no_evidence"
    if p_value < alpha and not mock:
        verdict = "improved" if sum(gains) > 0 else "worse"
    won = sorted((c for c in changes if c.difference > TIE), key=lambda c: -c.difference)
    lost = sorted((c for c in changes if c.difference < -TIE), key=lambda c: c.difference)
    unsettled = bool(pairs) and verdict == "no_evidence" and not mock
    comparison = Comparison(
        baseline=names[0],
        challenger=names[1],
        tasks=len(pairs),
        baseline_rate=fmean(change.baseline for change in changes) if pairs else None,
        challenger_rate=fmean(change.challenger for change in changes) if pairs else None,
        difference=round(fmean(gains), 10) if pairs else None,
        interval=difference_interval(gains, p_value, alpha),
        p_value=min(1.0, p_value * comparisons),
        verdict=verdict,
        sentence="",
        comparisons=comparisons,
        mock=mock,
        wins=len(won),
        ties=len(pairs) - len(won) - len(lost),
        losses=len(lost),
        most_improved=tuple(won[:_LISTED]),
        most_regressed=tuple(lost[:_LISTED]),
        unshared_tasks=len(before.keys() ^ after.keys()),
        uneven_tasks=sum(len(old) != len(new) for old, new in pairs.values()),
        more_tasks=_more_tasks(gains, alpha) if unsettled else None,
        runs_per_task=_runs_per_task(pairs.values(), gains, alpha) if unsettled else None,
    )
    return comparison.model_copy(update={"sentence": _sentence(comparison)})


_Pairs = Collection[tuple[Sequence[float], Sequence[float]]]


def _gain(old: Sequence[float], new: Sequence[float]) -> float:
    return round(fmean(new) - fmean(old), 12)


def _paired_p(pairs: _Pairs, gains: Sequence[float]) -> float:
    """The test has to pass on all runs, and on equally many runs of each arm.

    Near a rate of 0, the arm with more runs wins most tasks by a little and loses a few by a
    lot, even if the arms are the same. With equal runs, a gain is as likely as its opposite.
    """
    even = [_gain(old[: len(new)], new[: len(old)]) for old, new in pairs]
    views = [[gain for gain in view if abs(gain) > TIE] for view in (gains, even)]
    if any(sum(view) * sum(gains) <= 0 for view in views):
        return 1.0
    return max(map(sign_flip_p, views))


def _more_tasks(gains: Sequence[float], alpha: float) -> int:
    mean, variance = abs(fmean(gains)), float(np.var(gains))
    if mean <= TIE:
        mean = _GAIN_WORTH_FINDING
        variance = max(variance, mean * (1 - mean))
    return max(1, tasks_for_power(mean, variance, alpha) - len(gains))


def _runs_per_task(pairs: _Pairs, gains: Sequence[float], alpha: float) -> int | None:
    """More runs remove only the spread within tasks, which takes two runs to see."""
    runs = min(len(side) for pair in pairs for side in pair)
    if runs < 2 or abs(fmean(gains)) <= TIE:
        return None
    within = fmean(sum(float(np.var(side, ddof=1)) for side in pair) for pair in pairs)
    between = max(0.0, float(np.var(gains)) - within / runs)
    for more in range(runs + 1, _MOST_RUNS_ADVISED + 1) if within else ():
        if tasks_for_power(fmean(gains), between + within / more, alpha) <= len(gains):
            return more
    return None


def _sentence(result: Comparison) -> str:
    old, new, tasks = result.baseline, result.challenger, count(result.tasks, "task")
    if result.mock:
        return f"Mock run: {new} against {old} is scripted, so there is no verdict."
    if result.difference is None:
        return f"No evidence: {new} and {old} have no scored task in common."
    tally = (
        f"won {result.wins}, tied {result.ties}, lost {result.losses}; {p_text(result.p_value)}"
        + f", corrected for {result.comparisons} comparisons" * (result.comparisons > 1)
    )
    side = "above" if result.difference > 0 else "below"
    gap = f"{points(abs(result.difference), sign='')} points {side}"
    facts = f"{new} scored {gap if result.difference else 'the same as'} {old} on {tasks} ({tally})"
    if result.verdict != "no_evidence":
        return f"{result.verdict.capitalize()}: {facts}."
    advice = f"about {count(result.more_tasks or 0, 'more task')}"
    if result.runs_per_task:
        advice += f", or {result.runs_per_task} runs of each task,"
    if abs(result.difference) <= TIE:
        advice += f" would show a gain of {_GAIN_WORTH_FINDING * 100:.0f} points, if there is one"
    else:
        advice += " would settle a difference of this size"
    if result.tasks < (fewest := fewest_tasks(ALPHA / result.comparisons)):
        advice = f"fewer than {fewest} tasks can never give a verdict, and {advice}"
    return f"No evidence: {facts}; {advice}."
