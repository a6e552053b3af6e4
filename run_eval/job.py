"""A job: one output folder, its lock and ledger, and the workers that fill it with rollouts."""

import errno
import os
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from run_eval.arms import Arm
from run_eval.console import say, warn
from run_eval.errors import CostCapReached, InputError, JobStopped
from run_eval.ledger import Ledger
from run_eval.models.client import Models
from run_eval.progress import Progress
from run_eval.records import Rollout
from run_eval.rollout import Bench, run_rollout
from run_eval.sandbox.choose import choose_backend
from run_eval.settings import Settings
from run_eval.stop import Stop
from run_eval.store import Batch, Slot, keep_statement
from run_eval.tasks.base import Task
from run_eval.tasks.select import tasks_root

_FAULTS_IN_A_ROW = 3


class Job:
    """A context manager. Leaving it stops whatever still runs."""

    def __init__(self, settings: Settings, out: Path, *, verbose: bool = False) -> None:
        self.settings, self.out = settings, out
        try:
            out.mkdir(parents=True, exist_ok=True)
            self._lock = FileLock(out / ".lock", thread_local=False)
            self._lock.acquire(blocking=False)
        except Timeout:
            raise InputError(
                f"Another puzzletune process is writing to {out}. Wait, or choose another --out."
            ) from None
        except OSError as error:
            raise InputError(f"Cannot write to {out}: {error.strerror}. Check --out.") from None
        self.stop = Stop()
        self.ledger = Ledger(out, settings.max_cost)
        self.models = Models(self.ledger, self.stop, settings.request_timeout, settings.retries)
        self.progress = Progress(self.ledger, verbose)
        self._workers = ThreadPoolExecutor(settings.parallel, "rollout")
        self._faults_in_a_row = 0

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
        try:
            # At the cap, calls in flight are paid for: wait for them, and keep their replies.
            if not isinstance(error, CostCapReached):
                self.stop.request(error or JobStopped("The job is closed."))
            self._workers.shutdown(cancel_futures=True)
            self.models.settle(2 if error else 30)
        finally:
            self.stop.request(JobStopped("The job is closed."))
            self.progress.close()
            self._lock.release()

    @cached_property
    def bench(self) -> Bench:
        """Made when first needed, so that a finished job resumes without a sandbox."""
        settings = self.settings
        secret_folders = [tasks_root(settings), self.out]
        backend = choose_backend(settings.sandbox, settings.image, secret_folders)
        cores = os.cpu_count() or 1
        if settings.parallel > 1 and settings.parallel * settings.cpus > cores:
            warn(
                f"--parallel {settings.parallel} with {settings.cpus:g} CPUs each is more than "
                f"this machine's {cores}. Starved commands time out, which skews the result."
            )
        return Bench(settings, backend, self.models)

    def usable_tasks(self, tasks: Sequence[Task], arms: Iterable[Arm]) -> list[Task]:
        """Without those that some arm cannot see, so that all arms get the same tasks."""
        models = [model for arm in arms for model in arm.agent.models(arm)]
        blind = [model.name for model in models if not self.models.provider(model).sees_images]
        left_out = [task.name for task in tasks if task.images and blind]
        if left_out:
            message = (
                f"{blind[0]} is not known to see images (if it does, pass --vision), so "
                f"{len(left_out)} puzzles with images are left out: {', '.join(left_out)}"
            )
            if len(left_out) == len(tasks):
                raise InputError(message)
            say(message)
        return [task for task in tasks if not (task.images and blind)]

    def check(self, arm: Arm) -> None:
        for model in arm.agent.models(arm):
            self.models.check(model)

    def submit(self, slot: Slot) -> Future[Rollout]:
        """The stored rollout if there is one, else a new one."""
        if rollout := slot.finished():
            self.progress.finished(rollout, stored=True)
            stored: Future[Rollout] = Future()
            stored.set_result(rollout)
            return stored
        self.stop.check()
        self.check(slot.arm)
        return self._workers.submit(self._work, slot, self.bench)

    def run_batch(
        self, batch: Batch, arms: Sequence[Arm], tasks: Sequence[Task], runs: int, title: str
    ) -> list[Rollout]:
        """Arms take turns, in an order that rotates, so that a provider's drift hits all alike."""
        self.progress.begin(title, len(arms) * len(tasks) * runs)
        slots = [
            batch.slot(arms[(turn + index + run - 1) % len(arms)], task, run)
            for run in range(1, runs + 1)
            for index, task in enumerate(tasks)
            for turn in range(len(arms))
        ]
        for arm in arms:  # No arm may spend before every arm has passed the free checks.
            if any(slot.arm is arm and not slot.finished() for slot in slots):
                self.check(arm)
        futures = [self.submit(slot) for slot in slots]
        return [future.result() for future in futures]

    def _work(self, slot: Slot, bench: Bench) -> Rollout:
        self.stop.check()
        self.ledger.check()
        self.progress.started()
        try:
            keep_statement(slot)
            rollout = run_rollout(slot, bench)
        except CostCapReached:
            raise
        except BaseException as error:
            self.stop.request(explain_full_disk(error, self.out))
            raise self.stop.reason or error from None
        finally:
            self.progress.stopped()
        self.progress.finished(rollout)
        self._faults_in_a_row = 0 if rollout.correct is not None else self._faults_in_a_row + 1
        if self._faults_in_a_row >= max(_FAULTS_IN_A_ROW, self.settings.parallel):
            self.stop.request(
                JobStopped(f"{self._faults_in_a_row} rollouts in a row failed. {rollout.feedback}")
            )
        return rollout


def explain_full_disk(error: BaseException, out: Path) -> BaseException:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return JobStopped(f"The disk that holds {out} is full. Free some space.")
    return error
