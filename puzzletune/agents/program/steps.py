"""What a program did, as steps: each call of a component or a tool, with its inputs and outputs."""

import re
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from puzzletune.core.model import Message
from puzzletune.prompts.reading import Prompts
from puzzletune.text.json_values import as_json
from puzzletune.text.wording import shorten

in_predictor: ContextVar[bool] = ContextVar("in_predictor", default=False)
"""Whether a DSPy predictor is running, whose own step stands for its model calls."""

_LONGEST_VALUE = 20_000
_ENCODED = re.compile(r"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{1000,}=*")
_TEXT_KEYS = {"content", "text", "system", "instructions", "input", "prompt", "output_text"}
_TOOL_RESULTS = {
    "tool_call_id": "content",
    "tool_use_id": "content",
    "call_id": "output",
    "name": "response",
}
"""The key that names a tool call, and the key of its result, in each protocol."""


@dataclass
class OpenStep:
    """One call of a model, a predictor or a tool, whose output is filled in when it comes."""

    component: str | None
    call: str
    output: str = ""
    failed: bool = False


class Steps:
    def __init__(self, texts: Prompts) -> None:
        self.texts = texts
        self.entries: list[OpenStep] = []
        self.predictors: Mapping[int, str] = {}
        """The names of the texts, by the ids of the DSPy predictors that hold them."""
        self._closed = False
        self._shown: set[str] = set()
        self._tool_calls: dict[str, OpenStep] = {}

    @property
    def last_component(self) -> str | None:
        return self.entries[-1].component if self.entries else None

    def close(self) -> None:
        self._closed = True

    def add(self, component: str | None, call: str, output: str = "") -> OpenStep:
        entry = OpenStep(component, call, output)
        if not self._closed:
            self.entries.append(entry)
        return entry

    def add_model_call(self, model: str, request: Message, reply: Any) -> None:
        """Adds a call in any of the usual protocols, less what an earlier step shows."""
        if self._closed or in_predictor.get():
            return
        tools = request.get("tools")
        asked = {key: value for key, value in request.items() if key != "tools"}
        self._note_tool_results(asked)
        said = list(_texts_in(asked))
        new = [self._without_texts(text) for text in said if text not in self._shown]
        # The Responses API repeats the request's instructions in its reply.
        answer = list(_texts_in(reply.get("output", reply) if isinstance(reply, dict) else reply))
        self._shown.update(said, answer)
        component = self.component_in("\n".join(said))
        inputs = shorten("\n".join(filter(None, new)), _LONGEST_VALUE)
        self.add(component, f"{model}({inputs})", "\n".join(answer))
        for identity, name, arguments in _tool_calls_in(reply):
            own = [tool for tool in _objects_in(tools) if tool.get("name") == name]
            described = "\n".join(
                str(part.get("description", "")) for tool in own for part in _objects_in(tool)
            )
            entry = self.add(self.component_in(described) or component, f"{name}({arguments})")
            self._tool_calls[identity] = entry

    def component_in(self, sent: str) -> str | None:
        """The text of which the largest share was sent, if that is most of it."""
        shares = {}
        for name, text in self.texts.items():
            found = sum(len(piece) for piece in _pieces(text) if piece in sent)
            if 2 * found > (whole := sum(map(len, _pieces(text)))):
                shares[name] = found / whole, found
        return max(shares, key=shares.__getitem__, default=None)

    def messages(self) -> list[Message]:
        """The steps as messages in mini-swe-agent's format."""
        messages: list[Message] = []
        for entry in list(self.entries):
            asked = {"actions": [{"command": entry.call}], "component": entry.component}
            output = readable(entry.output)
            result = {"raw_output": output, "returncode": int(entry.failed)}
            messages.append({"role": "assistant", "content": "", "extra": asked})
            messages.append({"role": "user", "content": output, "extra": result})
        return messages

    def _without_texts(self, sent: str) -> str:
        for name, text in self.texts.items():
            if text.strip():
                sent = sent.replace(text.strip(), f"<{name}>")
        return sent

    def _note_tool_results(self, request: Message) -> None:
        for part in _objects_in(request) if self._tool_calls else ():
            for identity, result in _TOOL_RESULTS.items():
                if result in part and (entry := self._tool_calls.get(str(part.get(identity)))):
                    texts = list(_texts_in(part[result], "content"))
                    entry.output = "\n".join(texts) or as_json(part[result])
                    self._shown.update(texts)


def readable(text: str) -> str:
    """The text without the bytes of images and sounds, and no longer than reflection can use."""
    return shorten(_ENCODED.sub("<encoded file>", text), _LONGEST_VALUE)


def as_call(name: str, arguments: Mapping[str, Any]) -> str:
    shown = (f"{key}={readable(as_json(value))}" for key, value in arguments.items())
    return f"{name}({', '.join(shown)})"


@lru_cache(1024)
def _pieces(text: str) -> tuple[str, ...]:
    """The parts that are sent as they are, whether the text is indented or has placeholders."""
    return tuple(filter(None, map(str.strip, re.split(r"\n|\{+[^{}\n]*\}+", text))))


def _objects_in(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from _objects_in(item)


def _texts_in(value: Any, key: str = "") -> Iterator[str]:
    if isinstance(value, str) and value and key in _TEXT_KEYS:
        yield value
    elif isinstance(value, dict):
        for name, item in value.items():
            yield from _texts_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _texts_in(item, key)


def _tool_calls_in(reply: Any) -> Iterator[tuple[str, str, str]]:
    """The id, the tool's name and the arguments of each."""
    for part in _objects_in(reply):
        call = part.get("function") or part.get("functionCall") or part
        is_call = call is not part or part.get("type") in ("tool_use", "function_call", "tool_call")
        if is_call and isinstance(call, dict) and "name" in call:
            given = next((call[key] for key in ("arguments", "input", "args") if key in call), "")
            identity = part.get("call_id") or part.get("id") or call["name"]
            yield str(identity), call["name"], given if isinstance(given, str) else as_json(given)
