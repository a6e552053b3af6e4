"""Rules that show a training task with its label.

An example often teaches a classifier more than advice does. It is measured like any other rule, on
other tasks than its own.
"""

from collections.abc import Collection, Iterable, Sequence

from puzzletune.core.task import Task

_LONGEST_EXAMPLE = 500
_FEWEST_TASKS = 20
"""An example's task leaves the search, which a small training set cannot afford."""


class Examples:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._tasks = tasks
        self.texts = {
            task.name: f'Example: "{" ".join(task.statement.split())}" Answer: {task.label}'
            for task in tasks
            if task.label and len(task.statement) <= _LONGEST_EXAMPLE and not task.images
        }
        """The rule for each task that can be an example."""
        self._by_text = {self.texts[task.name]: task for task in tasks if task.name in self.texts}

    def answered_by(self, lines: Iterable[str]) -> set[str]:
        """The tasks that these lines show, and their copies."""
        keys = {self._by_text[line].duplicate_key for line in lines if line in self._by_text}
        return {task.name for task in self._tasks if task.duplicate_key in keys} if keys else set()

    def can_spare(self, answered: Collection[str]) -> bool:
        return len(self._tasks) - len(answered) >= _FEWEST_TASKS
