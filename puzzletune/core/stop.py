"""Tells every thread of a job to give up, and why."""

import threading
import time
from collections.abc import Callable

POLL_SECONDS = 0.25
"""How long a thread may block before it looks at the stop signal again."""


class Stop:
    def __init__(self) -> None:
        self._requested = threading.Event()
        self.reason: BaseException | None = None
        self.urgent = False
        """Whether the user will not wait, so that no DelayedStop holds back any more."""

    def request(self, reason: BaseException) -> None:
        """Asks every thread to stop. The first reason stands: later ones are its consequences."""
        self.reason = self.reason or reason
        self._requested.set()

    def check(self) -> None:
        if self.reason:
            raise self.reason

    def sleep(self, seconds: float) -> None:
        self._requested.wait(seconds)
        self.check()


class DelayedStop(Stop):
    """Follows another Stop after `delay` seconds, which gives a sandbox time to save its work."""

    def __init__(self, leader: Stop, waits_anyway: Callable[[], bool]) -> None:
        """A delay lasts on while `waits_anyway`, since it then costs nobody any time."""
        super().__init__()
        self.delay = 0.0
        self._leader, self._waits_anyway = leader, waits_anyway
        self._noticed: float | None = None

    def check(self) -> None:
        if not self._leader.reason:
            return
        self._noticed = self._noticed or time.monotonic()
        in_time = time.monotonic() < self._noticed + self.delay or self._waits_anyway()
        if self._leader.urgent or not (self.delay and in_time):
            self._leader.check()
