"""GEPA's view of our DSPy program and metric."""

from collections.abc import Mapping, Sequence
from typing import Any

from gepa.core.adapter import EvaluationBatch

from puzzletune.core.errors import never_a_score
from puzzletune.core.task import Task
from puzzletune.optimization.gepa_search.reflector import ranked_failures
from puzzletune.optimization.gepa_search.selection import candidate_id
from puzzletune.optimization.gepa_search.state import Observation, SearchState

Evaluation = EvaluationBatch[Observation, Any]


class StoredRolloutAdapter:
    """Runs a child on its minibatch. A parent is never run again to be reflected on."""

    propose_new_texts = None

    def __init__(self, state: SearchState) -> None:
        self._state = state

    def batch_evaluate(self, items: list[tuple[dict[str, str], list[Task]]]) -> list[Evaluation]:
        """All children of an iteration run at once."""
        state = self._state
        state.start()
        state.read(leaving=state.not_waited_for)
        return [self.evaluate(tasks, prompts) for prompts, tasks in items]

    def evaluate(
        self, batch: list[Task], candidate: dict[str, str], capture_traces: bool = False
    ) -> Evaluation:
        """A candidate's stored scores, and its estimate on a task that it has not run."""
        state, name = self._state, candidate_id(candidate)
        own, estimates = state.scores_by_task(name), state.estimates
        expected = estimates.scores(estimates.lift(state.rule_sets[name]))
        tasks = [state.task_ids[task.name] for task in batch]
        answers = {seen.task.name: seen.trial.rollout.answer for seen in state.by_candidate[name]}
        return EvaluationBatch(
            outputs=[answers.get(task.name) for task in batch],
            scores=[own.get(task, float(expected[task])) for task in tasks],
            trajectories=state.by_candidate[name] or state.observations[-1:],
            num_metric_calls=sum(task in own for task in tasks),
        )

    @never_a_score()
    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: Evaluation, components_to_update: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        """Stored failures of this parent and of prompts like it, the most useful first."""
        failures = ranked_failures(self._state, candidate_id(candidate))
        records = [{"Feedback": seen.feedback, "rollout": seen} for seen in failures]
        return dict.fromkeys(components_to_update, records)
