"""The threads that run a job's rollouts, try again after a fault, and notice an outage."""

import errno
import shutil
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

from puzzletune.core.arm import Arm
from puzzletune.errors import (
    CostCapReached,
    JobStopped,
    ProviderFault,
    ProviderRefusal,
    SandboxFault,
    ScorerFault,
)
from puzzletune.runner.batch_refusals import BatchRefusals
from puzzletune.runner.broken_programs import BrokenPrograms
from puzzletune.runner.context import RolloutContext
from puzzletune.runner.progress import Progress
from puzzletune.runner.refusals import WIDE, Refusals
from puzzletune.runner.rollout import run_rollout
from puzzletune.store.batch import Slot
from puzzletune.store.rollout import Rollout

_TRIES = 3
_MAY_PASS = {fault.status for fault in (ProviderFault, ProviderRefusal, SandboxFault)}


class Workers:
    def __init__(
        self,
        out: Path,
        parallel: int,
        context: RolloutContext,
        progress: Progress,
        refusals: Refusals,
        check: Callable[[Arm], None],
    ) -> None:
        """`check` makes the checks that come before an arm may spend."""
        self._out, self._parallel, self._check = out, parallel, check
        self._context, self._progress, self._stop = context, progress, context.stop
        self.pool = ThreadPoolExecutor(parallel, "rollout")
        self.watch: Refusals | BatchRefusals = refusals
        """What is told of each refusal. A batch puts its own here while it runs."""
        self.broken = BrokenPrograms(out, parallel)
        self._faults_in_a_row = 0

    def submit(self, slot: Slot, stored: Rollout | None) -> Future[Rollout]:
        """Starts a slot's rollout, unless it is set aside or has a scored one, `stored`."""
        if stored:
            self.watch.note_score(stored, stored=True)
        if known := self.refused(slot) or stored:
            self._progress.finished(known, stored=True)
            done: Future[Rollout] = Future()
            done.set_result(known)
            return done
        self._stop.check()
        self._check(slot.arm)
        return self.pool.submit(self._work, slot)

    def unless_skipped(self, slot: Slot, rollout: Rollout) -> Rollout:
        """Runs a slot that was passed over as set aside, if its task was answered after all."""
        skipped = rollout.correct is None and not rollout.finished_at and not self.refused(slot)
        return self.submit(slot, None).result() if skipped else rollout

    def refused(self, slot: Slot) -> Rollout | None:
        """An unscored rollout, if the slot's task is set aside."""
        if (reason := self.watch.set_aside.get(slot.task.name)) is None:
            return None
        return Rollout(
            correct=None,
            score=None,
            status=ProviderRefusal.status,
            feedback=reason,
            task=slot.task.name,
            arm=slot.arm.name,
            run=slot.run,
            cost_usd=0.0,
        )

    def _work(self, slot: Slot) -> Rollout:
        self._stop.check()
        if refused := self.refused(slot):
            self._progress.finished(refused, stored=True)
            return refused
        self._context.models.ledger.check()
        self._progress.started()
        try:
            earlier = slot.stored()
            rollout = self._with_retries(slot)
            self.broken.note(slot.folder, rollout)
            self._note(rollout, earlier)
        except CostCapReached:
            raise
        except BaseException as error:
            self._stop.request(full_disk(error, self._out) or error)
            raise self._stop.reason or error from None
        finally:
            self._progress.stopped()
        self._progress.finished(rollout)
        return rollout

    def _with_retries(self, slot: Slot) -> Rollout:
        """Runs a rollout, and again after a fault. A new try goes on where the last stopped."""
        slot = replace(slot, arm=slot.arm.agent.filled(slot.arm, slot.task))
        for _ in range(_TRIES):
            rollout = run_rollout(slot, self._context)
            if rollout.status not in _MAY_PASS or self.refused(slot):
                return rollout
        # Finished work is kept: if it was refused, that was in grading.
        in_agent = rollout.status == ProviderRefusal.status and rollout.ended is None
        midway = in_agent and rollout.output_tokens > 0
        if midway and slot.task.name in self.watch.scored_tasks:
            # Other rollouts of this task were answered, so the cause is in this conversation.
            shutil.rmtree(slot.folder)
            return run_rollout(slot, self._context)
        return rollout

    def _note(self, rollout: Rollout, earlier: Rollout | None) -> None:
        """Stops the job if so many rollouts fail that it is an outage."""
        limit = max(WIDE, self._parallel)
        if rollout.correct is not None:
            self._faults_in_a_row = 0
            self.watch.note_score(rollout, stored=False)
        elif rollout.status == ProviderRefusal.status:
            first_time = not earlier or earlier.status != rollout.status
            self.watch.note_refusal(rollout, first_time=first_time, limit=limit)
        elif not (earlier and earlier.status == rollout.status == ScorerFault.status):
            # A scorer that fails again on stored work has cost nothing.
            self._faults_in_a_row += 1
            if (count := self._faults_in_a_row) >= limit:
                self.watch.note_outage()
                self._stop.request(
                    JobStopped(f"{count} rollouts in a row failed. {rollout.feedback}")
                )


def full_disk(error: BaseException, out: Path) -> JobStopped | None:
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        return JobStopped(f"The disk that holds {out} is full. Free some space.")
    return None
