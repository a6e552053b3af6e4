"""The one endpoint behind a relay. It takes requests in the agent's own protocol, and meters."""

import json
import os
from dataclasses import replace
from typing import Any

import httpx

from puzzletune.core.model import Message, ModelSpec, Reply
from puzzletune.errors import InputError
from puzzletune.models import gemini, login
from puzzletune.models.exchange import Exchange
from puzzletune.models.failures import (
    BAD_REQUESTS,
    Failure,
    Rejected,
    Remedies,
    failure_with,
    found_no_server,
    lacks_model,
    wants_completion_tokens,
)
from puzzletune.models.provider import Provider, in_anthropics_words, is_for_litellm
from puzzletune.models.streams import stream_for
from puzzletune.models.thinking_limits import reconciled
from puzzletune.models.usage import estimate_tokens

MESSAGES, CHAT, RESPONSES = "/v1/messages", "/v1/chat/completions", "/v1/responses"
PATHS = (MESSAGES, CHAT, RESPONSES, *gemini.PATHS)

_ENDPOINTS = {
    "anthropic": "https://api.anthropic.com/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
    "gemini": "https://generativelanguage.googleapis.com/v1beta",
}


def known_path(asked: str) -> str | None:
    """Which of PATHS an agent asks for."""
    path = gemini.without_model(asked.partition("?")[0])
    return path if path in PATHS else None


class Upstream(Provider):
    """A provider that passes on a command-line agent's requests, with the arm's model and key."""

    def remedies(self, role: str) -> Remedies:
        return Remedies()

    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        base = spec.api_base or _ENDPOINTS.get(self.maker)
        if not base or spec.is_local:
            raise InputError(
                f"A command-line agent cannot reach {spec.name}. Use a model of "
                f"{', '.join(_ENDPOINTS)}, or give the server's address with --api-base."
            )
        self._base = base
        usual = [f"{self.maker.upper()}_API_KEY", *["GOOGLE_API_KEY"] * (self.maker == "gemini")]
        keys = map(os.environ.get, [spec.api_key_env] if spec.api_key_env else usual)
        self._api_key = next(filter(None, keys), "").strip()
        self._options = login.options_with_secrets(spec)

    def request(self, messages: list[Message], exchange: Exchange, **options: Any) -> Reply:
        """Sends the body that is the one item of `messages`. A bad request raises Rejected."""
        path, headers = options["path"], httpx.Headers(options["headers"])
        if self._api_key and self.maker == "anthropic" and path == MESSAGES:
            headers["x-api-key"] = self._api_key
        elif self._api_key and self.maker == "gemini" and path in gemini.PATHS:
            headers["x-goog-api-key"] = self._api_key
        elif self._api_key:
            headers["authorization"] = f"Bearer {self._api_key}"
        headers.update(self._options.get("headers", {}) | self._options.get("extra_headers", {}))
        headers["content-type"] = "application/json"
        model = self.features.model or self.model
        body, content = self._as_configured(path, model, messages[0]), bytearray()
        stream = stream_for(path)
        assert stream
        try:
            # httpx's own JSON encoder refuses the half characters that cut text can end in.
            with httpx.stream(
                "POST",
                self._url(path, model),
                content=json.dumps(body),
                headers=headers,
                timeout=exchange.limits,
            ) as response:
                if response.is_success:
                    exchange.read(response, stream, content)
                else:
                    response.read()
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            raise self._failed(Failure(repr(error), no_server=found_no_server(error))) from None
        if response.is_success:
            kind = response.headers.get("content-type", "application/json")
            message = {"type": kind, "body": content.decode(errors="replace")}
            return replace(self._metered(exchange, messages), message=message, finish_reason="stop")
        if self.whole_name not in (None, model) and lacks_model(response.text, self.model):
            self.features = replace(self.features, model=self.whole_name)
            return self.request(messages, exchange, **options)
        if path == CHAT and wants_completion_tokens(response.text, body):
            self.features = replace(self.features, max_tokens=False)
            return self.request(messages, exchange, **options)
        failed = self._failed(failure_with(response.text, response.status_code, response.headers))
        if response.status_code in BAD_REQUESTS:
            raise Rejected(failed.failure, login.without_secrets(response.text, self.spec))
        raise failed

    def _url(self, path: str, model: str) -> httpx.URL:
        """The address of a request. By custom, only an OpenAI-style base includes the version."""
        base = httpx.URL(self._base)
        start = base.path.rstrip("/")
        if path in gemini.PATHS:
            root = start.removesuffix("/v1beta").removesuffix("/v1")
            url = base.copy_with(path=root + path.replace("MODEL", model))
            return url.copy_add_param("alt", "sse") if path == gemini.STREAM else url
        if path == MESSAGES:
            return base.copy_with(path=start.removesuffix("/v1") + path)
        return base.copy_with(path=start + path.removeprefix("/v1"))

    def _metered(self, exchange: Exchange, messages: list[Message]) -> Reply:
        bill = self._bill(exchange.body, exchange, messages)
        if failure := self._failure_in(exchange):
            raise self._failed(failure, bill)
        if not (bill.output_tokens or estimate_tokens(exchange.body)):
            raise self._failed(Failure("the reply was empty"), bill)
        return bill

    def _as_configured(self, path: str, model: str, body: Message) -> Message:
        """The request with the arm's model and settings, whatever the agent asked for."""
        spec = self.spec
        if path in gemini.PATHS:
            options = {k: v for k, v in self._options.items() if not is_for_litellm(k)}
            extra: Message = self._options.get("extra_body", {})
            return gemini.as_configured(body, model, spec, options) | extra
        limit = "max_output_tokens" if path == RESPONSES else "max_tokens"
        ours: Message = {
            "model": model,
            "temperature": spec.temperature,
            limit: spec.max_tokens,
        }
        if path == CHAT and body.get("stream"):
            ours["stream_options"] = {"include_usage": True}
        ours = self._fields(path, body) | {k: v for k, v in ours.items() if v is not None}
        sent = body | ours
        if path == MESSAGES:
            return reconciled(sent, ours)
        # OpenAI refuses a request that has both names.
        if "max_tokens" in sent and (
            "max_completion_tokens" in sent or not self.features.max_tokens
        ):
            most = sent.pop("max_tokens")
            sent["max_completion_tokens"] = ours.get("max_completion_tokens") or most
        return sent

    def _fields(self, path: str, body: Message) -> Message:
        """The `model_options`, which are written for LiteLLM, in this protocol's own names."""
        fields = {k: v for k, v in self._options.items() if not is_for_litellm(k)}
        if path == MESSAGES and fields:
            fields = in_anthropics_words(self.model, fields)
        elif path == RESPONSES and "reasoning_effort" in fields:
            asked = body["reasoning"] if isinstance(body.get("reasoning"), dict) else {}
            fields["reasoning"] = asked | {"effort": fields.pop("reasoning_effort")}
        return fields | dict(self._options.get("extra_body", {}))
