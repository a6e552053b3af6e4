"""Requests to a sandbox's init process and its replies, one JSON object a line."""

import json
import socket
import time
from abc import ABC, abstractmethod
from functools import cache
from pathlib import Path
from typing import Any, Protocol

from puzzletune.core.stop import POLL_SECONDS, Stop
from puzzletune.errors import SandboxFault

_LONGEST_MESSAGE = 8 << 20
_ANSWER_SECONDS = 120


class Link(Protocol):
    """The way to a sandbox's init process. A dead or silent sandbox raises SandboxFault."""

    def ask(self, request: object, working_time: float = 0) -> dict[str, Any]: ...

    def receive(self) -> dict[str, Any]:
        """One more reply to the last request."""


class Channel(ABC):
    """A socket that is the init process's stdin and stdout."""

    def __init__(self, connection: socket.socket) -> None:
        self._connection = connection

    def write(self, data: bytes) -> None:
        self._connection.settimeout(60)
        self._connection.sendall(data)

    def read(self, timeout: float) -> bytes | None:
        """Some bytes, None if none came in time, or no bytes once the sandbox has ended."""
        self._connection.settimeout(timeout)
        try:
            return self._connection.recv(1 << 16)
        except TimeoutError:
            return None

    @abstractmethod
    def last_words(self) -> str:
        """What the sandbox wrote to stderr."""


class ChannelLink:
    def __init__(self, channel: Channel, stop: Stop) -> None:
        self._channel, self._stop = channel, stop
        self._inbox = bytearray()
        self.ask(_init_source())

    def ask(self, request: object, working_time: float = 0) -> dict[str, Any]:
        try:
            self._channel.write(json.dumps(request).encode() + b"\n")
        except OSError:
            raise self._death() from None
        return self.receive(working_time)

    def receive(self, working_time: float = 0) -> dict[str, Any]:
        deadline = time.monotonic() + working_time + _ANSWER_SECONDS
        searched = 0
        while (end := self._inbox.find(b"\n", searched)) < 0:
            searched = len(self._inbox)
            self._stop.check()
            if time.monotonic() > deadline or searched > _LONGEST_MESSAGE:
                raise SandboxFault("The sandbox stopped answering.")
            try:
                data = self._channel.read(POLL_SECONDS)
            except OSError:
                data = b""
            if data == b"":
                raise self._death()
            self._inbox += data or b""
        message: dict[str, Any] = json.loads(self._inbox[:end])
        del self._inbox[: end + 1]
        return message

    def _death(self) -> SandboxFault:
        last_line = self._channel.last_words().strip().rpartition("\n")[2]
        return SandboxFault(f"The sandbox died. {last_line}".strip())


@cache
def _init_source() -> str:
    return Path(__file__).with_name("init_process.py").read_text(encoding="utf-8")
