"""Where a search gets its rollouts and reflections."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, Protocol

from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.core.model import Message, Reply, Session
from puzzletune.core.task import Task
from puzzletune.errors import Carried, ContextFull, JobStopped, never_a_score
from puzzletune.optimization.candidate import Candidate, TracedRollout
from puzzletune.runner.job import Job
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout, read_steps
from puzzletune.store.search import SEARCH_BATCH

REFLECTIONS = "reflections.jsonl"


class RolloutSource(Protocol):
    """A real job, or the simulated worlds of the benchmarks."""

    def start(self, candidate: Candidate, task: Task, run: int) -> Future[TracedRollout]:
        """The future fails only with JobStopped."""

    def reflect(self, messages: list[Message], draw: int, **options: Any) -> Reply: ...


class JobRolloutSource:
    """A job's rollouts and reflections. Paid ones come from disk, which is how a search resumes."""

    def __init__(
        self,
        job: Job,
        baseline: Arm,
        settings: Settings,
        tolerates: Callable[[TracedRollout], bool] = lambda traced: False,
    ) -> None:
        """An unscored rollout stops the job, unless the caller `tolerates` it and leaves it out."""
        self._tolerates = tolerates
        self.job, self.baseline = job, baseline
        self.reflection_model = baseline.model.for_role(settings.reflection.connection)
        self._seed = settings.selection.seed
        self.batch = Batch.open(job.out / SEARCH_BATCH, [], [], 0)
        self._lock = threading.Lock()

    def start(self, candidate: Candidate, task: Task, run: int) -> Future[TracedRollout]:
        arm = candidate.as_arm(self.baseline)
        traced: Future[TracedRollout] = Future()
        with self._lock, never_a_score():
            self.batch.extend([arm], [task], run, {arm.name: arm.name})
            slot = self.batch.slot(arm, task, run)
            if not slot.finished():  # Its rollout would be wasted if reflection cannot follow.
                self.job.models.check(self.reflection_model)
            running = self.job.submit(slot)

        steps = partial(read_steps, slot.folder)

        def deliver(done: Future[Rollout]) -> None:
            if done.cancelled():
                traced.set_exception(JobStopped("The job is closed."))
            elif error := done.exception():
                traced.set_exception(Carried(error) if isinstance(error, Exception) else error)
            elif (result := TracedRollout(done.result(), steps)).unscored and not self._tolerates(
                result
            ):
                traced.set_exception(
                    JobStopped(f"{task.name} got no score. {result.rollout.feedback}")
                )
            elif result.unscored and (stop := self.job.stop.reason):
                # It runs again on resume, so the search must not decide without it.
                traced.set_exception(Carried(stop) if isinstance(stop, Exception) else stop)
            else:
                traced.set_result(result)

        running.add_done_callback(deliver)
        return traced

    def reflect(self, messages: list[Message], draw: int, **options: Any) -> Reply:
        model = self.reflection_model
        if model.is_local:
            options = {"seed": self._seed * 10_000 + draw, "max_tokens": 512, **options}
        with never_a_score(ContextFull):
            with self._lock:
                session = self._reflections
            return session.complete("reflection", model, messages, draw=draw, **options)

    @cached_property
    def _reflections(self) -> Session:
        return self.job.models.session(self.batch.folder / REFLECTIONS)


def then(
    traced: Future[TracedRollout], change: Callable[[TracedRollout], TracedRollout]
) -> Future[TracedRollout]:
    """The rollout as `change` returns it. That runs on the worker that finished the rollout."""
    changed: Future[TracedRollout] = Future()

    def deliver(done: Future[TracedRollout]) -> None:
        try:
            changed.set_result(change(done.result()))
        except BaseException as error:
            changed.set_exception(error)

    traced.add_done_callback(deliver)
    return changed
