"""Whether an arm scores higher, or costs less, on the very tasks that were run."""

import math
from collections.abc import Iterator, Sequence
from statistics import fmean
from typing import Literal

from scipy.special import stdtrit

from puzzletune.core.records import Stored
from puzzletune.stats.inference import (
    ALPHA,
    FINE_MARGIN,
    Interval,
    agreeing_with_test,
    sample_variance,
    with_margin,
    z_score,
)
from puzzletune.stats.permutation import Pairs, shuffle_p, shuffle_variance

Verdict = Literal["improved", "worse", "no_evidence"]

_LARGEST_COST_RATIO = 100


class ScoreVerdict(Stored):
    verdict: Verdict = "no_evidence"
    interval: Interval = (-1.0, 1.0)
    """For the mean gain that endless runs of these same tasks would show."""
    p_value: float = 1.0


class CostVerdict(Stored):
    """Whether an arm costs less. The figures are None if a cost is unknown or the baseline free."""

    verdict: Verdict = "no_evidence"
    """`improved` means cheaper."""
    interval: Interval | None = None
    """For `change`."""
    p_value: float = 1.0
    change: float | None = None
    """As a share of the baseline's cost: -0.4 is 40% cheaper."""
    baseline_usd: float | None = None
    challenger_usd: float | None = None
    """Like `baseline_usd`, the mean over tasks of a rollout's cost."""


def score_verdict(pairs: Pairs, comparisons: int = 1, at_worst: Pairs = ()) -> ScoreVerdict:
    """The verdict on these tasks. It must also hold on `at_worst`, if that is given."""
    if not pairs:
        return ScoreVerdict()
    alpha = ALPHA / comparisons
    gain = round(fmean(fmean(new) - fmean(old) for old, new in pairs), 12)
    p_value = max(_p_value(view, gain) for view in (pairs, at_worst) if view)
    z, runs = z_score(alpha), fmean(min(map(len, pair)) for pair in pairs)
    # The last term allows for changed runs that were not seen, so equal runs never give a point.
    margin = (
        z * math.sqrt(sum(_gain_variance(*pair) for pair in pairs) + (z / runs) ** 2) / len(pairs)
    )
    low, high = agreeing_with_test((gain - margin, gain + margin), gain, p_value, alpha)
    return ScoreVerdict(
        verdict=verdict_of(gain, p_value, alpha),
        interval=(max(-1.0, low), min(1.0, high)),
        p_value=min(1.0, p_value * comparisons),
    )


def cost_verdict(pairs: Pairs, comparisons: int = 1) -> CostVerdict:
    if not any(any(old) for old, _ in pairs):
        return CostVerdict()
    alpha = ALPHA / comparisons
    before, after = (fmean(fmean(pair[side]) for pair in pairs) for side in (0, 1))
    ratio = after / before
    change = round(ratio - 1, 12)
    p_value = _p_value(pairs, change)
    # With the challenger's costs scaled to the baseline's, what spread is left is chance.
    level = [(old, [cost / ratio for cost in new]) for old, new in pairs] if ratio else pairs
    margin = _margin(level, alpha / FINE_MARGIN) / len(pairs) / before
    factor = math.exp(min(margin, math.log(_LARGEST_COST_RATIO)))
    limits = round(ratio / factor - 1, 12), round(ratio * factor - 1, 12)
    low, high = agreeing_with_test(limits, change, p_value, alpha)
    return CostVerdict(
        verdict=verdict_of(-change, p_value, alpha),
        interval=(max(-1.0, low), min(_LARGEST_COST_RATIO * max(1, ratio) - 1, high)),
        p_value=min(1.0, p_value * comparisons),
        change=change,
        baseline_usd=before,
        challenger_usd=after,
    )


def verdict_of(gain: float, p_value: float, alpha: float) -> Verdict:
    if p_value >= alpha:
        return "no_evidence"
    return "improved" if gain > 0 else "worse"


def equal_runs(pairs: Pairs) -> Pairs:
    return [(old[: len(new)], new[: len(old)]) for old, new in pairs]


def values_in(pairs: Pairs) -> Iterator[float]:
    return (value for pair in pairs for runs in pair for value in runs)


def _views(pairs: Pairs) -> list[Pairs]:
    """All runs and, if their numbers differ, equally many of each arm.

    A shuffle takes its spread mostly from the arm with more runs. If that arm is the steadier
    one, the test on all runs alone would mistake the other's noise for a difference.
    """
    uneven = any(len(old) != len(new) for old, new in pairs)
    return [pairs, equal_runs(pairs)] if uneven else [pairs]


def _p_value(pairs: Pairs, difference: float) -> float:
    if not difference:
        return 1.0
    p_value = max(shuffle_p(view, difference > 0) for view in _views(pairs))
    return with_margin(p_value, values_in(pairs))


def _margin(pairs: Pairs, alpha: float) -> float:
    """The margin of error of the total difference, by Student's t.

    A few costly tasks give most of the spread, so the degrees of freedom are Satterthwaite's.
    """
    variances = [max(map(shuffle_variance, _views([pair]))) for pair in pairs]
    freedoms = [max(1, 2 * min(map(len, pair)) - 2) for pair in pairs]
    doubt = sum(v * v / freedom for v, freedom in zip(variances, freedoms, strict=True))
    if not doubt:
        return 0.0
    return float(stdtrit(sum(variances) ** 2 / doubt, 1 - alpha / 2)) * math.sqrt(sum(variances))


def _gain_variance(old: Sequence[float], new: Sequence[float]) -> float:
    """The variance of a task's gain. With a single run, the arms' difference counts as spread."""
    if min(len(old), len(new)) < 2:
        return max(map(shuffle_variance, _views([(old, new)])))
    return sample_variance(old) / len(old) + sample_variance(new) / len(new)
