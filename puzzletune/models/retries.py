"""When a model call is tried again, how long it is waited for, and when it is given up."""

import random
import time
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from typing import Any, Protocol

from puzzletune.core.model import Message, Reply, Session
from puzzletune.core.stop import POLL_SECONDS, Stop
from puzzletune.errors import ProviderError, ProviderFault
from puzzletune.models.calls import Call, Try
from puzzletune.models.failures import USUAL_PATH, Failure
from puzzletune.models.in_flight import InFlight
from puzzletune.models.provider import CallFailed, Provider
from puzzletune.text.console import warn

_LONGEST_BACKOFF = 60.0
_LONGEST_RETRY_AFTER = 900.0
_TRIES_TO_FIND_THE_SERVER = 3
_SHORTEST_HANG = 60.0


class Caller(Session, Protocol):
    """The session on whose clock a call is made."""

    def note_stall(self, seconds: float) -> None:
        """Notes seconds that were lost to the provider's errors."""

    def raise_unless_passing(
        self, failure: Failure, role: str, provider: Provider, messages: list[Message]
    ) -> None: ...


@dataclass(frozen=True)
class Retrying:
    stop: Stop
    in_flight: InFlight
    request_timeout: float
    retries: int

    def reply_to(self, call: Call, caller: Caller) -> Reply:
        while not call.reply.done():  # An earlier try may have answered during the pause.
            self.stop.check()
            call.ledger.check()
            attempt = call.new_try(self.request_timeout)
            self.in_flight.start(call, attempt)
            if not (failure := self._await(call, attempt, caller)):
                break
            caller.raise_unless_passing(failure, call.role, call.provider, call.messages)
            try:
                self._pause_or_give_up(call, failure, caller)
            finally:
                caller.note_stall(time.monotonic() - attempt.began)
        return call.reply.result()

    def _pause_or_give_up(self, call: Call, failure: Failure, caller: Caller) -> None:
        provider, name = call.provider, call.provider.spec.name
        tries = len(call.tries)
        backoff = min(2.0 ** (tries - 1), _LONGEST_BACKOFF) * random.uniform(0.5, 1)
        pause = (
            max(backoff, failure.least_wait) if failure.retry_after is None else failure.retry_after
        )
        last = tries > self.retries or pause >= min(caller.seconds_left, _LONGEST_RETRY_AFTER)
        lost = failure.no_server and not provider.answered
        if lost and (last or tries >= _TRIES_TO_FIND_THE_SERVER):
            raise ProviderError(
                f"No model server answers for {failure.place(name)}: {failure.text}\nCheck your "
                f"connection and {provider.remedies(call.role).address}{USUAL_PATH}."
            )
        if last:
            where = failure.place(name) if failure.no_server else name
            raise ProviderFault(f"{where} failed {tries} times: {failure.text}")
        if tries == 3:
            warn(f"{name} is failing; still trying. {failure.text}")
        self.stop.sleep(pause)

    def _await(self, call: Call, attempt: Try, caller: Caller) -> Failure | None:
        """Wait until this try fails or falls silent. None means that some try has the reply."""
        timeout = self.request_timeout
        awaited: list[Future[Any]] = [call.reply, attempt.over]
        while not any(future.done() for future in awaited):
            self.stop.check()
            if caller.seconds_left <= 0:
                return self._at_the_deadline(call, attempt, caller)
            silence = time.monotonic() - max(each.exchange.last_byte for each in call.tries)
            # Under a cap that cannot pay for both, waiting on is better than asking again.
            if silence >= timeout and call.leave(attempt, if_affordable=True):
                return Failure(f"no reply in {timeout:g}s (`request_timeout`)")
            wait(awaited, min(caller.seconds_left, POLL_SECONDS), FIRST_COMPLETED)
        if call.reply.done():
            return None
        try:
            attempt.over.result()
        except CallFailed as failed:
            return failed.failure
        return None

    def _at_the_deadline(self, call: Call, attempt: Try, caller: Caller) -> Failure | None:
        """Raises OutOfTime if the model was at work. Else a Failure, or None if the reply came."""
        silence = time.monotonic() - attempt.exchange.last_event
        hangs = silence > max(_SHORTEST_HANG, 2 * call.provider.slowest_reply)
        if hangs or not (caller.spend.calls or attempt.exchange.events):
            # This gives no score. Should the reply still come, a resume finds it in the journal.
            return Failure("no reply before the rollout's time ran out")
        if call.cancel():
            caller.check_time()
        return None
