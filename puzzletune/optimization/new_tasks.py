"""`--from` on tasks that have grown: the earlier ones keep their sides, and the new ones join."""

from collections.abc import Callable, Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from puzzletune.config.schema import Settings
from puzzletune.core.task import Task
from puzzletune.files.disk import read_record
from puzzletune.optimization.earlier import Earlier
from puzzletune.optimization.split import (
    MOST_TRAINING_ROWS,
    Split,
    drawn_groups,
    held_out_rows,
    sample,
)
from puzzletune.report.result import OptimizeResult
from puzzletune.store.batch import TaskEntry
from puzzletune.store.search import RESULT
from puzzletune.tasks.groups import groups_of
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.text.console import say
from puzzletune.text.wording import count

_FILTERS = ("family", "difficulty", "images", "include_unsuitable", "sample", "task")


def as_selected_before(settings: Settings, earlier: Earlier, source: Path) -> SelectionSettings:
    """Unless the user selects anew, a task that the earlier search passed over is not new."""
    selection = settings.selection
    if selection.tasks_from or _filters(dict(selection)):
        return selection
    stored = read_record(source / RESULT, OptimizeResult).settings
    filters = _filters(stored)
    if stored.get("tasks_from") or (stored.get("train") and stored.get("test")):
        filters["task"] = [*earlier.train, *earlier.test]
    if not filters:
        return selection
    flags = ", ".join(f"--{key.replace('_', '-')}" for key in filters)
    say(f"Tasks are selected as in {earlier.source} ({flags}). To take in others, select them.")
    return selection.model_copy(update=filters | {"seed": stored["seed"]})


def _filters(values: Mapping[str, Any]) -> dict[str, Any]:
    """The settings that select tasks and are not at their defaults."""
    usual = dict(SelectionSettings())
    return {key: values[key] for key in _FILTERS if values.get(key, usual[key]) != usual[key]}


def with_new_tasks(
    earlier: Earlier,
    split: Split,
    new: Sequence[Task],
    settings: Settings,
    quoted: Callable[[Sequence[Task]], Collection[str]],
) -> Earlier:
    """A new task that belongs with an earlier one takes that one's side. The rest are drawn."""
    seed, offered = settings.selection.seed, len(new)
    test_size = round(settings.split.test_fraction * offered)
    if settings.selection.is_table:
        test_size = held_out_rows(settings, offered)
        new = sample(new, test_size + MOST_TRAINING_ROWS, seed)
    tasks = [*split.train, *split.test, *new]
    given_away, trained, tested = set(quoted(tasks)), set(earlier.train), set(earlier.test)
    free, to_train, to_test = list[list[str]](), set[str](), set[str]()
    for group in groups_of(tasks, settings.split.split_by_family):
        if not tested.isdisjoint(group):
            to_test.update(group if trained.isdisjoint(group) else ())
        elif trained.isdisjoint(group) and given_away.isdisjoint(group):
            free.append(group)
        else:
            to_train.update(group)
    size = round(test_size / len(new) * sum(map(len, free)))
    drawn = drawn_groups(free, tasks, size, settings.split, seed)
    fresh = {name for group in drawn for name in group}
    to_train |= {name for group in free for name in group} - fresh
    train = {task.name: TaskEntry.of(task) for task in new if task.name in to_train}
    test = [task.name for task in new if task.name in to_test or task.name in fresh]
    unused = offered - len(train) - len(test)
    say(
        f"{count(offered, 'new task')}: {len(train):,} to train on, {len(test):,} for the test."
        + f" The other {unused:,} are not needed, or belong with both sides." * bool(unused)
    )
    update = {"train": earlier.train | train, "test": earlier.test + test, "fresh": sorted(fresh)}
    return earlier.model_copy(update=update)
