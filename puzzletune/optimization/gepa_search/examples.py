"""Rules that show a training task with its label.

An example costs no model call, and often teaches a classifier more than advice does. It is measured
like any other rule, on other tasks than its own.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from puzzletune.core.examples import example_line
from puzzletune.core.task import Task

_LONGEST_EXAMPLE = 500
_FEWEST_TASKS = 20
"""An example's task leaves the search, which a small training set cannot afford."""


class Examples:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._spare = len(tasks) - _FEWEST_TASKS
        self._texts: dict[str, str] = {}
        self._answered: defaultdict[str, set[str]] = defaultdict(set)
        copies = defaultdict[str, set[str]](set)
        for task in tasks:
            copies[task.duplicate_key or task.statement].add(task.name)
        for task in tasks:
            if task.label and len(task.statement) <= _LONGEST_EXAMPLE and not task.images:
                text = example_line(task.statement, task.label)
                self._texts[task.name] = text
                if task.name not in self._answered[text]:
                    self._answered[text] |= copies[task.duplicate_key or task.statement]

    def answered_by(self, lines: Iterable[str]) -> set[str]:
        """The tasks that these lines show, and their copies."""
        return set[str]().union(*(self._answered.get(line, ()) for line in lines))

    def of(self, task: Task, shown: set[str], planned: Iterable[str]) -> str | None:
        """None if the task is `shown` already, is about to run, or cannot be spared."""
        text = self._texts.get(task.name)
        if not text or task.name in shown or not self._answered[text].isdisjoint(planned):
            return None
        return text if len(shown | self._answered[text]) <= self._spare else None
