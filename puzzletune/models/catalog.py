"""Finds a model in LiteLLM's bundled table of prices and abilities."""

from typing import Any

Listing = dict[str, Any]

_MAKERS = {
    "google": "gemini",
    "mistralai": "mistral",
    "moonshotai": "moonshot",
    "qwen": "dashscope",
    "x-ai": "xai",
    "z-ai": "zai",
}
"""OpenRouter's names for makers, and LiteLLM's."""


def listing_of(route: str, table: dict[str, Listing]) -> Listing:
    """The entry of the model, or of the same model at its maker; empty if there is none."""
    names = (route, route.partition("/")[2], route.rpartition("/")[2])
    if found := next((table[name] for name in names if name in table), {}):
        return found
    return _at_openrouter(route, table) if route.startswith("openrouter/") else {}


def _at_openrouter(route: str, table: dict[str, Listing]) -> Listing:
    """The entry for an OpenRouter name, which has dots in versions and variants like `:nitro`."""
    maker, _, model = route.removeprefix("openrouter/").lstrip("~").partition(":")[0].partition("/")
    hosts = ("openrouter", _MAKERS.get(maker, maker))
    same = [entry for name, entry in table.items() if _plain(name) == _plain(model)]
    if found := next((entry for entry in same if entry.get("litellm_provider") in hosts), {}):
        return found
    # Other hosts of an open model have their own prices and limits, but they show what it can do.
    return {"supports_vision": True} if any(e.get("supports_vision") for e in same) else {}


def _plain(name: str) -> str:
    return name.rpartition("/")[2].lower().replace(".", "-")
