"""The record of dropped commits, which also tells when mining should give up."""

import json
from pathlib import Path

from puzzletune.files.disk import append_line, read_lines, write_atomically
from puzzletune.tasks.mining.change import Dropped
from puzzletune.tasks.mining.history import Commit
from puzzletune.tasks.mining.validation import SET_UP_FAULTS
from puzzletune.tasks.mining.wording import UNCHECKED

DROPPED, OUTPUTS = "dropped.jsonl", "dropped"
_BROKEN_AT_FIRST, _IN_A_ROW = 3, 10


class Drops:
    """A commit whose tests or model did not work is in doubt until those of another commit do.

    The next command tries such a commit again, since the machine may have been at fault. If it
    fails again it does not count towards giving up, so the same command gets further each time.
    """

    def __init__(self, out: Path, options: str) -> None:
        """`options` is a digest of the settings. What was dropped under others is forgotten."""
        self._out, self._options = out, options
        self._logged = {
            entry.get("commit"): entry
            for entry in read_lines(out / DROPPED)
            if entry.get("options") == options and "reason" in entry
        }
        self.in_a_row: list[tuple[Commit, Dropped]] = []
        """The tested commits since the last one that was kept."""
        self._in_doubt: list[tuple[Commit, Dropped]] = []

    def settled_reason(self, commit: Commit) -> str | None:
        """Why the commit was dropped, if it need not be tested again."""
        entry = self._logged.get(commit.id, {})
        return str(entry["reason"]) if entry.get("tested") else None

    def note_untested(self, commit: Commit, drop: Dropped) -> None:
        if not self._was_logged(commit, drop):
            self._log(commit, drop, tested=False)

    def note_tested(self, commit: Commit, drop: Dropped) -> None:
        write_atomically(self.output(commit), drop.detail.encode(errors="replace"))
        self.in_a_row.append((commit, drop))
        self._in_doubt.append((commit, drop))
        if drop.reason in (*SET_UP_FAULTS, UNCHECKED):
            self.note_untested(commit, drop)
        else:
            self._settle()

    def note_kept(self, commit: Commit) -> None:
        self.output(commit).unlink(missing_ok=True)
        entries = list(read_lines(self._out / DROPPED))
        others = [entry for entry in entries if entry.get("commit") != commit.id]
        if len(others) < len(entries):  # An earlier command dropped it.
            write_atomically(self._out / DROPPED, "".join(f"{json.dumps(e)}\n" for e in others))
        self.in_a_row.clear()
        self._settle()

    def should_give_up(self, *, has_tasks: bool) -> bool:
        broken = sum(not self._was_logged(*each) for each in self._in_doubt)
        if has_tasks:
            return broken >= _IN_A_ROW
        new = sum(not self._was_logged(*each) for each in self.in_a_row)
        return broken >= _BROKEN_AT_FIRST or new >= _IN_A_ROW

    def output(self, commit: Commit) -> Path:
        return self._out / OUTPUTS / f"{commit.id[:10]}.txt"

    def _was_logged(self, commit: Commit, drop: Dropped) -> bool:
        """Whether an earlier command dropped the commit for the same reason."""
        return self._logged.get(commit.id, {}).get("reason") == drop.reason

    def _settle(self) -> None:
        while self._in_doubt:
            self._log(*self._in_doubt.pop(0), tested=True)

    def _log(self, commit: Commit, drop: Dropped, *, tested: bool) -> None:
        entry = {"commit": commit.id, "reason": drop.reason, "detail": drop.detail[-1500:]}
        append_line(self._out / DROPPED, entry | {"tested": tested, "options": self._options})
