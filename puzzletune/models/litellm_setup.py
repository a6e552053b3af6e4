"""Imports LiteLLM, and sets it up only while a call of ours is made.

The user's own code may use LiteLLM in the same process, and must find its settings as they were.
"""

import logging
import os
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import httpx

from puzzletune.models.connections import ConnectionPerCall
from puzzletune.models.transport import StreamingTransport

# Else LiteLLM fetches tables from the web, and loads the first .env file above its folder.
_OFFLINE = {
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LITELLM_MODE": "PRODUCTION",
}
_added = {name: value for name, value in _OFFLINE.items() if name not in os.environ}
os.environ.update(_added)
try:
    import litellm as litellm
    from litellm.llms.custom_httpx.http_handler import get_ssl_configuration

    with suppress(ImportError):  # It reads this table at its first use, and keeps it.
        from litellm.anthropic_beta_headers_manager import _load_beta_headers_config

        _load_beta_headers_config()
finally:
    for _name in _added:
        del os.environ[_name]

warnings.filterwarnings("ignore", "Items? .* on TypedDict class .*ReadOnly")  # Its own types.

transport = StreamingTransport(
    ConnectionPerCall(lambda: httpx.Client(verify=get_ssl_configuration()))
)
_OURS = {
    "suppress_debug_info": True,  # It prints notices on stdout, where results go.
    # LiteLLM has one hook for the providers that it calls with OpenAI's SDK, and one for the rest.
    "client_session": httpx.Client(transport=transport, follow_redirects=True),
    "sync_transport": transport,
}
_logger = logging.getLogger("LiteLLM")
_lock = threading.Lock()
_calls = 0
_found: dict[str, Any] = {}
_level = logging.NOTSET


@contextmanager
def our_settings() -> Iterator[None]:
    """Sets those that the user has left unset, until the last call in flight is over."""
    global _calls, _found, _level
    settings = vars(litellm)
    with _lock:
        _calls += 1
        if _calls == 1:
            _found, _level = {k: settings[k] for k in _OURS if k in settings}, _logger.level
            settings.update({k: value for k, value in _OURS.items() if not _found.get(k)})
            _logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        with _lock:
            _calls -= 1
            if not _calls:
                settings.update(_found)
                for name in _OURS.keys() - _found.keys():
                    del settings[name]
                _logger.setLevel(_level)
