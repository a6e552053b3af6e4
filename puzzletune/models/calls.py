"""The tries at one request. The first to bring a reply wins, however late it is."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, field

from puzzletune.core.model import Message, Reply
from puzzletune.models.exchange import Exchange
from puzzletune.models.provider import CallFailed, Provider
from puzzletune.models.usage import estimate_tokens
from puzzletune.store.ledger import Ledger

_LATE_REPLY_SECONDS = 600.0
"""How long a call stays connected after `request_timeout`, since it may be billed all the same."""


@dataclass
class Try:
    exchange: Exchange
    began: float = field(default_factory=time.monotonic)
    over: Future[None] = field(default_factory=Future)
    """A future that is done once the call is booked. It holds the error of a call that failed."""
    answered: bool = False
    held: bool = False


@dataclass
class Call:
    role: str
    provider: Provider
    messages: list[Message]
    options: dict[str, object]
    ledger: Ledger
    book: Callable[[Reply], None]
    store: Callable[[Reply, float], None]
    reply: Future[Reply] = field(default_factory=Future)
    """The first reply. Once this is cancelled, a reply is still booked but no longer stored."""
    tries: list[Try] = field(default_factory=list)
    _claiming: threading.Lock = field(default_factory=threading.Lock)

    def new_try(self, request_timeout: float) -> Try:
        self.tries.append(Try(Exchange(request_timeout + _LATE_REPLY_SECONDS)))
        return self.tries[-1]

    def make(self, attempt: Try) -> None:
        """Makes one try. It runs on its own thread, so a reply is stored even if nobody waits."""
        try:
            size = estimate_tokens(self.messages)
            with self.ledger.in_flight(self.role, self.provider.spec.name, size):
                reply = self._ask(attempt.exchange)
            seconds = time.monotonic() - attempt.began
            attempt.answered = self.provider.answered = True
            self.provider.slowest_reply = max(self.provider.slowest_reply, seconds)
            with self._claiming:
                if not self.reply.done():
                    self.store(reply, seconds)
                    self.reply.set_result(reply)
        except BaseException as error:
            attempt.over.set_exception(error)
        else:
            attempt.over.set_result(None)

    def cancel(self) -> bool:
        """Gives up the call, and says whether that was before its reply came."""
        with self._claiming:
            return self.reply.cancel()

    def leave(self, attempt: Try, *, if_affordable: bool = False) -> bool:
        """Stop waiting for a try. Until it is booked, its likely cost counts against the cap."""
        if attempt.held or attempt.answered or attempt.over.done():
            return True
        release = self.ledger.hold(self.provider.spec.name, if_affordable=if_affordable)
        if release:
            attempt.held = True
            attempt.over.add_done_callback(lambda _: release())
        return attempt.held

    def _ask(self, exchange: Exchange) -> Reply:
        try:
            reply = self.provider.request(self.messages, exchange, **self.options)
        except CallFailed as failed:
            if failed.bill:
                self.book(failed.bill)
            raise
        self.book(reply)
        return reply
