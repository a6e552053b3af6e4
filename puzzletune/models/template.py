"""Sends the request that LiteLLM built for one question again, with the texts of another.

LiteLLM takes longer to build a request and to read its reply than a one-call rollout takes for
everything else. It still reads each reply that is more than plain text, and each error.
"""

import json
from collections.abc import Hashable, Mapping
from contextlib import suppress
from typing import Any

import httpx
from litellm.types.utils import ModelResponse

from puzzletune.core.model import Message
from puzzletune.models import chat
from puzzletune.models.exchange import Exchange

WITH_LASTING_KEYS = ("openai", "openrouter", "deepseek", "hosted_vllm")
"""Other providers may log in with a token that LiteLLM has to renew."""


def shape_of(messages: list[Message], options: Mapping[str, Any]) -> Hashable:
    """A key that is equal for questions that differ only in text. None if they hold more."""
    for message in messages:
        text = message.get("content")
        if message.keys() != {"role", "content"} or not (isinstance(text, str) and text.strip()):
            return None
    return tuple(message["role"] for message in messages), repr(options)


def is_template(request: httpx.Request, messages: list[Message]) -> bool:
    """Whether LiteLLM sent the messages as they were, so that others can take their place."""
    return bool(json.loads(request.content).get("messages") == messages)


def filled(template: httpx.Request, messages: list[Message]) -> httpx.Request:
    return httpx.Request(
        "POST",
        template.url,
        headers=template.headers,
        content=json.dumps(json.loads(template.content) | {"messages": messages}),
        extensions=template.extensions,
    )


def plain_response(exchange: Exchange) -> ModelResponse | None:
    """The reply as LiteLLM would give it, if it is text and nothing else."""
    body, message = exchange.body, chat.message_in(exchange.body)
    if {name for name, value in message.items() if value} != {"role", "content"}:
        return None
    finish = body["choices"][0].get("finish_reason")
    billed = isinstance(usage := body.get("usage"), dict) and usage
    if finish in ("stop", "length") and isinstance(message["content"], str) and billed:
        said = {"role": "assistant", "content": message["content"]}
        with suppress(TypeError, ValueError, AttributeError):  # LiteLLM then names the fault.
            return ModelResponse(**body | {"choices": [{"finish_reason": finish, "message": said}]})
    return None
