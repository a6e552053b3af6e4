"""What an agent or a grader needs to know to call a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from pydantic import Field

from puzzletune.core.settings import Money, Strict
from puzzletune.text.secrets import VARIABLE
from puzzletune.text.thinking import split_message

LOCAL = "local/"


Message = dict[str, Any]


class CacheTokens(NamedTuple):
    """The input tokens that were read from the provider's prompt cache, or written to it."""

    read: int = 0
    written: int = 0
    written_for_an_hour: int = 0


class Prices(Strict):
    """Dollars per million tokens. Cached tokens with no price of their own cost as `input`."""

    input: Money
    output: Money
    cache_read: Money | None = None
    cache_write: Money | None = None
    cache_write_1h: Money | None = None

    def cost_of(self, input_tokens: int, output_tokens: int, cache: Sequence[int] = ()) -> float:
        """The cost of a call. `input_tokens` includes `cache`, which is ordered as CacheTokens."""
        cost = max(0, input_tokens - sum(cache)) * self.input + output_tokens * self.output
        rates = (self.cache_read, self.cache_write, self.cache_write_1h or self.cache_write)
        for tokens, rate in zip(cache, rates, strict=False):
            cost += tokens * (self.input if rate is None else rate)
        return cost / 1e6


def is_login_option(name: str) -> bool:
    """Whether a LiteLLM option may hold a secret, and so belongs to one server."""
    endings = ("key", "secret", "password", "credential", "headers", "_token")
    return name.lower().endswith(endings) and name != "prompt_cache_key"


class OwnModel(str):
    """The name of a model that the user gave as an object, which makes its calls itself."""

    client: Callable[["ModelSpec"], Any]
    api_base: str | None


class Connection(NamedTuple):
    """What the user gave for the model of one role. None is taken from the agent's model."""

    model: str | None
    api_base: str | None
    api_key_env: str | None
    prices: Prices | None


class ModelSpec(Strict):
    """Which model to call, and how. It holds no key."""

    name: str
    api_base: str | None = None
    api_key_env: str | None = None
    temperature: float | None = None
    max_tokens: int | None = None
    options: dict[str, Any] = {}
    prices: Prices | None = None
    vision: bool | None = None
    client: Callable[["ModelSpec"], Any] | None = Field(default=None, exclude=True)
    """Makes the provider that sends its requests, if that is not LiteLLM."""

    def for_role(self, own: Connection) -> "ModelSpec":
        """The model of reflection or of a judge; by default, this one.

        A role on the agent's provider shares its server and login, unless it is given its own.
        """
        name = own.model or self.name
        if isinstance(name, OwnModel):
            return ModelSpec(
                name=str(name), api_base=name.api_base, prices=own.prices, client=name.client
            )
        provider, ours = (each.rpartition("/")[0].split("/")[0] for each in (name, self.name))
        # Two bare names may belong to two providers, and one must not get the other's key.
        sibling = provider == ours and bool(provider or self.api_base or name == self.name)
        shared = self if sibling and own.api_base in (None, self.api_base) else ModelSpec(name=name)
        options = {
            key: value
            for key, value in self.options.items()
            if (is_login_option(key) or name == self.name)
            and (shared is self or not (is_login_option(key) or VARIABLE.search(str(value))))
        }
        return ModelSpec(
            name=name,
            api_base=own.api_base or shared.api_base,
            api_key_env=own.api_key_env or shared.api_key_env,
            options=options,
            prices=own.prices or (self.prices if name == self.name else None),
        )

    @property
    def is_local(self) -> bool:
        return self.name.startswith(LOCAL)

    def describe(self) -> dict[str, Any]:
        """The settings that name every stored reply. Write a new key only if it is set.

        The server's address is left out, since a local server often comes back on another port.
        """
        return {
            "model": self.name,
            "temperature": self.temperature,
            "max_tokens": self.max_tokens,
            "model_options": self.options,
        }


@dataclass(frozen=True)
class Reply:
    message: Message
    finish_reason: str
    cost_usd: float | None
    """What the provider billed, else the price of the tokens; None if neither is known."""
    input_tokens: int
    output_tokens: int
    cache_tokens: Sequence[int] = ()
    """The cached input tokens, in the order of CacheTokens."""
    estimated: bool = False
    """The provider reported no usage, so the tokens were estimated from the length of the text."""

    @property
    def text(self) -> str:
        """The answer, which never holds the model's thinking."""
        return split_message(self.message)[1]

    @property
    def reasoning(self) -> str:
        """The model's thinking, as far as the provider shows it."""
        return split_message(self.message)[0]


@dataclass
class Spend:
    calls: int = 0
    known_usd: float = 0.0
    unpriced_calls: int = 0

    @property
    def cost_usd(self) -> float | None:
        """The total, or None if any call's cost is unknown: a partial sum would pass for it."""
        return None if self.unpriced_calls else round(self.known_usd, 10)

    def add(self, cost_usd: float | None) -> None:
        self.calls += 1
        self.known_usd += cost_usd or 0.0
        self.unpriced_calls += cost_usd is None


class ModelTraits(Protocol):
    """What is known of a model without calling it."""

    @property
    def route(self) -> str:
        """The model's name, with its provider in front."""

    @property
    def calls_tools(self) -> bool: ...

    @property
    def sees_images(self) -> bool: ...


class Session(Protocol):
    """The model calls of one rollout. They are retried, metered, capped and paid for once."""

    spend: Spend

    @property
    def seconds_left(self) -> float: ...

    def check_time(self) -> None:
        """Raises OutOfTime if the rollout's time is over."""

    def traits(self, spec: ModelSpec) -> ModelTraits: ...

    def require_prices(self, cap: str) -> None:
        """From now on, a reply of unknown cost stops the job, since `cap` could not be kept."""

    def complete(
        self, role: str, spec: ModelSpec, messages: list[Message], *, draw: int = 0, **options: Any
    ) -> Reply:
        """One reply, booked under `role`. `options` are LiteLLM's, such as `tools`.

        `draw` tells apart equal requests that are made at the same time. ContextFull, OutOfTime and
        OutOfMoney are outcomes of the agent. JobStopped is none, and must not be caught.
        """
