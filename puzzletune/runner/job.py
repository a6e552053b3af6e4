"""A job: one output folder with its lock and ledger, from its start to its orderly stop."""

import math
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from puzzletune.core.arm import Arm
from puzzletune.core.job_settings import GradingSettings, JobSettings
from puzzletune.core.model import ModelSpec
from puzzletune.core.stop import Stop
from puzzletune.core.task import Task
from puzzletune.errors import Carried, CostCapReached, InputError, JobStopped
from puzzletune.models.client import Models
from puzzletune.runner.batch_refusals import BatchRefusals
from puzzletune.runner.context import RolloutContext
from puzzletune.runner.preflight import checked_backend
from puzzletune.runner.progress import Progress
from puzzletune.runner.refusals import Refusals
from puzzletune.runner.repeats import after_the_probe, all_copies, in_turns
from puzzletune.runner.unseen_calls import check_caps
from puzzletune.runner.unusable import UnusableTasks
from puzzletune.runner.workers import Workers, full_disk
from puzzletune.sandbox.backend import Backend
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.store.batch import Batch, Slot
from puzzletune.store.ledger import Ledger
from puzzletune.store.rollout import Rollout
from puzzletune.tasks.groups import groups_of
from puzzletune.text.console import say, warn

_SHORTEST_WAIT = 4
_WAIT_OF_A_FINISHED_JOB = 30
"""Seconds for replies that no rollout needs any more."""


class Job:
    """A context manager. Leaving it stops whatever still runs."""

    def __init__(
        self,
        out: Path,
        settings: JobSettings,
        sandboxes: SandboxSettings,
        grading: GradingSettings,
        *,
        judge: Callable[[], ModelSpec | None],
        tasks_root: Path,
        verbose: bool = False,
    ) -> None:
        """`tasks_root` holds the answers, so it is hidden from the sandboxes."""
        self.settings, self.out = settings, out
        self._sandboxes, self._tasks_root = sandboxes, tasks_root
        try:
            out.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(out / ".lock", thread_local=False)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another puzzletune process is writing to {out}. Wait, or choose another --out."
            ) from None
        except OSError as error:
            unusable = InputError(f"Cannot write to {out}: {error.strerror}. Check --out.")
            raise full_disk(error, out) or unusable from None
        self.stop = Stop()
        self.ledger = Ledger(out, settings.max_cost)
        self._closing = ExitStack()
        self._closing.callback(self._lock.release)
        self._closing.enter_context(self.ledger.spending(settings.parallel))
        self.models = Models(self.ledger, self.stop, settings.request_timeout, settings.retries)
        self.context = RolloutContext(
            lambda: self.backend, sandboxes.limits, self.models, grading, judge
        )
        self.progress = Progress(self.ledger, verbose)
        self.refusals = Refusals(out)
        self._workers = Workers(
            out, settings.parallel, self.context, self.progress, self.refusals, self.check
        )
        self.unusable = UnusableTasks(out, self.context)

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.close(error)

    def close(self, error: BaseException | None = None) -> None:
        """Stops what still runs. Raises in place of `error` if there is a better way to put it."""
        try:
            # At the cap, each rollout goes on until its next model call, and stops there.
            if not isinstance(error, CostCapReached):
                self.stop.request(error or JobStopped("The job is closed."))
            self._workers.pool.shutdown(wait=False, cancel_futures=True)
            self._wait_for_rollouts(interrupted=isinstance(error, KeyboardInterrupt))
            if not self.stop.urgent:
                patience = max(self.settings.request_timeout, _SHORTEST_WAIT)
                seconds = patience if error else _WAIT_OF_A_FINISHED_JOB
                self.models.settle(seconds, of_silence=error is not None)
            elif calls := self.models.calls_in_flight:
                warn(f"{calls} model calls were left unanswered, and the totals here lack them.")
            self._workers.pool.shutdown()
        finally:
            self.stop.urgent = True
            self.stop.request(JobStopped("The job is closed."))
            self.progress.close()
            self._closing.close()
        cause = error.error if isinstance(error, Carried) else error
        if cause and (better := full_disk(cause, self.out) or cause) is not error:
            raise better from None

    def _wait_for_rollouts(self, *, interrupted: bool) -> None:
        """Waits for the rollouts to stop. Only a second Ctrl-C ends the wait."""
        try:
            if not self.progress.wait_until_idle(1):
                say(
                    f"Waiting for {self.progress.running} rollouts to end their step and keep "
                    f"their workspace, with {self.models.calls_in_flight} model calls in flight. "
                    f"Press Ctrl-C {'again' if interrupted else 'twice'} to leave at once."
                )
                self.progress.wait_until_idle(math.inf)
        except KeyboardInterrupt as interrupt:
            self.stop.request(interrupt)
            self.stop.urgent = interrupted
            if not interrupted:
                self._wait_for_rollouts(interrupted=True)

    @cached_property
    def backend(self) -> Backend:
        """The backend, made when first needed, so that a finished job resumes without one."""
        return checked_backend(
            self._sandboxes, self.settings.parallel, [self._tasks_root, self.out]
        )

    def check(self, arm: Arm) -> None:
        """The free checks. Call it on the main thread, where Ctrl-C can end an image build."""
        check_caps(arm, self.ledger)
        for model in arm.agent.models(arm):
            self.models.check(model)
        if arm.agent.needs_sandbox:
            self.backend  # noqa: B018

    def submit(self, slot: Slot) -> Future[Rollout]:
        """The stored rollout if there is one, else a new one. A passing fault is tried again.

        For a task that is set aside it is an unscored rollout, at once and at no cost.
        """
        return self._workers.submit(slot, slot.finished())

    def run_batch(
        self, batch: Batch, arms: Sequence[Arm], tasks: Sequence[Task], runs: int, title: str
    ) -> list[Rollout]:
        """The rollouts of all tasks that are not set aside, less repeats that would be copies."""
        slots = in_turns(batch, arms, tasks, runs)
        stored = {slot.folder: slot.stored() for slot in slots}
        workers = self._workers
        watch = BatchRefusals(self.out, batch, [(slot, stored[slot.folder]) for slot in slots])
        workers.watch = watch
        finished = {place: r for place, r in stored.items() if r and r.correct is not None}
        missing = [s for s in slots if not (s.folder in finished or workers.refused(s))]
        to_run = {slot.arm.name for slot in missing}
        for arm in arms:  # No arm may spend before every arm has passed the free checks.
            if arm.name in to_run:
                self.check(arm)
        self.unusable.prepare(slot.task for slot in missing)
        if len(usable := self.unusable.others(tasks)) < len(tasks):
            return self.run_batch(batch, arms, usable, runs, title)
        self.progress.begin(title, len(arms) * len(tasks) * runs)
        rows = [task for task in tasks if task.duplicate_key or task.question_and_key or task.group]
        batch.save_groups(groups_of(rows, by_family=False))
        names = [task.name for task in tasks]
        waiting = {s.folder for s in after_the_probe(slots, arms, names) if not stored[s.folder]}
        first = [slot for slot in slots if slot.folder not in waiting]
        futures = [workers.submit(slot, finished.get(slot.folder)) for slot in first]
        later = [slot for slot in slots if slot.folder in waiting]
        if later and all_copies(futures, arms):
            say(f"Each repeated run was a copy of the first, so {len(later):,} more are not run.")
            later = []
        futures += [workers.submit(slot, None) for slot in later]
        for future in futures:  # Any of them may yet show that a task can be answered.
            future.result()
        rollouts = [
            workers.unless_skipped(slot, future.result())
            for slot, future in zip([*first, *later], futures, strict=True)
        ]
        workers.broken.check()
        workers.watch = self.refusals
        groups = batch.groups()
        return [r.model_copy(update={"group": groups.get(r.task)}) for r in watch.settle(rollouts)]
