"""Spares LiteLLM the log record that it builds after each call, when nobody would get it.

That record costs about a third of LiteLLM's time in a short call.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import litellm

try:
    from litellm._internal_context import internal_sub_call
except ImportError:  # It is not public, and calls work without it.
    internal_sub_call = nullcontext  # type: ignore[assignment]

_LISTENERS = ("callbacks", "success_callback", "failure_callback", "input_callback", "cache")


def has_listeners(arguments: Mapping[str, Any]) -> bool:
    """Whether any callback would read the log. One named "cache" acts only with a `cache`."""
    given = (each for name in _LISTENERS for each in (getattr(litellm, name), arguments.get(name)))
    return any(each and each != ["cache"] for each in given)


def without_unread_log(arguments: Mapping[str, Any]) -> AbstractContextManager[Any]:
    return nullcontext() if has_listeners(arguments) else internal_sub_call()
