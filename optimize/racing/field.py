"""The candidates in a race, their rollouts under way, and the evidence from the finished ones."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import dspy
import numpy as np

from optimize.candidate import Candidate
from optimize.evidence import Evidence
from optimize.program import TrialProgram, metric, partial_credit_metric
from optimize.racing.task_picker import TaskPicker
from optimize.search import Search
from run_eval.tasks.base import Task

_WORTH_TESTING = 2 / 3
"""A leader less likely than this to beat the baseline is not worth a paid test."""


@dataclass(eq=False)
class Result:
    task: Task
    score: float
    correct: bool
    feedback: str
    shown: int = 0
    """How often reflection has seen it."""


@dataclass(eq=False)
class Entrant:
    index: int
    candidate: Candidate
    parts: tuple[Hashable, ...]
    program: TrialProgram
    parent: "Entrant | None"
    results: list[Result] = field(default_factory=list)


class Field:
    """Results are read in the order in which the rollouts were started, never as they come.

    So no decision depends on timing, and a resumed search decides as the first did. Starting
    more rollouts than there are workers keeps them all busy while the oldest is waited for.
    """

    def __init__(self, search: Search, baseline_parts: Iterable[Hashable] = ()) -> None:
        self.search = search
        self.evidence = Evidence()
        self.picker = TaskPicker(
            search.tasks, search.settings.seed, discerning=search.levers.telling_tasks
        )
        self.entrants: list[Entrant] = []
        self.under_way: deque[tuple[Entrant, Task, int]] = deque()
        self._metric = partial_credit_metric if search.levers.partial_credit else metric
        self.baseline = self.enter(search.baseline, baseline_parts, None)

    def enter(
        self, candidate: Candidate, parts: Iterable[Hashable], parent: Entrant | None
    ) -> Entrant:
        ordered = tuple(parts)
        program = TrialProgram(candidate, self.search.trials)
        index = self.evidence.add_candidate(ordered)
        self.entrants.append(Entrant(index, candidate, ordered, program, parent))
        return self.entrants[-1]

    def start(self, entrant: Entrant, rollouts: int = 1) -> None:
        """As many as the budget allows."""
        for _ in range(rollouts):
            if self.search.budget.left:
                task = self.picker.pick(entrant.index)
                run = self.search.trials.start_next(entrant.candidate, task)
                self.under_way.append((entrant, task, run))

    def read_oldest(self) -> None:
        entrant, task, run = self.under_way.popleft()
        with dspy.context(trace=None):
            prediction = entrant.program(task=task, run=run)
        marked = self._metric(dspy.Example(task=task), prediction)
        correct = bool(prediction.trial.rollout.correct)
        self.note(entrant, Result(task, marked.score, correct, marked.feedback))

    def note(self, entrant: Entrant, result: Result) -> None:
        entrant.results.append(result)
        self.evidence.observe(entrant.index, result.task.name, result.score)
        self.picker.observe(result.task, result.score)

    def make_room(self) -> None:
        workers = self.search.budget.parallel
        while len(self.under_way) >= workers + workers // 2:
            self.read_oldest()

    def read_all(self) -> None:
        while self.under_way:
            self.read_oldest()

    def winner(self, handicaps: Sequence[float] | None = None) -> Entrant:
        """The best shrunk estimate among those that were tried, less any handicap."""
        beliefs = self.evidence.beliefs
        estimates = beliefs.mean - np.array(handicaps or 0)
        tried = [entrant for entrant in self.entrants if entrant.results] or [self.baseline]
        best = max(tried, key=lambda entrant: estimates[entrant.index])
        if handicaps is None and beliefs.chance_better(best.index, 0) < _WORTH_TESTING:
            return self.baseline
        return best

    def publish(self, leader: Entrant) -> None:
        estimates = self.evidence.beliefs.mean.clip(0, 1).round(4).tolist()
        for entrant in self.entrants:
            if entry := self.search.entries.get(entrant.candidate.id):
                entry.estimate = estimates[entrant.index]
        self.search.lead(leader.candidate, estimates[leader.index])
