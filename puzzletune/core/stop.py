"""Tells every thread of a job to give up, and why."""

import threading

POLL_SECONDS = 0.25
"""How long a thread may block before it looks at the stop signal again."""


class Stop:
    def __init__(self) -> None:
        self._requested = threading.Event()
        self.reason: BaseException | None = None

    def request(self, reason: BaseException) -> None:
        """The first reason stands: later ones are its consequences."""
        self.reason = self.reason or reason
        self._requested.set()

    def check(self) -> None:
        if self.reason:
            raise self.reason

    def sleep(self, seconds: float) -> None:
        self._requested.wait(seconds)
        self.check()
