"""The candidates in a race, their rollouts under way, and the evidence from the finished ones."""

from collections import deque
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field

import dspy
import numpy as np

from puzzletune.core.task import Task
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.program import TrialProgram, metric, partial_credit_metric
from puzzletune.optimization.racing.task_picker import TaskPicker
from puzzletune.optimization.score_model import ScoreModel
from puzzletune.optimization.search import Search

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
class Member:
    index: int
    candidate: Candidate
    parts: tuple[Hashable, ...]
    program: TrialProgram
    parent: "Member | None"
    results: list[Result] = field(default_factory=list)


class CandidatePool:
    """Results are read in the order in which the rollouts were started, never as they come.

    So no decision depends on timing, and a resumed search decides as the first did. Starting
    more rollouts than there are workers keeps them all busy while the oldest is waited for.
    """

    def __init__(self, search: Search, baseline_parts: Iterable[Hashable] = ()) -> None:
        self.search = search
        self.score_model = ScoreModel()
        self.picker = TaskPicker(
            search.tasks, search.seed, weighted=not search.ablations.no_task_selection
        )
        self.members: list[Member] = []
        self.under_way: deque[tuple[Member, Task, int]] = deque()
        self._metric = metric if search.ablations.no_partial_credit else partial_credit_metric
        self.baseline = self.enter(search.baseline, baseline_parts, None)

    def enter(
        self, candidate: Candidate, parts: Iterable[Hashable], parent: Member | None
    ) -> Member:
        ordered = tuple(parts)
        program = TrialProgram(candidate, self.search.trials)
        index = self.score_model.add_candidate(ordered)
        self.members.append(Member(index, candidate, ordered, program, parent))
        return self.members[-1]

    def start(self, member: Member, rollouts: int = 1) -> None:
        """As many as the budget allows."""
        for _ in range(rollouts):
            if self.search.budget.left:
                task = self.picker.pick(member.index)
                run = self.search.trials.start_next(member.candidate, task)
                self.under_way.append((member, task, run))

    def read_oldest(self) -> None:
        member, task, run = self.under_way.popleft()
        with dspy.context(trace=None):
            prediction = member.program(task=task, run=run)
        if prediction.trial.unscored:
            if prediction.trial.refused:
                self.picker.remove(task)
            return
        marked = self._metric(dspy.Example(task=task), prediction)
        correct = bool(prediction.trial.rollout.correct)
        self.note(member, Result(task, marked.score, correct, marked.feedback))

    def note(self, member: Member, result: Result) -> None:
        member.results.append(result)
        self.score_model.observe(member.index, result.task.name, result.score)
        self.picker.observe(result.task, result.score)

    def make_room(self) -> None:
        workers = self.search.budget.parallel
        while len(self.under_way) >= workers + workers // 2:
            self.read_oldest()

    def read_all(self) -> None:
        while self.under_way:
            self.read_oldest()

    def winner(self, handicaps: Sequence[float] | None = None) -> Member:
        """The best shrunk estimate among those that were tried, less any handicap."""
        posterior = self.score_model.posterior
        estimates = posterior.mean - np.array(handicaps or 0)
        tried = [member for member in self.members if member.results] or [self.baseline]
        best = max(tried, key=lambda member: estimates[member.index])
        if handicaps is None and posterior.chance_better(best.index, 0) < _WORTH_TESTING:
            return self.baseline
        return best

    def publish(self, leader: Member) -> None:
        estimates = self.score_model.posterior.mean.clip(0, 1).round(4).tolist()
        for member in self.members:
            if entry := self.search.entries.get(member.candidate.id):
                entry.estimate = estimates[member.index]
        self.search.lead(leader.candidate, estimates[leader.index])
