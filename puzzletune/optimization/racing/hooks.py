"""Runs a Race inside GEPA's loop of select, reflect, mutate and accept, through its hooks."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from gepa.api import optimize
from gepa.core.adapter import EvaluationBatch
from gepa.core.state import GEPAState
from gepa.proposer.reflective_mutation.reflection_lm import ReflectionJob, ReflectionProposal
from gepa.strategies.proposal_sampling import ProposalTask

from puzzletune.core.errors import never_a_score
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.racing.pool import Result
from puzzletune.optimization.racing.race import Race
from puzzletune.optimization.reflection import Proposal, ReflectionExample, add_rule, rewrite
from puzzletune.optimization.search import Search

State = GEPAState[Any, Any]


def run_racing(search: Search, share: float = 1.0) -> Race:
    race = Race(search, share)
    hooks: Any = _Hooks(race)
    # In place of a validation pass, GEPA gets one figure: the race's estimate.
    overall: list[Any] = [None]
    optimize(
        seed_candidate=dict(search.baseline.prompts),
        trainset=list(search.tasks),
        valset=overall,
        adapter=hooks,
        stop_callbacks=hooks.is_over,
        sampling_strategy=hooks,
        reflection_strategy=hooks,
        acceptance_criterion=hooks,
        logger=hooks,
        skip_perfect_score=False,
        track_best_outputs=False,
        seed=search.seed,
    )
    return race


class _Hooks:
    propose_new_texts = None

    def __init__(self, race: Race) -> None:
        self._race, self._search, self._pool = race, race.search, race.pool
        self._parent = race.pool.baseline
        self._draws = 0

    def is_over(self, state: State) -> bool:
        return not self._race.run_until_a_proposal_is_due()

    def sample_tasks(
        self, state: State, *gepas_own_choosers: object
    ) -> list[ProposalTask[Any, Any]]:
        """The leader and its stored failures, where GEPA would run a parent on a new minibatch."""
        parent = self._parent = self._race.parent()
        known, ancestor = state.program_candidates, parent
        while ancestor.candidate.prompts not in known and ancestor.parent:
            ancestor = ancestor.parent  # A merge that needed no reflection did not pass by GEPA.
        index = known.index(dict(ancestor.candidate.prompts))
        return [
            ProposalTask(index, dict(parent.candidate.prompts), [(state.i, n)], results)
            for n, results in enumerate(self._race.lessons(parent))
        ]

    def evaluate(
        self, batch: list[Result | None], candidate: dict[str, str], capture_traces: bool = False
    ) -> EvaluationBatch[Any, Any]:
        """Answers from the evidence. Waiting here for a child's rollouts would idle the workers."""
        wanted = Candidate(candidate).id
        index = next(e.index for e in self._pool.members if e.candidate.id == wanted)
        scores = [float(self._pool.score_model.posterior.mean[index])] * len(batch)
        return EvaluationBatch(outputs=batch, scores=scores, trajectories=batch, num_metric_calls=0)

    def make_reflective_dataset(
        self, candidate: dict[str, str], eval_batch: EvaluationBatch[Any, Any], names: list[str]
    ) -> Mapping[str, Sequence[Mapping[str, Any]]]:
        records = [
            {"statement": result.task.statement, "feedback": result.feedback}
            for result in eval_batch.outputs
        ]
        return dict.fromkeys(names, records)

    def reflect_many(self, jobs: list[ReflectionJob]) -> list[tuple[ReflectionProposal, "_Hooks"]]:
        draws = range(self._draws, self._draws + len(jobs))
        self._draws = draws.stop
        with never_a_score():
            setbacks = self._race.setbacks(self._parent)
            with ThreadPoolExecutor(len(jobs)) as pool:
                try:
                    proposals = list(pool.map(self._ask, jobs, draws, [setbacks] * len(jobs)))
                except KeyboardInterrupt as interrupt:
                    self._search.interrupt(interrupt)  # Else the pool would wait for the model.
                    raise
            return [
                (ReflectionProposal(self._screen(proposal, names[0])), self)
                for proposal, (_, _, names) in zip(proposals, jobs, strict=True)
            ]

    def _ask(self, job: ReflectionJob, draw: int, setbacks: Sequence[str]) -> Proposal:
        prompts, dataset, (name, *_) = job
        attempts = [ReflectionExample(**record) for record in dataset[name]]
        if self._search.one_rule_at_a_time:
            return add_rule(self._search, prompts[name], attempts, draw=draw)
        role = name if len(prompts) > 1 else None
        return rewrite(
            self._search, prompts[name], attempts, role=role, setbacks=setbacks, draw=draw
        )

    def _screen(self, proposal: Proposal, name: str) -> dict[str, str]:
        """GEPA skips an empty answer."""
        child = self._race.consider(self._parent, name, proposal)
        return dict(child.prompts) if child else {}

    def should_accept(self, proposal: object, state: State) -> bool:
        """No child is dropped on a few samples. One that lags just gets no more rollouts."""
        return True

    def log(self, message: str) -> None:
        """GEPA's own log would show figures that the race does not use."""
