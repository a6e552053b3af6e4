"""One try at a model call: reads the reply as it arrives, and notes each sign of life."""

import json
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import httpx

from puzzletune.models.streams import Stream
from puzzletune.text.unicode import well_formed

_CONNECT_SECONDS = 10.0
_KEEP_ALIVE_TIMEOUTS = 3
"""A server that sends only keep-alive bytes for this many timeouts is given up."""


@dataclass
class Exchange:
    timeout: float
    """The seconds of silence after which the connection is closed."""
    last_byte: float = field(default_factory=time.monotonic)
    last_event: float = field(default_factory=time.monotonic)
    events: int = 0
    """How many pieces of the reply have been streamed. Keep-alive bytes are none."""
    body: Any = None
    """The reply as JSON, as far as it came; None if it was no JSON."""
    broke_off: bool = False
    """The stream ended before the reply did."""
    disconnected: bool = False

    @property
    def limits(self) -> httpx.Timeout:
        return httpx.Timeout(self.timeout, connect=_CONNECT_SECONDS)

    def read(
        self, response: httpx.Response, stream: Stream, copy: bytearray | None = None
    ) -> bytes:
        """Fill in `body`, and return what was no part of a stream. `copy` gets every byte.

        What comes decides how it is read, since some servers answer a stream request in one piece.
        """
        plain = bytearray()
        try:
            for line in self._lines(response, copy):
                if (event := _event_in(line, stream)) is None:
                    stream.whole |= line.removeprefix(b"data:").strip() == b"[DONE]"
                    plain += b"" if line.startswith((b":", b"event:")) else line + b"\n"
                elif event.get("type") != "ping":
                    self.events, self.last_event = self.events + 1, time.monotonic()
                    stream.add(event)
        except httpx.HTTPError:
            self.disconnected = True
        except (AttributeError, KeyError, TypeError):  # An event did not have its protocol's shape.
            stream.whole = False
        finally:
            response.close()
        if self.events:
            self.body, self.broke_off = well_formed(stream.finish()), not stream.whole
        else:
            self.body = well_formed(_json(plain))
            streamed = "event-stream" in response.headers.get("content-type", "")
            self.broke_off = self.body is None and (self.disconnected or streamed)
        return bytes(plain)

    def _lines(self, response: httpx.Response, copy: bytearray | None) -> Iterator[bytes]:
        """The response's lines. `iter_lines` also splits at Unicode line ends, which JSON holds."""
        pending = bytearray()
        for chunk in response.iter_bytes():
            self.last_byte = time.monotonic()
            if self.last_byte - self.last_event > _KEEP_ALIVE_TIMEOUTS * self.timeout:
                raise httpx.ReadTimeout("The server sent nothing but keep-alive bytes.")
            if copy is not None:
                copy += chunk
            pending += chunk
            if b"\n" in chunk:
                *lines, pending = pending.split(b"\n")
                yield from map(bytes, lines)
        yield bytes(pending)


def _event_in(line: bytes, stream: Stream) -> dict[str, Any] | None:
    if line.startswith(b"data:"):
        event = _json(line[5:])
    elif line.startswith(b"error:"):  # Older releases of llama.cpp send errors so.
        event = {"error": _json(line[6:])}
    else:
        event = _json(line) if stream.sends_bare_json else None
    return event if isinstance(event, dict) else None


def _json(content: bytes | bytearray) -> Any:
    try:
        return json.loads(content.decode(errors="replace"), strict=False)
    except (ValueError, RecursionError):
        return None
