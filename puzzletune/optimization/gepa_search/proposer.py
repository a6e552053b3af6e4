"""GEPA's hooks for making children: which parents and minibatches, and which changes.

Each iteration's choices are stored before its rollouts start. On a resume the hooks give the stored
choices, which rebuilds GEPA's state at no cost.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from gepa.core.data_loader import DataLoader
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionJob, ReflectionProposal
from gepa.strategies.proposal_sampling import ProposalTask
from numpy.random import Generator

from puzzletune.core.errors import never_a_score
from puzzletune.core.task import Task
from puzzletune.optimization.gepa_search.findings import publish
from puzzletune.optimization.gepa_search.recombination import best_rules, recombined
from puzzletune.optimization.gepa_search.reflector import (
    Mutation,
    Reflector,
    Request,
    failures_to_show,
)
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.schedule import (
    Size,
    check_reflection_works,
    opening_rollouts,
    reason_to_stop,
    size_of,
    wants_easier_tasks,
)
from puzzletune.optimization.gepa_search.selection import (
    GepaState,
    PartialValidation,
    ShrunkParetoSelector,
    candidate_id,
    ids_of,
)
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.task_choice import choose_tasks
from puzzletune.store.decisions import Child, Iteration, Run

_DRAWS = 8
_RECOMBINED = "No reflection: a new choice among the known rules."


class _Slot(NamedTuple):
    """One child to make."""

    parent: str
    tasks: Sequence[int]


class Proposer:
    """GEPA's `sampling_strategy` and `reflection_strategy`, and its `stop_callbacks`."""

    def __init__(self, state: SearchState, validation: PartialValidation) -> None:
        self._state, self._search, self._validation = state, state.search, validation
        self._slots: list[_Slot] = []
        self._pool: list[str] = []
        self._taken: Counter[int] = Counter()
        self._size = Size([], 0, 0, last=True)
        self.stop_reason: str | None = None

    def open(self) -> None:
        """Runs the baseline on its first tasks."""
        state = self._state
        iteration = self._stored()
        if not iteration:
            wanted = 0 if state.observations else opening_rollouts(self._search.parallel)
            tasks = choose_tasks(
                state,
                frozenset(),
                min(wanted, self._search.budget.room()),
                Counter(),
                self._random(0),
            )
            iteration = Iteration(
                number=0, validation=_runs(state, state.baseline, tasks, Counter())
            )
            self._search.decisions.add(iteration)
        state.apply(iteration)
        state.start()
        state.read(leaving=len(iteration.validation) - 1)
        self._search.budget.check()
        state.read(leaving=state.not_waited_for)

    def is_over(self, gepa: GepaState) -> bool:
        return self.stop_reason is not None

    def sample_tasks(
        self,
        gepa: GepaState,
        selector: ShrunkParetoSelector,
        sampler: object,
        trainset: DataLoader[int, Task],
    ) -> list[ProposalTask[int, Task]]:
        state, stored = self._state, self._stored()
        state.start()
        state.read(leaving=0 if stored and stored.closing else state.not_waited_for)
        self._pool = ids_of(gepa)
        self._validation.refresh(gepa)
        publish(state, self._pool[self._validation.get_best_program(gepa)])
        if stored:
            self._slots = [
                _Slot(child.parent, [state.task_ids[run.task] for run in child.runs])
                for child in stored.children
            ]
            if not self._slots:
                state.apply(stored)
        else:
            self._slots = self._new_slots(gepa, selector)
        indices = [self._pool.index(slot.parent) for slot in self._slots]
        return [
            ProposalTask(
                index, gepa.program_candidates[index], list(slot.tasks), trainset.fetch(slot.tasks)
            )
            for index, slot in zip(indices, self._slots, strict=True)
        ]

    def _new_slots(self, gepa: GepaState, selector: ShrunkParetoSelector) -> list[_Slot]:
        state, budget = self._state, self._search.budget
        room = budget.room()
        if not room or reason_to_stop(state):
            state.read()  # The rollouts under way may show that there is more to learn.
            room = budget.room()
        self.stop_reason = reason_to_stop(state) if room else budget.close()
        if self.stop_reason:
            self._size = Size([0], 0, 0, last=True)
            return [_Slot(self._pool[self._validation.get_best_program(gepa)], [])]
        self._size, self._taken, random = size_of(state, room), Counter(), self._random(0)
        selector.random.seed(int(random.integers(2**32)))
        parents = [self._pool[selector.select_candidate_idx(gepa)] for _ in self._size.minibatches]
        return [
            _Slot(parent, choose_tasks(state, state.rule_sets[parent], size, self._taken, random))
            for parent, size in zip(parents, self._size.minibatches, strict=True)
        ]

    @never_a_score()  # GEPA would swallow an exception here, and go on spending.
    def reflect_many(
        self, jobs: list[ReflectionJob]
    ) -> list[tuple[ReflectionProposal, "Proposer"]]:
        state, stored = self._state, self._stored()
        children: Sequence[Child | None]
        if stored:
            children = stored.children
            state.apply(stored)
        else:
            iteration, children = self._decide(jobs)
            self._search.decisions.add(iteration)
            state.apply(iteration)
            check_reflection_works(state)
        self._search.on_change(self._search)
        return [
            (ReflectionProposal(dict(child.prompts) if child else {}), self) for child in children
        ]

    def _decide(self, jobs: Sequence[ReflectionJob]) -> tuple[Iteration, list[Child | None]]:
        state, size, random = self._state, self._size, self._random(1)
        known = len(state.book.rules)
        reflector = Reflector(
            state, {state.tasks[t].name for slot in self._slots for t in slot.tasks}
        )
        requests = self._requests(jobs)
        mutations = reflector.mutations(requests) if requests else []
        mutations += [Mutation()] * (len(self._slots) - len(mutations))

        children: list[Child | None] = []
        taken, planned, validation = set(self._pool), Counter[tuple[str, str]](), list[Run]()
        for slot, mutation in zip(self._slots, mutations, strict=True):
            exploit = size.last and not mutation.added and slot is self._slots[-1]
            rules = self._rules_for(slot, mutation, taken, random, exploit=exploit)
            texts = state.book.prompts(rules)
            name = candidate_id(texts)
            runs = _runs(state, name, slot.tasks, planned)
            if name not in taken:
                taken.add(name)
                reflection = mutation.reply or _RECOMBINED
                children.append(
                    Child(
                        parent=slot.parent,
                        prompts=texts,
                        rules=tuple(sorted(rules)),
                        reflection=reflection,
                        runs=runs,
                    )
                )
                continue
            children.append(None)
            # With nothing new to try, rollouts are bought only if they can tell something.
            if not requests or (state.book.rules and not state.no_signal):
                validation += runs
        for _ in range(size.validation):
            name = self._to_validate(random)
            tasks = choose_tasks(state, state.rule_sets[name], 1, self._taken, random)
            validation += _runs(state, name, tasks, planned)

        new_rules = tuple(state.book.rules[known:])
        del state.book.rules[known:]  # They come back with the iteration, as they do on a resume.
        iteration = Iteration(
            number=len(state.iterations),
            rules=new_rules,
            children=tuple(filter(None, children)),
            validation=tuple(validation),
            diagnoses=tuple(reflector.diagnoses.values()),
            reflections=tuple(reflector.reflections),
            call_costs=tuple(reflector.call_costs),
            rejected=tuple(reflector.rejected),
            easier_tasks=wants_easier_tasks(state),
            closing=self.stop_reason is not None,
        )
        return iteration, children

    def _requests(self, jobs: Sequence[ReflectionJob]) -> list[Request]:
        """The prompts take turns. GEPA's own turn-taking would not be the same after a resume."""
        state, shown, requests = self._state, set[Run](), list[Request]()
        for slot, (_, dataset, names) in zip(
            self._slots, jobs[: self._size.reflections], strict=False
        ):
            prompt = sorted(names)[(len(state.reflections) + len(requests)) % len(names)]
            ranked = [record["rollout"] for record in dataset[prompt]]
            requests.append(Request(slot.parent, prompt, failures_to_show(state, ranked, shown)))
        return requests

    def _rules_for(
        self,
        slot: _Slot,
        mutation: Mutation,
        taken: Collection[str],
        random: Generator,
        *,
        exploit: bool,
    ) -> RuleSet:
        state, parent = self._state, self._state.rule_sets[slot.parent]
        if exploit:
            return (
                parent
                if state.no_signal or state.search.ablations.no_recombination
                else best_rules(state)
            )
        for _ in range(_DRAWS):
            rules = recombined(state, parent, mutation.added, mutation.removed, random)
            if candidate_id(state.book.prompts(rules)) not in taken:
                break
        return rules

    def _to_validate(self, random: Generator) -> str:
        """An accepted candidate, with its chance of being the best of them."""
        state = self._state
        effects = state.estimates.draw(random)
        return max(
            self._pool,
            key=lambda name: effects[state.estimates.advice(state.rule_sets[name])].sum(),
        )

    def _stored(self) -> Iteration | None:
        stored, number = self._search.decisions.iterations, len(self._state.iterations)
        return stored[number] if number < len(stored) else None

    def _random(self, purpose: int) -> Generator:
        """Seeded afresh in each iteration, so that a resume changes no later draw."""
        return np.random.default_rng(
            [self._search.seed % 2**32, len(self._state.iterations), purpose]
        )


def _runs(
    state: SearchState, candidate: str, tasks: Sequence[int], planned: Counter[tuple[str, str]]
) -> tuple[Run, ...]:
    """The next unused runs. `planned` counts those of this iteration, and is added to."""
    runs = []
    for task in tasks:
        key = candidate, state.tasks[task].name
        planned[key] += 1
        runs.append(Run(candidate=candidate, task=key[1], run=state.runs[key] + planned[key]))
    return tuple(runs)
