"""The model calls of one rollout of a program, whichever client and thread makes them."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine, Iterator
from concurrent.futures import CancelledError, Future, wait
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from typing import Any

from puzzletune.agents.program.steps import Steps
from puzzletune.core.arm import Arm
from puzzletune.core.model import Message, ModelSpec, Reply
from puzzletune.core.records import Ending
from puzzletune.errors import (
    ContextFull,
    InputError,
    JobStopped,
    LimitReached,
    ProviderFault,
)
from puzzletune.models.client import MeteredSession
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import Failure, Rejected
from puzzletune.models.own_client import Outgoing, OwnClient, Received, Send
from puzzletune.models.threads import in_thread
from puzzletune.text.digest import digest

current: ContextVar["Calls | None"] = ContextVar("calls", default=None)
"""The rollout on whose behalf this thread or task is running."""

AsyncSend = Callable[[Exchange], Coroutine[Any, Any, Received]]


class RolloutOver(JobStopped):
    """Ends a program whose rollout has ended. No `except Exception` of its own can catch it."""


class _Abandoned(Exception):
    """The program gave up a call of its own accord."""


@contextmanager
def on_behalf_of(calls: "Calls | None") -> Iterator[None]:
    token = current.set(calls)
    try:
        yield
    finally:
        current.reset(token)


class Calls:
    def __init__(self, arm: Arm, session: MeteredSession, steps: Steps) -> None:
        self.arm, self.session, self.steps = arm, session, steps
        self.count = self.open = 0
        self.last_active = time.monotonic()
        self.ending: Ending | BaseException | None = None
        """The limit or fault that ended the rollout, even if the program caught it."""
        self.unseen = ""
        """What the program did that may have cost money outside the session."""
        self.models: set[str] = set()
        self.judging = False
        self._reusable: dict[str, Reply] = {}
        self._reusing = False
        self._rejected: dict[str, tuple[Failure, ModelSpec]] = {}
        self._lock = threading.Lock()

    def begin_judging(self) -> None:
        """Later calls are a metric's. They are booked as the judge's, and are no steps."""
        self.judging = True
        self.session.renew_limits()
        self.steps.close()

    def reuse_judgments(self) -> None:
        """A metric that is called again for its feedback gets the replies that it had."""
        self._reusing = True

    def make(self, model: str, body: Message, send: Send) -> Reply:
        """Makes one metered call. Raises Rejected, or RolloutOver at a limit or a fault."""
        key = digest(body) if self.judging else ""
        if self._reusing and key in self._reusable:
            return self._reusable[key]
        attempts: list[Future[None]] = []

        def tracked(exchange: Exchange) -> Received:
            attempts.append(over := Future[None]())
            try:
                return send(exchange)
            finally:
                over.set_result(None)

        try:
            reply = self._complete(self._spec(model), Outgoing(body, tracked))
        except RolloutOver:
            wait(attempts)  # The program would close its client, and lose a reply that is paid for.
            raise
        if key:
            self._reusable[key] = reply
        return reply

    async def make_async(self, model: str, body: Message, send: AsyncSend) -> Reply:
        """Like `make`, but sends on the caller's event loop, to which its client belongs."""
        loop = asyncio.get_running_loop()

        def send_on_loop(exchange: Exchange) -> Received:
            try:
                return asyncio.run_coroutine_threadsafe(send(exchange), loop).result()
            except CancelledError:
                self.unseen = "closed its event loop while a model call was in flight"
                raise _Abandoned from None

        return await asyncio.wrap_future(in_thread(lambda: self.make(model, body, send_on_loop)))

    def note_unseen(self, sign: str) -> None:
        """Notes a coming call that cannot be metered. Under a cap, that ends the rollout."""
        if cap := self.session.cap:
            self.end(cannot_keep(cap, sign))
        self.check()
        self.unseen = sign

    def end(self, ending: Ending | BaseException) -> None:
        self.ending = self.ending or ending

    def check(self) -> None:
        if self.ending:
            raise RolloutOver(f"The rollout is over: {self.ending}")

    def raise_faults(self) -> None:
        """Raises, at the end of the rollout, any error that was no fault of the program's."""
        if isinstance(self.ending, BaseException):
            raise self.ending
        session = self.session
        for failure, spec in self._rejected.values():
            with suppress(ContextFull):
                session.raise_unless_passing(failure, "agent", session.models.provider(spec), [])
                raise ProviderFault(f"{spec.name} failed: {failure.text}")

    def _spec(self, model: str) -> ModelSpec:
        """The model of a call. The arm's `prices` hold for the one it names, and unlisted ones."""
        spec, given = ModelSpec(name=model, client=OwnClient), self.arm.model
        if given.prices:
            provider = self.session.models.provider(spec)
            if given.name in (model, provider.model) or not provider.is_priced:
                return spec.model_copy(update={"prices": given.prices})
        return spec

    def _complete(self, spec: ModelSpec, outgoing: Outgoing) -> Reply:
        with self._lock:
            if not self.judging and 0 < self.arm.step_limit <= self.count:
                self.end("step_limit")
            self.check()
            if not self.judging:
                self.count += 1
                self.models.add(spec.name)
            self.open += 1
        try:
            with on_behalf_of(None):  # What is sent from here is not to be caught a second time.
                if spec.prices:
                    self.session.models.check(spec)
                role = "judge" if self.judging else "agent"
                reply = self.session.complete(role, spec, [outgoing])
        except Rejected as rejected:
            self._rejected[spec.name] = rejected.failure, spec
            raise
        except _Abandoned:
            raise
        except BaseException as error:
            self.end(error.ending if isinstance(error, LimitReached) else error)
            raise RolloutOver(f"The rollout is over: {self.ending}") from None
        finally:
            with self._lock:
                self.open -= 1
                self.last_active = time.monotonic()
        self._rejected.pop(spec.name, None)
        return reply


def cannot_keep(cap: str, sign: str) -> InputError:
    return InputError(
        f"{cap} cannot be kept, because the program {sign}. Drop the cap, or call the model in a "
        "way that is metered (docs/guides/programs.md)."
    )
