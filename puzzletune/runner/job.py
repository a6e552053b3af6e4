"""A job: one output folder, its lock and ledger, and the workers that fill it with rollouts."""

import errno
import importlib.util
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout

from puzzletune.core.arm import Arm
from puzzletune.core.console import say
from puzzletune.core.errors import Carried, CostCapReached, InputError, JobStopped
from puzzletune.core.job_settings import GradingSettings, JobSettings
from puzzletune.core.model import ModelSpec
from puzzletune.core.stop import Stop
from puzzletune.core.task import Task
from puzzletune.models.client import Models
from puzzletune.models.provider import Provider
from puzzletune.runner.context import RolloutContext
from puzzletune.runner.preflight import check_machine, check_no_network
from puzzletune.runner.progress import Progress
from puzzletune.runner.rollout import run_rollout
from puzzletune.sandbox.backend import Backend
from puzzletune.sandbox.choose import choose_backend
from puzzletune.sandbox.settings import BUILT_IN, SandboxSettings
from puzzletune.store.batch import Batch, Slot, keep_statement
from puzzletune.store.ledger import Ledger
from puzzletune.store.rollout import Rollout

_FAULTS_IN_A_ROW = 3
_SETTLE_SECONDS = 30
_SETTLE_SECONDS_ON_A_STOP = 4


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
            raise _full_disk(error, out) or unusable from None
        self.stop = Stop()
        self.ledger = Ledger(out, settings.max_cost)
        with suppress(OSError):  # The next write then fails, before anything is spent.
            self.ledger.reserve_room(settings.parallel)
        self.models = Models(self.ledger, self.stop, settings.request_timeout, settings.retries)
        self.context = RolloutContext(
            lambda: self.backend, sandboxes.limits, self.models, grading, judge
        )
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
        """Raises in place of `error` if there is a better way to put it."""
        try:
            # At the cap, calls in flight are paid for: wait for them, and keep their replies.
            if not isinstance(error, CostCapReached):
                self.stop.request(error or JobStopped("The job is closed."))
            self._workers.shutdown(cancel_futures=True)
            self.models.settle(_SETTLE_SECONDS_ON_A_STOP if error else _SETTLE_SECONDS)
        finally:
            self.stop.request(JobStopped("The job is closed."))
            self.progress.close()
            with suppress(OSError):
                self.ledger.release_room()
            self._lock.release()
        cause = error.error if isinstance(error, Carried) else error
        if cause and (better := _full_disk(cause, self.out) or cause) is not error:
            raise better from None

    @cached_property
    def backend(self) -> Backend:
        """Made when first needed, so that a finished job resumes without a sandbox."""
        sandboxes = self._sandboxes
        check_machine(self.settings.parallel, sandboxes)
        if sandboxes.ray:
            backend = _cluster(sandboxes, sandboxes.ray)
        else:
            secret_folders = [self._tasks_root, self.out]
            backend = choose_backend(sandboxes.sandbox, sandboxes.image, secret_folders)
        check_no_network(backend)
        return backend

    def check(self, arm: Arm) -> None:
        """The free checks. Call it on the main thread, where Ctrl-C can end an image build."""
        for model in arm.agent.models(arm):
            self.models.check(model)
        self.backend  # noqa: B018

    def submit(self, slot: Slot) -> Future[Rollout]:
        """The stored rollout if there is one, else a new one."""
        return self._submit(slot, slot.finished())

    def _submit(self, slot: Slot, stored: Rollout | None) -> Future[Rollout]:
        if stored:
            self.progress.finished(stored, stored=True)
            done: Future[Rollout] = Future()
            done.set_result(stored)
            return done
        self.stop.check()
        self.check(slot.arm)
        return self._workers.submit(self._work, slot)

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
        places = [(slot, slot.finished()) for slot in slots]
        for arm in arms:  # No arm may spend before every arm has passed the free checks.
            if any(slot.arm is arm and not stored for slot, stored in places):
                self.check(arm)
        futures = [self._submit(slot, stored) for slot, stored in places]
        return [future.result() for future in futures]

    def _work(self, slot: Slot) -> Rollout:
        self.stop.check()
        self.ledger.check()
        self.progress.started()
        try:
            keep_statement(slot)
            rollout = run_rollout(slot, self.context)
        except CostCapReached:
            raise
        except BaseException as error:
            self.stop.request(_full_disk(error, self.out) or error)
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


def usable_tasks(tasks: Sequence[Task], arms: Iterable[Arm]) -> list[Task]:
    """Without those that some arm cannot see, so that all arms get the same tasks."""
    specs = [model for arm in arms for model in arm.agent.models(arm)]
    blind = [spec.name for spec in specs if not Provider(spec).sees_images]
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


def _cluster(settings: SandboxSettings, address: str) -> Backend:
    if settings.sandbox not in BUILT_IN:
        raise InputError(
            f"--ray works with --sandbox {', '.join(BUILT_IN)} only. Drop one of them."
        )
    if not importlib.util.find_spec("ray"):
        raise InputError("--ray needs the `ray` extra. In the checkout: pip install '.[ray]'")
    from puzzletune.sandbox.cluster import ClusterBackend

    backend = ClusterBackend(address, settings.sandbox, settings.image, settings.limits)
    backend.prepare()
    return backend


def _full_disk(error: BaseException, out: Path) -> JobStopped | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return JobStopped(f"The disk that holds {out} is full. Free some space.")
    return None
