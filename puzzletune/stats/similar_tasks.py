"""Whether an arm scores higher on tasks like those that were run."""

import math
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from statistics import fmean

from puzzletune.stats.inference import (
    ALPHA,
    TIE,
    Interval,
    difference_interval,
    mean_interval,
    sign_flip_p,
    with_margin,
)
from puzzletune.stats.these_tasks import ScoreVerdict, equal_runs, values_in, verdict_of

Runs = Mapping[str, tuple[Sequence[float], Sequence[float]]]
"""By task, the scores of the baseline's runs and of the challenger's."""


def gain_of(old: Sequence[float], new: Sequence[float]) -> float:
    return round(fmean(new) - fmean(old), 12)


def similar_tasks_verdict(
    runs: Runs, comparisons: int, at_worst: Runs, groups: Mapping[str, str]
) -> ScoreVerdict:
    """The verdict on tasks like these. It must also hold on `at_worst`, if that is given.

    `groups` names the group of each task that has one. A group's gains stand or fall together.
    """
    alpha = ALPHA / comparisons
    totals = _by_group({task: gain_of(*pair) for task, pair in runs.items()}, groups)
    gain = sum(totals)
    p_value = max((_p_value(view, gain, groups) for view in (runs, at_worst) if view), default=1.0)
    # The interval's method takes values up to 1, so the totals are scaled down and back.
    largest = max(Counter(groups.get(task, task) for task in runs).values(), default=1)
    scale = largest * len(totals) / len(runs) if runs else 1
    low, high = difference_interval([total / largest for total in totals], p_value, alpha)
    return ScoreVerdict(
        verdict=verdict_of(gain, p_value, alpha),
        interval=(max(-1.0, low * scale), min(1.0, high * scale)),
        p_value=min(1.0, p_value * comparisons),
    )


def rate_interval(rates: Mapping[str, float], groups: Mapping[str, str]) -> Interval:
    """The interval of the tasks' mean rate. A group narrows it only as much as one task."""
    means = group_means(rates, groups)
    shift = fmean(rates.values()) - fmean(means)
    low, high = mean_interval(means)
    return max(0.0, low + shift), min(1.0, high + shift)


def group_means(values: Mapping[str, float], groups: Mapping[str, str]) -> list[float]:
    """The mean of each group's tasks. A task that is in no group is a group by itself."""
    sizes = _by_group(dict.fromkeys(values, 1), groups)
    return [total / size for total, size in zip(_by_group(values, groups), sizes, strict=True)]


def _by_group(gains: Mapping[str, float], groups: Mapping[str, str]) -> list[float]:
    members = defaultdict(list)
    for task, gain in gains.items():
        members[groups.get(task, task)].append(gain)
    return list(map(math.fsum, members.values()))


def _p_value(runs: Runs, total_gain: float, groups: Mapping[str, str]) -> float:
    """The larger p-value of two tests: on all runs, and on equally many runs of each arm.

    Near a rate of 0, the arm with more runs wins most tasks by a little and loses a few by a
    lot, even if the arms are the same. With equal runs, a gain is as likely as its opposite.
    """
    views = set()
    for pairs in (runs.values(), equal_runs(runs.values())):
        gains = {task: gain_of(*pair) for task, pair in zip(runs, pairs, strict=True)}
        views.add(tuple(_by_group({t: g for t, g in gains.items() if abs(g) > TIE}, groups)))
    if any(sum(view) * total_gain <= 0 for view in views):
        return 1.0
    return with_margin(max(map(sign_flip_p, views)), values_in(runs.values()))
