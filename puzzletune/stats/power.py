"""How large a gain a planned test could find, and how much more testing would settle one."""

import math
from collections.abc import Callable, Sequence
from itertools import count as counting
from statistics import fmean

import numpy as np
from scipy.special import ndtri

from puzzletune.core.records import Stored
from puzzletune.stats.inference import ALPHA, TIE, fewest_tasks, sample_variance, z_score
from puzzletune.stats.permutation import Pairs
from puzzletune.text.wording import count

GAIN_WORTH_FINDING = 0.1
_MOST_RUNS_ADVISED = 30
_POWER_Z = float(ndtri(0.8))
"""A test counts as finding a gain if it does so four times in five."""
_RUN_VARIANCE = 0.1
"""Assumed between the runs of one task, as when a task passes one time in nine."""
_LARGE_GAIN = 0.5


class DetectableGain(Stored):
    """The smallest gains that a test would find four times in five; None if it can find none."""

    tasks: int
    runs: int
    on_these_tasks: float | None
    on_tasks_like_these: float | None
    sentence: str


def detectable_gain(tasks: int, runs: int, challengers: int = 1) -> DetectableGain:
    """What a test could find. A gain is a share of tasks that go from never to always solved."""
    alpha = ALPHA / challengers
    narrow = _smallest(lambda gain: _found_on_these_tasks(gain, tasks, runs, alpha))
    wide = _smallest(lambda g: tasks_for_power(g, g * (1 - g) + _noise(g, runs), alpha) <= tasks)
    if wide and narrow:  # With one run the two tests are the same, and only the formulas differ.
        wide = max(wide, narrow)
    size = f"With {count(tasks, 'task')} and {count(runs, 'run')} of each, the test"
    if not tasks:
        sentence = "No task is held out for a test, so no gain can be shown."
    elif narrow is None:
        sentence = f"{size} can find no gain, however large."
    else:
        sentence = f"{size} is likely to find a gain of about {narrow * 100:.0f} points or more"
        sentence += " on these tasks" + (
            f"; a claim about tasks like them takes about {wide * 100:.0f} points."
            if wide
            else f"; a claim about tasks like them takes at least {fewest_tasks(alpha)} tasks."
        )
    if tasks and (narrow is None or narrow > _LARGE_GAIN):
        more_runs = next(
            n for n in counting(runs) if _found_on_these_tasks(_LARGE_GAIN, tasks, n, alpha)
        )
        more = next(
            n for n in counting(tasks) if _found_on_these_tasks(_LARGE_GAIN, n, runs, alpha)
        )
        needs = what_to_add(more - tasks, more_runs, copies=None)
        sentence += f" To find {_LARGE_GAIN * 100:.0f} points, it needs {needs}."
    return DetectableGain(
        tasks=tasks, runs=runs, on_these_tasks=narrow, on_tasks_like_these=wide, sentence=sentence
    )


def what_to_add(tasks: int, runs: int | None, *, copies: bool | None, unit: str = "task") -> str:
    """The advice on enlarging a test, by so many more `tasks` or else to so many `runs` of each.

    Runs that are `copies` add no evidence. Before a job that is not known, and `copies` is None.
    """
    advice = f"about {count(tasks, f'more {unit}')}"
    if copies:
        return f"{advice} (not more runs, which repeat the same replies)"
    if not runs:
        return advice
    condition = " if the model's replies vary" if copies is None else ""
    return f"{advice} or {runs} runs of each task{condition}"


def _smallest(found: Callable[[float], bool]) -> float | None:
    return next((points / 100 for points in range(1, 101) if found(points / 100)), None)


def _noise(gain: float, runs: int) -> float:
    """The variance that chance adds to a task's gain, averaged over changed and other tasks."""
    return (1 - gain) * 2 * _RUN_VARIANCE / runs


def _found_on_these_tasks(gain: float, tasks: int, runs: int, alpha: float) -> bool:
    """Whether the test is likely to find the gain, by the normal curve.

    A changed task adds 1 / (2 * runs - 1) to the shuffles' variance.
    """
    noise = tasks * _noise(gain, runs)
    by_chance = z_score(alpha) * math.sqrt(noise + tasks * gain / (2 * runs - 1))
    return tasks * gain - 1 / runs >= by_chance + _POWER_Z * math.sqrt(noise)


def tasks_for_power(mean: float, variance: float, alpha: float) -> int:
    """About how many tasks give a verdict four times in five, if gains are spread like this."""
    by_chance, as_observed = math.sqrt(variance + mean * mean), math.sqrt(variance)
    needed = ((z_score(alpha) * by_chance + _POWER_Z * as_observed) / mean) ** 2
    # No fewer than it takes to meet enough tasks on which the arms differ at all.
    return math.ceil(max(needed, fewest_tasks(alpha) * (by_chance / mean) ** 2) - 1e-9)


def more_tasks(gains: Sequence[float], alpha: float) -> int:
    mean, variance = abs(fmean(gains)), float(np.var(gains))
    if mean <= TIE:
        mean = GAIN_WORTH_FINDING
        variance = max(variance, mean * (1 - mean))
    return max(1, tasks_for_power(mean, variance, alpha) - len(gains))


def runs_per_task(pairs: Pairs, gains: Sequence[float], alpha: float) -> int | None:
    """How many runs of each task would settle it; None if none would, or if one run hides that."""
    runs = min(len(side) for pair in pairs for side in pair)
    if runs < 2 or abs(fmean(gains)) <= TIE:
        return None
    within = fmean(sum(map(sample_variance, pair)) for pair in pairs)
    between = max(0.0, float(np.var(gains)) - within / runs)
    for more in range(runs + 1, _MOST_RUNS_ADVISED + 1) if within else ():
        if tasks_for_power(fmean(gains), between + within / more, alpha) <= len(gains):
            return more
    return None
