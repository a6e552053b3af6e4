"""One request to a model through LiteLLM: its route, its key, its price."""

import json
import os
import re
from collections.abc import Hashable
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import Any

import httpx

from puzzletune.core.model import LOCAL, CacheTokens, Message, ModelSpec, Prices, Reply
from puzzletune.errors import InputError
from puzzletune.models import chat, local, login
from puzzletune.models.catalog import Listing, listing_of
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import Failure, Remedies, failure_in, failure_of
from puzzletune.models.litellm_setup import litellm, our_settings, transport
from puzzletune.models.steering import Steering, as_continued, prefill_of
from puzzletune.models.transport import Features, OutgoingCall, sending
from puzzletune.models.usage import estimate_tokens, reported_in, with_cache_prices
from puzzletune.text.unicode import well_formed

# isort: split
# These follow `litellm_setup`, which must be the first to import LiteLLM.
from litellm import cost_calculator
from litellm import utils as litellm_utils
from litellm.litellm_core_utils.get_llm_provider_logic import get_llm_provider
from litellm.types.utils import ModelResponse, Usage

from puzzletune.models import template
from puzzletune.models.call_log import has_listeners, without_unread_log

# Claude and Alibaba's Qwen cache a prompt only when asked. Other models do it by themselves.
_CACHES_ON_REQUEST = re.compile(r"claude|^openrouter/~?(anthropic|qwen)/|^dashscope/qwen")
_NEARLY_FULL = 0.9


class CallFailed(Exception):
    """A call failed at the provider. `bill` is an empty reply with what it cost, if anything."""

    def __init__(self, failure: Failure, bill: Reply | None) -> None:
        super().__init__(failure.text)
        self.failure, self.bill = failure, bill


class Provider:
    def __init__(self, spec: ModelSpec) -> None:
        self.spec = spec
        self.route = _route(spec)
        self.maker, _, self.model = self.route.partition("/")
        self.answered = False
        """Whether any call has succeeded, which tells a wrong address from an outage."""
        self.slowest_reply = 0.0
        self.features = Features(
            stream=spec.options.get("stream", True),
            cache=bool(_CACHES_ON_REQUEST.search(self.route)),
        )
        self._templates: dict[Hashable, httpx.Request] = {}

    def remedies(self, role: str) -> Remedies:
        if role in ("reflection", "judge"):
            return Remedies(f"its address (--{role}-api-base, or else --api-base)")
        return Remedies(without_tools=" If it has no tools, use --actions text.")

    def check(self) -> None:
        """The checks that cost nothing. Starts a local model."""
        self._arguments  # noqa: B018

    @cached_property
    def _arguments(self) -> dict[str, Any]:
        """What LiteLLM gets with each call."""
        spec = self.spec
        login.check_libraries(self.maker)
        endpoint = local.serve(spec.name.removeprefix(LOCAL)) if spec.is_local else None
        base, key = (endpoint.url, endpoint.key) if endpoint else (spec.api_base, self._key())
        if base and self.maker in ("anthropic", "ollama", "ollama_chat"):
            base = base.rstrip("/").removesuffix("/v1")  # LiteLLM adds the whole path to these.
        # For `ollama/`, LiteLLM imitates tools in the prompt. Ollama's chat API has real ones.
        model = f"ollama_chat/{self.model}" if self.maker == "ollama" else self.route
        sampling = {"temperature": spec.temperature, "max_tokens": spec.max_tokens}
        return (
            {"model": model, "api_base": base, "api_key": key, "max_retries": 0}
            | {name: value for name, value in sampling.items() if value is not None}
            | ({} if key else login.azure_token(self.maker))
            | login.options_with_secrets(spec)
        )

    @our_settings()
    def _key(self) -> str | None:
        """The key to send. None leaves it to LiteLLM to read the provider's usual variables."""
        spec = self.spec
        if spec.api_key_env:
            if not (key := os.environ.get(spec.api_key_env, "").strip()):
                raise login.missing_key(spec, spec.api_key_env)
            return key
        found = litellm_utils.validate_environment(self.route)
        missing = [name for name in found["missing_keys"] if name.endswith("API_KEY")]
        missing = [name for name in missing if not os.environ.get(name)]
        if found["keys_in_environment"] or not missing or login.has_token_login(self.maker, spec):
            return None
        if not spec.api_base:
            raise login.missing_key(spec, missing[0])
        return "none"  # A server of one's own seldom wants a key, but LiteLLM insists on one.

    @cached_property
    def _listing(self) -> Listing:
        return listing_of(self.route, litellm.model_cost.copy())

    @cached_property
    def _steering(self) -> Steering:
        return Steering.of(self._listing)

    @property
    def sees_images(self) -> bool:
        if self.spec.vision is not None:
            return self.spec.vision
        return bool(self._listing.get("supports_vision"))

    @property
    def calls_tools(self) -> bool:
        return (
            not self.spec.is_local and self._listing.get("supports_function_calling") is not False
        )

    @property
    def is_priced(self) -> bool:
        """Whether the cost of a call is sure to be known."""
        listed = "input_cost_per_token" in self._listing
        return bool(self.spec.prices or self.spec.is_local or listed or self.reports_cost)

    @property
    def reports_cost(self) -> bool:
        return self.maker == "openrouter"

    @cached_property
    def prices(self) -> Prices | None:
        """The user's prices, completed with those of the cache."""
        return self.spec.prices and with_cache_prices(self.spec.prices, self._listing)

    @property
    def expected_prices(self) -> Prices | None:
        """The prices for an estimate: the user's, or else the listed ones."""
        read, written = (self._listing.get(f"{x}_cost_per_token") for x in ("input", "output"))
        listed = Prices(input=read * 1e6, output=written * 1e6) if read and written else None
        return self.prices or listed

    @property
    def whole_name(self) -> str | None:
        """The name with its prefix, as in `openai/gpt-oss-120b`, which a user's server may want."""
        return self.spec.name if self.spec.api_base and self.spec.name != self.model else None

    def nearly_fill(self, tokens: int) -> bool:
        """Whether a request of this size is at the edge of the model's listed context."""
        context = self._listing.get("max_input_tokens") or 0
        # Counted whole, a generous `max_tokens` would make even a short request look too long.
        reserved = min(self.spec.max_tokens or 0, context // 4)
        return bool(context and tokens + reserved >= _NEARLY_FULL * context)

    def request(self, messages: list[Message], exchange: Exchange, **options: Any) -> Reply:
        """One attempt. Raises CallFailed for the provider's faults; any other error is ours."""
        asked = self._arguments | options
        while True:
            sent, arguments = self._steering.as_sent(messages, asked)
            try:
                reply = self._send(sent, exchange, arguments.copy())
            except CallFailed as failed:
                if failed.bill or not self._steering.learn(failed.failure, sent, arguments):
                    raise
                exchange.body = None
            else:
                opening, stop = prefill_of(messages), asked.get("stop")
                return as_continued(reply, opening, stop, asked=not prefill_of(sent))

    def _send(
        self, messages: list[Message], exchange: Exchange, arguments: dict[str, Any]
    ) -> Reply:
        has_turns = "tools" in arguments or any(m["role"] == "assistant" for m in messages[:-1])
        # No later call goes on from a `one_off`, so a write to the prompt cache would be wasted.
        conversation = not arguments.pop("one_off", False) and has_turns
        call = OutgoingCall(
            exchange, self.maker, self.features, conversation, self.whole_name, self.answered
        )
        if call.features.cache and conversation and self.maker != "openai":
            last = [{"location": "message", "index": -1}]
            arguments.setdefault("cache_control_injection_points", last)

        def keep_body(details: dict[str, Any]) -> None:
            """Keeps an unstreamed body, since LiteLLM's exceptions drop a 200 body's bill."""
            if exchange.body is None:
                with suppress(ValueError, TypeError, KeyError):
                    exchange.body = json.loads(details["original_response"])

        messages, shape = well_formed(messages), None
        if self.maker in template.WITH_LASTING_KEYS and not (
            conversation or has_listeners(arguments)
        ):
            shape = template.shape_of(messages, arguments | {"timeout": exchange.timeout})
        response, failure = None, None
        try:
            with our_settings(), sending(call), without_unread_log(arguments):
                response = self._from_template(shape, messages, call) or litellm.completion(
                    messages=messages, timeout=exchange.limits, logger_fn=keep_body, **arguments
                )
        except Exception as error:
            if not hasattr(error, "llm_provider"):
                raise
            failure = failure_of(error, exchange.body, call.error_text)
        failure = self._failure_in(exchange) or failure
        if failure or not (response and response.choices):
            bill = self._bill(exchange.body, exchange, messages)
            raise self._failed(failure or Failure("the reply held no choices"), bill)
        reply = self._reply(response, call, messages)
        if reply.estimated and not exchange.disconnected and self.is_priced:
            # This server's streams carry no usage, and the bill matters more than the streaming.
            call.features = replace(call.features, stream=False)
        self.features = call.features
        if shape and shape not in self._templates:
            self._keep_template(shape, messages, call, reply)
        return reply

    def _from_template(self, shape: Hashable, messages: list[Message], call: OutgoingCall) -> Any:
        """The response, by a template. None leaves the sending, or the reading, to LiteLLM."""
        if request := self._templates.get(shape):
            transport.send_ahead(template.filled(request, messages), call)
        return template.plain_response(call.exchange)

    def _keep_template(
        self, shape: Hashable, messages: list[Message], call: OutgoingCall, reply: Reply
    ) -> None:
        """Keeps the request as a template, if the reply and cost need no LiteLLM."""
        plain = template.plain_response(call.exchange)
        same = plain and self._reply(plain, call, messages) == reply
        if same and call.request and template.is_template(call.request, messages):
            self._templates[shape] = call.request

    def _reply(self, response: Any, call: OutgoingCall, messages: list[Message]) -> Reply:
        choice, body = response.choices[0], call.exchange.body
        usage = getattr(response, "usage", None)
        parsed = {"usage": usage.model_dump(warnings=False) if usage else {}}
        message = choice.message.model_dump(mode="json", exclude_none=True, warnings=False)
        if call.is_chat and self.maker != "mistral":  # LiteLLM itself rebuilds Mistral's parts.
            message = chat.as_received(message, body)
        if usage and reported_in(parsed).output_tokens > (usage.completion_tokens or 0):
            response = None  # LiteLLM would price only the tokens that were not thought.
        bill = self._bill(parsed, call.exchange, messages, response)
        reply = replace(bill, message=message, finish_reason=choice.finish_reason)
        if choice.finish_reason == "content_filter":
            raise self._failed(Failure("content_filter", refused=True), bill)
        said = message.get("tool_calls") or reply.text.strip() or reply.reasoning
        if not (said or (bill.output_tokens and not bill.estimated)):
            raise self._failed(Failure("the reply was empty"), bill)
        return reply

    def _failure_in(self, exchange: Exchange) -> Failure | None:
        broke_off = Failure("the reply broke off") if exchange.broke_off else None
        return failure_in(exchange.body) or broke_off

    def _failed(self, failure: Failure, bill: Reply | None = None) -> CallFailed:
        address, text = failure.address or self.spec.api_base or "", well_formed(failure.text)
        for url_login in re.findall(r"://([^/\s]+)@", address):  # DSPy quotes it with no scheme.
            text = text.replace(f"{url_login}@", "[hidden]@")
        text = " ".join(login.without_secrets(text, self.spec).split())[:400]
        safe = replace(failure, text=text, address=login.without_secrets(address, self.spec))
        used = bill and (bill.cost_usd or bill.input_tokens or bill.output_tokens)
        return CallFailed(safe, bill if used else None)

    def _bill(
        self, body: Any, exchange: Exchange, messages: list[Message], response: Any = None
    ) -> Reply:
        """What the provider reports. A stream that ends before its usage is billed too."""
        bill = reported_in(body)
        if bill.cost_usd is not None:
            return bill
        if exchange.events and (exchange.broke_off or not bill.input_tokens):
            written = estimate_tokens(exchange.body)
            if written or bill.input_tokens:
                read = bill.input_tokens or estimate_tokens(messages)
                written, response = max(written, bill.output_tokens), None
                bill = replace(bill, input_tokens=read, output_tokens=written, estimated=True)
        return replace(bill, cost_usd=0.0 if self.spec.is_local else self._price(bill, response))

    def _price(self, bill: Reply, response: Any) -> float | None:
        if not bill.input_tokens + bill.output_tokens:
            return None
        if self.prices:
            return self.prices.cost_of(bill.input_tokens, bill.output_tokens, bill.cache_tokens)
        if self.maker.startswith("ollama"):  # LiteLLM would ask a server at Ollama's usual port.
            return None
        try:
            response = response or ModelResponse(model=self.model, usage=_as_usage(bill))
            with our_settings():
                cost = cost_calculator.completion_cost(response, model=self.route)
        except Exception:  # LiteLLM raises plain Exceptions for some models that it does not know,
            return None
        return cost or None  # and answers 0 for the others.


def _as_usage(bill: Reply) -> Usage:
    cache = CacheTokens(*bill.cache_tokens)
    writes = {
        "ephemeral_5m_input_tokens": cache.written,
        "ephemeral_1h_input_tokens": cache.written_for_an_hour,
    }
    return Usage(
        prompt_tokens=bill.input_tokens,
        completion_tokens=bill.output_tokens,
        prompt_tokens_details={"cache_creation_token_details": writes},
        cache_creation_input_tokens=sum(writes.values()),
        cache_read_input_tokens=cache.read,
    )


@our_settings()
def in_anthropics_words(model: str, options: dict[str, Any]) -> dict[str, Any]:
    """LiteLLM's options as the fields of a request to Anthropic's Messages API."""
    fields: dict[str, Any] = litellm_utils.get_optional_params(
        model, custom_llm_provider="anthropic", drop_params=True, **options
    )
    return {k: v for k, v in fields.items() if k != "max_tokens" or k in options}


def is_for_litellm(option: str) -> bool:
    """Whether an option steers LiteLLM itself, and so is no field of any request."""
    ours = ("drop_params", "additional_drop_params", "extra_headers", "extra_body", "stream")
    return option in ours or option in litellm.types.utils.all_litellm_params


@our_settings()
def _route(spec: ModelSpec) -> str:
    """The model's name as LiteLLM wants it: with its provider in front."""
    if spec.is_local:
        return "openai/local"
    if spec.name.partition("/")[0] in litellm.provider_list and "/" in spec.name:
        return spec.name
    if spec.api_base:
        return f"openai/{spec.name}"
    try:
        model, provider, *_ = get_llm_provider(spec.name)
    except litellm.exceptions.BadRequestError:
        raise InputError(
            f"The model `{spec.name}` names no provider. Write it as LiteLLM does, such as "
            f"openrouter/{spec.name}, or give the server's address with --api-base."
        ) from None
    return f"{provider}/{model}"
