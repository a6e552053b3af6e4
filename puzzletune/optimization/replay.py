"""Keeps what a search saw of each rollout, for the strategies that resume by replaying.

If a rollout's files were lost and it ran again with another result, such a search would take
another path from there on, and pay for all of it.
"""

from concurrent.futures import Future
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from puzzletune.core.model import Message, Reply
from puzzletune.core.records import Stored
from puzzletune.core.task import Task
from puzzletune.errors import never_a_score
from puzzletune.files.disk import append_line, read_lines
from puzzletune.optimization.candidate import Candidate, TracedRollout
from puzzletune.optimization.feedback import digest_of_rollout
from puzzletune.optimization.source import RolloutSource, then
from puzzletune.runner.job import Job
from puzzletune.store.rollout import Rollout

SEEN = "seen.jsonl"


class _Seen(Stored):
    rollout: Rollout
    digest: str


class ReplayedSource:
    def __init__(self, source: RolloutSource, job: Job, folder: Path) -> None:
        self._source, self._job, self._path = source, job, folder / SEEN
        self._seen: dict[tuple[str, str, int], _Seen] = {}
        for entry in read_lines(self._path):
            with suppress(ValidationError):
                seen = _Seen.model_validate(entry)
                self._seen[seen.rollout.arm, seen.rollout.task, seen.rollout.run] = seen

    def reflect(self, messages: list[Message], draw: int, **options: Any) -> Reply:
        return self._source.reflect(messages, draw, **options)

    def start(self, candidate: Candidate, task: Task, run: int) -> Future[TracedRollout]:
        if seen := self._seen.get((candidate.id, task.name, run)):
            self._job.progress.finished(seen.rollout, stored=True)
            stored: Future[TracedRollout] = Future()
            stored.set_result(TracedRollout(seen.rollout, list, seen.digest))
            return stored
        return then(self._source.start(candidate, task, run), partial(self._recorded, task))

    def _recorded(self, task: Task, traced: TracedRollout) -> TracedRollout:
        with never_a_score():
            seen = _Seen(rollout=traced.rollout, digest=digest_of_rollout(task, traced))
            append_line(self._path, seen.model_dump(mode="json"))
        return replace(traced, digest=seen.digest)
