"""Tells a program that fails on some rows, which is a score, from one that is broken."""

import threading
from pathlib import Path

from puzzletune.errors import JobStopped
from puzzletune.files.disk import read_if_intact
from puzzletune.store.rollout import GRADE, Rollout
from puzzletune.text.console import warn

_FEWEST_CRASHES = 5
_HANGS_IN_A_ROW = 3


class BrokenPrograms:
    """Stops the job if its program has never worked, or hangs time after time.

    The scores of those rollouts are taken back, so that the mended program can use the folder.
    """

    def __init__(self, out: Path, parallel: int) -> None:
        self._out = out
        self._limit = max(_FEWEST_CRASHES, 2 * parallel)  # Crashes finish before the others do.
        self._in_a_row: list[tuple[Path, Rollout]] = []
        self._worked = False
        self._stop: JobStopped | None = None
        self._warned: set[str] = set()
        self._lock = threading.Lock()

    def note(self, folder: Path, rollout: Rollout) -> None:
        """Takes note of a new rollout. Raises JobStopped if the program is broken."""
        with self._lock:
            if not (where := where_it_broke(rollout)):
                if rollout.correct is not None:
                    self._worked, self._in_a_row = True, []
                return
            self._in_a_row.append((folder, rollout))
            hangs = sum("hung_at" in each.agent_details for _, each in self._in_a_row)
            suspect = hangs or len(self._in_a_row) >= self._limit
            if self._stop or hangs >= _HANGS_IN_A_ROW or (suspect and not self._has_worked()):
                raise self._stopped()
            if (place := "\n".join(where.splitlines()[:4])) not in self._warned:
                self._warned.add(place)
                warn(f"{rollout.task} scores 0, as will any that fails so.\n{where}")

    def check(self) -> None:
        """Makes the last check of a batch, which may be too small to reach the limit."""
        with self._lock:
            if self._in_a_row and not self._has_worked():
                raise self._stopped()

    def _has_worked(self) -> bool:
        stored = (read_if_intact(path, Rollout) for path in self._out.rglob(GRADE))
        self._worked = self._worked or any(
            each and each.correct is not None and not where_it_broke(each) for each in stored
        )
        return self._worked

    def _stopped(self) -> JobStopped:
        last = self._in_a_row[-1][1]
        self._stop = self._stop or JobStopped(
            f"The program failed on every row {'of late' if self._worked else 'so far'}, so those "
            f"rollouts get no score. On {last.task}:\n{where_it_broke(last)}"
        )
        for folder, _ in self._in_a_row:
            (folder / GRADE).unlink(missing_ok=True)
        return self._stop


def where_it_broke(rollout: Rollout) -> str:
    details = rollout.agent_details
    if "hung_at" in details:
        return f"It hung until its `timeout`, at:\n{details['hung_at']}"
    return str(details.get("traceback", ""))
