"""Which tasks the search may see, and which are kept for the final test."""

import random
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from itertools import accumulate
from typing import NamedTuple

from puzzletune.config.schema import Settings
from puzzletune.config.search import SplitSettings
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.tasks.groups import groups_of, marks_of
from puzzletune.tasks.names import read_names
from puzzletune.tasks.select import select_tasks
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.text.console import say
from puzzletune.text.digest import digest
from puzzletune.text.wording import count, shorten

_SMALLEST_TEST = 2
MOST_TEST_ROWS = 500
"""Unless --test-fraction says otherwise. So many can show a gain of about five points."""
MOST_TRAINING_ROWS = 5000
"""A search learns from its rollouts, so rows that it will never try only slow it."""


class StoredSplit(NamedTuple):
    """The split that a job began with."""

    train: Sequence[str]
    test: Sequence[str]
    drawn_from: str | None
    """A digest of the tasks and settings that it was made from. None if that was not stored."""


@dataclass(frozen=True)
class Split:
    train: Sequence[Task]
    test: Sequence[Task]
    drawn_from: str | None = field(default=None, compare=False, kw_only=True)

    def names(self) -> dict[str, list[str]]:
        return {"train": [t.name for t in self.train], "test": [t.name for t in self.test]}

    @property
    def untested_labels(self) -> list[str]:
        """The labels that only training rows have."""
        train, test = ({t.label for t in side if t.label} for side in (self.train, self.test))
        return sorted(train - test)

    def only(self, usable: Sequence[Task]) -> "Split":
        kept = {task.name for task in usable}
        train, test = ([t for t in side if t.name in kept] for side in (self.train, self.test))
        if not train:
            raise InputError("No training task is left. Add one that the model can try.")
        return Split(train, test)


def choose_split(
    settings: Settings,
    usable: Callable[[Sequence[Task]], list[Task]],
    quoted: Callable[[Sequence[Task]], Collection[str]] = lambda tasks: (),
    begun: StoredSplit | None = None,
) -> Split:
    """`usable` leaves out the tasks that the model cannot try, and `quoted` names those that the
    baseline gives away. A table's job that has `begun` keeps its split.
    """
    asked, selection = settings.split, settings.selection
    if listed := listed_split(asked, selection):
        listed = listed.only(usable([*listed.train, *listed.test]))
        tasks = [*listed.train, *listed.test]
    else:
        tasks = usable(select_tasks(selection))
    size, ways = held_out_rows(settings, len(tasks)), (asked.split_by_family, asked.split_by_date)
    how = listed.names() if listed else [asked.test_fraction, size, *ways, selection.seed]
    drawn_from = digest({"how": how, "tasks": [[task.name, task.group] for task in tasks]})
    if begun and selection.is_table and (kept := _begun_with(begun, tasks, drawn_from, listed)):
        split = kept
    elif listed:
        split = _without_copies_of_the_test(listed)
    else:
        split = _drawn(tasks, settings, quoted)
    return replace(split, drawn_from=drawn_from)


def _begun_with(
    stored: StoredSplit, tasks: Sequence[Task], drawn_from: str, listed: Split | None
) -> Split | None:
    """The stored split, unless the user has since asked for another, which the plan refuses."""
    by_name = {task.name: task for task in tasks}
    if not by_name.keys() >= {*stored.train, *stored.test}:
        return None
    kept = Split(*([by_name[name] for name in side] for side in (stored.train, stored.test)))
    if stored.drawn_from:
        return kept if stored.drawn_from == drawn_from else None
    if listed:
        return kept if kept == listed else None
    if len(kept.train) < min(MOST_TRAINING_ROWS, len(tasks) - len(kept.test)):
        return None
    say("The job keeps the split that it began with. For another split, choose a new --out.")
    return kept


def listed_split(settings: SplitSettings, selection: SelectionSettings) -> Split | None:
    """The split of --train and --test. Given only one, the other side is all other tasks."""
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
    seen = {mark for task in train for mark in marks_of(task, settings.split_by_family)}
    if shared := [t.name for t in test if seen.intersection(marks_of(t, settings.split_by_family))]:
        what = "share a family with" if settings.split_by_family else "overlap with"
        what += ", or share a group with," * any(task.group for task in test)
        raise InputError(
            f"These test tasks {what} the training tasks: {', '.join(shared):.500}. "
            "Keep each on one side, or the test proves nothing."
        )
    if settings.split_by_date:
        raise InputError(
            "--split-by-date chooses the split itself. Drop it, or --train and --test."
        )
    return Split(train, test)


def _without_copies_of_the_test(split: Split) -> Split:
    """The test stays as the user listed it, so its near copies leave the training tasks."""
    tested = {task.name for task in split.test}
    groups = groups_of([*split.train, *split.test], by_family=False)
    copies = {name for group in groups if not tested.isdisjoint(group) for name in group}
    if left_out := [task.name for task in split.train if task.name in copies]:
        say(
            f"The search does without {count(len(left_out), 'training row')} that nearly copy a "
            f"test row: {shorten(', '.join(left_out), 300)}."
        )
    return split.only([*(task for task in split.train if task.name not in copies), *split.test])


def _drawn(
    tasks: Sequence[Task], settings: Settings, quoted: Callable[[Sequence[Task]], Collection[str]]
) -> Split:
    """Of a large table, only the rows that will be used are drawn and compared."""
    asked, seed, everything = settings.split, settings.selection.seed, len(tasks)
    if settings.selection.is_table:
        test_size = held_out_rows(settings, everything)
        tasks = sample(tasks, test_size + MOST_TRAINING_ROWS, seed)
        asked = asked.model_copy(update={"test_fraction": test_size / len(tasks)})
    split = random_split(tasks, asked, seed, quoted(tasks))
    if len(tasks) < everything:
        rest = everything - len(split.test)
        say(f"The search draws on {len(split.train):,} of the {rest:,} training rows.")
    return split


def held_out_rows(settings: Settings, rows: int) -> int:
    """How many of a table's rows are for the test."""
    fraction = settings.split.test_fraction
    unasked = fraction == SplitSettings().test_fraction and "test_fraction" not in settings.given
    return min(round(fraction * rows), MOST_TEST_ROWS if unasked else rows)


def sample(tasks: Sequence[Task], size: int, seed: int) -> list[Task]:
    """At most `size` of the tasks, in their order."""
    chosen = random.Random(f"sample {seed}").sample(range(len(tasks)), min(size, len(tasks)))
    return [tasks[index] for index in sorted(chosen)]


def random_split(
    tasks: Sequence[Task], settings: SplitSettings, seed: int, seen: Collection[str] = ()
) -> Split:
    """The tasks named in `seen` are for training. With too few tasks for a test, all are."""
    groups = groups_of(tasks, settings.split_by_family)
    unseen = [group for group in groups if not any(name in seen for name in group)]
    size = round(settings.test_fraction * len(tasks))
    chosen = drawn_groups(unseen, tasks, size, settings, seed)[: len(groups) - 1]
    held_out = {name for group in chosen for name in group}
    if len(held_out) < _SMALLEST_TEST:
        held_out.clear()
    return Split(
        train=[task for task in tasks if task.name not in held_out],
        test=[task for task in tasks if task.name in held_out],
    )


def drawn_groups(
    groups: Sequence[list[str]],
    tasks: Sequence[Task],
    size: int,
    settings: SplitSettings,
    seed: int,
) -> list[list[str]]:
    """Random groups, or the latest ones, until they hold `size` tasks."""
    groups = list(groups)
    random.Random(f"split {seed}").shuffle(groups)
    if settings.split_by_date:
        dates = _dates(tasks)
        groups.sort(key=lambda group: min(dates[name] for name in group), reverse=True)
    sizes_before = accumulate(map(len, groups), initial=0)
    return [group for group, before in zip(groups, sizes_before, strict=False) if before < size]


def _dates(tasks: Sequence[Task]) -> dict[str, datetime]:
    if undated := [task.name for task in tasks if not task.date]:
        raise InputError(
            f"--split-by-date needs a date on every task, and {', '.join(undated):.500} have none. "
            'In task.toml, write it under [metadata], such as date = "2025-03-14".'
        )
    return {task.name: task.date for task in tasks if task.date}
