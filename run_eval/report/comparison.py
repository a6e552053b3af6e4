"""Whether one arm is better than another, with the task as the unit."""

from collections import defaultdict
from collections.abc import Iterable
from statistics import fmean
from typing import Literal

from scipy import stats

from run_eval.records import Rollout, Stored

ALPHA = 0.05


class Comparison(Stored):
    baseline: str
    challenger: str
    tasks: int
    """How many tasks both arms have a score on. All figures are over these."""
    baseline_rate: float | None
    challenger_rate: float | None
    difference: float | None
    interval: tuple[float, float]
    p_value: float
    verdict: Literal["improved", "worse", "no_evidence"]
    sentence: str


def compare_arms(rollouts: Iterable[Rollout], baseline: str, challenger: str) -> Comparison:
    scores: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for rollout in rollouts:
        if rollout.score is not None:
            scores[rollout.arm][rollout.task].append(rollout.score)
    shared = sorted(scores[baseline].keys() & scores[challenger].keys())
    before, after = ([fmean(scores[arm][t]) for t in shared] for arm in (baseline, challenger))
    gains = [new - old for old, new in zip(before, after, strict=True)]
    wins, losses = sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains)
    p_value = stats.binomtest(wins, wins + losses).pvalue if wins + losses else 1.0
    difference = fmean(gains) if gains else None
    low, high = -1.0, 1.0
    if len(set(gains)) > 1:
        low, high = map(float, stats.ttest_1samp(gains, 0).confidence_interval(1 - ALPHA))
    verdict: Literal["improved", "worse", "no_evidence"] = "no_evidence"
    if p_value < ALPHA:
        verdict = "improved" if wins > losses else "worse"
    return Comparison(
        baseline=baseline,
        challenger=challenger,
        tasks=len(shared),
        baseline_rate=fmean(before) if shared else None,
        challenger_rate=fmean(after) if shared else None,
        difference=difference,
        interval=(max(-1.0, low), min(1.0, high)),
        p_value=p_value,
        verdict=verdict,
        sentence=f"{verdict.replace('_', ' ').capitalize()}: {challenger} won {wins} and lost "
        f"{losses} of {len(shared)} tasks against {baseline} (p = {p_value:.3f}).",
    )
