"""Refuses a request that has the provider run or fetch something, which would be a network."""

import json
import re
from collections.abc import Iterator
from typing import Any

from puzzletune.models import gemini

_OWN_TOOL = re.compile(
    r"custom|function|local_shell|apply_patch|(bash|text_editor|memory)_\d+|function_?[dD]eclarations"
)
_HOSTED = ("mcp_servers", "web_search_options", "plugins", "container", "models", "background")
_CONVERSATION = (
    "messages",
    "input",
    "system",
    "contents",
    "systemInstruction",
    "system_instruction",
)
# A tool call's own arguments are not read.
_LINK_FIELD = re.compile(r"\w*url|file_?data|file_?uri|file_id", re.I)
_ATTACHMENT = re.compile(
    rf"content|output|source|file|parts|function_?response|{_LINK_FIELD.pattern}", re.I
)
_LINK = re.compile(r"\s*(?!data:)[\w+.-]+:", re.I)


def checked(content: bytes, path: str) -> dict[str, Any]:
    """The request's body. Raises ValueError, with a message for the agent."""
    body = json.loads(content)
    if not isinstance(body, dict):
        raise ValueError("The body must be a JSON object.")
    # The Responses API also takes tools in the items of its input.
    items = body["input"] if isinstance(body.get("input"), list) else []
    kinds = (kind for each in (body, *items) for kind in _tools_of(each, path in gemini.PATHS))
    asked = [key for key in _HOSTED if body.get(key)]
    if hosted := asked + [kind for kind in kinds if not _OWN_TOOL.fullmatch(kind)]:
        raise ValueError(f"There is no network here, so `{hosted[0]}` is not available.")
    if _has_link([body.get(field) for field in _CONVERSATION]):
        raise ValueError("There is no network here. Send an image or a file as data, not by URL.")
    return body


def _tools_of(holder: Any, is_gemini: bool) -> Iterator[str]:
    """The kinds of the tools in a request or in one of its items. Gemini writes them as keys."""
    tools = (holder.get("tools") or []) if isinstance(holder, dict) else []
    if not isinstance(tools, list) or not all(isinstance(tool, dict) for tool in tools):
        raise ValueError("`tools` must be a list of objects.")
    for tool in tools:
        kind = str(tool.get("type") or "custom")
        if is_gemini:
            yield from tool
        elif kind == "namespace":
            yield from _tools_of(tool, is_gemini)
        elif (kind, tool.get("execution")) != ("tool_search", "client"):
            yield kind


def _has_link(value: Any, name: str = "") -> bool:
    """Whether messages hold an attachment that is given by its address."""
    if isinstance(value, list):
        return any(_has_link(item, name) for item in value)
    if isinstance(value, dict):
        return any(_has_link(value[key], key) for key in value if _ATTACHMENT.fullmatch(key))
    return isinstance(value, str) and bool(_LINK_FIELD.fullmatch(name) and _LINK.match(value))
