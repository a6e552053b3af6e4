"""An HTTP connection of its own for each model call in flight.

LiteLLM sends all calls through one httpx pool. That pool queues every call past the 100th, and
from about 20 on it can close a connection that another thread has just taken, whose reply is then
paid for and never read.
"""

from collections.abc import Callable, Iterator
from functools import partial

import httpx


class ConnectionPerCall(httpx.BaseTransport):
    """Lends whole clients, since a bare transport would ignore the user's proxy settings."""

    def __init__(self, new_client: Callable[[], httpx.Client]) -> None:
        self._new_client = new_client
        self._idle: list[httpx.Client] = []

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        try:
            client = self._idle.pop()
        except IndexError:
            client = self._new_client()
        response = client.send(request, stream=True)
        assert isinstance(response.stream, httpx.SyncByteStream)
        response.stream = _Body(response.stream, partial(self._idle.append, client))
        return response


class _Body(httpx.SyncByteStream):
    def __init__(self, stream: httpx.SyncByteStream, when_closed: Callable[[], None]) -> None:
        self._stream, self._when_closed = stream, when_closed

    def __iter__(self) -> Iterator[bytes]:
        return iter(self._stream)

    def close(self) -> None:
        self._stream.close()
        self._when_closed()
