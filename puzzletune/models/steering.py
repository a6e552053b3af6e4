"""Prefills and stop sequences, which work here even on a model that takes neither.

A prefill is a last message of the assistant's, which the model is to continue.
"""

import re
from dataclasses import dataclass, replace
from typing import Any

from puzzletune.core.model import Message, Reply
from puzzletune.models.catalog import Listing
from puzzletune.models.failures import Failure

_ROOM_TO_THINK = 8000
"""Extra tokens to think with. A prefill skips thinking, and asking for that opening does not."""
_NO_PREFILL = re.compile(
    r"prefill|prefix|must end with|(last|final) (\w+ )?(role|message|turn)|end\w* (with|in) a", re.I
)
_NO_STOP = re.compile(r"\bstop(?:\b|[_ ]?sequence)", re.I)


@dataclass
class Steering:
    """What one model takes. It is learned from the model's refusals, which are not billed."""

    takes_prefill: bool = True
    takes_stop: bool = True
    thinks: bool = False

    @classmethod
    def of(cls, listing: Listing) -> "Steering":
        """What the listing promises. OpenAI's models take a prefill for a whole turn, silently."""
        takes_prefill = not listing or bool(listing.get("supports_assistant_prefill"))
        return cls(takes_prefill, thinks=bool(listing.get("supports_reasoning")))

    def as_sent(
        self, messages: list[Message], arguments: dict[str, Any]
    ) -> tuple[list[Message], dict[str, Any]]:
        if not self.takes_stop:
            arguments = {name: value for name, value in arguments.items() if name != "stop"}
        if self.takes_prefill or not (opening := prefill_of(messages)):
            return messages, arguments
        # A stop sequence would count in the opening, which the model must now write itself.
        arguments = {name: value for name, value in arguments.items() if name != "stop"}
        if self.thinks and arguments.get("max_tokens"):
            arguments["max_tokens"] += _ROOM_TO_THINK
        return _asking_for(opening, messages[:-1]), arguments

    def learn(self, failure: Failure, messages: list[Message], arguments: dict[str, Any]) -> bool:
        """Whether the failure refuses a prefill or a stop sequence that these sent."""
        if failure.status not in (400, 422):
            return False
        if prefill_of(messages) and _NO_PREFILL.search(failure.text):
            self.takes_prefill = False
        elif arguments.get("stop") and _NO_STOP.search(failure.text):
            self.takes_stop = False
        else:
            return False
        return True


def prefill_of(messages: list[Message]) -> str:
    last = messages[-1]
    is_prefill = last["role"] == "assistant" and not last.get("tool_calls")
    return last["content"] if is_prefill and isinstance(last.get("content"), str) else ""


def as_continued(reply: Reply, opening: str, stop: str | list[str] | None, *, asked: bool) -> Reply:
    """The reply from after the opening, if it repeats that, up to its first stop sequence.

    A model that was `asked` for the opening may put a remark before it, or make it bold.
    """
    text, pattern = reply.text, rf"\s*{re.escape(opening.strip())}"
    if asked:
        words = r"[\s*_]*".join(map(re.escape, re.findall(r"\w+|\S", opening)))
        pattern = rf"(?is)(?:.*?\n)??[^\w\n]*?{words}\**"
    if opening and (repeated := re.match(pattern, text)):
        text = text[repeated.end() :]
    stops = [stop] if isinstance(stop, str) else stop or []
    if ends := [text.index(each) for each in stops if each and each in text]:
        text, reply = text[: min(ends)], replace(reply, finish_reason="stop")
    return (
        reply if text == reply.text else replace(reply, message=reply.message | {"content": text})
    )


def _asking_for(opening: str, messages: list[Message]) -> list[Message]:
    request = f"Begin your reply with exactly this text, and go on from it:\n{opening}"
    last = messages[-1] if messages else {}
    if last.get("role") == "user" and isinstance(last["content"], str):
        return [*messages[:-1], last | {"content": f"{last['content']}\n\n{request}"}]
    return [*messages, {"role": "user", "content": request}]
