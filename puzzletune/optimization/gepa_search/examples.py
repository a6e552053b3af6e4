"""Rules that show a training task with its label.

An example costs no model call, and often teaches a classifier more than advice does. It is measured
like any other rule, on other tasks than its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from puzzletune.core.examples import example_in, example_line
from puzzletune.core.task import Task

_LONGEST_EXAMPLE = 500
_FEWEST_TASKS = 20
"""An example's task leaves the search, which a small training set cannot afford."""


class Examples:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._spare = len(tasks) - _FEWEST_TASKS
        by_key = defaultdict[str, set[str]](set)
        for task in tasks:
            by_key[task.duplicate_key or task.statement].add(task.name)
        self._copies = {t.statement: by_key[t.duplicate_key or t.statement] for t in tasks}

    def answered_by(self, lines: Iterable[str]) -> set[str]:
        """The tasks that these lines show, and their copies."""
        examples = filter(None, map(example_in, lines))
        return set[str]().union(*(self._copies.get(example.user, ()) for example in examples))

    def of(self, task: Task, shown: set[str], planned: Iterable[str]) -> str | None:
        """None if the task is `shown` already, is about to run, or cannot be spared."""
        copies = self._copies.get(task.statement, set())
        if not (copies and task.label) or task.images or len(task.statement) > _LONGEST_EXAMPLE:
            return None
        if (
            task.name in shown
            or not copies.isdisjoint(planned)
            or len(shown | copies) > self._spare
        ):
            return None
        return example_line(task.statement, task.label)
