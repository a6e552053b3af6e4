"""What a refusal means in a batch: an arm's failure, a task to set aside, or an outage."""

import threading
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from puzzletune.errors import JobStopped, ProviderRefusal
from puzzletune.files.disk import write_json
from puzzletune.runner.refusals import WIDE, announce_set_aside, refused_throughout
from puzzletune.store.batch import Batch, Slot
from puzzletune.store.rollout import GRADE, Rollout
from puzzletune.store.set_aside import SET_ASIDE, as_failure, read_reasons


class BatchRefusals:
    """A batch's refusals. One is a failure if its task has a score; else the task is set aside.

    Neither is stored until the provider has answered again, since it may be refusing everything.
    A rollout that an earlier command found refused too is no sign of that, so running the command
    again gets further.
    """

    def __init__(
        self, out: Path, batch: Batch, places: Sequence[tuple[Slot, Rollout | None]]
    ) -> None:
        """`places` has each slot that the job asks for, with what is stored there."""
        self._out, self._batch, self._lock = out, batch, threading.RLock()
        self._arms = {slot.arm.name for slot, _ in places}
        self._tasks = {slot.task.name for slot, _ in places}
        stored = [rollout for _, rollout in places if rollout]
        if batch.manifest.arms.keys() != self._arms:
            stored += batch.scored()
        self.scored_tasks = {rollout.task for rollout in stored if rollout.score is not None}
        tried = {(r.arm, r.task) for r in stored if r.status == ProviderRefusal.status}
        self._written = read_reasons(out / SET_ASIDE)
        self.set_aside = {
            task: reason
            for task, reason in self._written.items()
            if task not in self.scored_tasks and all((arm, task) in tried for arm in self._arms)
        }
        """The reason, by the task's name."""
        self._refused: defaultdict[str, list[Rollout]] = defaultdict(list)
        """The refused rollouts that have not been stored as failures, by task."""
        self._failures: dict[tuple[str, str, int], Rollout] = {}
        self._in_a_row: dict[str, dict[str, str]] = {
            slot.arm.name: {}
            for slot, rollout in places
            if slot.task.name not in self.set_aside and (not rollout or rollout.score is None)
        }
        """The tasks newly refused since any arm got a score, by each arm that has work to do."""
        self._outage = False

    def note_score(self, rollout: Rollout, *, stored: bool) -> None:
        if stored:
            return
        with self._lock:
            self.scored_tasks.add(rollout.task)
            self.set_aside.pop(rollout.task, None)
            for tasks in self._in_a_row.values():
                tasks.clear()
            self._store()

    def note_refusal(self, rollout: Rollout, *, first_time: bool, limit: int) -> None:
        """Notes a refusal. Raises JobStopped if all arms are refused on `limit` tasks in a row."""
        with self._lock:
            refused = self._refused[rollout.task]
            refused.append(rollout)
            if rollout.task not in self.scored_tasks and {r.arm for r in refused} == self._arms:
                self.set_aside[rollout.task] = rollout.feedback
            if first_time:
                self._in_a_row[rollout.arm][rollout.task] = rollout.feedback
                self._check_row(limit)

    def note_outage(self) -> None:
        self._outage = True

    def settle(self, rollouts: Collection[Rollout]) -> list[Rollout]:
        """The rollouts that count, at the batch's end. Raises JobStopped if it was an outage."""
        with self._lock:
            if self._tasks and self._tasks <= self.set_aside.keys():
                raise self._too_wide(self.set_aside)
            self._check_row(WIDE)
            self._store()
            return [
                self._failures.get((r.arm, r.task, r.run), r)
                for r in rollouts
                if r.task not in self.set_aside
            ]

    def _check_row(self, limit: int) -> None:
        rows = list(self._in_a_row.values())
        if rows and all(len(tasks) >= limit for tasks in rows):
            raise self._too_wide(rows[0])

    def _too_wide(self, reasons: dict[str, str]) -> JobStopped:
        self.note_outage()
        return refused_throughout(reasons, self._in_a_row or self._arms)

    def _store(self) -> None:
        if self._outage:
            return
        for task in self._refused.keys() & self.scored_tasks:
            for failure in map(as_failure, self._refused.pop(task)):
                write_json(self._batch.rollout_folder(failure) / GRADE, failure)
                self._failures[failure.arm, task, failure.run] = failure
        others = {task: why for task, why in self._written.items() if task not in self._tasks}
        self._written = announce_set_aside(self._out, self._written, others | self.set_aside)
