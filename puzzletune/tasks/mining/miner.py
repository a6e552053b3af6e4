"""Goes through a history, the latest commit first, and keeps the commits that make tasks."""

import shutil
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout

from puzzletune.core.console import say
from puzzletune.core.digest import digest
from puzzletune.core.errors import InputError
from puzzletune.core.files import append_line, read_lines, read_text
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.sandbox.standalone import Containers
from puzzletune.tasks.harbor.task import INSTRUCTION, load_harbor
from puzzletune.tasks.layout import is_harbor
from puzzletune.tasks.mining.change import Change, Dropped, read_change
from puzzletune.tasks.mining.history import Commit, History, open_history
from puzzletune.tasks.mining.settings import MiningSettings
from puzzletune.tasks.mining.statement import write_statement
from puzzletune.tasks.mining.task_folder import write_task
from puzzletune.tasks.mining.validation import FAILS_AFTER, NO_IMAGE, validate

DROPPED = "dropped.jsonl"
_PARTIAL = ".partial"
_BROKEN_IN_A_ROW = 5


@dataclass
class Mined:
    commits: int
    """In the whole history."""
    tasks: list[str] = field(default_factory=list)
    dropped: Counter[str] = field(default_factory=Counter)


def mine(
    repository: str, out: Path, count: int, settings: MiningSettings, sandboxes: SandboxSettings
) -> Mined:
    """Until `out` holds `count` of the repository's tasks. No commit is tested a second time."""
    with open_history(repository) as history:
        commits = history.commits()
        with _locked(out):
            return _Miner(history, out, settings, sandboxes).run(commits, count)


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
        self, history: History, out: Path, settings: MiningSettings, sandboxes: SandboxSettings
    ) -> None:
        self._history, self._out = history, out
        self._settings, self._sandboxes = settings, sandboxes
        self._options = digest(settings.model_dump(exclude={"max_lines"}))
        self._logged = {
            entry.get("commit"): entry
            for entry in read_lines(out / DROPPED)
            if entry.get("options") == self._options and "reason" in entry
        }
        self._statements: set[str] = set()
        self._broken: list[tuple[Commit, Dropped]] = []
        """Commits in a row whose tests cannot run, which may be the fault of the options."""

    def run(self, commits: list[Commit], count: int) -> Mined:
        mined = Mined(len(commits))
        stored = {commit.id for commit in commits if is_harbor(self._folder(commit))}
        mined.tasks = [self._folder(commit).name for commit in commits if commit.id in stored]
        self._statements = {read_text(self._out / name / INSTRUCTION) for name in mined.tasks}
        if stored:
            say(f"{self._out} already holds {len(stored)} of this repository's tasks.")
        for number, commit in enumerate(commits, 1):
            if commit.id not in stored and len(mined.tasks) < count:
                place = f"[commit {number}/{len(commits)}, {len(mined.tasks)}/{count} tasks]"
                if reason := self._try(commit, place, proven=bool(mined.tasks)):
                    mined.dropped[reason] += 1
                else:
                    mined.tasks.append(self._folder(commit).name)
        if not mined.tasks and self._broken:
            raise self._wrong_options()
        return mined

    def _try(self, commit: Commit, place: str, *, proven: bool) -> str | None:
        """Why the commit was dropped; None if it is now a task."""
        if (earlier := self._logged.get(commit.id)) and earlier.get("tested"):
            return str(earlier["reason"])
        try:
            change = read_change(self._history, commit, self._settings.max_lines)
            statement = write_statement(change)
            if statement in self._statements:  # Such as a backport, which might cross a split.
                raise Dropped("has the same message as another task")
        except Dropped as drop:
            if not earlier or earlier["reason"] != drop.reason:
                self._log(commit, drop, tested=False)
            return drop.reason
        say(f"{place} {commit.id[:10]} {commit.message.partition(chr(10))[0]:.60}")
        try:
            self._make_task(change, statement)
        except Dropped as drop:
            say(f"  Dropped: it {drop.reason}.")
            if not proven and drop.reason in (NO_IMAGE, FAILS_AFTER):
                self._broken.append((commit, drop))
                if len(self._broken) == _BROKEN_IN_A_ROW:
                    raise self._wrong_options() from None
                return drop.reason
            self._log(commit, drop, tested=True)
            self._blame_the_commits()
            return drop.reason
        say("  Kept.")
        self._statements.add(statement)
        self._blame_the_commits()
        return None

    def _make_task(self, change: Change, statement: str) -> None:
        """Its folder appears only when it is whole and checked."""
        partial, containers = self._out / _PARTIAL, self._containers
        shutil.rmtree(partial, ignore_errors=True)
        write_task(partial, change, statement, self._settings)
        task = load_harbor(partial)
        try:
            validate(task, containers.open, self._settings)
        except Dropped:
            containers.backend.remove(task.container.image)
            raise
        shutil.rmtree(self._folder(change.commit), ignore_errors=True)
        partial.rename(self._folder(change.commit))

    def _blame_the_commits(self) -> None:
        """The tests of another commit have run, so the options are not at fault."""
        while self._broken:
            self._log(*self._broken.pop(0), tested=True)

    def _wrong_options(self) -> InputError:
        commit, drop = self._broken[0]
        return InputError(
            f"No test passed in {len(self._broken)} commits in a row. The first, "
            f"{commit.id[:10]}, {drop.reason}:\n{drop.detail[-1500:]}\n"
            "Check --setup, --test-command and --base-image."
        )

    def _log(self, commit: Commit, drop: Dropped, *, tested: bool) -> None:
        entry = {"commit": commit.id, "reason": drop.reason, "detail": drop.detail[-1500:]}
        append_line(self._out / DROPPED, entry | {"tested": tested, "options": self._options})

    def _folder(self, commit: Commit) -> Path:
        return self._out / f"{self._history.name}-{commit.id[:10]}"

    @cached_property
    def _containers(self) -> Containers:
        return Containers(self._sandboxes)
