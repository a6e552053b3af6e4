"""The only way out of a command-line agent's sandbox: a socket that leads to the arm's model.

Calls go through the rollout's session, and so are retried, metered, capped and journalled like
any other. The key is added out here.
"""

import json
import re
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from socketserver import ThreadingUnixStreamServer
from typing import Any

from puzzletune.agents.command.requests import checked
from puzzletune.core.arm import Arm
from puzzletune.core.model import ModelSpec, Reply, Session
from puzzletune.core.records import Ending
from puzzletune.core.stop import POLL_SECONDS
from puzzletune.errors import LimitReached
from puzzletune.models.client import MeteredSession
from puzzletune.models.failures import Failure, Rejected
from puzzletune.models.upstream import PATHS, Upstream, known_path
from puzzletune.text.secrets import without_values

_LARGEST_REQUEST = 32 << 20
_OPEN_CONNECTIONS = 32
_PASSED_HEADERS = (
    *("anthropic-version", "anthropic-beta"),
    *("x-codex-beta-features", "x-openai-internal-codex-responses-lite"),
)


_sockets: dict[Path, "_Socket"] = {}
"""The open sockets by their paths, since each is made before the sandbox that mounts it."""


@contextmanager
def relay_socket(models: Iterable[ModelSpec]) -> Iterator[Path]:
    """Opens a rollout's socket, which leads to a model only while a program runs.

    It is open to the sandbox's user, and its folder keeps this machine's other users out.
    """
    for model in models:
        Upstream(model)  # Refuses a model that no relay can reach, before anything is paid.
    with tempfile.TemporaryDirectory(prefix="relay-") as folder:
        path = Path(folder, "socket")
        with _Socket(path) as server:
            path.chmod(0o666)
            threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
            _sockets[path] = server
            try:
                yield path
            finally:
                del _sockets[path]
                server.shutdown()


class Relay:
    """The model calls of one run of a program."""

    def __init__(self, arm: Arm, session: Session, secrets: Mapping[str, str], draw: int) -> None:
        """No request may carry a value of `secrets`. `draw` tells a rollout's runs apart."""
        assert isinstance(session, MeteredSession)
        self._arm, self._session, self._stop = arm, session, session.models.stop
        self.secrets, self._draw = secrets, draw
        self._model = arm.model.model_copy(update={"client": Upstream})
        self.upstream = session.models.provider(self._model)
        self.calls = session.spend.calls  # There are some only if the conversation is continued.
        self._open_calls = 0
        self.reached = False
        """Whether the sandbox could connect."""
        self.closed = threading.Event()
        self._ending: Ending | BaseException | None = None
        self._rejection: Failure | None = None
        self._admitting = threading.Lock()

    @contextmanager
    def behind(self, socket: Path) -> Iterator[None]:
        """Serves the socket. A stop closes it, which ends the program and frees the sandbox."""
        cut_short = threading.Event()

        def watch() -> None:
            while not self.closed.wait(POLL_SECONDS):
                if self._stop.reason:
                    cut_short.set()
                    self.closed.set()

        _sockets[socket].relay = self
        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            self.closed.set()
        if cut_short.is_set():
            self._stop.check()

    def call(self, path: str, headers: dict[str, str], body: dict[str, Any]) -> Reply | None:
        """The model's reply, or None once the run is over. A bad request raises Rejected."""
        arm, session = self._arm, self._session
        with self._admitting:
            if 0 < arm.step_limit <= self.calls:
                self._end("step_limit")
            elif arm.rollout_cost_limit and session.spend.known_usd >= arm.rollout_cost_limit:
                self._end("cost_limit")
            if self.closed.is_set():
                return None
            self.calls += 1
            self._open_calls += 1
        body.pop("metadata", None)  # Its session id would keep the journal from replaying.
        try:
            reply = session.complete(
                "agent", self._model, [body], draw=self._draw, path=path, headers=headers
            )
        except Rejected as rejected:
            self._rejection = rejected.failure
            raise
        except LimitReached as limit:
            self._end(limit.ending)
        except BaseException as error:
            self._end(error)
        else:
            self._rejection = None
            return reply
        finally:
            with self._admitting:
                self._open_calls -= 1
        return None

    def finish(self, *, timed_out: bool) -> Ending | None:
        """The limit that ended the run, if one did. Raises what is no fault of the agent."""
        while self._open_calls:  # They are paid for, and after a timeout they say who was slow.
            self._stop.sleep(0.05)
        if isinstance(self._ending, BaseException):
            raise self._ending
        try:
            if timed_out:
                self._session.check_time()
            elif self._rejection and not self._ending:
                self._session.raise_unless_passing(self._rejection, "agent", self.upstream, [])
        except LimitReached as limit:
            return limit.ending
        return self._ending

    def _end(self, ending: Ending | BaseException) -> None:
        self._ending = self._ending or ending
        self.closed.set()


class _Socket(ThreadingUnixStreamServer):
    """A rollout's socket. Programs that take turns in its sandbox each put a `relay` behind it."""

    daemon_threads = True
    request_queue_size = _OPEN_CONNECTIONS
    relay: Relay | None = None

    def __init__(self, path: Path) -> None:
        super().__init__(str(path), _Handler)
        self.places = threading.Semaphore(_OPEN_CONNECTIONS)


class _Handler(BaseHTTPRequestHandler):
    server: _Socket
    timeout = 60

    def handle(self) -> None:
        if self.server.places.acquire(blocking=False):
            try:
                with suppress(OSError):  # The agent hung up.
                    super().handle()
            finally:
                self.server.places.release()

    def do_GET(self) -> None:
        if self.path != "/lifeline" or not (relay := self.server.relay):
            self._refuse(404, "The relay offers nothing to GET.")
            return
        relay.reached = True
        self.wfile.write(b"!")
        relay.closed.wait()

    def do_POST(self) -> None:
        length = self.headers.get("content-length", "")
        if not re.fullmatch("[0-9]{1,12}", length) or int(length) > _LARGEST_REQUEST:
            self._refuse(413, f"Send a Content-Length of at most {_LARGEST_REQUEST} bytes.")
            return
        content, path = self.rfile.read(int(length)), known_path(self.path)
        if not path:
            self._refuse(404, f"The relay passes on only {', '.join(PATHS)}.")
            return
        if not (relay := self.server.relay):
            self._refuse(400, "No agent is running.")
            return
        try:
            body = checked(without_values(content, relay.secrets), path)
        except (ValueError, RecursionError) as error:
            self._refuse(400, str(error))
            return
        headers = {
            name: value
            for name in _PASSED_HEADERS
            if re.fullmatch("[ -~]+", value := self.headers.get(name, "").strip())
        }
        try:
            reply = relay.call(path, headers, body)
        except Rejected as rejected:
            self._send(rejected.failure.status, "application/json", rejected.original)
            return
        if reply:
            self._send(200, reply.message["type"], reply.message["body"])
        else:
            self._refuse(400, "The run is over.")

    def _refuse(self, status: int, message: str) -> None:
        error = {"type": "error", "error": {"type": "invalid_request_error", "message": message}}
        self._send(status, "application/json", json.dumps(error))

    def _send(self, status: int, kind: str, text: str) -> None:
        content = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, format: str, *args: Any) -> None:
        pass
