"""Model calls that are metered, retried, abandoned on time, and never paid for twice."""

import math
import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, InvalidStateError, wait
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from puzzletune.core.console import say, warn
from puzzletune.core.digest import digest
from puzzletune.core.errors import InputError, OutOfTime, ProviderError, ProviderFault
from puzzletune.core.model import Message, ModelSpec, ModelTraits, Reply, Spend
from puzzletune.core.stop import POLL_SECONDS, Stop
from puzzletune.models.failures import Failure, raise_unless_passing
from puzzletune.models.journal import Journal
from puzzletune.models.provider import CallFailed, Provider
from puzzletune.store.ledger import Ledger, cost_of

_LONGEST_BACKOFF = 60.0
_LONGEST_RETRY_AFTER = 900.0
_TRIES_TO_FIND_THE_SERVER = 3
_LATE_BILL_SECONDS = 600.0
"""How long a call that was given up stays connected, so that its cost can still be booked."""
_SHORTEST_HANG = 60.0
_TOLERATED_STALL = 0.1
"""A rollout that times out after losing more of its time to the provider gets no score."""


class Models:
    """The models of one job, and what their calls share."""

    def __init__(self, ledger: Ledger, stop: Stop, request_timeout: float, retries: int) -> None:
        self.ledger, self.stop = ledger, stop
        self.request_timeout, self.retries = request_timeout, retries
        self._providers: dict[str, Provider] = {}
        self._in_flight: set[Future[None]] = set()

    def provider(self, spec: ModelSpec) -> Provider:
        key = spec.model_dump_json()
        return self._providers.get(key) or self._providers.setdefault(key, Provider(spec))

    def check(self, spec: ModelSpec) -> None:
        """The checks that cost nothing."""
        if spec.prices:
            self.ledger.price(spec.name, spec.prices)
        self.check_prices(spec)
        self.provider(spec).check()

    def check_prices(self, spec: ModelSpec) -> None:
        """A server of one's own may report its costs: its first reply tells."""
        if self.ledger.cap is None or spec.prices:
            return
        if self.ledger.lacks_prices(spec.name) or not (
            self.provider(spec).is_priced or spec.api_base
        ):
            raise InputError(
                f"--max-cost cannot be kept, because the prices of {spec.name} are unknown. Give "
                "them in the config, in dollars per million tokens: `prices: {input: 3, output: "
                "15}` (for the other models, `reflection_prices` and `judge_prices`)."
            )

    def session(self, journal: Path, time_limit: float = math.inf) -> "MeteredSession":
        return MeteredSession(self, journal, time_limit)

    def in_background(self, call: Callable[[], None]) -> None:
        """On a thread of its own, which books the cost even if nobody waits any more."""
        over: Future[None] = Future()

        def work() -> None:
            try:
                call()
            finally:
                over.set_result(None)
                self._in_flight.discard(over)

        self._in_flight.add(over)
        threading.Thread(target=work, daemon=True).start()

    @property
    def calls_in_flight(self) -> int:
        return len(self._in_flight)

    def settle(self, seconds: float) -> None:
        """Wait for the calls in flight, so that their replies are kept and their costs booked.

        A KeyboardInterrupt ends the wait, and is not raised again.
        """
        deadline = time.monotonic() + seconds
        with suppress(KeyboardInterrupt):
            if open_calls := wait(self._in_flight.copy(), POLL_SECONDS).not_done:
                say(
                    f"Waiting up to {seconds:.0f}s for {len(open_calls)} model calls in flight, "
                    "which are paid for. Press Ctrl-C to leave without them."
                )
            while self._in_flight and (left := deadline - time.monotonic()) > 0:
                wait(self._in_flight.copy(), min(left, POLL_SECONDS))
        if unanswered := sum(not call.done() for call in self._in_flight.copy()):
            warn(
                f"{unanswered} model calls were left unanswered. "
                "If they are billed, the totals here lack them."
            )


class MeteredSession:
    """The calls of one rollout or reflection, under one clock.

    Replies go to a journal. When the work is begun again after a crash or a cost cap, a request
    that is the same as before gets the journal's reply for nothing.
    """

    def __init__(self, models: Models, journal: Path, time_limit: float) -> None:
        self.models = models
        self.spend = Spend()
        self.input_tokens = self.output_tokens = 0
        self.journal, self._time_limit = Journal(journal, models.ledger), time_limit
        self._started = time.monotonic()
        self._stalled = 0.0
        self._counting = threading.Lock()

    def traits(self, spec: ModelSpec) -> ModelTraits:
        return self.models.provider(spec)

    def start_clock(self) -> None:
        """Setting up the sandbox is not the agent's time."""
        self._started = time.monotonic()

    def advance_clock(self, seconds: float) -> None:
        self._started -= seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def seconds_left(self) -> float:
        return self._time_limit - self.seconds

    def check_time(self) -> None:
        if self.seconds_left > 0:
            return
        if self._stalled > _TOLERATED_STALL * self._time_limit:
            raise ProviderFault(f"Time ran out after {self._stalled:.0f}s of provider errors.")
        raise OutOfTime

    def complete(
        self, role: str, spec: ModelSpec, messages: list[Message], *, draw: int = 0, **options: Any
    ) -> Reply:
        """Raises ContextFull or OutOfTime, which are outcomes, or JobStopped, which is none.

        `draw` tells apart equal requests that are made at the same time.
        """
        self.check_time()
        request = digest({**spec.describe(), "messages": messages, "draw": draw, **options})
        if stored := self.journal.take(request):
            return self._replay(*stored, spec)
        self.journal.path.parent.mkdir(parents=True, exist_ok=True)
        provider = self.models.provider(spec)
        reply = self._with_retries(
            provider, lambda: self._start(role, provider, request, messages, options)
        )
        if reply.cost_usd is None and self.models.ledger.cap is not None:
            self.models.check_prices(spec)
            raise InputError(
                f"--max-cost cannot be kept, because {spec.name} reports neither its cost nor its "
                "tokens. Drop the cap, and set one with the provider."
            )
        return reply

    def _replay(self, reply: Reply, seconds: float, spec: ModelSpec) -> Reply:
        if reply.cost_usd is None and reply.input_tokens and spec.prices:
            cost = cost_of(reply.input_tokens, reply.output_tokens, spec.prices)
            reply = replace(reply, cost_usd=cost)
        self._count(reply)
        self.advance_clock(seconds)  # Replaying must not win the agent time.
        self.check_time()
        return reply

    def _count(self, reply: Reply) -> None:
        with self._counting:
            self.spend.add(reply.cost_usd)
            self.input_tokens += reply.input_tokens
            self.output_tokens += reply.output_tokens

    def _start(
        self,
        role: str,
        provider: Provider,
        request: str,
        messages: list[Message],
        options: dict[str, Any],
    ) -> Future[Reply]:
        """The reply reaches the journal even if the job stops, unless the future is cancelled."""
        models, began = self.models, time.monotonic()
        call: Future[Reply] = Future()

        def book(reply: Reply) -> None:
            self._count(reply)
            tokens = reply.input_tokens, reply.output_tokens
            models.ledger.charge(role, provider.spec.name, reply.cost_usd, tokens)

        def ask() -> Reply:
            try:
                timeout = models.request_timeout + _LATE_BILL_SECONDS
                reply = provider.request(messages, timeout, **options)
            except CallFailed as failed:
                if failed.bill:
                    book(failed.bill)
                raise
            book(reply)
            return reply

        def work() -> None:
            try:
                reply = ask()
                seconds = time.monotonic() - began
                provider.answered = True
                provider.slowest_reply = max(provider.slowest_reply, seconds)
                if call.set_running_or_notify_cancel():
                    self.journal.add(request, reply, seconds)
                    call.set_result(reply)
            except BaseException as error:
                with suppress(InvalidStateError):
                    call.set_exception(error)

        models.in_background(work)
        return call

    def _with_retries(self, provider: Provider, start: Callable[[], Future[Reply]]) -> Reply:
        models, name, tries = self.models, provider.spec.name, 0
        while True:
            models.stop.check()
            models.ledger.check()
            began = time.monotonic()
            outcome = self._await(start(), provider)
            if isinstance(outcome, Reply):
                return outcome
            raise_unless_passing(outcome, name, has_worked=name in models.ledger.models)
            backoff = min(2.0**tries, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
            pause = backoff if outcome.retry_after is None else outcome.retry_after
            tries += 1
            last = tries > models.retries or pause >= min(self.seconds_left, _LONGEST_RETRY_AFTER)
            lost = outcome.no_server and not provider.answered
            if lost and (last or tries >= _TRIES_TO_FIND_THE_SERVER):
                raise ProviderError(
                    f"No model server answers for {name}: {outcome.text}\nCheck your connection "
                    "and --api-base, which most servers want to end in /v1."
                )
            if last:
                raise ProviderFault(f"{name} failed {tries} times: {outcome.text}")
            if tries == 3:
                warn(f"{name} is failing; still trying. {outcome.text}")
            models.stop.sleep(pause)
            self._stalled += time.monotonic() - began

    def _await(self, call: Future[Reply], provider: Provider) -> Reply | Failure:
        """HTTP timeouts count silence only, and a provider can drip keep-alive bytes for ever."""
        began, has_replies = time.monotonic(), bool(self.spend.calls)
        give_up = began + min(self.models.request_timeout, self.seconds_left)
        while not call.done() and (left := give_up - time.monotonic()) > 0:
            self.models.stop.check()
            wait([call], min(left, POLL_SECONDS))
        if not call.done() and self.seconds_left <= 0:
            hang = time.monotonic() - began > max(_SHORTEST_HANG, 2 * provider.slowest_reply)
            if hang or not has_replies:
                # No score. Should the reply still come, the next try finds it in the journal.
                return Failure("no reply before the rollout's time ran out")
            call.cancel()
            self.check_time()
        if call.cancel():
            return Failure(f"no reply in {self.models.request_timeout:g}s (`request_timeout`)")
        try:
            return call.result()
        except CallFailed as failed:
            return failed.failure
