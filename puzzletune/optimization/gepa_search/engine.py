"""Runs GEPA's engine with our hooks. docs/search.md says who decides what."""

from collections.abc import Sequence
from typing import Any, cast

from gepa.api import optimize
from gepa.core.result import GEPAResult

from puzzletune.core.errors import JobStopped
from puzzletune.core.task import Task
from puzzletune.optimization.gepa_search.adapter import StoredRolloutAdapter
from puzzletune.optimization.gepa_search.findings import publish, publish_findings
from puzzletune.optimization.gepa_search.proposer import Proposer
from puzzletune.optimization.gepa_search.selection import (
    PairedAcceptance,
    PartialValidation,
    ShrunkParetoSelector,
    candidate_id,
)
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.search import Search


class _Tasks:
    """GEPA's training and validation set. It grows if easier tasks join the search."""

    def __init__(self, state: SearchState) -> None:
        self._tasks = state.tasks

    def all_ids(self) -> Sequence[int]:
        return range(len(self._tasks))

    def fetch(self, ids: Sequence[int]) -> list[Task]:
        return [self._tasks[index] for index in ids]

    def __len__(self) -> int:
        return len(self._tasks)


class _Silence:
    def log(self, message: str) -> None:
        """GEPA's log would show raw scores of a few rollouts each, which decide nothing here."""


def run_gepa(search: Search) -> GEPAResult[Any, int]:
    state = SearchState(search)
    validation = PartialValidation(state)
    proposer: Any = Proposer(state, validation)
    proposer.open()
    if not state.observations:
        raise JobStopped(
            "No rollout of the baseline got a score, so there is nothing to learn from."
        )
    try:
        result: GEPAResult[Any, int] = optimize(
            seed_candidate=dict(search.baseline.prompts),
            trainset=_Tasks(state),
            valset=_Tasks(state),
            adapter=cast(Any, StoredRolloutAdapter(state)),
            candidate_selection_strategy=cast(Any, ShrunkParetoSelector(state)),
            module_selector="all",
            sampling_strategy=proposer,
            reflection_strategy=proposer,
            acceptance_criterion=cast(Any, PairedAcceptance(state)),
            val_evaluation_policy=cast(Any, validation),
            stop_callbacks=proposer.is_over,
            callbacks=[cast(Any, validation)],
            logger=_Silence(),
            skip_perfect_score=False,
            track_best_outputs=False,
            seed=search.seed,
        )
        publish(state, candidate_id(result.candidates[validation.winner]))
    finally:
        publish_findings(state)
    search.stop_reason = proposer.stop_reason
    return result
