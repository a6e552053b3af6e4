"""Goes through a history, the latest commit first, and keeps the commits that make tasks."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from puzzletune.core.job_settings import JobSettings
from puzzletune.core.model import ModelSpec
from puzzletune.core.stop import Stop
from puzzletune.errors import InputError
from puzzletune.models.client import Models
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.sandbox.standalone import Containers
from puzzletune.store.ledger import Ledger
from puzzletune.tasks.harbor.config import read_config
from puzzletune.tasks.harbor.task import load_harbor
from puzzletune.tasks.layout import HARBOR_CONFIG, is_harbor
from puzzletune.tasks.mining.change import CodeChange, Dropped, read_change
from puzzletune.tasks.mining.commands import Commands
from puzzletune.tasks.mining.drops import Drops
from puzzletune.tasks.mining.history import Commit, GitHistory, open_history
from puzzletune.tasks.mining.settings import MiningSettings
from puzzletune.tasks.mining.statement import as_statement, message_of, plain_request, topic_of
from puzzletune.tasks.mining.task_folder import STATEMENT_CHECKED, write_statement, write_task
from puzzletune.tasks.mining.validation import SET_UP_FAULTS, validate
from puzzletune.tasks.mining.wording import UNCHECKED, Writer
from puzzletune.text.console import say
from puzzletune.text.digest import digest
from puzzletune.text.wording import count as count_of

_PARTIAL, _REPLIES = ".partial", ".replies"
_SHOWN_LINES = 5


@dataclass
class Mined:
    commits: int
    """In the whole history."""
    tasks: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)
    unchecked: int = 0
    """How many of the tasks have a statement that no model has checked."""
    gave_up: str = ""
    """Why it stopped before the history's end with too few tasks, if it did."""
    cost_usd: float | None = 0.0


def mine(
    repository: str,
    out: Path,
    count: int,
    settings: MiningSettings,
    sandboxes: SandboxSettings,
    model: ModelSpec | None,
    job: JobSettings,
) -> Mined:
    """Mines until `out` holds `count` of the repository's tasks. `model` writes statements."""
    with open_history(repository) as history:
        commits = history.commits()
        with _locked(out):
            models = Models(Ledger(out, job.max_cost), Stop(), job.request_timeout, job.retries)
            if model:
                models.check(model)
            writer = Writer(models, model) if model else None
            try:
                mined = _Miner(history, out, settings, sandboxes, writer).run(commits, count)
            finally:
                models.settle(job.request_timeout, of_silence=True)
            mined.cost_usd = models.ledger.total.cost_usd
            return mined


@contextmanager
def _locked(out: Path) -> Iterator[None]:
    lock = FileLock(out / ".lock")
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock.acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another puzzletune process is writing to {out}. Wait for it.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Check --out.") from None
    try:
        yield
    finally:
        shutil.rmtree(out / _PARTIAL, ignore_errors=True)
        lock.release()


class _Miner:
    def __init__(
        self,
        history: GitHistory,
        out: Path,
        settings: MiningSettings,
        sandboxes: SandboxSettings,
        writer: Writer | None,
    ) -> None:
        self._history, self._out = history, out
        self._settings, self._sandboxes, self._writer = settings, sandboxes, writer
        options = settings.model_dump(exclude={"max_lines"})
        self._drops = Drops(out, digest(options | {"model": writer and writer.model.name}))
        self._topics: set[str | None] = set()

    def run(self, commits: list[Commit], count: int) -> Mined:
        stored = [commit for commit in commits if is_harbor(self._folder(commit))]
        mined = Mined(len(commits), [self._folder(commit).name for commit in stored])
        self._topics = set(map(topic_of, stored))
        if stored:
            say(f"{self._out} already holds {len(stored)} of this repository's tasks.")
        for number, commit in enumerate(commits, 1):
            if len(mined.tasks) >= count or mined.gave_up:
                break
            if self._folder(commit).name not in mined.tasks:
                place = f"[commit {number}/{len(commits)}, {len(mined.tasks)}/{count} tasks]"
                if reason := self._try(commit, place):
                    mined.dropped[reason] += 1
                else:
                    mined.tasks.append(self._folder(commit).name)
                if self._drops.should_give_up(has_tasks=bool(mined.tasks)):
                    mined.gave_up = self._failures()
        if not mined.tasks and self._drops.in_a_row:
            raise InputError(self._failures())
        configs = (read_config(self._out / name / HARBOR_CONFIG) for name in mined.tasks)
        mined.unchecked = sum(not config.metadata.get(STATEMENT_CHECKED) for config in configs)
        return mined

    def _try(self, commit: Commit, place: str) -> str | None:
        """Why the commit was dropped; None if it is now a task."""
        if reason := self._drops.settled_reason(commit):
            return reason
        try:
            change = read_change(self._history, commit, self._settings.max_lines)
            if not self._writer:
                message_of(change)
            if (topic := topic_of(commit)) and topic in self._topics:
                raise Dropped("has the same message as another task")  # It might cross a split.
        except Dropped as drop:
            self._drops.note_untested(commit, drop)
            return drop.reason
        say(f"{place} {commit.id[:10]} {commit.message.partition(chr(10))[0]:.60}")
        try:
            self._make_task(change)
        except Dropped as drop:
            self._drops.note_tested(commit, drop)
            say(f"  Dropped: it {drop.reason}. See {self._drops.output(commit)}")
            if drop.reason in SET_UP_FAULTS:
                for line in drop.detail.strip().splitlines()[-_SHOWN_LINES:]:
                    say(f"  | {line:.200}")
            return drop.reason
        say("  Kept.")
        self._topics.add(topic)
        self._drops.note_kept(commit)
        return None

    def _make_task(self, change: CodeChange) -> None:
        """Writes a change's task. Its folder appears only when it is whole and checked."""
        partial, containers, settings = self._out / _PARTIAL, self._containers, self._settings
        shutil.rmtree(partial, ignore_errors=True)
        write_task(partial, change, settings)
        task = load_harbor(partial)
        try:
            fixed = validate(task, Commands(change, settings), containers.open)
            if self._writer:
                journal = self._out / _REPLIES / f"{change.commit.id}.jsonl"
                request = self._writer.request_for(change, fixed, journal)
            else:
                request = plain_request(change, fixed)
        except Dropped:
            containers.backend.remove(task.container.image)
            raise
        statement = as_statement(request)
        write_statement(partial, change, settings, statement, checked=bool(self._writer))
        shutil.rmtree(self._folder(change.commit), ignore_errors=True)
        partial.rename(self._folder(change.commit))

    def _failures(self) -> str:
        row = self._drops.in_a_row
        commonest = Counter(drop.reason for _, drop in row).most_common(1)[0][0]
        commit, drop = next(each for each in row if each[1].reason == commonest)
        flags = "--model" if commonest == UNCHECKED else "--setup, --test-command and --base-image"
        return (
            f"No task came of the last {count_of(len(row), 'tested commit')}. {commit.id[:10]} "
            f"{drop.reason}:\n{drop.detail.strip()[-1500:]}\nCheck {flags}. "
            "If all is right, run the same command again: it goes on past these."
        )

    def _folder(self, commit: Commit) -> Path:
        return self._out / f"{self._history.name}-{commit.id[:10]}"

    @cached_property
    def _containers(self) -> Containers:
        return Containers(self._sandboxes)
