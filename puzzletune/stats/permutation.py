"""The exact test that shuffles runs between two arms within each task."""

import math
from collections.abc import Collection, Sequence
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

Pairs = Collection[tuple[Sequence[float], Sequence[float]]]
"""For each task, the values of the baseline's runs and of the challenger's."""

_GRID = 120
"""Values become whole numbers up to this, so that their sums can be counted."""
_MOST_WORK = 4_000_000
"""Past this many array cells, the normal curve stands in for the exact distribution."""
_SMALLEST_P = 1e-12
"""Below this, the rounding of the Fourier transform would show."""


def shuffle_p(pairs: Pairs, rising: bool) -> float:
    """Twice the chance of a total gain this high (or low), if no run's arm made a difference.

    A task's gain is w * S plus a constant, where S is the sum of the challenger's values and
    w = 1/m + 1/n for m and n runs. A shuffle draws those n values from all m + n. Tasks are
    shuffled independently, so the total's distribution is the convolution of theirs.
    """
    tasks = _as_whole_numbers(pairs, 1 if rising else -1)
    if not tasks:
        return 1.0
    observed = sum(sum(values[-drawn:]) for values, drawn in tasks)
    ordered = [(tuple(sorted(values)), drawn) for values, drawn in tasks]
    tops = [sum(values[-drawn:]) for values, drawn in ordered]
    counting = max(len(v) * drawn * top for (v, drawn), top in zip(ordered, tops, strict=True))
    if max(counting, len(tasks) * sum(tops)) > _MOST_WORK:
        mean = sum(drawn * sum(values) / len(values) for values, drawn in tasks)
        deviation = math.sqrt(sum(_sum_variance(*task) for task in tasks))
        tail = float(ndtr((mean - observed + 0.5) / deviation))
    else:
        chances = np.zeros((len(tasks), 1 << sum(tops).bit_length()))
        for row, task, top in zip(chances, ordered, tops, strict=True):
            row[: top + 1] = _sum_chances(*task)
        tail = float(np.fft.irfft(np.fft.rfft(chances).prod(axis=0))[observed:].sum())
    return min(1.0, max(_SMALLEST_P, round(2 * tail, 13)))


def shuffle_variance(pairs: Pairs) -> float:
    """The variance of the total gain over all shuffles."""
    return sum(_weight(old, new) ** 2 * _sum_variance([*old, *new], len(new)) for old, new in pairs)


def _weight(old: Sequence[float], new: Sequence[float]) -> float:
    return 1 / len(old) + 1 / len(new)


def _as_whole_numbers(pairs: Pairs, sign: int) -> list[tuple[list[int], int]]:
    """Each task whose runs vary: its weighted values, the challenger's last, and their number.

    The rounding does not depend on which arm a value belongs to, so the test stays exact.
    """
    weighted = []
    for old, new in pairs:
        values = [sign * value for value in (*old, *new)]
        least, weight = min(values), _weight(old, new)
        if max(values) - least > 1e-12:
            weighted.append(([(value - least) * weight for value in values], len(new)))
    largest = max((max(values) for values, _ in weighted), default=1.0)
    tasks = [([round(v / largest * _GRID) for v in values], drawn) for values, drawn in weighted]
    unit = math.gcd(*(value for values, _ in tasks for value in values))
    return [([value // unit for value in values], drawn) for values, drawn in tasks if any(values)]


@lru_cache(maxsize=1024)
def _sum_chances(values: tuple[int, ...], drawn: int) -> NDArray[np.float64]:
    """The chance of each sum, when `drawn` of the sorted `values` are taken at random."""
    top = sum(values[-drawn:])
    ways = np.zeros((drawn + 1, top + 1))  # By how many values are taken, and by their sum.
    ways[0, 0] = 1
    for value in values:
        ways[1:, value:] += ways[:-1, : top + 1 - value].copy()
    chances: NDArray[np.float64] = ways[drawn] / ways[drawn].sum()
    return chances


def _sum_variance(values: Sequence[float], drawn: int) -> float:
    size = len(values)
    mean = sum(values) / size
    squares = sum((value - mean) ** 2 for value in values)
    return drawn * (size - drawn) * squares / (size * (size - 1))
