"""Runs GEPA's engine, through its public hooks. docs/search.md says who decides what."""

import json
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from gepa.core.callbacks import OptimizationEndEvent
from gepa.core.data_loader import DataLoader
from gepa.core.result import GEPAResult
from gepa.core.state import GEPAState
from gepa.proposer.base import CandidateProposal
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionJob, ReflectionProposal
from gepa.strategies.proposal_sampling import ProposalTask

from puzzletune.core.task import Task
from puzzletune.errors import JobStopped, never_a_score
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.evidence import SearchRollout
from puzzletune.optimization.gepa_search.findings import publish_findings
from puzzletune.optimization.gepa_search.planner import Planner, RuleChooser
from puzzletune.optimization.gepa_search.rule_choice import drawn_rules, merits
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.search import Search

GepaState = GEPAState[Any, int]
Evaluation = EvaluationBatch[SearchRollout, None]

_SETTINGS = "(settings)"
"""The component that holds a candidate's tuned settings, since GEPA knows only texts."""
_MADE = "(new files)"
"""The one that holds the files that a search made, since GEPA takes no component's name anew."""
_WINNER = "It holds the rules with the best estimates."


def run_gepa(search: Search, choose_rules: RuleChooser = drawn_rules) -> GEPAResult[Any, int]:
    state = SearchState(search)
    planner = Planner(state, choose_rules)
    planner.open()
    if not state.rollouts:
        raise JobStopped(
            "No rollout of the baseline got a score, so there is nothing to learn from."
        )
    hooks: Any = _Hooks(state, planner)
    try:
        result: GEPAResult[Any, int] = optimize(
            seed_candidate=hooks.components(search.baseline),
            trainset=hooks,
            adapter=hooks,
            module_selector="all",
            sampling_strategy=hooks,
            reflection_strategy=hooks,
            acceptance_criterion=hooks,
            val_evaluation_policy=hooks,
            stop_callbacks=lambda gepa: planner.stop_reason is not None,
            callbacks=[hooks],
            logger=hooks,
            skip_perfect_score=False,
            track_best_outputs=False,
            seed=search.seed,
        )
        hooks.publish(result.candidates[hooks.winner])
    finally:
        publish_findings(state)
    search.stop_reason = planner.stop_reason
    return result


class _Hooks:
    """Our side of each step of GEPA's loop, in the order in which it takes them."""

    propose_new_texts = None

    def __init__(self, state: SearchState, planner: Planner) -> None:
        self._state, self._search, self._planner = state, state.search, planner
        self._minibatches = [[state.task_ids[name] for name in state.by_task]]
        self._pool = {state.baseline}
        self._names: dict[tuple[tuple[str, str], ...], str] = {}
        self.winner = 0

    def components(self, candidate: Candidate) -> dict[str, str]:
        settings = {_SETTINGS: json.dumps(candidate.settings)} if self._search.settings.tune else {}
        own, texts = self._search.baseline.prompts, candidate.prompts
        made = {name: text for name, text in texts.items() if name not in own}
        files = {_MADE: json.dumps(made)} if self._search.texts.share_a_reader else {}
        return {**{name: texts[name] for name in own}, **files, **settings}

    def _name(self, components: Mapping[str, str]) -> str:
        if (key := tuple(components.items())) not in self._names:
            prompts = dict(components)
            settings = json.loads(prompts.pop(_SETTINGS, "{}"))
            made = json.loads(prompts.pop(_MADE, "{}"))
            self._names[key] = Candidate(prompts | made, settings).id
        return self._names[key]

    def publish(self, leader: Mapping[str, str]) -> None:
        state, name = self._state, self._name(leader)
        estimate = round(state.expected_score(state.rule_sets[name]), 4)
        self._search.lead(self._search.entries[name].candidate, estimate)

    # The training and validation set. It grows if easier tasks join the search.

    def all_ids(self) -> Sequence[int]:
        return range(len(self._state.tasks))

    def fetch(self, ids: Sequence[int]) -> list[Task]:
        return [self._state.tasks[index] for index in ids]

    def __len__(self) -> int:
        return len(self._state.tasks)

    # The sampling strategy.

    def sample_tasks(
        self, gepa: GepaState, selector: object, sampler: object, trainset: DataLoader[int, Task]
    ) -> list[ProposalTask[int, Task]]:
        """The tasks of each child of the next iteration. The leader is the parent of all."""
        self._minibatches = self._planner.minibatches() or [[]]
        index = self.get_best_program(gepa)
        parent = gepa.program_candidates[index]
        self.publish(parent)
        return [ProposalTask(index, parent, ids, trainset.fetch(ids)) for ids in self._minibatches]

    # The adapter.

    def evaluate(
        self, batch: list[Task], candidate: dict[str, str], capture_traces: bool = False
    ) -> Evaluation:
        """A candidate's own scores, and its estimate on a task that it has not run."""
        state, name = self._state, self._name(candidate)
        state.read(leaving=state.iterations[-1].unread)
        own = [
            [seen.score for seen in state.by_task.get(task.name, ()) if seen.run.candidate == name]
            for task in batch
        ]
        expected = state.estimates.scores(
            state.rule_sets[name], [state.task_ids[t.name] for t in batch]
        )
        return EvaluationBatch(
            outputs=[None] * len(batch),
            scores=[fmean(each or [guess]) for each, guess in zip(own, expected, strict=True)],
            trajectories=state.rollouts[-1:],
            num_metric_calls=sum(map(bool, own)),
        )

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Evaluation, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """Reflection reads the open failures of all candidates, and not the parent's alone."""
        return {}

    # The reflection strategy.

    @never_a_score()  # GEPA would swallow an exception here, and go on spending.
    def reflect_many(self, jobs: list[ReflectionJob]) -> list[tuple[ReflectionProposal, "_Hooks"]]:
        iteration = self._planner.start(self._name(jobs[0][0]), self._minibatches)
        self._search.on_change(self._search)
        texts = [self.components(Candidate(c.prompts, c.settings)) for c in iteration.children]
        return [(ReflectionProposal(each), self) for each in texts or [{}]]

    # The acceptance criterion.

    def should_accept(self, proposal: CandidateProposal[int], gepa: GepaState) -> bool:
        """Whether the rules' estimates favour the child. A dropped one still counts for them."""
        state, child = self._state, self._name(proposal.candidate)
        parent = self._name(gepa.program_candidates[proposal.parent_program_ids[0]])
        entry = self._search.entries[child]
        if child in self._pool:
            return False
        if state.iterations[-1].closing:
            entry.accepted, entry.decision = True, _WINNER
        elif state.no_signal:
            entry.accepted, entry.decision = True, "Kept: no prompt had made progress yet."
        else:
            chance = state.estimates.chance_better(state.rule_sets[child], state.rule_sets[parent])
            entry.accepted = chance >= 0.5
            verdict = "Kept" if entry.accepted else "Dropped"
            entry.decision = f"{verdict}: its chance of beating its parent was then {chance:.0%}."
        self._pool |= {child} if entry.accepted else set()
        return entry.accepted

    # The validation policy.

    def get_seed_eval_batch(self, loader: DataLoader[int, Task]) -> list[int]:
        return self._minibatches[0]

    def get_eval_batch(
        self, loader: DataLoader[int, Task], gepa: GepaState, target_program_idx: int | None = None
    ) -> list[int]:
        """The iteration's own tasks: no rollout is bought to validate a child."""
        return list(dict.fromkeys(task for ids in self._minibatches for task in ids))

    def get_valset_score(self, program_idx: int, gepa: GepaState) -> float:
        state = self._state
        rules = state.rule_sets[self._name(gepa.program_candidates[program_idx])]
        return float(state.estimates.gains[list(rules)].sum())

    def get_best_program(self, gepa: GepaState) -> int:
        """The closing child, and until then the candidate whose rules have most merit."""
        state, last = self._state, self._state.iterations[-1]
        names = [self._name(each) for each in gepa.program_candidates]
        for child in last.children if last.closing else ():
            if (winner := Candidate(child.prompts, child.settings).id) in names:
                return names.index(winner)
        if state.no_signal:
            return 0
        merit = merits(state)
        return max(range(len(names)), key=lambda n: merit[list(state.rule_sets[names[n]])].sum())

    # The callback and the logger.

    def on_optimization_end(self, event: OptimizationEndEvent) -> None:
        """The engine's pick. Its result's `best_idx` would go by raw scores instead."""
        self.winner = event["best_candidate_idx"]

    def log(self, message: str) -> None:
        """GEPA's log would show raw scores of a few rollouts each, which decide nothing here."""
