"""The model calls that are under way. They are paid for, whether or not anyone still waits."""

import time
from concurrent.futures import Future, wait
from contextlib import suppress
from functools import partial

from puzzletune.core.stop import POLL_SECONDS
from puzzletune.models.calls import Call, Try
from puzzletune.models.exchange import Exchange
from puzzletune.models.threads import in_thread
from puzzletune.text.console import say, warn


class InFlight:
    def __init__(self) -> None:
        self._calls: dict[Future[None], Exchange] = {}

    def start(self, call: Call, attempt: Try) -> None:
        """Makes the try on a thread of its own, which books its cost even if nobody waits."""
        self._calls[attempt.over] = attempt.exchange
        attempt.over.add_done_callback(self._calls.pop)
        in_thread(partial(call.make, attempt))

    def __len__(self) -> int:
        return len(self._calls)

    def settle(self, seconds: float, *, of_silence: bool = False) -> None:
        """Wait for the calls in flight, so that their replies are kept and their costs booked.

        With `of_silence`, the seconds begin again with each piece of a reply that is streamed.
        A KeyboardInterrupt ends the wait, and is not raised again.
        """
        deadline = time.monotonic() + seconds
        with suppress(KeyboardInterrupt):
            if open_calls := wait(self._calls.copy(), POLL_SECONDS).not_done:
                say(
                    f"Waiting up to {seconds:.0f}s{' of silence' * of_silence} for "
                    f"{len(open_calls)} model calls in flight, which are paid for. "
                    "Press Ctrl-C to leave without them."
                )
            while self._calls and (left := deadline - time.monotonic()) > 0:
                wait(self._calls.copy(), min(left, POLL_SECONDS))
                for exchange in self._calls.copy().values() if of_silence else ():
                    deadline = max(deadline, exchange.last_event + seconds)
        if unanswered := sum(not call.done() for call in self._calls.copy()):
            warn(
                f"{unanswered} model calls were left unanswered. "
                "The totals here lack them, and the next run in this folder books an estimate."
            )
