"""Chooses the task for a candidate's next rollout."""

import random
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from puzzletune.core.task import Task
from puzzletune.tasks.credit import NO_PROGRESS

_PRIOR_ROLLOUTS = 2
_PAIRED = 4
"""A task that others have tried gives a comparison on the same task."""
_FLOOR = 0.1
"""No task is given up: it may start to tell once the prompts are better."""


@dataclass
class _Moments:
    count: int = 0
    total: float = 0.0
    squares: float = 0.0

    def add(self, score: float) -> None:
        self.count, self.total = self.count + 1, self.total + score
        self.squares += score * score

    @property
    def scatter(self) -> float:
        return max(self.squares - self.total**2 / self.count, 0.0) if self.count else 0.0


class TaskPicker:
    """Prefers tasks whose scores vary. One that all pass, or all fail, tells nothing."""

    def __init__(self, tasks: Sequence[Task], seed: int, *, weighted: bool = True) -> None:
        self.tasks: list[Task] = []
        self._random, self._weighted = random.Random(seed), weighted
        self._own: dict[str, _Moments] = {}
        self._group: dict[str, _Moments] = {}
        self._all = _Moments()
        self._progress = False
        self._runs: Counter[tuple[int, str]] = Counter()
        self.add(tasks)

    def add(self, tasks: Sequence[Task]) -> None:
        """Until a task has scores of its own, those added with it stand in."""
        self.tasks += tasks
        self._own |= {task.name: _Moments() for task in tasks}
        self._group |= dict.fromkeys((task.name for task in tasks), _Moments())

    def remove(self, task: Task) -> None:
        """The last task stays: if the provider refuses them all, the job stops."""
        self.tasks = [other for other in self.tasks if other is not task] or self.tasks

    def observe(self, task: Task, score: float) -> None:
        for moments in (self._own[task.name], self._group[task.name], self._all):
            moments.add(score)
        self._progress |= score not in NO_PROGRESS

    @property
    def flat(self) -> bool:
        """Whether the scores so far are all the same, or all of rollouts that got nowhere."""
        return self._all.scatter < 1e-9 or not self._progress

    def pick(self, candidate: int) -> Task:
        fewest = min(self._runs[candidate, task.name] for task in self.tasks)
        choices = [task for task in self.tasks if self._runs[candidate, task.name] == fewest]
        weights = list(map(self._weight, choices)) if self._weighted and not self.flat else None
        task = self._random.choices(choices, weights)[0]
        self._runs[candidate, task.name] += 1
        return task

    def _weight(self, task: Task) -> float:
        own, group = self._own[task.name], self._group[task.name]
        overall = self._all.scatter / self._all.count
        usual = (group.scatter + overall) / (group.count + 1)
        variance = (own.scatter + _PRIOR_ROLLOUTS * usual) / (
            max(own.count - 1, 0) + _PRIOR_ROLLOUTS
        )
        return (variance + _FLOOR * overall) * (_PAIRED if own.count else 1)
