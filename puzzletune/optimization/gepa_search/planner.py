"""Decides each iteration: its tasks, what reflection is asked, and its children.

An iteration is stored before its rollouts start. On a resume the stored ones are followed.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice

import numpy as np
from numpy.random import Generator

from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search import schedule
from puzzletune.optimization.gepa_search.adoption import adopted
from puzzletune.optimization.gepa_search.reflector import Reflector
from puzzletune.optimization.gepa_search.rule_choice import best_rules, winning_rules
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.task_choice import choose_tasks
from puzzletune.store.decisions import Child, Iteration, RolloutId

RuleChooser = Callable[[SearchState, Sequence[int], Generator], RuleSet]
"""Gives the rules of a child that will run these tasks."""

_DRAWS = 6
_RECOMBINED = "No reflection: a new choice among the known rules."


class Planner:
    def __init__(self, state: SearchState, choose_rules: RuleChooser) -> None:
        self._state, self._search, self._choose_rules = state, state.search, choose_rules
        self.stop_reason: str | None = None

    def open(self) -> None:
        """Runs the baseline on its first tasks, unless there are rollouts to take over."""
        state, search = self._state, self._search
        if first := self._stored():
            state.replay(first)
        else:
            (reflector := Reflector(state, ())).prepare()
            iteration = adopted(state, search.undecided or Iteration(number=0))
            if not (iteration.runs or iteration.inherited):
                count = min(schedule.opening_rollouts(search.parallel), search.budget.room())
                tasks = choose_tasks(state, frozenset(), count, self._random(0))
                child = self._child(search.baseline, frozenset(), None, tasks, "", Counter())
                unread = schedule.left_running(state, count)
                children = (child, *iteration.children)
                iteration = iteration.model_copy(update={"children": children, "unread": unread})
            costs = iteration.call_costs or tuple(reflector.call_costs)
            prepared = {"reflections": tuple(reflector.reflections), "call_costs": costs}
            search.decisions.add(first := iteration.model_copy(update=prepared))
            state.add_diagnoses(first.diagnoses)
            state.commit(first)
        state.read(leaving=len(first.runs) - 1)
        search.budget.check()
        state.read(leaving=first.unread)

    def minibatches(self) -> list[list[int]]:
        """The tasks of each child of the next iteration. The closing one has none to run."""
        state, budget = self._state, self._search.budget
        undecided = self._search.undecided
        if undecided and undecided.number == len(state.iterations):
            self._search.decisions.add(adopted(state, undecided))
        if stored := self._stored():
            state.read(leaving=0 if stored.closing else len(state.unread))
            if stored is self._search.decisions.iterations[-1] and stored.budget == budget.limits:
                self.stop_reason = stored.stop_reason
            return [[state.task_ids[run.task] for run in child.runs] for child in stored.children]
        if not budget.room() or schedule.reason_to_stop(state):
            state.read()  # The rollouts under way may show that there is more to learn.
        room = budget.room()
        self.stop_reason = schedule.reason_to_stop(state) if room else budget.close()
        if self.stop_reason:
            return [[]]
        sizes = schedule.minibatches(state, room)
        tasks = iter(choose_tasks(state, best_rules(state), sum(sizes), self._random(0)))
        return [list(islice(tasks, size)) for size in sizes]

    def start(self, parent: str, minibatches: Sequence[Sequence[int]]) -> Iteration:
        """Makes a child for each minibatch, and starts its rollouts."""
        state = self._state
        if stored := self._stored():
            state.replay(stored)
            return stored
        iteration = self._decide(parent, minibatches)
        self._search.decisions.add(iteration)
        state.commit(iteration)
        return iteration

    def _decide(self, parent: str, minibatches: Sequence[Sequence[int]]) -> Iteration:
        state, random, closing = self._state, self._random(1), self.stop_reason is not None
        reflector = Reflector(state, [state.tasks[t].name for own in minibatches for t in own])
        # Only a fact can win without a rollout, so the last failures are of no other use.
        if not closing or state.estimates.facts:
            reflector.reflect()
        schedule.check_reflection_works(state)
        children, planned, reworded = [], Counter[tuple[str, str]](), dict[int, str]()
        for tasks in minibatches:
            rules = winning_rules(state) if closing else self._rules_for(tasks, random)
            replies = dict.fromkeys(
                reflector.replies[n] for n in sorted(rules & {*reflector.replies})
            )
            reflection = "\n\n".join(replies) or _RECOMBINED
            candidate, reworded = (
                reflector.tidy(rules) if closing else (state.book.candidate(rules), {})
            )
            children.append(self._child(candidate, rules, parent, tasks, reflection, planned))
        started = self._search.budget.used + planned.total()
        # A resume must not leave running what this search has already read.
        unread = min(schedule.left_running(state, started), len(state.unread) + planned.total())
        return Iteration(
            number=len(state.iterations),
            diagnoses=tuple(reflector.diagnoses),
            reflections=tuple(reflector.reflections),
            call_costs=tuple(reflector.call_costs),
            children=tuple(children),
            reworded=reworded,
            unread=0 if closing else unread,
            easier_tasks=schedule.wants_easier_tasks(state),
            closing=closing,
            stop_reason=self.stop_reason,
            budget=self._search.budget.limits if closing else None,
        )

    def _rules_for(self, tasks: Sequence[int], random: Generator) -> RuleSet:
        """Draws a child's rules, and again if it gets none while most rollouts have had none."""
        state = self._state
        own = sum(not seen.rules for seen in state.rollouts)
        draws = _DRAWS if 2 * own > len(state.rollouts) else 1
        drawn = (self._choose_rules(state, tasks, random) for _ in range(draws))
        return next(filter(None, drawn), frozenset())

    def _child(
        self,
        candidate: Candidate,
        rules: RuleSet,
        parent: str | None,
        tasks: Sequence[int],
        reflection: str,
        planned: Counter[tuple[str, str]],
    ) -> Child:
        """`planned` counts the runs of this iteration, and is added to."""
        state, runs = self._state, []
        for task in tasks:
            key = candidate.id, state.tasks[task].name
            number = state.runs[key] + planned[key] + 1
            if number == 1 or not state.repeats_itself:
                planned[key] += 1
                runs.append(RolloutId(candidate=candidate.id, task=key[1], run=number))
        return Child(
            parent=parent,
            prompts=dict(candidate.prompts),
            settings=dict(candidate.settings),
            rules=tuple(sorted(rules)),
            reflection=reflection,
            runs=tuple(runs),
        )

    def _stored(self) -> Iteration | None:
        stored, number = self._search.decisions.iterations, len(self._state.iterations)
        return stored[number] if number < len(stored) else None

    def _random(self, purpose: int) -> Generator:
        """Seeded afresh in each iteration, so that a resume changes no later draw."""
        return np.random.default_rng(
            [self._search.seed % 2**32, len(self._state.iterations), purpose]
        )
