"""Hands out rollouts, each of them once, within the budget."""

import threading
from collections import Counter
from concurrent.futures import Future

from puzzletune.core.model import Spend
from puzzletune.core.task import Task
from puzzletune.optimization.budget import Budget
from puzzletune.optimization.candidate import Candidate, TracedRollout
from puzzletune.optimization.source import RolloutSource


class RolloutPool:
    def __init__(self, source: RolloutSource, budget: Budget | None = None) -> None:
        self._source, self._budget = source, budget
        self._started: dict[str, dict[tuple[str, int], Future[TracedRollout]]] = {}
        self._runs: Counter[tuple[str, str]] = Counter()
        self._lock = threading.RLock()
        self.spend = Spend()
        """One entry for each rollout that has finished."""

    def __deepcopy__(self, memo: object) -> "RolloutPool":
        return self  # DSPy copies a program for each evaluation; the copies share this.

    def get(self, candidate: Candidate, task: Task, run: int) -> Future[TracedRollout]:
        """Asking twice for one run, as DSPy does when it is slow, gives the same rollout."""
        with self._lock:
            if self._budget and (task.name, run) not in self._started.get(candidate.id, {}):
                self._budget.spend()
            return self.start_committed(candidate, task, run)

    def start_committed(self, candidate: Candidate, task: Task, run: int) -> Future[TracedRollout]:
        """Starts a run that the budget has already counted."""
        with self._lock:
            started = self._started.setdefault(candidate.id, {})
            if (task.name, run) not in started:
                started[task.name, run] = self._source.start(candidate, task, run)
                started[task.name, run].add_done_callback(self._count)
                self._runs[candidate.id, task.name] = max(self.runs(candidate, task), run)
            return started[task.name, run]

    def _count(self, done: Future[TracedRollout]) -> None:
        if not (done.exception() or done.result().unscored):
            with self._lock:
                self.spend.add(done.result().rollout.cost_usd)

    def runs(self, candidate: Candidate, task: Task) -> int:
        return self._runs[candidate.id, task.name]

    def start_next(self, candidate: Candidate, task: Task) -> int:
        """Start a run that has not been asked for yet, and return its number."""
        with self._lock:
            run = self.runs(candidate, task) + 1
            self.get(candidate, task, run)
            return run

    def finished(self, candidate: Candidate) -> list[TracedRollout]:
        with self._lock:
            futures = list(self._started.get(candidate.id, {}).values())
        return [future.result() for future in futures if future.done() and not future.exception()]

    def wait(self) -> None:
        """What was started is being paid for, so let it finish."""
        for started in list(self._started.values()):
            for future in list(started.values()):
                future.result()
