"""Where a search gets its rollouts and reflections."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import cached_property, partial
from typing import Any, Protocol

from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.core.errors import Carried, ContextFull, JobStopped, never_a_score
from puzzletune.core.model import Message, Reply, Session
from puzzletune.core.task import Task
from puzzletune.optimization.candidate import Candidate, Trial
from puzzletune.runner.job import Job
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout, read_steps
from puzzletune.store.search import SEARCH_BATCH

REFLECTIONS = "reflections.jsonl"


class RolloutSource(Protocol):
    """A real job, or the simulated worlds of the benchmarks."""

    def start(self, candidate: Candidate, task: Task, run: int) -> Future[Trial]:
        """The future fails only with JobStopped."""

    def reflect(self, messages: list[Message], draw: int, **options: Any) -> Reply: ...


class JobRolloutSource:
    """Both come from disk if they were paid for before, which is how a search resumes."""

    def __init__(
        self,
        job: Job,
        baseline: Arm,
        settings: Settings,
        tolerates: Callable[[Trial], bool] = lambda trial: False,
    ) -> None:
        """An unscored rollout stops the job, unless the caller `tolerates` it and leaves it out."""
        self._tolerates = tolerates
        self.job, self.baseline = job, baseline
        self.reflection_model = baseline.model.for_role(settings.reflection.connection)
        self._seed = settings.selection.seed
        self.batch = Batch.open(job.out / SEARCH_BATCH, [], [], 0)
        self._lock = threading.Lock()

    def start(self, candidate: Candidate, task: Task, run: int) -> Future[Trial]:
        arm = candidate.as_arm(self.baseline)
        trial: Future[Trial] = Future()
        with self._lock, never_a_score():
            self.batch.extend([arm], [task], run, {arm.name: arm.name})
            slot = self.batch.slot(arm, task, run)
            if not slot.finished():  # Its rollout would be wasted if reflection cannot follow.
                self.job.models.check(self.reflection_model)
            running = self.job.submit(slot)

        steps = partial(read_steps, slot.folder)

        def deliver(done: Future[Rollout]) -> None:
            if done.cancelled():
                trial.set_exception(JobStopped("The job is closed."))
            elif error := done.exception():
                trial.set_exception(Carried(error) if isinstance(error, Exception) else error)
            elif (result := Trial(done.result(), steps)).unscored and not self._tolerates(result):
                trial.set_exception(
                    JobStopped(f"{task.name} got no score. {result.rollout.feedback}")
                )
            elif result.unscored and (stop := self.job.stop.reason):
                # It runs again on resume, so the search must not decide without it.
                trial.set_exception(Carried(stop) if isinstance(stop, Exception) else stop)
            else:
                trial.set_result(result)

        running.add_done_callback(deliver)
        return trial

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


def then(trial: Future[Trial], change: Callable[[Trial], Trial]) -> Future[Trial]:
    """The trial as `change` returns it. That runs on the worker that finished the rollout."""
    changed: Future[Trial] = Future()

    def deliver(done: Future[Trial]) -> None:
        try:
            changed.set_result(change(done.result()))
        except BaseException as error:
            changed.set_exception(error)

    trial.add_done_callback(deliver)
    return changed
