"""What a search knows: its rules, its candidates, their rollouts, and the estimates from them."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

import dspy
import numpy as np

from puzzletune.core.task import Task
from puzzletune.optimization.candidate import Candidate, Trial
from puzzletune.optimization.gepa_search.examples import Examples
from puzzletune.optimization.gepa_search.file_rules import FileRuleBook
from puzzletune.optimization.gepa_search.rule_model import Estimates, fit
from puzzletune.optimization.gepa_search.rules import RuleBook, RuleSet
from puzzletune.optimization.gepa_search.wording import similarities
from puzzletune.optimization.program import (
    FilesProgram,
    TrialProgram,
    metric,
    partial_credit_metric,
)
from puzzletune.optimization.reflection import ReflectionExample
from puzzletune.optimization.search import Entry, Search
from puzzletune.store.decisions import Diagnosis, Iteration, Reflection, Rule, Run
from puzzletune.tasks.credit import NO_PROGRESS

OPENING_WAIT = 4
"""The first reflection waits for this many rollouts of the baseline."""


@dataclass(frozen=True)
class Observation:
    run: Run
    task: Task
    rules: RuleSet
    score: float
    feedback: str
    trial: Trial

    @property
    def lesson(self) -> str:
        """The class of a failure, in one sentence."""
        return ReflectionExample("", self.feedback).lesson or "unknown"

    @property
    def passed(self) -> bool:
        return bool(self.trial.rollout.correct)


class SearchState:
    """Rollouts are read in the order in which they were decided on, never as they finish.

    So nothing here depends on timing, and the stored decisions rebuild it exactly.
    """

    def __init__(self, search: Search) -> None:
        self.search, self.baseline = search, search.baseline.id
        # To a small model a rule's wording matters as much as its sense.
        pooled = not (search.one_rule_at_a_time or search.ablations.no_rewording)
        book = FileRuleBook if search.evolving else RuleBook
        self.book = book(search.baseline.prompts, pool_rewordings=pooled)
        self.guard = search.new_guard()
        self.tasks = list(search.tasks)
        self.task_ids = {task.name: index for index, task in enumerate(self.tasks)}
        self.examples = Examples(search.tasks if search.direct and not search.evolving else ())
        self._refusals: list[Run] = []
        self.rule_sets: dict[str, RuleSet] = {self.baseline: frozenset()}
        self.observations: list[Observation] = []
        self.by_candidate: defaultdict[str, list[Observation]] = defaultdict(list)
        self.diagnoses: dict[Run, Diagnosis] = {}
        self.reflections: list[Reflection] = []
        self.iterations: list[Iteration] = []
        self.runs: Counter[tuple[str, str]] = Counter()
        """The last run that was decided on, by candidate and task."""
        self._unstarted: list[Run] = []
        self._under_way: deque[Run] = deque()
        self._programs: dict[str, TrialProgram] = {}
        self._metric = metric if search.ablations.no_partial_credit else partial_credit_metric
        self._estimates: Estimates | None = None
        self._inherit()

    def _inherit(self) -> None:
        """Takes in the rollouts of `--from`. They cost nothing, and are no part of the budget."""
        self.book.rules += self.search.earlier_rules
        for earlier in self.search.earlier:
            task = self.tasks[self.task_ids[earlier.trial.rollout.task]]
            # Runs below zero are never bought, so they cannot clash with this search's own.
            run = Run(
                candidate=earlier.candidate.id, task=task.name, run=-len(self.observations) - 1
            )
            self._observe(run, task, earlier.rules, dspy.Prediction(trial=earlier.trial))
            if earlier.diagnosis:
                self.diagnoses[run] = earlier.diagnosis.model_copy(update={"of": run})

    def apply(self, iteration: Iteration) -> None:
        """Takes in a decision, new or stored. Its rollouts start with the next `start`."""
        search = self.search
        self.iterations.append(iteration)
        self.book.rules += iteration.rules
        self.diagnoses |= {diagnosis.of: diagnosis for diagnosis in iteration.diagnoses}
        self.reflections += iteration.reflections
        search.rejected += iteration.rejected
        for cost in iteration.call_costs:
            search.reflections.add(cost)
        if iteration.easier_tasks:
            self._add_tasks(search.easier_tasks())
        for child in iteration.children:
            candidate = Candidate(child.prompts)
            self.rule_sets[candidate.id] = frozenset(child.rules)
            search.entries.setdefault(
                candidate.id,
                Entry(candidate, search.entries[child.parent].candidate, child.reflection),
            )
        runs = iteration.runs
        for run in runs:
            self.runs[run.candidate, run.task] = max(self.runs[run.candidate, run.task], run.run)
        search.budget.commit(len(runs))
        self._unstarted += runs
        self._estimates = None

    def _add_tasks(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            self.task_ids[task.name] = len(self.tasks)
            self.tasks.append(task)
            self.guard.protect(task)

    def start(self) -> None:
        for run in self._unstarted:
            candidate = self.search.entries[run.candidate].candidate
            self.search.trials.start_committed(candidate, self._task(run), run.run)
            self._under_way.append(run)
        self._unstarted.clear()

    def read(self, *, leaving: int = 0) -> None:
        """Waits for all but the last few of the rollouts under way, which keep workers busy."""
        while self._under_way and (len(self._under_way) > leaving or not self.observations):
            run = self._under_way.popleft()
            if run.candidate not in self._programs:
                candidate = self.search.entries[run.candidate].candidate
                program = FilesProgram if self.search.evolving else TrialProgram
                self._programs[run.candidate] = program(candidate, self.search.trials)
            with dspy.context(trace=None):
                prediction = self._programs[run.candidate](task=self._task(run), run=run.run)
            if prediction.trial.unscored:
                self._refusals += [run] * prediction.trial.refused
            else:
                self._observe(run, self._task(run), self.rule_sets[run.candidate], prediction)

    def _observe(self, run: Run, task: Task, rules: RuleSet, prediction: dspy.Prediction) -> None:
        marked = self._metric(dspy.Example(task=task), prediction)
        seen = Observation(run, task, rules, marked.score, marked.feedback, prediction.trial)
        self.observations.append(seen)
        self.by_candidate[run.candidate].append(seen)
        self._estimates = None

    def _task(self, run: Run) -> Task:
        return self.tasks[self.task_ids[run.task]]

    @property
    def not_waited_for(self) -> int:
        """The latest iteration's validation runs, which are read during the next one."""
        latest = self.iterations[-1]
        return len(latest.validation) - (0 if latest.number else OPENING_WAIT)

    @property
    def refused(self) -> set[str]:
        """The tasks that the provider has refused more than once, and never answered."""
        refused = {
            name for name, times in Counter(r.task for r in self._refusals).items() if times > 1
        }
        return refused and refused - {seen.task.name for seen in self.observations}

    @property
    def refused_rules(self) -> set[int]:
        """The rules that only refused prompts have held, on tasks that are answered otherwise."""
        if not self._refusals:
            return set()
        answered = {seen.task.name for seen in self.observations}
        held = (self.rule_sets[run.candidate] for run in self._refusals if run.task in answered)
        return set[int]().union(*held).difference(*(seen.rules for seen in self.observations))

    @property
    def shown_as_examples(self) -> set[str]:
        """The tasks that a rule answers, and that can therefore measure nothing."""
        inherited = self.search.baseline.text.split("\n")
        return self.examples.answered_by([*inherited, *(rule.text for rule in self.book.rules)])

    @property
    def no_signal(self) -> bool:
        """Whether the scores so far are all the same, or all of rollouts that got nowhere."""
        scores = {seen.score for seen in self.observations}
        return len(scores) < 2 or scores <= set(NO_PROGRESS)

    def scores_by_task(self, candidate: str) -> dict[int, float]:
        """The mean of its own rollouts, on each task that it has run."""
        scores = defaultdict(list)
        for seen in self.by_candidate[candidate]:
            scores[self.task_ids[seen.task.name]].append(seen.score)
        return {task: fmean(values) for task, values in scores.items()}

    @property
    def estimates(self) -> Estimates:
        """Refitted when there are new rollouts or rules. Read a scored rollout before asking."""
        rules = self.book.rules
        if self._estimates is None or len(self._estimates.effects) != len(rules):
            firsts = self.book.first_wordings
            holds = np.zeros((len(self.observations), len(rules)))
            for row, seen in enumerate(self.observations):
                holds[row, [firsts[rule] for rule in seen.rules]] = 1
            alone = self.search.ablations.no_shared_words
            self._estimates = fit(
                holds,
                np.array([self.task_ids[seen.task.name] for seen in self.observations]),
                np.array([seen.score for seen in self.observations]),
                task_count=len(self.tasks),
                first_wordings=firsts,
                support=np.array([self._support(rule) for rule in rules]),
                deletions=[not rule.text for rule in rules],
                similarity=np.eye(len(rules)) if alone else similarities([r.text for r in rules]),
            )
        return self._estimates

    def _support(self, rule: Rule) -> float:
        """From 0 to 1: how often the cause that the rule answers has been diagnosed."""
        if self.search.ablations.no_cause_prior:
            return 0.0
        causes = Counter(diagnosis.cause for diagnosis in self.diagnoses.values())
        times = sum(n for cause, n in causes.items() if self.book.answers(rule, cause))
        return times / (times + 2)

    def expected_score(self, rules: RuleSet) -> float:
        """Over the training tasks, without any easier ones."""
        scores = self.estimates.scores(self.estimates.lift(rules))
        return float(scores[: len(self.search.tasks)].mean())
