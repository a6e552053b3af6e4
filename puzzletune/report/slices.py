"""Each arm's results on parts of the tasks: by label, scored field, family and difficulty."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import get_args

from puzzletune.core.records import Stored
from puzzletune.report.tags import SliceKind, Tagged
from puzzletune.stats.inference import ALPHA, Interval
from puzzletune.stats.low_slices import low_field_p, low_slice_p
from puzzletune.stats.similar_tasks import rate_interval

_Scores = dict[str, list[float]]
"""By task, the score of each run."""


class SliceFigures(Stored):
    tasks: int
    rollouts: int
    failed: int
    """Rollouts that did not pass; of a field, those in which it is wrong."""
    score: float
    """The mean over tasks of each task's mean score."""
    interval: Interval
    """For tasks like these. A task's runs count as one, and so do a group's tasks."""
    p_value: float
    """The chance of being this low if slices made no difference, corrected for all slices."""

    @property
    def stands_out(self) -> bool:
        return self.p_value < ALPHA


class Slice(Stored):
    by: SliceKind
    name: str
    tasks: int
    arms: dict[str, SliceFigures]
    """Without the arms that have no scored rollout in it."""


class WorstSlice(Stored):
    """The slice whose interval ends lowest: of those that stand out, or if none does, of all."""

    by: SliceKind
    name: str
    stands_out: bool
    figures: SliceFigures


class Confusion(Stored):
    """One cell of a confusion matrix."""

    key: str
    answer: str | None
    """None for rollouts that gave no label."""
    rollouts: int


def slices_of(tags: Sequence[Tagged], arms: Sequence[str], focus: str) -> list[Slice]:
    """All slices. In each kind, the weak spots of the arm `focus` come first, then its failures."""
    groups = {tag.rollout.task: tag.rollout.group for tag in tags if tag.rollout.group}
    tables = {by: _scores(tags, by) for by in get_args(SliceKind)}
    names = {by: sorted({n for own in table.values() for n in own}) for by, table in tables.items()}
    names = {by: own for by, own in names.items() if len(own) > 1}
    slices = []
    for by, own_names in names.items():
        table = tables[by]
        # Each kind gets an equal share of the risk, so that many families hide no weak label.
        looks = len(names) * sum(map(len, table.values()))
        chances = {arm: _chances(by, table[arm], groups) for arm in arms}
        found = [
            Slice(
                by=by,
                name=name,
                tasks=len({task for arm in arms for task in table[arm].get(name, ())}),
                arms={
                    arm: _figures(table[arm][name], groups, looks * chances[arm].get(name, 1))
                    for arm in arms
                    if name in table[arm]
                },
            )
            for name in own_names
        ]
        slices += sorted(found, key=lambda each: _rank(each.arms.get(focus)))
    return slices


def _rank(figures: SliceFigures | None) -> tuple[bool, int]:
    return (not figures.stands_out, -figures.failed) if figures else (True, 0)


def _scores(tags: Iterable[Tagged], by: SliceKind) -> defaultdict[str, dict[str, _Scores]]:
    """The scores of one kind of slice, by arm and slice."""
    table: defaultdict[str, dict[str, _Scores]] = defaultdict(dict)
    for tag in tags:
        if (rollout := tag.rollout).score is None:
            continue
        own = {tag.slices[by]: rollout.score} if by in tag.slices else {}
        for name, score in (tag.fields if by == "field" else own).items():
            table[rollout.arm].setdefault(name, {}).setdefault(rollout.task, []).append(score)
    return table


def _chances(
    by: SliceKind, slices: Mapping[str, _Scores], groups: Mapping[str, str]
) -> dict[str, float]:
    """Each slice's p-value. The unit is a task, or the tasks of one group in that slice."""
    by_slice: defaultdict[str, list[float]] = defaultdict(list)
    by_unit: defaultdict[str, dict[str, float]] = defaultdict(dict)
    for name, tasks in slices.items():
        units = defaultdict(list)
        for task, runs in tasks.items():
            units[groups.get(task, task)].append(fmean(runs))
        for unit, scores in units.items():
            by_unit[unit][name] = fmean(scores)
            by_slice[name].append(by_unit[unit][name])
    return low_field_p(by_unit.values()) if by == "field" else low_slice_p(by_slice)


def _figures(tasks: _Scores, groups: Mapping[str, str], p_value: float) -> SliceFigures:
    means = {task: fmean(runs) for task, runs in tasks.items()}
    return SliceFigures(
        tasks=len(tasks),
        rollouts=sum(map(len, tasks.values())),
        failed=sum(score < 1 for runs in tasks.values() for score in runs),
        score=fmean(means.values()),
        interval=rate_interval(means, groups),
        p_value=min(1.0, p_value),
    )


def worst_slices(slices: Sequence[Slice], arms: Collection[str]) -> dict[str, WorstSlice]:
    """Each arm's worst slice. An arm that fails in no slice has none."""

    def failing(arm: str) -> Iterator[WorstSlice]:
        for each in slices:
            if (own := each.arms.get(arm)) and own.failed:
                yield WorstSlice(by=each.by, name=each.name, stands_out=own.stands_out, figures=own)

    return {
        arm: min(found, key=lambda w: (not w.stands_out, w.figures.interval[1]))
        for arm in arms
        if (found := list(failing(arm)))
    }


def confusion_of(tags: Iterable[Tagged], arms: Sequence[str]) -> dict[str, list[Confusion]]:
    """The cells of each arm's confusion matrix that are not empty, the fullest first."""
    counts: dict[str, Counter[tuple[str, str | None]]] = {arm: Counter() for arm in arms}
    for tag in tags:
        if "label" in tag.slices and tag.rollout.score is not None:
            counts[tag.rollout.arm][tag.slices["label"], tag.label] += 1
    return {
        arm: [Confusion(key=key, answer=given, rollouts=n) for (key, given), n in own.most_common()]
        for arm, own in counts.items()
        if own
    }
