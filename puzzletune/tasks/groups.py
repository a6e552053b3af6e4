"""The tasks that belong together: on one side of a split, and as one in a verdict."""

from collections import defaultdict
from collections.abc import Hashable, Sequence

from scipy.cluster.hierarchy import DisjointSet

from puzzletune.core.task import Task
from puzzletune.store.batch import TaskEntry
from puzzletune.tasks.near_copies import near_copies


def groups_of(tasks: Sequence[Task], by_family: bool) -> list[list[str]]:
    """The names of each group, in the order of the tasks."""
    marks = {task.name: marks_of(task, by_family) for task in tasks}
    rows = {task.name: task.question_and_key for task in tasks if task.question_and_key}
    for name, number in zip(rows, near_copies(list(rows.values())), strict=True):
        marks[name].append(number)
    linked = DisjointSet(mark for own in marks.values() for mark in own)
    for first, *others in marks.values():
        for mark in others:
            linked.merge(first, mark)
    groups = defaultdict(list)
    for name, own in marks.items():
        groups[linked[own[0]]].append(name)
    return list(groups.values())


def marks_of(task: Task, by_family: bool) -> list[Hashable]:
    """Tasks that share one belong together, as do copies of one puzzle under two names."""
    marks: list[Hashable] = [task.duplicate_key or TaskEntry.of(task).files_digest]
    if by_family and task.family:
        marks.append(("family", task.family))
    if task.group:
        marks.append(("group", task.group.casefold()))
    return marks
