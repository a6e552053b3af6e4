"""Catches the calls of every `dspy.LM`, below its adapters and above its cache."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import dspy
from dspy import lm15
from dspy.clients import execution
from dspy.clients.call_result import CallResult, combine, response_text
from dspy.clients.requests import build_request
from dspy.utils import exceptions

from puzzletune.agents.program.calls import Calls, current
from puzzletune.core.model import Message, ModelSpec, OwnModel, Reply
from puzzletune.errors import InputError
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import Rejected, failure_with, found_no_server
from puzzletune.models.own_client import OwnClient, Received
from puzzletune.models.steering import Steering, as_continued, prefill_of

_STATUS = {
    exceptions.LMAuthError: 401,
    exceptions.LMBillingError: 402,
    exceptions.LMUnsupportedModelError: 404,
    exceptions.LMRateLimitError: 429,
    exceptions.LMInvalidRequestError: 400,
    exceptions.LMUnsupportedFeatureError: 400,
    exceptions.LMNotConfiguredError: 401,
    exceptions.LMConfigurationError: 400,
}


def metered_execute(original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `dspy.clients.execution.execute`, so that a rollout's calls are metered."""

    def execute(lm: Any, call: Any) -> Any:
        if not (calls := current.get()):
            return original(lm, call)
        results = []
        for one in _single_calls(call):

            def send(exchange: Exchange, one: Any = one) -> Received:
                with _rejections(lm):
                    return _received(original(_without_retries(lm), one), exchange)

            body = _body(one)
            with _as_dspy_raises():
                results.append(_result(calls, lm, body, calls.make(lm.model, body, send)))
        return _combined(results, lm)

    return execute


def metered_aexecute(original: Callable[..., Any]) -> Callable[..., Any]:
    async def aexecute(lm: Any, call: Any) -> Any:
        if not (calls := current.get()):
            return await original(lm, call)
        results = []
        for one in _single_calls(call):

            async def send(exchange: Exchange, one: Any = one) -> Received:
                with _rejections(lm):
                    return _received(await original(_without_retries(lm), one), exchange)

            body = _body(one)
            with _as_dspy_raises():
                reply = await calls.make_async(lm.model, body, send)
                results.append(_result(calls, lm, body, reply))
        return _combined(results, lm)

    return aexecute


def named_lm(lm: Any) -> OwnModel:
    """A `dspy.LM` as the reflection model, with its own key and settings."""
    if not isinstance(lm, dspy.BaseLM):
        raise InputError(f"The reflection model is {lm!r:.80}. Pass a model's name or a dspy.LM.")
    name = OwnModel(lm.model)
    name.client = partial(_LMClient, lm=lm)
    name.api_base = _address_of(lm)
    return name


def _address_of(lm: Any) -> str | None:
    address: str | None = lm.kwargs.get("api_base") or lm.kwargs.get("base_url")
    return address


class _LMClient(OwnClient):
    def __init__(self, spec: ModelSpec, lm: Any) -> None:
        super().__init__(spec)
        self._lm = _without_retries(lm)

    def request(self, messages: list[Message], exchange: Exchange, **options: Any) -> Reply:
        """Asks the LM, which has its own settings: a prefill is asked in words, and `stop` cuts."""
        lm, opening = self._lm, prefill_of(messages)
        messages, _ = Steering(takes_prefill=False).as_sent(messages, {})
        roles = {"user": lm15.Message.user, "assistant": lm15.Message.assistant}
        turns = tuple(roles[m["role"]](m["content"]) for m in messages if m["role"] in roles)
        system = "\n\n".join(m["content"] for m in messages if m["role"] == "system") or None
        prompt = lm15.Request(model=lm.model, messages=turns, system=system)

        def send(exchange: Exchange) -> Received:
            with _rejections(lm):
                response = lm(build_request(lm, prompt), cache=False)
            received = _received(CallResult.native(response), exchange)
            text = response_text(response) or ""
            return replace(received, message={"role": "assistant", "content": text})

        reply = self.metered(send, messages, exchange, handed_back=())
        return as_continued(reply, opening, options.get("stop"), asked=True)


def _single_calls(call: Any) -> list[Any]:
    """Splits a request for several completions into calls, each paid for by itself."""
    return [replace(one, n=1, cache=False) for one in call.candidates()]


def _without_retries(lm: Any) -> Any:
    """A copy of the LM that tries once, so that the session can count and stop further tries."""
    once = copy.copy(lm)
    once.num_retries = 0
    return once


def _body(call: Any) -> Message:
    return {**execution.request_to_dict(call.request), "rollout_id": call.rollout_id}


def _received(result: Any, exchange: Exchange) -> Received:
    [response], record = result.responses, result.dump()
    raw = record["responses"][0].pop("provider_data", None) or {}
    counted = raw.get("usage") or raw.get("usageMetadata")
    exchange.body = raw if counted else {**raw, "usage": record["usage"]}
    finish = "length" if response.finish_reason == "length" else "stop"
    tokens = (response.usage.input_tokens or 0) + (response.usage.output_tokens or 0)
    return Received(record, finish, (tokens, result.cost))


def _result(calls: Calls, lm: Any, body: Message, reply: Reply) -> Any:
    record = reply.message
    calls.steps.add_model_call(lm.model, body, record["responses"][0].get("message"))
    return replace(CallResult.load(record), usage=record["usage"], cache_hit=False)


def _combined(results: list[Any], lm: Any) -> Any:
    return results[0] if len(results) == 1 else combine(results, model_type=lm.model_type)


@contextmanager
def _rejections(lm: Any) -> Iterator[None]:
    try:
        yield
    except exceptions.LMError as error:
        usual = next((code for kind, code in _STATUS.items() if isinstance(error, kind)), 0)
        text = str(error.message)
        if isinstance(error, exceptions.ContextWindowExceededError):
            text += " (context_length_exceeded)"
        if error.status in (404, 405) and lm.model_type != "chat":
            text += ' (If the server has no /v1/responses, give dspy.LM model_type="chat".)'
        failure = replace(
            failure_with(text, error.status or usual, {}),
            retry_after=error.retry_after,
            no_server=isinstance(error, exceptions.LMTransportError) or found_no_server(error),
            address=_address_of(lm) or "",
        )
        raise Rejected(failure, error, [lm.kwargs.get("api_key")]) from None


@contextmanager
def _as_dspy_raises() -> Iterator[None]:
    try:
        yield
    except Rejected as rejected:
        raise rejected.original from None
