"""A server on loopback through which a program's child process reaches its model."""

import os
import secrets
import threading
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from weakref import WeakValueDictionary

import httpx

from puzzletune.agents.program.calls import Calls, RolloutOver, current, on_behalf_of

_ADDRESSES = {
    "OPENAI_BASE_URL": "https://api.openai.com/v1",
    "ANTHROPIC_BASE_URL": "https://api.anthropic.com",
}
_HOP_HEADERS = ("host", "connection", "content-length", "transfer-encoding", "accept-encoding")
_LARGEST_REQUEST = 64 << 20


def model_env() -> dict[str, str]:
    """The environment for a child process of a program, in which its model calls are metered.

    OPENAI_BASE_URL and ANTHROPIC_BASE_URL then lead to where they led before, by way of the
    rollout. The child sends its own key. Outside a rollout, this is the environment as it is.
    """
    if not (calls := current.get()):
        return dict(os.environ)
    with on_behalf_of(None):
        server = _server()
    server.rollouts[token := secrets.token_urlsafe()] = calls
    start = f"http://127.0.0.1:{server.server_port}/{token}"
    direct = ",".join(filter(None, [os.getenv("no_proxy", os.getenv("NO_PROXY")), "127.0.0.1"]))
    ours = {name: f"{start}/{name}" for name in _ADDRESSES}
    return {**os.environ, **ours, "NO_PROXY": direct, "no_proxy": direct}


def is_model_env(env: Mapping[str, str] | None) -> bool:
    return any(str((env or {}).get(name)).endswith(f"/{name}") for name in _ADDRESSES)


class _Server(ThreadingHTTPServer):
    daemon_threads = True
    request_queue_size = 512

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.rollouts: WeakValueDictionary[str, Calls] = WeakValueDictionary()
        self.client = httpx.Client(timeout=None, limits=httpx.Limits(max_connections=None))


@cache
def _server() -> _Server:
    server = _Server()
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        _, token, variable, rest = [*self.path.split("/", 3), "", ""][:4]
        calls, length = self.server.rollouts.get(token), self.headers.get("content-length", "0")
        if not calls or variable not in _ADDRESSES:
            return self.send_error(404, "No rollout has this address")
        if not length.isdecimal() or int(length) > _LARGEST_REQUEST:
            return self.send_error(413)
        base = (os.getenv(variable) or _ADDRESSES[variable]).rstrip("/")
        headers = [pair for pair in self.headers.items() if pair[0].lower() not in _HOP_HEADERS]
        content = self.rfile.read(int(length))
        try:
            with on_behalf_of(calls):
                response = self.server.client.request(
                    self.command, f"{base}/{rest}", headers=headers, content=content
                )
        except RolloutOver:
            return self.send_error(400, "The rollout is over")
        except httpx.HTTPError:
            return self.send_error(502)
        with suppress(OSError):  # The child hung up.
            self.send_response(response.status_code)
            self.send_header("Content-Type", response.headers.get("content-type", ""))
            self.send_header("Content-Length", str(len(response.content)))
            self.end_headers()
            self.wfile.write(response.content)
        return None

    do_GET = do_POST

    def log_message(self, format: str, *args: Any) -> None:
        pass
