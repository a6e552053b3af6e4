"""Streams the calls that LiteLLM makes, and hands it each reply in one piece.

LiteLLM's own streaming builds several objects and a logging task for each chunk, and reads nothing
from a server that answers a stream request in one piece. Below it, each call costs one request.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace

import httpx

from puzzletune.models import chat
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import lacks_model, wants_completion_tokens
from puzzletune.models.streams import Json, Stream, stream_for

_REFUSALS = (400, 403, 404, 405, 406, 415, 422, 500, 501)
_BODY_HEADERS = ("content-length", "content-encoding", "transfer-encoding")


@dataclass(frozen=True)
class Features:
    """What is asked of a server, until it says that it cannot do it."""

    stream: bool = True
    stream_usage: bool = True
    cache: bool = False
    max_tokens: bool = True
    """Whether that name is taken. OpenAI's reasoning models demand `max_completion_tokens`."""
    model: str | None = None
    """The name to send in place of LiteLLM's, which lacks the part before the first slash."""


@dataclass
class OutgoingCall:
    """How one call is sent. `features` ends as those that the server took."""

    exchange: Exchange
    provider: str
    features: Features
    conversation: bool
    """Whether a later request will repeat this one, so that caching it pays."""
    whole_name: str | None
    settled: bool
    """Whether the server has answered before. A 5xx is then an outage, and no refusal."""
    is_chat: bool = False
    error_text: str = ""
    """The whole body of an HTTP error, of which LiteLLM keeps only the message."""
    request: httpx.Request | None = None
    """The request as LiteLLM built it."""
    outcome: httpx.Response | Exception | None = None
    """The result of a request that was sent ahead. LiteLLM gets it in place of sending one."""


_call: ContextVar[OutgoingCall | None] = ContextVar("call", default=None)


@contextmanager
def sending(call: OutgoingCall) -> Iterator[None]:
    token = _call.set(call)
    try:
        yield
    finally:
        _call.reset(token)


class StreamingTransport(httpx.BaseTransport):
    def __init__(self, inner: httpx.BaseTransport) -> None:
        self._inner = inner

    def send_ahead(self, request: httpx.Request, call: OutgoingCall) -> None:
        try:
            call.outcome = self.handle_request(request)
        except Exception as error:
            call.outcome = error

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        call, stream = _call.get(), stream_for(request.url.path)
        signed = request.headers.get("authorization", "").startswith("AWS4-")  # With its body.
        if call is None or stream is None or signed or request.method != "POST":
            return self._inner.handle_request(request)
        outcome, call.outcome = call.outcome, None
        if isinstance(outcome, Exception):
            raise outcome
        if outcome:
            return outcome
        call.is_chat, call.request = stream.is_chat, request
        while True:
            body = json.loads(request.read())
            response = self._inner.handle_request(_rewritten(request, body, stream, call))
            if response.is_success:
                break
            response.read()
            if not (fewer := _without_refused(response, body, call)):
                call.error_text = response.text
                return _in_one_piece(response, response.content)
            call.features = fewer
        content = call.exchange.read(response, stream)
        if (reply := call.exchange.body) is not None:
            content = json.dumps(chat.with_plain_content(reply) if call.is_chat else reply).encode()
            response.headers["content-type"] = "application/json"
        return _in_one_piece(response, content)


def _rewritten(
    request: httpx.Request, body: Json, stream: Stream, call: OutgoingCall
) -> httpx.Request:
    url, features = request.url, call.features
    if call.is_chat:
        servers = f"{call.provider} {url.host}"
        body["messages"] = [chat.as_sent(message, servers) for message in body["messages"]]
        if features.cache and call.conversation:
            chat.mark_for_caching(body["messages"][-1])
        if features.stream and features.stream_usage:
            body["stream_options"] = {"include_usage": True}
        if not features.max_tokens and "max_tokens" in body:
            body["max_completion_tokens"] = body.pop("max_tokens")
    if features.model:
        body["model"] = features.model
    body = {**stream.usual_fields, **body}
    if features.stream:
        url, body = stream.ask(url, body)
    headers = [pair for pair in request.headers.raw if pair[0].lower() != b"content-length"]
    return httpx.Request(
        "POST", url, headers=headers, content=json.dumps(body), extensions=request.extensions
    )


def _without_refused(response: httpx.Response, body: Json, call: OutgoingCall) -> Features | None:
    """The features to try next, if the error names one of ours. A refused request is not billed."""
    features, text = call.features, response.text
    if response.status_code not in _REFUSALS or (call.settled and response.is_server_error):
        return None
    if "stream_options" in body and re.search("stream_options|include_usage", text):
        return replace(features, stream_usage=False)
    if features.stream and re.search(r"\bstream", text, re.I):
        return replace(features, stream=False)
    if features.cache and "cache_control" in text:
        return replace(features, cache=False)
    if features.max_tokens and wants_completion_tokens(text, body):
        return replace(features, max_tokens=False)
    if call.whole_name and not features.model and lacks_model(text, body.get("model")):
        return replace(features, model=call.whole_name)
    return None


def _in_one_piece(response: httpx.Response, content: bytes) -> httpx.Response:
    headers = [
        pair for pair in response.headers.raw if pair[0].decode().lower() not in _BODY_HEADERS
    ]
    return httpx.Response(response.status_code, headers=headers, content=content)
