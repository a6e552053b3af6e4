"""Reads the tokens and the cost of a call, in the words of any provider."""

import math
from typing import Any

from puzzletune.core.model import CacheTokens, Prices, Reply
from puzzletune.models.catalog import Listing

_CHARACTERS_PER_TOKEN = 4
_TEXT_FIELDS = {
    *("content", "text", "output_text", "input", "instructions", "system", "arguments"),
    *("command", "thinking", "reasoning", "reasoning_content"),
}
_LISTED_CACHE_PRICES = {
    "cache_read": "cache_read_input_token_cost",
    "cache_write": "cache_creation_input_token_cost",
    "cache_write_1h": "cache_creation_input_token_cost_above_1hr",
}


def reported_in(body: Any) -> Reply:
    """An empty reply that holds the body's tokens, and its cost if the provider names one."""

    def count(*paths: str) -> int:
        return int(next(filter(None, (_amount(body, path) for path in paths)), 0))

    read = count(
        "usage.prompt_tokens_details.cached_tokens",
        "usage.input_tokens_details.cached_tokens",
        "usage.cache_read_input_tokens",
        "usage.prompt_cache_hit_tokens",
        "usageMetadata.cachedContentTokenCount",
    )
    written = count(
        "usage.prompt_tokens_details.cache_write_tokens",
        "usage.prompt_tokens_details.cache_creation_input_tokens",
        "usage.input_tokens_details.cache_write_tokens",
        "usage.cache_creation_input_tokens",
    )
    for_an_hour = count(
        "usage.prompt_tokens_details.cache_creation_token_details.ephemeral_1h_input_tokens",
        "usage.cache_creation.ephemeral_1h_input_tokens",
    )
    # Only Anthropic leaves the cached tokens out of its input, and only Gemini its thoughts out.
    apart = count("usage.cache_read_input_tokens") + count("usage.cache_creation_input_tokens")
    input_tokens = count("usage.prompt_tokens", "usageMetadata.promptTokenCount")
    input_tokens = input_tokens or count("usage.input_tokens", "prompt_eval_count") + apart
    output_tokens = count("usageMetadata.thoughtsTokenCount") + count(
        "usage.completion_tokens",
        "usage.output_tokens",
        "usageMetadata.candidatesTokenCount",
        "eval_count",
    )
    # On OpenAI's protocol, Gemini and Grok count their thoughts only in the total.
    output_tokens = max(output_tokens, input_tokens and count("usage.total_tokens") - input_tokens)
    cost = _amount(body, "usage.cost")
    if cost is not None and body["usage"].get("is_byok"):
        # On a key of one's own, OpenRouter's `cost` is only its fee.
        cost += _amount(body, "usage.cost_details.upstream_inference_cost") or 0
    cache = CacheTokens(read, max(0, written - for_an_hour), for_an_hour)
    return Reply({}, "error", cost, input_tokens, output_tokens, cache)


def estimate_tokens(value: Any) -> int:
    """The tokens of the text in a request or a reply, less images and encrypted thinking."""
    return math.ceil(_characters(value) / _CHARACTERS_PER_TOKEN)


def with_cache_prices(prices: Prices, listing: Listing) -> Prices:
    """Completes the user's prices with cache prices, in the maker's ratio to `input`."""
    listed = listing.get("input_cost_per_token")
    return prices.model_copy(
        update={
            ours: prices.input * listing[theirs] / listed
            for ours, theirs in _LISTED_CACHE_PRICES.items()
            if listed and listing.get(theirs) and getattr(prices, ours) is None
        }
    )


def _characters(value: Any, name: str = "") -> int:
    if isinstance(value, dict):
        return sum(_characters(item, key) for key, item in value.items())
    if isinstance(value, list):
        return sum(_characters(item) for item in value)
    return len(value) if isinstance(value, str) and name in _TEXT_FIELDS else 0


def _amount(value: Any, path: str) -> float | None:
    for name in path.split("."):
        value = value.get(name) if isinstance(value, dict) else None
    return float(value) if isinstance(value, int | float) and 0 <= value < math.inf else None
