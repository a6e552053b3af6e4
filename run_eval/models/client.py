"""Model calls that are metered, retried, abandoned on time, and never paid for twice."""

import math
import random
import threading
import time
from concurrent.futures import Future, wait
from dataclasses import asdict
from pathlib import Path
from typing import Any

from run_eval.arms import digest
from run_eval.console import warn
from run_eval.errors import InputError, ProviderFault
from run_eval.files import append_line, read_lines
from run_eval.ledger import Ledger, Spend
from run_eval.models.failures import describe, raise_unless_passing, retry_after
from run_eval.models.provider import Message, Provider, Reply
from run_eval.models.spec import ModelSpec
from run_eval.stop import POLL_SECONDS, Stop

_LONGEST_BACKOFF = 60.0
_LONGEST_RETRY_AFTER = 900.0
_TOLERATED_STALL = 0.1
"""A rollout that times out after losing more of its time to the provider gets no score."""


class OutOfTime(Exception):
    """The rollout's time ran out while the model was at work: the agent's own outcome."""


class Models:
    """The models of one job, and what their calls share."""

    def __init__(self, ledger: Ledger, stop: Stop, request_timeout: float, retries: int) -> None:
        self.ledger, self.stop = ledger, stop
        self.request_timeout, self.retries = request_timeout, retries
        self._providers: dict[str, Provider] = {}
        self._in_flight: set[Future[Reply]] = set()

    def provider(self, spec: ModelSpec) -> Provider:
        key = spec.model_dump_json()
        return self._providers.get(key) or self._providers.setdefault(key, Provider(spec))

    def check(self, spec: ModelSpec) -> None:
        """The free checks. A server of one's own may report its costs: its first reply tells."""
        provider = self.provider(spec)
        if self.ledger.cap is not None and not provider.is_priced and not spec.api_base:
            raise _unpriced(spec)
        provider.check()

    def session(self, journal: Path, time_limit: float = math.inf) -> "Session":
        return Session(self, journal, time_limit)

    def start(
        self, role: str, provider: Provider, messages: list[Message], options: dict[str, Any]
    ) -> Future[Reply]:
        """Call on a thread of its own, which books the cost even if nobody waits any more."""
        call: Future[Reply] = Future()

        def work() -> None:
            try:
                reply = provider.request(messages, self.request_timeout, **options)
                self.ledger.charge(role, provider.spec.name, reply.cost_usd)
                call.set_result(reply)
            except BaseException as error:
                call.set_exception(error)
            finally:
                self._in_flight.discard(call)

        self._in_flight.add(call)
        threading.Thread(target=work, daemon=True).start()
        return call

    def settle(self, seconds: float) -> None:
        """Give abandoned calls a while to come back with their bill."""
        if open_calls := wait(self._in_flight.copy(), seconds).not_done:
            warn(f"{len(open_calls)} model calls were left unanswered. They may still be billed.")


class Session:
    """The calls of one rollout or reflection, under one clock.

    Replies go to a journal. When the work is begun again after a crash or a cost cap, a request
    that is the same as before gets the journal's reply for nothing.
    """

    def __init__(self, models: Models, journal: Path, time_limit: float) -> None:
        self.models = models
        self.spend = Spend()
        self.input_tokens = self.output_tokens = 0
        self._journal, self._time_limit = journal, time_limit
        self._recorded: dict[str, list[dict[str, Any]]] = {}
        for entry in read_lines(journal):
            self._recorded.setdefault(entry["request"], []).append(entry)
        self._started = time.monotonic()
        self._stalled = 0.0
        self._counting = threading.Lock()

    def start_clock(self) -> None:
        """Setting up the sandbox is not the agent's time."""
        self._started = time.monotonic()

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
        if self._recorded.get(request):
            entry = self._recorded[request].pop(0)
            reply = Reply(**entry["reply"])
            self._started -= entry["seconds"]  # Replaying must not win the agent time.
        else:
            began = time.monotonic()
            reply = self._with_retries(role, self.models.provider(spec), messages, options)
            entry = {"request": request, "seconds": time.monotonic() - began}
            self._journal.parent.mkdir(parents=True, exist_ok=True)
            append_line(self._journal, entry | {"reply": asdict(reply)})
            if reply.cost_usd is None and self.models.ledger.cap is not None:
                raise _unpriced(spec)
        self._count(reply)
        return reply

    def _count(self, reply: Reply) -> None:
        with self._counting:
            self.spend.add(reply.cost_usd)
            self.input_tokens += reply.input_tokens
            self.output_tokens += reply.output_tokens

    def _with_retries(
        self, role: str, provider: Provider, messages: list[Message], options: dict[str, Any]
    ) -> Reply:
        models, tries, trouble = self.models, 0, ""
        while True:
            models.stop.check()
            models.ledger.check()
            began, asked_wait = time.monotonic(), None
            call = models.start(role, provider, messages, options)
            if not self._wait(call):
                if self.seconds_left <= 0 and self.spend.calls and not trouble:
                    self.check_time()
                trouble = "no reply in time"
            elif (error := call.exception()) is None:
                reply = call.result()
                if reply.finish_reason != "error":
                    provider.answered = True
                    return reply
                self._count(reply)
                trouble = "the reply broke off with an error"
            elif isinstance(error, OSError) or not isinstance(error, Exception):
                raise error  # Ours, such as a full disk: LiteLLM wraps those of the network.
            else:
                raise_unless_passing(error, provider)
                trouble, asked_wait = describe(error, provider), retry_after(error)
            backoff = min(2.0**tries, _LONGEST_BACKOFF) * random.uniform(0.5, 1)
            pause = backoff if asked_wait is None else asked_wait
            tries += 1
            if tries > models.retries or pause >= min(self.seconds_left, _LONGEST_RETRY_AFTER):
                raise ProviderFault(f"{provider.spec.name} failed {tries} times: {trouble}")
            if tries == 3:
                warn(f"{provider.spec.name} is failing; still trying. {trouble}")
            models.stop.sleep(pause)
            self._stalled += time.monotonic() - began

    def _wait(self, call: Future[Reply]) -> bool:
        """HTTP timeouts count silence only, and a provider can drip keep-alive bytes for ever."""
        give_up = time.monotonic() + min(self.models.request_timeout, self.seconds_left)
        while (left := give_up - time.monotonic()) > 0:
            if wait([call], min(left, POLL_SECONDS)).done:
                return True
            self.models.stop.check()
        return False


def _unpriced(spec: ModelSpec) -> InputError:
    return InputError(
        f"--max-cost cannot be kept, because the prices of {spec.name} are unknown. Give them in "
        "the config, in dollars per million tokens: `prices: {input: 3, output: 15}` (for the "
        "reflection model, `reflection_prices`)."
    )
