"""Messages at servers that speak OpenAI's chat protocol, each with its own additions.

The rule is that reasoning goes back in the field that it came in. LiteLLM renames and moves those
fields, and adds some of its own, which strict servers refuse.
"""

from typing import Any

from puzzletune.core.model import Message
from puzzletune.text.thinking import split_message

_REASONING = ("reasoning", "reasoning_content", "reasoning_details", "extra_content")
_NEVER_SENT = ("provider_specific_fields", "annotations", "refusal", "images", "reasoning_items")


def message_in(body: Any) -> Message:
    try:
        message = body["choices"][0]["message"]
    except (LookupError, TypeError):
        return {}
    return message if isinstance(message, dict) else {}


def with_plain_content(body: Any) -> Any:
    """The body with its content as one text, since LiteLLM cannot read a list of parts."""
    message = message_in(body)
    if not isinstance(message.get("content"), list):
        return body
    thinking, text = split_message(message)
    plain = message | {"content": text} | ({"reasoning_content": thinking} if thinking else {})
    return body | {"choices": [body["choices"][0] | {"message": plain}]}


def as_received(parsed: Message, body: Any) -> Message:
    """LiteLLM's reading of a reply, with the content and the reasoning as the server sent them."""
    raw = message_in(body)
    kept = {k: v for k, v in parsed.items() if k not in (*_REASONING, *_NEVER_SENT)}
    return kept | {name: raw[name] for name in ("content", *_REASONING) if raw.get(name)}


def as_sent(message: Message, servers: str) -> Message:
    """A message as the server takes it. `servers` holds the provider's name and the host's."""
    sent = {k: v for k, v in message.items() if k not in (*_NEVER_SENT, "cache_control")}
    if "cache_control" in message:  # Gateways look for it in the content.
        mark_for_caching(sent, message["cache_control"])
    if message["role"] != "assistant":
        return sent
    # Replies that earlier releases stored have these where LiteLLM put them.
    moved = message.get("provider_specific_fields") or {}
    sent = {name: moved[name] for name in _REASONING if moved.get(name)} | sent
    if calls := sent.get("tool_calls"):
        sent["tool_calls"] = [{k: v for k, v in call.items() if k != "index"} for call in calls]
    if "cerebras" in servers and (thinking := sent.pop("reasoning_content", None)):
        sent["reasoning"] = thinking
    if "deepseek" in servers:  # It wants the field even on a turn that had no thinking.
        sent["reasoning_content"] = sent.get("reasoning_content") or " "
    return sent


def mark_for_caching(message: Message, mark: Any = None) -> None:
    """Ask the provider to cache the conversation up to and including this message."""
    if content := message.get("content"):
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        last = {"cache_control": mark or {"type": "ephemeral"}} | parts[-1]
        message["content"] = [*parts[:-1], last]
