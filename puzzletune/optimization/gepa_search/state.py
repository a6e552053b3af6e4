"""What a search knows: its rules, its candidates, their rollouts, and the estimates from them."""

import random
from collections import Counter, defaultdict, deque
from collections.abc import Sequence

from puzzletune.core.task import Task
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.estimates import Estimates
from puzzletune.optimization.gepa_search.evidence import SearchRollout, gather
from puzzletune.optimization.gepa_search.examples import Examples, Quotations
from puzzletune.optimization.gepa_search.rule_model import fit
from puzzletune.optimization.gepa_search.rules import RuleBook, RuleSet
from puzzletune.optimization.gepa_search.scope import Scopes
from puzzletune.optimization.guard import Guard
from puzzletune.optimization.search import CandidateEntry, Search
from puzzletune.stats.copies import fingerprint
from puzzletune.store.decisions import Diagnosis, Iteration, Reflection, RolloutId, Rule
from puzzletune.tasks.credit import NO_PROGRESS

_COPIES_SEEN = 8
_MOST_TASKS = 5000
"""A search works on a sample of a larger table, unless its budget is larger still."""


class SearchState:
    """Rollouts are read in the order in which they were decided on, never as they finish.

    So nothing here depends on timing, and the stored decisions rebuild it exactly.
    """

    def __init__(self, search: Search) -> None:
        self.search, self.baseline = search, search.baseline.id
        self.book = RuleBook(search.baseline.prompts, search.texts, by_sentence=search.must_shorten)
        self.guard = Guard(search.tasks, search.baseline.text)
        self.tasks = _working_set(search)
        self.own_tasks = len(self.tasks)
        """The number of training tasks. Easier relatives may follow them in `tasks`."""
        self.task_ids = {task.name: index for index, task in enumerate(self.tasks)}
        self.scopes = Scopes(self.tasks)
        self.examples = Examples(self.tasks if search.sends_examples else ())
        self.quotations = Quotations(self.tasks, search.baseline.text)
        self.rule_sets: dict[str, RuleSet] = {self.baseline: frozenset()}
        self.rollouts: list[SearchRollout] = []
        self.by_task = defaultdict[str, list[SearchRollout]](list)
        self.diagnoses: dict[RolloutId, Diagnosis] = {}
        self.reflections: list[Reflection] = []
        self.iterations: list[Iteration] = []
        self.runs: Counter[tuple[str, str]] = Counter()
        """The last run that was decided on, by candidate and task."""
        self.held: set[int] = set()
        """The rules that some rollout has had, or is about to have."""
        self.times_held = Counter[int]()
        """For each rule, how many of the rollouts held it."""
        self.unread: deque[RolloutId] = deque()
        self.warned_of_plain_text = False
        self._scores: set[float] = set()
        self._repeats = Counter[bool]()
        """Second runs of a candidate on a task, by whether they were copies of the first."""
        self._estimates: Estimates | None = None

    def add_rules(self, rules: Sequence[Rule]) -> None:
        self.book.add(rules)
        self._estimates = None

    def add_diagnoses(self, diagnoses: Sequence[Diagnosis]) -> None:
        for each in diagnoses:
            self.diagnoses[each.of] = each
            self._estimates = None

    def add_reflection(self, reflection: Reflection) -> None:
        self.reflections.append(reflection)
        self.search.rejected += reflection.rejected
        self.book.doubted.update(reflection.doubted)
        for rule, sources in reflection.repeated.items():
            self.book.sources[rule] |= sources
            if self.book.rules[rule].kind == "fact":  # It is wanted after all, or was only moved.
                self.book.doubted.discard(rule)
        new = range(len(self.book.rules), len(self.book.rules) + len(reflection.rules))
        self.book.proposed.update(reflection.repeated, new)
        self.add_rules(reflection.rules)

    def replay(self, iteration: Iteration) -> None:
        """Takes in a stored iteration. A new one has added its reflections as they came."""
        self.add_diagnoses(iteration.diagnoses)
        for reflection in iteration.reflections:
            self.add_reflection(reflection)
        self.commit(iteration)

    def commit(self, iteration: Iteration) -> None:
        """Takes in the rest of an iteration, and starts its rollouts."""
        search = self.search
        self.iterations.append(iteration)
        search.rejected += iteration.rejected
        if iteration.rules:
            self.add_rules(iteration.rules)
        for cost in iteration.call_costs:
            search.reflections.add(cost)
        if iteration.easier_tasks:
            self._add_tasks(search.easier_tasks())
        if iteration.inherited:
            self._inherit(iteration)
        search.budget.commit(len(iteration.runs))
        for child in iteration.children:
            candidate = Candidate(child.prompts, child.settings)
            parent = search.entries[child.parent].candidate if child.parent else None
            search.entries.setdefault(
                candidate.id, CandidateEntry(candidate, parent, child.reflection)
            )
            self.held |= self.rule_sets.setdefault(candidate.id, frozenset(child.rules))
            for run in child.runs:
                key = run.candidate, run.task
                self.runs[key] = max(self.runs[key], run.run)
                search.pool.start_committed(candidate, self.task(run.task), run.run)
                self.unread.append(run)

    def _inherit(self, iteration: Iteration) -> None:
        """Takes in the rollouts of `--from`. They cost nothing, and are no part of the budget."""
        for candidate, traced, diagnosis in self.search.earlier:
            if candidate.id in iteration.inherited and traced.rollout.task in self.task_ids:
                # Runs below zero are never bought, so they cannot clash with this search's own.
                number = -len(self.rollouts) - 1
                run = RolloutId(candidate=candidate.id, task=traced.rollout.task, run=number)
                self.held |= (rules := frozenset(iteration.inherited[candidate.id]))
                self._take_in(SearchRollout(run, self.task(run.task), rules, traced))
                self.add_diagnoses([diagnosis.model_copy(update={"of": run})] if diagnosis else [])

    def _add_tasks(self, tasks: Sequence[Task]) -> None:
        for task in tasks:
            self.task_ids[task.name] = len(self.tasks)
            self.tasks.append(task)
        self.guard = Guard([*self.search.tasks, *tasks], self.search.baseline.text)
        self.scopes = Scopes(self.tasks)
        self._estimates = None

    def read(self, *, leaving: int = 0) -> None:
        """Waits for all but the last few of the rollouts under way, which keep workers busy."""
        while self.unread and (len(self.unread) > leaving or not self.rollouts):
            run = self.unread.popleft()
            candidate, task = self.search.entries[run.candidate].candidate, self.task(run.task)
            traced = self.search.pool.get(candidate, task, run.run).result()
            if traced.refused or not traced.unscored:
                self._take_in(SearchRollout(run, task, self.rule_sets[run.candidate], traced))

    def _take_in(self, seen: SearchRollout) -> None:
        own = self.by_task.get(seen.task.name, ())
        if twin := next((each for each in own if each.run.candidate == seen.run.candidate), None):
            is_copy = fingerprint(twin.traced.rollout) == fingerprint(seen.traced.rollout)
            self._repeats[is_copy] += not seen.traced.refused
            if is_copy and self.repeats_itself:
                return
        self.rollouts.append(seen)
        self.times_held.update(seen.rules)
        self.by_task[seen.task.name].append(seen)
        self._scores.add(seen.traced.credit)
        self._estimates = None

    def task(self, name: str) -> Task:
        return self.tasks[self.task_ids[name]]

    @property
    def unusable(self) -> set[str]:
        """The tasks that can measure nothing: always refused, or quoted as an example."""
        refused = {
            name
            for name, own in self.by_task.items()
            if len(own) > 1 and all(seen.traced.refused for seen in own)
        }
        written = (rule.text for rule in self.book.rules)
        return refused | self.examples.answered_by([*self.search.baseline.lines, *written])

    @property
    def refused_rules(self) -> set[int]:
        """The rules that only refused prompts have held."""
        refused = [seen.rules for seen in self.rollouts if seen.traced.refused]
        answered = {seen.rules for seen in self.rollouts if refused and not seen.traced.refused}
        return set[int]().union(*refused).difference(*answered)

    @property
    def repeats_itself(self) -> bool:
        """Whether the agent has so far done just the same, whenever it had the same to do."""
        return self._repeats[True] >= _COPIES_SEEN and not self._repeats[False]

    @property
    def no_signal(self) -> bool:
        """Whether the scores so far are all the same, or all of rollouts that got nowhere."""
        return len(self._scores) < 2 or self._scores <= set(NO_PROGRESS)

    @property
    def estimates(self) -> Estimates:
        """Refitted when there are new rollouts or rules. Read a rollout before asking."""
        if self._estimates is None:
            self._estimates = fit(
                gather(self.book, self.scopes, self.task_ids, self.rollouts, self.diagnoses)
            )
        return self._estimates

    def expected_score(self, rules: RuleSet) -> float:
        """The mean score that these rules should get on the training tasks."""
        return float(self.estimates.scores(rules)[: self.own_tasks].mean())


def _working_set(search: Search) -> list[Task]:
    """A higher budget only adds to the sample, and so do rollouts that are already paid for."""
    size = max(_MOST_TASKS, search.settings.max_rollouts)
    if len(search.tasks) <= size:
        return list(search.tasks)
    names = [task.name for task in search.tasks]
    random.Random(search.seed).shuffle(names)
    chosen = {
        *names[:size],
        *(run.task for run in search.decisions.runs),
        *(run.task for run in (search.undecided.runs if search.undecided else ())),
        *(each.traced.rollout.task for each in search.earlier),
    }
    return [task for task in search.tasks if task.name in chosen]
