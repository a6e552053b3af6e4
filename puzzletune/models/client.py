"""The models of a job, and sessions whose calls are metered and never paid for twice."""

import copy
import math
import threading
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from puzzletune.core.model import Message, ModelSpec, ModelTraits, Reply, Spend
from puzzletune.core.stop import Stop
from puzzletune.errors import InputError, OutOfMoney, OutOfTime, ProviderFault
from puzzletune.models.calls import Call
from puzzletune.models.failures import Failure, raise_unless_passing
from puzzletune.models.in_flight import InFlight
from puzzletune.models.journal import Journal
from puzzletune.models.provider import Provider
from puzzletune.models.retries import Retrying
from puzzletune.models.usage import estimate_tokens
from puzzletune.store.checkpoint import Usage
from puzzletune.store.ledger import Ledger
from puzzletune.text.digest import digest

_TOLERATED_STALL = 0.1
"""A rollout that times out after losing more of its time to the provider gets no score."""


class Models:
    """The models of one job, and what their calls share."""

    def __init__(self, ledger: Ledger, stop: Stop, request_timeout: float, retries: int) -> None:
        self.ledger, self.stop = ledger, stop
        self.request_timeout, self.retries = request_timeout, retries
        self._providers: dict[object, Provider] = {}
        self._in_flight = InFlight()

    def provider(self, spec: ModelSpec) -> Provider:
        key, make = (spec.model_dump_json(), spec.client), spec.client or Provider
        return self._providers.get(key) or self._providers.setdefault(key, make(spec))

    def check(self, spec: ModelSpec) -> None:
        """The checks that cost nothing."""
        if prices := self.provider(spec).prices:
            self.ledger.price(spec.name, prices)
        self.check_prices(spec)
        self.provider(spec).check()

    def check_prices(self, spec: ModelSpec) -> None:
        """Refuses a cap if prices are unknown. A user's server may yet report its costs."""
        if self.ledger.cap is None or spec.prices:
            return
        if self.ledger.lacks_prices(spec.name) or not (
            self.provider(spec).is_priced or spec.api_base
        ):
            raise _unknown_prices("--max-cost", spec)

    def session(
        self, journal: Path, time_limit: float = math.inf, cost_limit: float | None = None
    ) -> "MeteredSession":
        return MeteredSession(self, journal, time_limit, cost_limit)

    @property
    def retrying(self) -> Retrying:
        return Retrying(self.stop, self._in_flight, self.request_timeout, self.retries)

    @property
    def calls_in_flight(self) -> int:
        return len(self._in_flight)

    def settle(self, seconds: float, *, of_silence: bool = False) -> None:
        self._in_flight.settle(seconds, of_silence=of_silence)


class MeteredSession:
    """The calls of one rollout or reflection, under one clock.

    Replies go to a journal. When the work is begun again after a crash or a cost cap, a request
    that is the same as before gets the journal's reply for nothing.
    """

    def __init__(
        self, models: Models, journal: Path, time_limit: float, cost_limit: float | None
    ) -> None:
        self.models, self._cost_limit = models, cost_limit
        self._own_cap = "--rollout-cost-limit" if cost_limit else None
        self.spend = Spend()
        self.input_tokens = self.output_tokens = 0
        self.journal, self._time_limit = Journal(journal, models.ledger), time_limit
        self._started = time.monotonic()
        self._stalled = 0.0
        self._has_replies = False
        self._last_size = 0
        self._counting = threading.Lock()

    def traits(self, spec: ModelSpec) -> ModelTraits:
        return self.models.provider(spec)

    def require_prices(self, cap: str) -> None:
        self._own_cap = cap

    @property
    def cap(self) -> str | None:
        """The name of the cap on cost that these calls have to keep, if there is one."""
        return self._own_cap if self.models.ledger.cap is None else "--max-cost"

    def start_clock(self) -> None:
        """Starts the agent's time, of which setting up the sandbox is no part."""
        self._started = time.monotonic()

    def renew_limits(self) -> None:
        """Starts the time limit anew and lifts the cost limit, for grading in this session."""
        self._time_limit += self.seconds
        self._cost_limit = None

    def advance_clock(self, seconds: float) -> None:
        self._started -= seconds

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._started

    @property
    def usage(self) -> Usage:
        """What a later session goes on from. Time lost to the provider's errors is given back."""
        return Usage(
            seconds=max(0.0, self.seconds - self._stalled),
            spend=self.spend,
            input_tokens=self.input_tokens,
            output_tokens=self.output_tokens,
        )

    def go_on_from(self, usage: Usage) -> None:
        """Takes over the usage of a conversation that is continued, and so not replayed."""
        self.spend, self._has_replies = usage.spend, usage.output_tokens > 0
        self.input_tokens, self.output_tokens = usage.input_tokens, usage.output_tokens
        self.advance_clock(usage.seconds - self.seconds)

    def part(self) -> "MeteredSession":
        """A session on the same journal and clock that counts its calls apart, until `join`."""
        part = copy.copy(self)
        part.spend, part.input_tokens, part.output_tokens = Spend(), 0, 0
        return part

    def join(self, usage: Usage, part: "MeteredSession | None" = None) -> None:
        """Counts a part's usage as this session's. A part that has just run moves the clock too."""
        with self._counting:
            self.spend.calls += usage.spend.calls
            self.spend.known_usd += usage.spend.known_usd
            self.spend.unpriced_calls += usage.spend.unpriced_calls
            self.input_tokens += usage.input_tokens
            self.output_tokens += usage.output_tokens
        if part:
            self._started, self._stalled = part._started, part._stalled

    @property
    def seconds_left(self) -> float:
        return self._time_limit - self.seconds

    def note_stall(self, seconds: float) -> None:
        self._stalled += seconds

    def check_time(self) -> None:
        if self.seconds_left > 0:
            return
        if self._stalled > _TOLERATED_STALL * self._time_limit:
            raise ProviderFault(f"Time ran out after {self._stalled:.0f}s of provider errors.")
        raise OutOfTime

    def complete(
        self, role: str, spec: ModelSpec, messages: list[Message], *, draw: int = 0, **options: Any
    ) -> Reply:
        self.check_time()
        if self._cost_limit and self.spend.known_usd >= self._cost_limit:
            raise OutOfMoney
        request = digest({**spec.describe(), "messages": messages, "draw": draw, **options})
        if stored := self.journal.take(request):
            return self._priced(self._replay(*stored, spec), spec)
        self.journal.path.parent.mkdir(parents=True, exist_ok=True)
        call = Call(
            role,
            self.models.provider(spec),
            messages,
            options,
            self.models.ledger,
            book=partial(self._book, role, spec.name),
            store=partial(self.journal.add, request),
        )
        try:
            reply = self._note(self.models.retrying.reply_to(call, self))
        finally:
            for attempt in call.tries:
                call.leave(attempt)
        return self._priced(reply, spec)

    def book_unseen(self, agent: str, sign: str) -> None:
        """Makes the cost of this work, and of the job, unknown. `sign` is what the agent did."""
        with self._counting:
            self.spend.unpriced_calls += 1
        self.models.ledger.charge_unseen("agent", agent, sign)

    def _priced(self, reply: Reply, spec: ModelSpec) -> Reply:
        """The reply, unless its cost is unknown and there is a cap to keep."""
        ledger, cap = self.models.ledger, self.cap
        if not cap or reply.cost_usd is not None:
            return reply
        if reply.estimated and ledger.at_mean_price(spec.name, 1) is not None:
            return reply
        if not spec.prices and ledger.lacks_prices(spec.name):
            raise _unknown_prices(cap, spec)
        raise InputError(
            f"{cap} cannot be kept, because {spec.name} reports neither its cost nor its "
            "tokens. Drop the cap, and set one with the provider."
        )

    def _replay(self, reply: Reply, seconds: float, spec: ModelSpec) -> Reply:
        if reply.cost_usd is None and reply.input_tokens and spec.prices:
            prices = self.models.provider(spec).prices or spec.prices
            cost = prices.cost_of(reply.input_tokens, reply.output_tokens, reply.cache_tokens)
            reply = replace(reply, cost_usd=cost)
        self._count(reply)
        self.advance_clock(seconds)  # Replaying must not win the agent time.
        self.check_time()
        return self._note(reply)

    def _note(self, reply: Reply) -> Reply:
        self._has_replies = True
        self._last_size = reply.input_tokens + reply.output_tokens
        return reply

    def _book(self, role: str, model: str, bill: Reply) -> None:
        ledger, tokens = self.models.ledger, (bill.input_tokens, bill.output_tokens)
        if bill.estimated and bill.cost_usd is None:
            bill = replace(bill, cost_usd=ledger.at_mean_price(model, sum(tokens)))
        self._count(bill)
        ledger.charge(
            role, model, bill.cost_usd, tokens, bill.cache_tokens, estimated=bill.estimated
        )

    def _count(self, reply: Reply) -> None:
        with self._counting:
            self.spend.add(reply.cost_usd)
            self.input_tokens += reply.input_tokens
            self.output_tokens += reply.output_tokens

    def raise_unless_passing(
        self, failure: Failure, role: str, provider: Provider, messages: list[Message]
    ) -> None:
        """Return if the call is worth another try."""
        name = provider.spec.name
        has_worked = name in self.models.ledger.models
        size = estimate_tokens(messages)
        underway = any(message.get("role") == "assistant" for message in messages)
        if underway:
            size = max(size, self._last_size + estimate_tokens(messages[-1]))
        raise_unless_passing(
            failure,
            name,
            provider.remedies(role),
            has_worked=has_worked,
            opens_rollout=role == "agent" and not (underway or (self._has_replies and has_worked)),
            nearly_full=provider.nearly_fill(size),
        )


def _unknown_prices(cap: str, spec: ModelSpec) -> InputError:
    return InputError(
        f"{cap} cannot be kept, because the prices of {spec.name} are unknown. Give them in "
        "dollars per million tokens: `prices: {input: 3, output: 15}` in a --config file, or a "
        "dict as `prices=` in Python. A reflection model takes them as `reflection_prices`, and a "
        "judge as `judge_prices`."
    )
