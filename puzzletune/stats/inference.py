"""The statistical methods. Each takes one value per task, and none draws random numbers."""

import math
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np
from scipy.special import betaincinv, ndtr, ndtri

ALPHA = 0.05
TIE = 0.01
"""A task on which the arms' mean scores are this close is a tie."""

Interval = tuple[float, float]

_GRID = 840
"""Sizes become whole numbers up to this, which keeps every fraction up to eighths as it is."""
_MOST_EXACT = 300
FINE_MARGIN = 1.4
"""The factor on the p-value of fractions and costs. Passes and fails can add up to few totals,
which keeps an exact test well under ALPHA; finer values would leave it no room at all."""


def mean_interval(values: Sequence[float], alpha: float = ALPHA) -> Interval:
    """The interval of the mean of values from 0 to 1. On zeros and ones it is Clopper-Pearson."""
    return _lower_limit(values, alpha), 1 - _lower_limit([1 - value for value in values], alpha)


def _lower_limit(values: Sequence[float], alpha: float) -> float:
    """The mean's lower limit, with one unseen task at 0, so that equal values never give a point.

    The mean under uniformly random weights is taken as a beta with the same two moments.
    """
    count = len(values) + 1
    mean = math.fsum(values) / count
    variance = (math.fsum(value * value for value in values) / count - mean * mean) / (count + 1)
    if variance < 1e-18:
        return 0.0
    size = mean * (1 - mean) / variance - 1
    return float(betaincinv(mean * size, (1 - mean) * size, alpha / 2))


def sign_flip_p(gains: Sequence[float]) -> float:
    """The chance of a total this far from zero, if each gain could as well have been a loss."""
    largest = max(map(abs, gains), default=0.0)
    steps = [step for gain in gains if gain and (step := round(gain / largest * _GRID))]
    if not sum(steps):
        return 1.0
    if len(steps) > _MOST_EXACT:
        return float(2 * ndtr(-abs(sum(steps)) / math.hypot(*steps)))
    unit = math.gcd(*steps)
    lighter_side = min(sum(s for s in steps if s > 0), -sum(s for s in steps if s < 0))
    return _two_tails(tuple(sorted(abs(step) // unit for step in steps)), lighter_side // unit)


@lru_cache(maxsize=1024)
def _two_tails(sizes: tuple[int, ...], most: int) -> float:
    """Twice the chance that a random subset of `sizes` adds up to `most` or less."""
    ways = np.zeros(most + 1)
    ways[0] = 1
    for size in sizes:
        ways[size:] += ways[:-size].copy()
    return min(1.0, float(ways.sum()) / 2 ** (len(sizes) - 1))


def with_margin(p_value: float, values: Iterable[float]) -> float:
    """The p-value that counts, given the values of the runs that were tested."""
    return p_value if set(values) <= {0, 1} else min(1.0, p_value * FINE_MARGIN)


def difference_interval(gains: Sequence[float], p_value: float, alpha: float = ALPHA) -> Interval:
    """The interval of the mean of gains from -1 to 1. It leaves out 0 just when p < `alpha`."""
    low, high = (2 * limit - 1 for limit in mean_interval([(g + 1) / 2 for g in gains], alpha))
    mean = math.fsum(gains) / max(1, len(gains))
    low, high = agreeing_with_test((low, high), mean, p_value, alpha)
    return max(-1.0, low), min(1.0, high)


def agreeing_with_test(interval: Interval, mean: float, p_value: float, alpha: float) -> Interval:
    """The interval, with Miettinen's limit on one side if it and the test disagree about zero."""
    low, high = interval
    if (low > 0 or high < 0) == (p_value < alpha):
        return interval
    limit = mean * (1 - z_score(alpha) / max(z_score(p_value), 1e-9))
    return (limit, high) if mean > 0 else (low, limit)


def sample_variance(values: Sequence[float]) -> float:
    mean = math.fsum(values) / len(values)
    return math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1)


def z_score(two_sided_p: float) -> float:
    return float(-ndtri(two_sided_p / 2))


def fewest_tasks(alpha: float = ALPHA) -> int:
    """The fewest tasks that can give a verdict. With fewer, winning all is too likely by chance."""
    return math.floor(math.log2(2 / alpha)) + 1


def pass_at_k(runs: int, passed: int, k: int) -> float:
    """The unbiased estimate of the chance that at least one of k runs passes."""
    return 1 - pass_all_k(runs, runs - passed, k)


def pass_all_k(runs: int, passed: int, k: int) -> float:
    """The unbiased estimate of the chance that all of k runs pass: pass^k."""
    return math.comb(passed, k) / math.comb(runs, k)
