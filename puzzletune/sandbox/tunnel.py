"""Joins a Unix socket on a node to one on the driver, through calls that the driver makes."""

import itertools
import socket
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

_CONNECTIONS = 40
CALLS_AT_ONCE = 2 * _CONNECTIONS + 1
"""Each connection may wait in a read and in a write, while the next one is awaited."""
_CHUNK = 1 << 20


class Entrance:
    """The node's end."""

    def __init__(self, path: Path) -> None:
        self._listener = socket.create_server(str(path), family=socket.AF_UNIX)
        path.chmod(0o666)
        self._connections: dict[int, socket.socket] = {}
        self._numbers = itertools.count()

    def accept(self) -> int:
        number = next(self._numbers)
        self._connections[number] = self._listener.accept()[0]
        return number

    def read(self, number: int) -> bytes:
        with suppress(OSError, KeyError):
            return self._connections[number].recv(_CHUNK)
        return b""

    def write(self, number: int, data: bytes) -> None:
        with suppress(OSError):  # The agent hung up.
            self._connections[number].sendall(data)

    def hang_up(self, number: int) -> None:
        with self._connections.pop(number) as connection, suppress(OSError):
            connection.shutdown(socket.SHUT_RDWR)  # Unlike closing, this ends a waiting read.


def forward(entrance: Callable[..., Any], path: Path) -> None:
    """The driver's end. `entrance` calls a method of an Entrance by name, until it is gone."""
    places = threading.Semaphore(_CONNECTIONS)

    def serve() -> None:
        while places.acquire():
            _in_background(join, entrance("accept"))

    def join(number: int) -> None:
        try:
            with socket.socket(socket.AF_UNIX) as ours, suppress(OSError):
                ours.connect(str(path))
                _in_background(pass_on, number, ours)
                while data := ours.recv(_CHUNK):
                    entrance("write", number, data)
            entrance("hang_up", number)
        finally:
            places.release()

    def pass_on(number: int, ours: socket.socket) -> None:
        while data := entrance("read", number):
            ours.sendall(data)
        ours.shutdown(socket.SHUT_WR)

    _in_background(serve)


def _in_background(work: Callable[..., None], *arguments: object) -> None:
    def quietly() -> None:
        # A lost node or a stopped job also reaches the rollout's own thread, which reports it.
        with suppress(BaseException):
            work(*arguments)

    threading.Thread(target=quietly, daemon=True).start()
