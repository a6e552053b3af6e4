"""GEPA's hooks for choosing among candidates: the parent, each child's fate, and the winner.

GEPA's own versions take a candidate's few scores at face value, and so keep the lucky ones. These
use the estimates, which draw on every rollout of every candidate.
"""

import random
from functools import lru_cache
from typing import Any

import numpy as np
from gepa.core.callbacks import OptimizationEndEvent
from gepa.core.data_loader import DataLoader
from gepa.core.state import GEPAState
from gepa.gepa_utils import select_program_candidate_from_pareto_front
from gepa.proposer.base import CandidateProposal
from scipy.special import expit

from puzzletune.core.prompts import Prompts
from puzzletune.core.task import Task
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.recombination import penalised_lift
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.store.decisions import Acceptance

GepaState = GEPAState[Any, int]

_PRUNED = "It holds the rules that helped, without the harmful and the idle ones."
_OWN_SCORE_WEIGHT = 0.1
"""How far one rollout moves a candidate's estimate on that task, beyond what its rules predict."""
_WORTH_TESTING = 2 / 3
"""A leader less likely than this to beat the baseline is not worth a paid test."""


def ids_of(gepa: GepaState) -> list[str]:
    return [candidate_id(prompts) for prompts in gepa.program_candidates]


def candidate_id(prompts: Prompts) -> str:
    return _id_of(tuple(prompts.items()))


@lru_cache(4096)
def _id_of(prompts: tuple[tuple[str, str], ...]) -> str:
    return Candidate(dict(prompts)).id


class ShrunkParetoSelector:
    """GEPA's Pareto selection, on estimates by task in place of the best scores ever seen."""

    def __init__(self, state: SearchState) -> None:
        self._state = state
        self.random = random.Random()

    def select_candidate_idx(self, state: GepaState) -> int:
        ours, ids = self._state, ids_of(state)
        if ours.no_signal:  # The scores cannot rank them, so build on the one with the most advice.
            return len(ids) - 1
        if ours.search.ablations.no_shrunk_front:
            fronts, means = state.get_pareto_front_mapping(), state.program_full_scores_val_set
            return select_program_candidate_from_pareto_front(fronts, means, self.random)
        estimates = ours.estimates
        lifts = np.array([estimates.lift(ours.rule_sets[each]) for each in ids])
        table = expit(estimates.level + lifts[:, None] + estimates.task_effects)
        for row, scores in enumerate(state.prog_candidate_val_subscores):
            for task, score in scores.items():
                table[row, task] += _OWN_SCORE_WEIGHT * (score - table[row, task])
        tried = sorted({task for scores in state.prog_candidate_val_subscores for task in scores})
        best: Any = {task: {int(table[:, task].argmax())} for task in tried} or {0: {0}}
        return select_program_candidate_from_pareto_front(best, lifts.tolist(), self.random)


class PairedAcceptance:
    """Accepts a child that is likelier than not to beat its parent on the same tasks.

    A child that is dropped leaves GEPA's pool, but its rollouts still count for its rules.
    """

    def __init__(self, state: SearchState) -> None:
        self._state = state

    def should_accept(self, proposal: CandidateProposal[int], state: GepaState) -> bool:
        ours, child = self._state, candidate_id(proposal.candidate)
        number, decisions = ours.iterations[-1].number, ours.search.decisions
        if (number, child) not in decisions.acceptances:
            parent = ids_of(state)[proposal.parent_program_ids[0]]
            accepted, reason = self._judge(proposal, ours.rule_sets[child], ours.rule_sets[parent])
            decisions.add(
                Acceptance(iteration=number, candidate=child, accepted=accepted, reason=reason)
            )
        decided, entry = decisions.acceptances[number, child], ours.search.entries[child]
        entry.accepted, entry.decision = decided.accepted, decided.reason
        return decided.accepted

    def _judge(
        self, proposal: CandidateProposal[int], child: RuleSet, parent: RuleSet
    ) -> tuple[bool, str]:
        state = self._state
        if state.iterations[-1].closing:
            better = penalised_lift(state, child) > penalised_lift(state, parent)
            return (
                better,
                _PRUNED if better else "Dropped: the last choice of rules did not beat its parent.",
            )
        if not state.by_candidate[candidate_id(proposal.candidate)]:
            return False, "Dropped: none of its rollouts got a score."
        if state.no_signal:
            return True, "Kept: no prompt had made progress yet, so all advice stayed."
        if state.search.ablations.no_paired_acceptance:
            before, after = proposal.subsample_scores_before, proposal.subsample_scores_after
            return sum(after or ()) > sum(before or ()), "Judged by its own scores alone."
        chance = state.estimates.chance_better(child, parent)
        verdict = "Kept" if chance >= 0.5 else "Dropped"
        return chance >= 0.5, f"{verdict}: its chance of beating its parent was then {chance:.0%}."


class PartialValidation:
    """No candidate runs the whole validation set. It enters with the tasks of its minibatch.

    GEPA never measures an old candidate again. Ours get further rollouts in later iterations, and
    `refresh` writes their scores into GEPA's table.
    """

    def __init__(self, state: SearchState) -> None:
        self._state = state
        self._asked: tuple[int, int] = (0, 0)
        self.winner = 0

    def get_seed_eval_batch(self, loader: DataLoader[int, Task]) -> list[int]:
        return list(self._state.scores_by_task(self._state.baseline))

    def get_eval_batch(
        self, loader: DataLoader[int, Task], state: GepaState, target_program_idx: int | None = None
    ) -> list[int]:
        """GEPA asks once for each accepted child, in order, and does not say which it means."""
        ours, iteration = self._state, self._state.iterations[-1]
        turn = self._asked[1] if self._asked[0] == iteration.number else 0
        self._asked = iteration.number, turn + 1
        children = (candidate_id(child.prompts) for child in iteration.children)
        accepted = [child for child in children if ours.search.entries[child].accepted]
        return list(ours.scores_by_task(accepted[turn]))

    def get_valset_score(self, program_idx: int, state: GepaState) -> float:
        return self._state.expected_score(self._state.rule_sets[ids_of(state)[program_idx]])

    def get_best_program(self, state: GepaState) -> int:
        ours = self._state
        if ours.no_signal:
            return 0
        rule_sets = [ours.rule_sets[each] for each in ids_of(state)]
        best = max(range(len(rule_sets)), key=lambda index: penalised_lift(ours, rule_sets[index]))
        return best if ours.estimates.chance_better(rule_sets[best], ()) >= _WORTH_TESTING else 0

    def on_optimization_end(self, event: OptimizationEndEvent) -> None:
        """The engine's pick. Its result's `best_idx` would go by raw scores instead."""
        self.winner = event["best_candidate_idx"]

    def refresh(self, state: GepaState) -> None:
        for scores, candidate in zip(
            state.prog_candidate_val_subscores, ids_of(state), strict=True
        ):
            scores.update(self._state.scores_by_task(candidate))
