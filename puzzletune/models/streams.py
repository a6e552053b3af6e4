"""Puts the events of a streamed reply together into the body that an unstreamed one has."""

import json
from collections.abc import Mapping
from contextlib import suppress
from types import MappingProxyType
from typing import Any

import httpx

Json = dict[str, Any]

_TEXT_FIELDS = ("content", "refusal", "reasoning", "reasoning_content")
_BLOCK_FIELDS = ("reasoning_details", "thinking_blocks")


class Stream:
    """One reply in one protocol: how to ask for it as a stream, and how to put it together."""

    is_chat = False
    sends_bare_json = False
    """Whether each line is an event as it stands, with no `data:` before it."""
    usual_fields: Mapping[str, Any] = MappingProxyType({})
    """What every request gets, unless it says otherwise."""

    def __init__(self) -> None:
        self.body: Json = {}
        self.whole = False
        """Whether the event that ends a reply has come."""

    def ask(self, url: httpx.URL, body: Json) -> tuple[httpx.URL, Json]:
        """The request, changed so that its reply is streamed."""
        return url, body | {"stream": True}

    def add(self, event: Json) -> None:
        raise NotImplementedError

    def finish(self) -> Json:
        return self.body


class ChatStream(Stream):
    """OpenAI's chat completions, which most servers speak."""

    is_chat = True

    def __init__(self) -> None:
        super().__init__()
        self._message: Json = {"role": "assistant", "content": None}
        self._choice: Json = {"index": 0, "message": self._message, "finish_reason": None}
        self._calls: dict[object, Json] = {}
        self._thinking = ""

    def add(self, event: Json) -> None:
        self.body |= {name: value for name, value in event.items() if value}
        for choice in event.get("choices") or ():
            if choice.get("index"):
                continue
            for name in ("finish_reason", "native_finish_reason", "error"):
                if choice.get(name):
                    self._choice[name] = choice[name]
            self.whole |= bool(choice.get("finish_reason"))
            for name, value in (choice.get("delta") or choice.get("message") or {}).items():
                if value is not None:
                    self._add_field(name, value)

    def _add_field(self, name: str, value: Any) -> None:
        message = self._message
        if name == "tool_calls":
            for call in value:
                self._add_call(call)
        elif name in _BLOCK_FIELDS:
            for block in value:
                _add_block(message.setdefault(name, []), block)
        elif name == "content" and isinstance(value, list):
            for part in value:
                self._add_field(name, part.get("text") or "")
                pieces = part.get("thinking") or ""
                text = pieces if isinstance(pieces, str) else "".join(p["text"] for p in pieces)
                self._thinking += text
        elif name in _TEXT_FIELDS:
            message[name] = (message.get(name) or "") + value
        elif value:
            message[name] = value

    def _add_call(self, piece: Json) -> None:
        function, index = piece.get("function") or {}, piece.get("index")
        call = self._calls.get(index)
        # Some servers give every call the same index, or none.
        if call is None or (function.get("name") and piece.get("id") not in (None, "", call["id"])):
            call = {"id": None, "type": "function", "function": {"name": "", "arguments": ""}}
            self._calls[index] = call
            self._message.setdefault("tool_calls", []).append(call)
        call |= {k: v for k, v in piece.items() if v and k not in ("index", "function")}
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        arguments = function.get("arguments") or ""
        call["function"]["arguments"] += (
            arguments if isinstance(arguments, str) else json.dumps(arguments)
        )

    def finish(self) -> Json:
        message = self._message
        if self._thinking:
            message["content"] = [
                {"type": "thinking", "thinking": [{"type": "text", "text": self._thinking}]},
                {"type": "text", "text": message["content"] or ""},
            ]
        self._choice["finish_reason"] = self._choice["finish_reason"] or "stop"
        return self.body | {"object": "chat.completion", "choices": [self._choice]}


def _add_block(blocks: list[Json], piece: Json) -> None:
    """Adds a piece of thinking to its block, which is signed whole and must go back whole."""
    last = blocks[-1] if blocks else {}
    text = next((name for name in ("text", "summary", "thinking") if name in last), None)
    same = all(last.get(name) == piece.get(name) for name in ("type", "index"))
    if text and same and not (last.get("signature") and piece.get(text)):
        joined = (last[text] or "") + (piece.get(text) or "")
        last |= {name: value for name, value in piece.items() if value} | {text: joined}
    else:
        blocks.append(piece)


class MessagesStream(Stream):
    """Anthropic's Messages API."""

    def __init__(self) -> None:
        super().__init__()
        self._blocks: dict[int, Json] = {}

    def add(self, event: Json) -> None:
        match event.get("type"):
            case "message_start":
                self.body = event["message"]
            case "content_block_start":
                self._blocks[event["index"]] = event["content_block"]
            case "content_block_delta":
                block = self._blocks[event["index"]]
                for name, value in event["delta"].items():
                    if name != "type" and isinstance(value, str):
                        block[name] = (block.get(name) or "") + value
            case "message_delta":
                counts = {k: v for k, v in (event.get("usage") or {}).items() if v or k == "cost"}
                self.body |= event["delta"] | {"usage": (self.body.get("usage") or {}) | counts}
            case "message_stop":
                self.whole = True
            case "error":
                self.body["error"] = event.get("error")

    def finish(self) -> Json:
        for block in self._blocks.values():
            # Arguments that were cut off stay empty, as they do in an unstreamed reply.
            with suppress(KeyError, ValueError):
                block["input"] = json.loads(block.pop("partial_json"))
        return self.body | {"content": list(self._blocks.values())}


class ResponsesStream(Stream):
    """OpenAI's Responses API, whose last event holds the whole reply."""

    def add(self, event: Json) -> None:
        kind = event.get("type")
        if kind in ("response.completed", "response.incomplete", "response.failed"):
            self.body, self.whole = event["response"], kind != "response.failed"
        elif kind == "error":
            self.body["error"] = event.get("error") or event
        elif isinstance(event.get("delta"), str):
            self.body["output_text"] = self.body.get("output_text", "") + event["delta"]


class GeminiStream(Stream):
    def __init__(self) -> None:
        super().__init__()
        self._candidate: Json = {}
        self._parts: list[Json] = []

    def ask(self, url: httpx.URL, body: Json) -> tuple[httpx.URL, Json]:
        path = url.path.replace(":generateContent", ":streamGenerateContent")
        return url.copy_with(path=path).copy_add_param("alt", "sse"), body

    def add(self, event: Json) -> None:
        self.body |= event
        for candidate in (event.get("candidates") or ())[:1]:
            self._candidate |= candidate
            self.whole |= bool(candidate.get("finishReason"))
            for part in (candidate.get("content") or {}).get("parts") or ():
                last = self._parts[-1] if self._parts else {}
                if "text" in last and "text" in part and last.get("thought") == part.get("thought"):
                    last |= part | {"text": last["text"] + part["text"]}
                elif part != {"text": ""}:
                    self._parts.append(part)

    def finish(self) -> Json:
        content = {"role": "model", "parts": self._parts}
        return self.body | {"candidates": [self._candidate | {"content": content}]}


class OllamaStream(Stream):
    """Ollama's own chat API."""

    sends_bare_json = True
    # Else it cuts a long prompt, and reports no error.
    usual_fields = MappingProxyType({"truncate": False, "shift": False})

    def add(self, event: Json) -> None:
        message = self.body.get("message", {"role": "assistant", "content": ""})
        for name, value in (event.get("message") or {}).items():
            grows = name in ("content", "thinking", "tool_calls") and name in message
            message[name] = message[name] + value if grows else value
        self.body |= event | {"message": message}
        self.whole |= bool(event.get("done"))


_BY_PATH: dict[str, type[Stream]] = {
    "/chat/completions": ChatStream,
    "/v1/messages": MessagesStream,
    "/responses": ResponsesStream,
    ":generateContent": GeminiStream,
    ":streamGenerateContent": GeminiStream,
    "/api/chat": OllamaStream,
}


def stream_for(path: str) -> Stream | None:
    """An empty stream of the protocol that is spoken at this path, if it is one of ours."""
    return next((kind() for end, kind in _BY_PATH.items() if path.endswith(end)), None)
