"""Live progress on stderr: a bar on a terminal, and a line per rollout anywhere else."""

import threading
import time

from rich.progress import BarColumn, SpinnerColumn, TextColumn
from rich.progress import Progress as Bar

from puzzletune.core.console import say, stderr
from puzzletune.core.text import dollars, duration
from puzzletune.store.ledger import Ledger
from puzzletune.store.rollout import Rollout


class Progress:
    def __init__(self, ledger: Ledger, verbose: bool) -> None:
        self._ledger, self._verbose = ledger, verbose
        self._lock = threading.Lock()
        self._bar = Bar(
            SpinnerColumn(),
            BarColumn(12),
            TextColumn("{task.description}", markup=False),
            console=stderr,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
            disable=not stderr.is_terminal,
        )
        self._row = self._bar.add_task("")
        self.running = 0
        self.begin("Rollouts", 0)

    def begin(self, title: str, total: int) -> None:
        """Start a phase of at most `total` rollouts; 0 if that is not known."""
        self._title, self._total = title, total
        self._done = self._fresh = self._passed = 0
        self._began = time.monotonic()
        self._draw()

    def started(self) -> None:
        with self._lock:
            self.running += 1
            if self._total and not self._bar.disable:
                self._bar.start()
            self._draw()

    def stopped(self) -> None:
        with self._lock:
            self.running -= 1

    def wait_until_idle(self, seconds: float) -> bool:
        """Whether every rollout has stopped in that time."""
        give_up = time.monotonic() + seconds
        while self.running and time.monotonic() < give_up:
            time.sleep(0.01)
        return not self.running

    def finished(self, rollout: Rollout, *, stored: bool = False) -> None:
        with self._lock:
            self._done += 1
            self._fresh += not stored
            self._passed += rollout.correct is True
            self._draw()
            unscored = rollout.correct is None
            if not stored and (self._verbose or unscored or self._bar.disable):
                why = f" ({rollout.feedback})" if self._verbose or unscored else ""
                name = f"{rollout.arm} {rollout.task} run {rollout.run}"
                say(f"{self._line()} | {name}: {rollout.status}{why}")

    def close(self) -> None:
        if not self._bar.disable:
            self._bar.stop()

    def _draw(self) -> None:
        self._bar.update(
            self._row, description=self._line(), completed=self._done, total=self._total
        )

    def _line(self) -> str:
        parts = [
            f"{self._title} {self._done}{f'/{self._total}' if self._total else ''} done",
            f"{self.running} running",
            f"{self._passed} passed",
            f"cost {dollars(self._ledger.total.cost_usd)}",
        ]
        if self._fresh and self._total > self._done:
            pace = (time.monotonic() - self._began) / self._fresh
            parts.append(f"{duration(pace * (self._total - self._done))} left")
        return ", ".join(parts)
