"""Catches a program's model calls in httpx, on which LiteLLM and the makers' own SDKs are built."""

import json
import re
import time
from collections.abc import Callable
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from datetime import timedelta
from types import ModuleType
from typing import Any

import httpx

from puzzletune.agents.program.calls import Calls, current
from puzzletune.core.model import Message, Reply
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import Failure, Rejected, failure_with, found_no_server
from puzzletune.models.own_client import Received, model_at
from puzzletune.models.streams import ChatStream, stream_for

MODEL_PATH = re.compile(
    r"/(completions|responses|v1/messages|embeddings|rerank|api/(chat|generate|embed)|v[12]/chat)$"
    r"|:(generateContent|streamGenerateContent|embedContent|rawPredict|streamRawPredict)$"
    r"|/model/[^/]+/(converse|invoke)[\w-]*$"
)
_NAME_IN_PATH = re.compile(r"/(?:models?|deployments)/([^/:]+)")
_LOGIN_HEADERS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")


@dataclass
class _CaughtCall:
    """One model call, as a client of httpx or of its fork httpx2 is about to send it."""

    library: ModuleType
    request: Any
    body: Message
    model: str
    calls: Calls

    @classmethod
    def of(cls, library: ModuleType, request: Any) -> "_CaughtCall | None":
        calls, url = current.get(), request.url
        if not (calls and request.method == "POST" and MODEL_PATH.search(url.path)):
            return None
        try:
            body = json.loads(request.content)
            named = _NAME_IN_PATH.search(url.path)
            name = body.get("model") or (named and named[1])
        except (ValueError, AttributeError, library.RequestNotRead):
            name = None
        if not name:  # Such a path may also belong to a service that is no model.
            return None
        if url.path.endswith("-stream"):  # Bedrock's streams are binary.
            calls.note_unseen(f"streamed a reply from {url.host}")
            return None
        return cls(library, request, body, model_at(url.host, url.path, str(name)), calls)

    @property
    def identity(self) -> Message:
        """The request as the journal names it: without the ids that clients make anew."""
        body = {k: v for k, v in self.body.items() if k not in ("metadata", "prompt_cache_key")}
        return {"path": self.request.url.path, **body}

    def received(self, response: Any, content: bytes, exchange: Exchange) -> Received:
        kind = response.headers.get("content-type", "application/json")
        if not response.is_success:
            text = content.decode(errors="replace")
            failure = failure_with(text, response.status_code, response.headers)
            raise self._rejected(failure, self._response(response.status_code, kind, content))
        self._read(kind, content, exchange)
        return Received({"type": kind, "body": content.decode(errors="replace")})

    def broke(self, error: Exception, content: bytes, exchange: Exchange) -> Rejected:
        if content:  # What came so far is billed.
            self._read("text/event-stream", content, exchange)
        return self._rejected(Failure(repr(error), no_server=found_no_server(error)), None)

    def answer(self, reply: Reply) -> Any:
        kind, content = reply.message["type"], reply.message["body"].encode()
        self._read(kind, content, exchange := Exchange(1))
        self.calls.steps.add_model_call(self.model, self.body, exchange.body)
        return self._response(200, kind, content)

    def _read(self, kind: str, content: bytes, exchange: Exchange) -> None:
        whole = httpx.Response(200, headers={"content-type": kind}, content=content)
        exchange.read(whole, stream_for(self.request.url.path) or ChatStream())

    def _response(self, status: int, kind: str, content: bytes) -> Any:
        headers = {"content-type": kind}
        response = self.library.Response(
            status, headers=headers, content=content, request=self.request
        )
        response.elapsed = timedelta()
        return response

    def _rejected(self, failure: Failure, original: Any) -> Rejected:
        logins = (self.request.headers.get(name, "") for name in _LOGIN_HEADERS)
        failure = replace(failure, address=str(self.request.url))
        return Rejected(failure, original, (login.split(" ")[-1] for login in logins))


def metered_send(library: ModuleType, original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `Client._send_single_request`. The client's own transport still does the sending."""

    def send_single_request(client: Any, request: Any) -> Any:
        if not (call := _CaughtCall.of(library, request)):
            return original(client, request)

        def send(exchange: Exchange) -> Received:
            content = bytearray()
            try:
                with closing(original(client, request)) as response:
                    for chunk in response.iter_bytes():
                        content += _noted(chunk, exchange)
            except library.HTTPError as error:
                raise call.broke(error, bytes(content), exchange) from None
            return call.received(response, bytes(content), exchange)

        try:
            return call.answer(call.calls.make(call.model, call.identity, send))
        except Rejected as rejected:
            return rejected.original

    return send_single_request


def metered_async_send(library: ModuleType, original: Callable[..., Any]) -> Callable[..., Any]:
    async def send_single_request(client: Any, request: Any) -> Any:
        if not (call := _CaughtCall.of(library, request)):
            return await original(client, request)

        async def send(exchange: Exchange) -> Received:
            content = bytearray()
            try:
                async with aclosing(await original(client, request)) as response:
                    async for chunk in response.aiter_bytes():
                        content += _noted(chunk, exchange)
            except library.HTTPError as error:
                raise call.broke(error, bytes(content), exchange) from None
            return call.received(response, bytes(content), exchange)

        try:
            return call.answer(await call.calls.make_async(call.model, call.identity, send))
        except Rejected as rejected:
            return rejected.original

    return send_single_request


def _noted(chunk: bytes, exchange: Exchange) -> bytes:
    exchange.last_byte = exchange.last_event = time.monotonic()
    return chunk
