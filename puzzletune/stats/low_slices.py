"""Whether a slice of the tasks scores lower than the others by more than chance.

Both tests take one score for each independent unit, and ask only whether it is below a mean. So
they hold for passes, for shares of several runs and for fractional scores alike.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from statistics import fmean

import numpy as np
from scipy.special import bdtrc, gammaln

_ROUNDING = 1e-9


def low_slice_p(slices: Mapping[str, Sequence[float]]) -> dict[str, float]:
    """The chance that each slice gets so many of the low scores. The slices share no task.

    This is Fisher's exact test, one-sided.
    """
    scores = [score for own in slices.values() for score in own]
    cut = fmean(scores) - _ROUNDING if scores else 0
    low = {name: sum(score < cut for score in own) for name, own in slices.items()}
    all_low = sum(low.values())
    return {name: _drawn(low[name], len(own), all_low, len(scores)) for name, own in slices.items()}


def _drawn(least: int, draws: int, marked: int, total: int) -> float:
    """The chance of `least` or more marked ones, in `draws` from `total` without replacement."""
    hits = np.arange(least, min(draws, marked) + 1)
    ways = _log_choices(marked, hits) + _log_choices(total - marked, draws - hits)
    return min(1.0, float(np.exp(ways - _log_choices(total, np.array(draws))).sum()))


def _log_choices(total: int, chosen: np.ndarray) -> np.ndarray:
    return np.asarray(gammaln(total + 1) - gammaln(chosen + 1) - gammaln(total - chosen + 1))


def low_field_p(units: Iterable[Mapping[str, float]]) -> dict[str, float]:
    """The chance that each field is so often among the low ones of its task.

    If fields are alike, that is a sum of unequal coin tosses. Its tail is no heavier than the
    binomial's, from one above the mean on (Hoeffding, 1956).
    """
    low, chances = Counter[str](), defaultdict(list)
    for scores in filter(None, units):
        cut = fmean(scores.values()) - _ROUNDING
        below = [name for name, score in scores.items() if score < cut]
        low.update(below)
        for name in scores if below else ():
            chances[name].append(len(below) / len(scores))
    return {
        name: float(bdtrc(low[name] - 1, len(own), fmean(own)))
        for name, own in chances.items()
        if low[name] >= math.fsum(own) + 1
    }
