"""Tells a task that the provider always refuses from a provider that refuses everything."""

import threading
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from puzzletune.errors import JobStopped
from puzzletune.store.rollout import Rollout
from puzzletune.store.set_aside import SET_ASIDE, read_reasons, write_reasons
from puzzletune.text.console import warn

WIDE = 3
"""This many tasks, refused in a row, point to the provider or the prompt and not to the tasks."""


class Refusals:
    """A job's refusals. A task is set aside at once, but in doubt until that arm gets a score.

    If the job stops for an outage before that, the task is taken back. A task that an earlier
    command found refused too is no sign of an outage, so running the command again gets further.
    """

    def __init__(self, out: Path) -> None:
        self.set_aside = read_reasons(out / SET_ASIDE)
        """The reason, by the task's name."""
        self.scored_tasks: set[str] = set()
        self._out, self._written = out, dict(self.set_aside)
        self._scored_arms: set[str] = set()
        self._in_doubt: defaultdict[str, dict[str, bool]] = defaultdict(dict)
        """Each arm's refused tasks, and whether each counts towards an outage."""
        self._outage = self._searching = False
        self._lock = threading.RLock()

    @contextmanager
    def during_search(self) -> Iterator[None]:
        """Marks a search, in which a prompt that the provider refuses must cost no task."""
        self._searching = True
        yield
        with self._lock:
            self._searching = False
            for arm in self._in_doubt.keys() - self._scored_arms:
                for task in self._in_doubt.pop(arm):
                    self.set_aside.pop(task, None)

    def note_score(self, rollout: Rollout, *, stored: bool) -> None:
        with self._lock:
            self.scored_tasks.add(rollout.task)
            self._scored_arms.add(rollout.arm)
            if not stored:
                self._in_doubt.pop(rollout.arm, None)
            if self._searching and not stored:  # The provider works, so other prompts are at fault.
                for doubts in self._in_doubt.values():
                    doubts.update(dict.fromkeys(doubts, False))
            self._write()

    def note_refusal(self, rollout: Rollout, *, first_time: bool, limit: int) -> None:
        """Notes a refusal. Raises JobStopped if it makes `limit` tasks in a row."""
        with self._lock:
            if self._outage or rollout.task in self.set_aside:
                return
            if self._searching and rollout.task in self.scored_tasks:
                return
            self.set_aside[rollout.task] = rollout.feedback
            self._in_doubt[rollout.arm][rollout.task] = first_time
            if sum(self._in_doubt[rollout.arm].values()) >= limit:
                raise self._too_wide(rollout.arm, self._in_doubt[rollout.arm])
            self._write()

    def note_outage(self) -> None:
        with self._lock:
            self._outage = True
            for doubts in self._in_doubt.values():
                for task in doubts:
                    self.set_aside.pop(task, None)
            self._in_doubt.clear()
            self._write()

    def _too_wide(self, arm: str, tasks: Iterable[str]) -> JobStopped:
        reasons = {task: self.set_aside.pop(task) for task in tasks}
        self.note_outage()
        return refused_throughout(reasons, [arm])

    def _write(self) -> None:
        """Leaves out the refusals of an arm with no score, whose own prompt may be the cause."""
        unproven = {
            task
            for arm, doubts in self._in_doubt.items()
            if arm not in self._scored_arms
            for task in doubts
        }
        tasks = {task: why for task, why in self.set_aside.items() if task not in unproven}
        self._written = announce_set_aside(self._out, self._written, tasks)


def refused_throughout(reasons: Mapping[str, str], arms: Iterable[str]) -> JobStopped:
    """The error for so many refused tasks in a row that the tasks cannot be the cause."""
    names = list(reasons)
    return JobStopped(
        f"The provider refused one task after another ({', '.join(names[:10])}), so they are not "
        f"set aside. {reasons[names[-1]]}\nCheck the account's content rules and the prompt of "
        f"{' and '.join(sorted(arms))}."
    )


def announce_set_aside(out: Path, before: dict[str, str], tasks: dict[str, str]) -> dict[str, str]:
    """Stores the tasks that are set aside, warns of the new ones, and returns them all."""
    if tasks != before:
        write_reasons(out / SET_ASIDE, tasks)
    for task in sorted(tasks.keys() - before.keys()):
        warn(
            f"{task} is set aside for all arms. {tasks[task]}\n"
            f"To try it again, delete {out / SET_ASIDE}."
        )
    return tasks
