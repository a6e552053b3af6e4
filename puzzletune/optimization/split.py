"""Which tasks the search may see, and which are kept for the final test."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from scipy.cluster.hierarchy import DisjointSet

from puzzletune.config.schema import Settings
from puzzletune.config.search import SplitSettings
from puzzletune.core.console import say
from puzzletune.core.errors import InputError
from puzzletune.core.task import Task
from puzzletune.store.batch import TaskEntry
from puzzletune.tasks.names import read_names
from puzzletune.tasks.select import select_tasks
from puzzletune.tasks.settings import SelectionSettings

_SMALLEST_TEST = 2
MOST_TEST_ROWS = 500
"""Unless --test-fraction says otherwise. So many can show a gain of about five points."""
MOST_TRAINING_ROWS = 5000
"""A search learns from its rollouts, so rows that it will never try only slow it."""


@dataclass(frozen=True)
class Split:
    train: Sequence[Task]
    test: Sequence[Task]

    def names(self) -> dict[str, list[str]]:
        return {"train": [t.name for t in self.train], "test": [t.name for t in self.test]}

    def only(self, usable: Sequence[Task]) -> "Split":
        kept = {task.name for task in usable}
        train, test = ([t for t in side if t.name in kept] for side in (self.train, self.test))
        if not train:
            raise InputError("No training task is left. Add one that the model can try.")
        return Split(train, test)


def listed_split(settings: SplitSettings, selection: SelectionSettings) -> Split | None:
    """From --train and --test. Given one of them, the other side is every other selected task."""
    if not (settings.train or settings.test):
        return None
    train, test = (
        select_tasks(selection, read_names(path)) if path else None
        for path in (settings.train, settings.test)
    )
    if train is None or test is None:
        listed = {task.name for task in train or test or []}
        rest = [task for task in select_tasks(selection) if task.name not in listed]
        train, test = train or rest, test or rest
    if not train:
        raise InputError(f"{settings.test} leaves no task to train on. Take some out of it.")
    seen = {mark for task in train for mark in _marks(task, settings.split_by_family)}
    if shared := [t.name for t in test if seen.intersection(_marks(t, settings.split_by_family))]:
        what = "share a family with" if settings.split_by_family else "overlap with"
        raise InputError(
            f"These test tasks {what} the training tasks: {', '.join(shared):.500}. "
            "Keep each on one side, or the test proves nothing."
        )
    if settings.split_by_date:
        raise InputError(
            "--split-by-date chooses the split itself. Drop it, or --train and --test."
        )
    return Split(train, test)


def random_split(tasks: Sequence[Task], settings: SplitSettings, seed: int) -> Split:
    """With too few tasks for a test, all are for training."""
    groups = _groups(tasks, settings.split_by_family)
    random.Random(f"split {seed}").shuffle(groups)
    if settings.split_by_date:
        dates = _dates(tasks)
        groups.sort(key=lambda group: min(dates[name] for name in group), reverse=True)
    held_out: set[str] = set()
    for group in groups[:-1]:
        if len(held_out) < round(settings.test_fraction * len(tasks)):
            held_out.update(group)
    if len(held_out) < _SMALLEST_TEST:
        held_out.clear()
    return Split(
        train=[task for task in tasks if task.name not in held_out],
        test=[task for task in tasks if task.name in held_out],
    )


def _dates(tasks: Sequence[Task]) -> dict[str, datetime]:
    if undated := [task.name for task in tasks if not task.date]:
        raise InputError(
            f"--split-by-date needs a date on every task, and {', '.join(undated):.500} have none. "
            'In task.toml, write it under [metadata], such as date = "2025-03-14".'
        )
    return {task.name: task.date for task in tasks if task.date}


def _groups(tasks: Sequence[Task], by_family: bool) -> list[list[str]]:
    """The names that must stay on one side, in the order of the tasks."""
    marks = [_marks(task, by_family) for task in tasks]
    linked = DisjointSet(mark for own in marks for mark in own)
    for own in marks:
        linked.merge(own[0], own[-1])
    groups = defaultdict(list)
    for task, own in zip(tasks, marks, strict=True):
        groups[linked[own[0]]].append(task.name)
    return list(groups.values())


def _marks(task: Task, by_family: bool) -> list[str]:
    """Tasks that share one belong together, as do copies of one puzzle under two names."""
    marks = filter(None, [task.family if by_family else None, task.duplicate_key])
    return list(marks) or [TaskEntry.of(task).files_digest]


def choose_split(settings: Settings, usable: Callable[[Sequence[Task]], list[Task]]) -> Split:
    """`usable` leaves out the tasks that the model cannot try."""
    if listed := listed_split(settings.split, settings.selection):
        return listed.only(usable([*listed.train, *listed.test]))
    tasks, split = usable(select_tasks(settings.selection)), settings.split
    seed = settings.selection.seed
    if not settings.selection.is_table:
        return random_split(tasks, split, seed)
    if (
        split.test_fraction == SplitSettings().test_fraction
        and "test_fraction" not in settings.given
    ):
        fraction = min(split.test_fraction, MOST_TEST_ROWS / len(tasks))
        split = split.model_copy(update={"test_fraction": fraction})
    return _with_fewer_training_rows(random_split(tasks, split, seed), seed)


def _with_fewer_training_rows(split: Split, seed: int) -> Split:
    if len(split.train) <= MOST_TRAINING_ROWS:
        return split
    say(f"The search draws on {MOST_TRAINING_ROWS:,} of the {len(split.train):,} training rows.")
    chosen = random.Random(f"train {seed}").sample(range(len(split.train)), MOST_TRAINING_ROWS)
    return Split([split.train[index] for index in sorted(chosen)], split.test)
