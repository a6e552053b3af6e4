"""Spares LiteLLM the log record that it builds after each call, when nobody would get it.

That record costs about a quarter of the harness's time in a one-call rollout.
"""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import litellm

try:
    from litellm._internal_context import internal_sub_call
except ImportError:  # It is not public, and calls work without it.
    internal_sub_call = nullcontext  # type: ignore[assignment]

_LISTENERS = ("callbacks", "success_callback", "failure_callback", "cache")


def without_unread_log(arguments: Mapping[str, Any]) -> AbstractContextManager[Any]:
    wanted = any(getattr(litellm, name) or arguments.get(name) for name in _LISTENERS)
    return nullcontext() if wanted else internal_sub_call()
