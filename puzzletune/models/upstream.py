"""The one endpoint behind a relay. It takes requests in the agent's own protocol, and meters."""

import json
import os
from dataclasses import dataclass, field, replace
from typing import Any

import httpx

from puzzletune.core.errors import InputError
from puzzletune.core.model import Message, ModelSpec, Reply
from puzzletune.models.failures import Failure, failure_in, retry_after
from puzzletune.models.provider import CallFailed, Provider

MESSAGES, CHAT, RESPONSES = PATHS = ("/v1/messages", "/v1/chat/completions", "/v1/responses")

_ENDPOINTS = {
    "anthropic": "https://api.anthropic.com/v1",
    "openai": "https://api.openai.com/v1",
    "openrouter": "https://openrouter.ai/api/v1",
}
_LAST_EVENTS = ("message_stop", "response.completed", "response.incomplete")
_CONNECT_SECONDS = 10.0


class Refusal(Exception):
    """A bad request, which goes back to the agent: it may shorten or mend it, and try again."""

    def __init__(self, failure: Failure, body: str) -> None:
        super().__init__(failure.text)
        self.failure, self.body = failure, body


class Upstream(Provider):
    def __init__(self, spec: ModelSpec) -> None:
        super().__init__(spec)
        self._maker, _, self.model = self.route.partition("/")
        base = spec.api_base or _ENDPOINTS.get(self._maker)
        if not base or spec.is_local:
            raise InputError(
                f"A command-line agent cannot reach {spec.name}. Use a model of "
                f"{', '.join(_ENDPOINTS)}, or give the server's address with --api-base."
            )
        self._base = base
        self._key = os.environ.get(spec.api_key_env or f"{self._maker.upper()}_API_KEY", "").strip()

    def request(self, messages: list[Message], timeout: float, **options: Any) -> Reply:
        """`messages` holds the request's body alone. The reply is read whole, streamed or not."""
        path, headers = options["path"], dict(options["headers"])
        if self._key and self._maker == "anthropic" and path == MESSAGES:
            headers["x-api-key"] = self._key
        elif self._key:
            headers["authorization"] = f"Bearer {self._key}"
        headers["content-type"] = "application/json"
        # Not httpx's encoding, which refuses the half characters that cut text can end in.
        body = json.dumps(self._as_configured(path, messages[0]))
        content, response = bytearray(), None
        limits = httpx.Timeout(timeout, connect=_CONNECT_SECONDS)
        try:
            with httpx.stream(
                "POST", self._url(path), content=body, headers=headers, timeout=limits
            ) as response:
                for chunk in response.iter_bytes():
                    content += chunk
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            if response is None:  # Else what came may be billed, and is metered below.
                no_server = isinstance(error, httpx.ConnectError | httpx.InvalidURL)
                raise self._failed(Failure(repr(error), no_server=no_server), None) from None
        assert response is not None
        return self._read(response, content.decode(errors="replace"))

    def _url(self, path: str) -> httpx.URL:
        """By custom, only an OpenAI-style address includes the version."""
        base = httpx.URL(self._base)
        start = base.path.rstrip("/")
        if path == MESSAGES:
            return base.copy_with(path=start.removesuffix("/v1") + path)
        return base.copy_with(path=start + path.removeprefix("/v1"))

    def _read(self, response: httpx.Response, text: str) -> Reply:
        if not response.is_success:
            seconds = retry_after(response.headers)
            failed = self._failed(Failure(text, response.status_code, seconds), None)
            if response.status_code in (400, 413, 422):
                raise Refusal(failed.failure, self._without_secrets(text))
            raise failed
        kind = response.headers.get("content-type", "application/json")
        meter = Meter.of(text, streamed="event-stream" in kind)
        bill = self._metered(meter)
        if meter.failure or not meter.whole:
            failed = self._failed(meter.failure or Failure("the reply broke off"), None)
            raise CallFailed(failed.failure, bill if meter.usage else None)
        return replace(bill, message={"type": kind, "body": text}, finish_reason="stop")

    def _as_configured(self, path: str, body: Message) -> Message:
        """The arm chooses the model, whatever the agent asks for."""
        spec = self.spec
        limit = "max_output_tokens" if path == RESPONSES else "max_tokens"
        if "max_completion_tokens" in body:  # OpenAI refuses a request that has both names.
            limit = "max_completion_tokens"
        ours: Message = {
            "model": self.model,
            "temperature": spec.temperature,
            limit: spec.max_tokens,
        }
        if path == CHAT and body.get("stream"):
            ours["stream_options"] = {"include_usage": True}
        return body | spec.options | {k: v for k, v in ours.items() if v is not None}

    def _metered(self, meter: "Meter") -> Reply:
        # Not above: `puzzletune.models.provider` must set LiteLLM up before it is first imported.
        from litellm.types.utils import ModelResponse, Usage

        tokens = {"prompt_tokens": meter.input_tokens, "completion_tokens": meter.output_tokens}
        usage = Usage(
            prompt_tokens=meter.input_tokens,
            completion_tokens=meter.output_tokens,
            cache_creation_input_tokens=meter.count("cache_creation_input_tokens"),
            cache_read_input_tokens=meter.cached_tokens,
        )
        return self._bill(meter.usage | tokens, ModelResponse(model=self.model, usage=usage))


@dataclass
class Meter:
    """What a reply says of its usage, in Anthropic's words or OpenAI's."""

    usage: dict[str, Any] = field(default_factory=dict)
    whole: bool = False
    failure: Failure | None = None

    @classmethod
    def of(cls, text: str, *, streamed: bool) -> "Meter":
        meter = cls()
        lines = [line[5:].strip() for line in text.split("\n") if line.startswith("data:")]
        for line in lines if streamed else [text]:
            try:
                event = json.loads(line)
            except ValueError:
                meter.whole |= line == "[DONE]"
                continue
            if not isinstance(event, dict):
                continue
            for holder in (event.get("message"), event.get("response"), event):
                if isinstance(holder, dict) and isinstance(holder.get("usage"), dict):
                    meter.usage |= {k: v for k, v in holder["usage"].items() if v or k == "cost"}
            meter.failure = meter.failure or failure_in(event)
            meter.whole |= not streamed or event.get("type") in _LAST_EVENTS
        return meter

    def count(self, *names: str) -> int:
        return sum(int(self.usage.get(name, 0)) for name in names)

    @property
    def input_tokens(self) -> int:
        """With the cached ones, which only Anthropic counts apart."""
        return self.count("prompt_tokens") or self.count(
            "input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"
        )

    @property
    def output_tokens(self) -> int:
        return self.count("completion_tokens") or self.count("output_tokens")

    @property
    def cached_tokens(self) -> int:
        details = self.usage.get("prompt_tokens_details") or self.usage.get("input_tokens_details")
        return self.count("cache_read_input_tokens") or (details or {}).get("cached_tokens") or 0
