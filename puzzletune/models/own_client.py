"""Meters the calls that a user's own client sends, such as a `dspy.LM` or OpenAI's SDK."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Any

from puzzletune.core.model import Message, ModelSpec, Reply
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import BAD_REQUESTS, Rejected, Remedies
from puzzletune.models.litellm_setup import litellm
from puzzletune.models.provider import Provider
from puzzletune.models.usage import reported_in

_MAKER_OF_PATH = {"/v1/messages": "anthropic", "enerateContent": "gemini", "/api/chat": "ollama"}


@dataclass(frozen=True)
class Received:
    """A reply. Its body, which says what it cost, is in the Exchange."""

    message: Message
    """What the journal keeps, from which the client's own reply can be made again."""
    finish_reason: str = "stop"
    priced: tuple[int | None, float | None] = (None, None)
    """The tokens that the client counted, and their cost by its own price list."""


Send = Callable[[Exchange], Received]
"""Makes one attempt, and fills in the Exchange. Raises Rejected."""


class Outgoing(dict[str, Any]):
    """A request's body, which names its reply in the journal, and the way to send it."""

    def __init__(self, body: Message, send: Send) -> None:
        super().__init__(body)
        self.send = send


class OwnClient(Provider):
    """A provider whose one message is an Outgoing.

    A bad request is raised as Rejected, since the program may mend it and ask again.
    """

    def __init__(self, spec: ModelSpec) -> None:
        # With an address, a name that LiteLLM does not know is no error.
        super().__init__(spec.model_copy(update={"api_base": "http://unused"}))
        self.spec = spec

    def remedies(self, role: str) -> Remedies:
        return Remedies("the address that your code gives its model client")

    def check(self) -> None:
        """The client has its own key."""

    def request(self, messages: list[Message], exchange: Exchange, **options: Any) -> Reply:
        [outgoing] = messages
        assert isinstance(outgoing, Outgoing)
        return self.metered(outgoing.send, messages, exchange, BAD_REQUESTS)

    def metered(
        self, send: Send, messages: list[Message], exchange: Exchange, handed_back: Iterable[int]
    ) -> Reply:
        try:
            received = send(exchange)
        except Rejected as rejected:
            failed = self._failed(rejected.failure, self._bill(exchange.body, exchange, messages))
            if rejected.failure.status in handed_back and not failed.bill:
                raise Rejected(failed.failure, rejected.original) from None
            raise failed from None
        bill, (tokens, estimate) = reported_in(exchange.body), received.priced
        complete = tokens == bill.input_tokens + bill.output_tokens
        if estimate and complete and bill.cost_usd is None and not self.prices:
            bill = replace(bill, cost_usd=estimate)  # It spares LiteLLM the same sum.
        else:
            bill = self._bill(exchange.body, exchange, messages)
        if failure := self._failure_in(exchange):
            raise self._failed(failure, bill)
        return replace(bill, message=received.message, finish_reason=received.finish_reason)


def model_at(host: str, path: str, model: str) -> str:
    """A request's model as LiteLLM names it, by which its price is found."""
    labels = host.split(".")[-3:-1][::-1]
    names = [label + ending for label in labels for ending in ("", "ai", "_ai")]
    by_path = [maker for end, maker in _MAKER_OF_PATH.items() if path.endswith(end)]
    maker = next(name for name in (*names, *by_path, "openai") if name in litellm.provider_list)
    return f"{maker}/{model}"


def litellm_cache_reads() -> list[tuple[type, str]]:
    """The methods by which LiteLLM looks in the cache that a user may have given it."""
    from litellm.caching.caching import Cache

    return [(Cache, name) for name in ("get_cache", "async_get_cache")]
