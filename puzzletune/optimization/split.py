"""Which tasks the search may see, and which are kept for the final test."""

import random
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime

from puzzletune.config.schema import Settings
from puzzletune.config.search import SplitSettings
from puzzletune.core.errors import InputError
from puzzletune.core.task import Task
from puzzletune.store.batch import TaskEntry
from puzzletune.tasks.names import read_names
from puzzletune.tasks.select import select_tasks
from puzzletune.tasks.settings import SelectionSettings

_SMALLEST_TEST = 2


@dataclass(frozen=True)
class Split:
    train: Sequence[Task]
    test: Sequence[Task]

    def names(self) -> dict[str, list[str]]:
        return {"train": [t.name for t in self.train], "test": [t.name for t in self.test]}

    def only(self, usable: Sequence[Task]) -> "Split":
        train, test = (
            [task for task in side if task in usable] for side in (self.train, self.test)
        )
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
    seen = {_unit(task, settings.split_by_family) for task in train}
    if shared := [task.name for task in test if _unit(task, settings.split_by_family) in seen]:
        what = "share a family with" if settings.split_by_family else "overlap with"
        raise InputError(
            f"These test tasks {what} the training tasks: {', '.join(shared)}. "
            "Keep each on one side, or the test proves nothing."
        )
    if settings.split_by_date:
        raise InputError(
            "--split-by-date chooses the split itself. Drop it, or --train and --test."
        )
    return Split(train, test)


def random_split(tasks: Sequence[Task], settings: SplitSettings, seed: int) -> Split:
    """With too few tasks for a test, all are for training."""
    units = defaultdict(list)
    for task in tasks:
        units[_unit(task, settings.split_by_family)].append(task.name)
    groups = list(units.values())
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


def _unit(task: Task, by_family: bool) -> str:
    """What must stay on one side. Copies of one puzzle under two names are one unit."""
    return task.family if by_family and task.family else TaskEntry.of(task).files_digest


def choose_split(settings: Settings, usable: Callable[[Sequence[Task]], list[Task]]) -> Split:
    """`usable` leaves out the tasks that the model cannot try."""
    if listed := listed_split(settings.split, settings.selection):
        return listed.only(usable([*listed.train, *listed.test]))
    tasks = usable(select_tasks(settings.selection))
    return random_split(tasks, settings.split, settings.selection.seed)
