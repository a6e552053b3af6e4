"""The agent as a DSPy program whose instruction is the task prompt, and its metrics."""

import inspect
import threading
from collections.abc import Iterable
from concurrent.futures import Future
from pathlib import Path
from typing import Self, Unpack

import dspy

from puzzletune.commands.jobs import open_job
from puzzletune.config.arms import load_arms
from puzzletune.config.keywords import Keywords
from puzzletune.config.settings import load_settings
from puzzletune.core.task import Task
from puzzletune.errors import never_a_score
from puzzletune.optimization.candidate import Candidate, TracedRollout
from puzzletune.optimization.feedback import digest_of_rollout, excerpt
from puzzletune.optimization.pool import RolloutPool
from puzzletune.optimization.source import JobRolloutSource
from puzzletune.prompts.reading import Prompts
from puzzletune.runner.job import Job
from puzzletune.store.batch import new_out_folder

_STATEMENT_CHARS = 3000
_claiming = threading.Lock()


class _Runs(dict[tuple[str, str], int]):
    """The run that one copy of a program stands for, by candidate and task."""

    def __deepcopy__(self, memo: object) -> "_Runs":
        return _Runs()


class _Shared:
    def __init__(self, job: Job) -> None:
        self.job = job

    def __deepcopy__(self, memo: object) -> "_Shared":
        return self


def as_typed(prompts: Prompts, original: Candidate) -> Candidate:
    """DSPy hands instructions back without tabs and indents. An unchanged one gets them again."""
    typed = {inspect.cleandoc(text): text for text in original.prompts.values()}
    return Candidate({name: typed.get(x, x) for name, x in prompts.items()}, original.settings)


class PoolProgram(dspy.Module):  # type: ignore[misc]
    """One predictor for each of an arm's prompts. They hold the text and call no model."""

    def __init__(self, candidate: Candidate, pool: RolloutPool) -> None:
        super().__init__()
        for name, text in candidate.prompts.items():
            setattr(self, name, dspy.Predict(dspy.Signature("statement -> answer", text)))
        self._original = candidate
        self._pool = pool
        self._runs = _Runs()

    @property
    def prompts(self) -> dict[str, str]:
        return {name: each.signature.instructions for name, each in self.named_predictors()}

    def forward(self, task: Task, run: int | None = None) -> dspy.Prediction:
        """One copy of the program tries a task once, however often it is called.

        DSPy calls again when an example is slow, and makes a new copy when it wants a new sample.
        """
        with never_a_score():
            traced = self.start(task, run).result()
        answer = traced.rollout.answer or ""
        # Without an entry in the trace, GEPA never reflects, and does not say so.
        if dspy.settings.trace is not None:
            inputs = {"statement": excerpt(task.statement, _STATEMENT_CHARS)}
            for predictor in self.predictors():
                dspy.settings.trace.append((predictor, inputs, dspy.Prediction(answer=answer)))
        return dspy.Prediction(answer=answer, traced=traced)

    def start(self, task: Task, run: int | None = None) -> Future[TracedRollout]:
        candidate = as_typed(self.prompts, self._original)
        return self._pool.get(candidate, task, run or self._own_run(candidate, task))

    def _own_run(self, candidate: Candidate, task: Task) -> int:
        with _claiming:
            if (candidate.id, task.name) not in self._runs:
                self._runs[candidate.id, task.name] = self._pool.start_next(candidate, task)
            return self._runs[candidate.id, task.name]


class AgentProgram(PoolProgram):
    """The agent, for your own `dspy.Evaluate` or `dspy.GEPA`. Use it in a `with` block.

    It takes the keys of `configs/default.yaml` as arguments. Rollouts are kept in `out`, and a
    new program on the same folder gets them for nothing.
    """

    def __init__(
        self,
        *,
        out: Path | str | None = None,
        config: Path | str | None = None,
        **settings: Unpack[Keywords],
    ) -> None:
        chosen = load_settings(config, **settings)
        arm = load_arms(chosen)[0]
        job = open_job(chosen, Path(out or new_out_folder()))
        super().__init__(Candidate(arm.prompts), RolloutPool(JobRolloutSource(job, arm, chosen)))
        self._shared = _Shared(job)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        self._shared.job.close(error)


def examples(tasks: Iterable[Task], runs: int = 1) -> list[dspy.Example]:
    """Tasks as DSPy examples, each `runs` times."""
    if runs == 1:
        return [dspy.Example(task=task).with_inputs("task") for task in tasks]
    return [
        dspy.Example(task=task, run=run).with_inputs("task", "run")
        for task in tasks
        for run in range(1, runs + 1)
    ]


def metric(
    gold: dspy.Example,
    pred: dspy.Prediction,
    trace: object = None,
    pred_name: str | None = None,
    pred_trace: object = None,
) -> dspy.Prediction:
    """The rollout's score, with feedback from its trace, its grade and the worked solution."""
    traced: TracedRollout = pred.traced
    return dspy.Prediction(
        score=traced.rollout.score or 0.0, feedback=digest_of_rollout(gold.task, traced)
    )


def partial_credit_metric(
    gold: dspy.Example,
    pred: dspy.Prediction,
    trace: object = None,
    pred_name: str | None = None,
    pred_trace: object = None,
) -> dspy.Prediction:
    """As `metric`, but a failure scores by how far it got. For a search, not for a report."""
    traced: TracedRollout = pred.traced
    return dspy.Prediction(score=traced.credit, feedback=digest_of_rollout(gold.task, traced))
