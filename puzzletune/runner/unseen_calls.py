"""Notices an agent or grader that may call a model by itself, at a cost that no session sees.

Python tells an audit hook of each connection and process that is begun. The hook sees no
connection that a compiled library makes, so an agent's run with no metered call at all counts too.
"""

import importlib
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache, partial, wraps
from typing import Any
from weakref import WeakKeyDictionary

from puzzletune.core.arm import Agent, Arm
from puzzletune.errors import Carried, InputError
from puzzletune.models.client import MeteredSession
from puzzletune.store.ledger import Ledger
from puzzletune.text.console import warn
from puzzletune.text.digest import digest

_CONNECTIONS = ("socket.connect", "http.client.send")
_PROCESSES = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.fork")
_EVENTS = frozenset((*_CONNECTIONS, *_PROCESSES))
_NOT_ITS_OWN = (
    *("puzzletune.models.client", "puzzletune.runner.resume", "puzzletune.sandbox."),
    *("importlib._bootstrap", "platform"),  # Libraries run programs to learn about the system.
)
_NO_CALL = "made no call through its session"
_IF_FREE = "If it pays for nothing, set its attribute `metered` to True."


@dataclass
class _Watch:
    """One agent or grader, for the life of the process: a connection may serve its later runs."""

    sign: str | None = None
    """What it was seen to do."""
    refusal: Callable[[str], InputError] | None = None
    """Under a cap, this makes the error with which a sign is refused."""


_watches: dict[tuple[type | str, str], _Watch] = {}
_lock = threading.Lock()
_of_context: ContextVar[_Watch | None] = ContextVar("watch", default=None)
_of_thread: WeakKeyDictionary[threading.Thread, _Watch] = WeakKeyDictionary()


def check_caps(arm: Arm, ledger: Ledger) -> None:
    """Refuses a cap on an agent that is known to spend outside its session."""
    agent = arm.agent
    if agent.metered or (ledger.cap is None and not arm.rollout_cost_limit):
        return
    cap = "--rollout-cost-limit" if ledger.cap is None else "--max-cost"
    if agent.metered is False:
        raise _refusal(cap, "calls a model by itself")
    if sign := _watch_of(agent).sign or ledger.unseen.get(_name(agent)):
        raise _refusal(cap, sign)


@contextmanager
def watched(arm: Arm, session: MeteredSession) -> Iterator[None]:
    """Watches an agent's run. If it may have spent by itself, the costs are booked as unknown.

    Under a cap, its first connection or process is refused instead, and the job stops.
    """
    agent, ledger = arm.agent, session.models.ledger
    if agent.metered:
        yield
        return
    check_caps(arm, ledger)
    watch, idle, cap = _watch_of(agent), False, session.cap
    with _watching(watch, partial(_refusal, cap) if cap else None):
        try:
            yield
            idle = not session.spend.calls and agent.describe().get("mode") != "mock"
        finally:
            refused = watch.sign and cap
            if not refused and (watch.sign or idle or agent.metered is False):
                session.book_unseen(_name(agent), watch.sign or _NO_CALL)


@contextmanager
def watched_grader(name: str, version: str, ledger: Ledger) -> Iterator[None]:
    """Watches a user's grading code. If it may have spent by itself, the job's cost is unknown.

    Under a cap, its first connection or process is refused instead, and the job stops.
    """
    watch = _watches.setdefault((name, version), _Watch())
    capped = ledger.cap is not None
    if capped and (sign := watch.sign or ledger.unseen.get(name)):
        raise _grader_refusal(name, sign)
    with _watching(watch, partial(_grader_refusal, name) if capped else None):
        try:
            yield
        finally:
            with _lock:
                if watch.sign and not capped and name not in ledger.unseen:
                    ledger.charge_unseen("scorer", name, watch.sign)
                    warn(f"`{name}` {watch.sign}, so the total cost is unknown. {_IF_FREE}")


@contextmanager
def _watching(watch: _Watch, refusal: Callable[[str], InputError] | None) -> Iterator[None]:
    with _lock:
        _install_hooks()
    watch.refusal = refusal
    token = _of_context.set(watch)
    try:
        yield
    finally:
        _of_context.reset(token)
        if watch.sign and refusal:  # The code may have caught the refusal, and gone on.
            raise refusal(watch.sign) from None


def _refusal(cap: str, sign: str) -> InputError:
    return InputError(
        f"{cap} cannot be kept: the agent {sign}, so its cost is unknown. Make its model calls "
        "with `session.complete`, or drop the cap and set a limit on its key. If it pays for "
        "nothing outside the session, give its class `metered = True`."
    )


def _grader_refusal(name: str, sign: str) -> InputError:
    return InputError(
        f"--max-cost cannot be kept: `{name}` {sign} when it grades, so its cost is unknown. "
        f"Grade with `--scorer judge`, or drop the cap and set a limit on its key. {_IF_FREE}"
    )


def _name(agent: Agent) -> str:
    return str(agent.describe().get("agent") or type(agent).__name__)


def _watch_of(agent: Agent) -> _Watch:
    return _watches.setdefault((type(agent), digest(agent.describe())), _Watch())


@cache
def _install_hooks() -> None:
    """Installs the hooks for good, so only a process with code to watch calls it."""
    start = threading.Thread.start

    @wraps(start)
    def start_watched(thread: threading.Thread) -> None:
        """A thread inherits no context, and Python 3.11 reports no event for its start."""
        if watch := _current_watch():
            _of_thread[thread] = watch
        start(thread)

    threading.Thread.start = start_watched  # type: ignore[assignment]
    for name in ("httpx", "httpx2"):
        with suppress(ImportError):
            library = importlib.import_module(name)
            for client in (library.Client, library.AsyncClient):
                client.send = _reported(client.send)
    sys.addaudithook(_on_event)


def _reported(send: Callable[..., Any]) -> Callable[..., Any]:
    """Makes httpx report each request, even on an open connection that LiteLLM has lent it."""

    @wraps(send)
    def reported_send(*arguments: Any, **named: Any) -> Any:
        _on_event("http.client.send", ())
        return send(*arguments, **named)

    return reported_send


def _on_event(event: str, _: tuple[Any, ...]) -> None:
    if event in _EVENTS and (watch := _current_watch()):
        watch.sign = "starts a process" if event in _PROCESSES else "opens a connection of its own"
        if watch.refusal:
            raise Carried(watch.refusal(watch.sign))  # No client library retries this.


def _current_watch() -> _Watch | None:
    """The watch on the code that runs now, if that is a watched agent's or grader's own."""
    watch = _of_context.get() or _of_thread.get(threading.current_thread())
    callers = (f.f_globals.get("__name__", "") for f, _ in traceback.walk_stack(sys._getframe()))
    return watch if watch and not any(name.startswith(_NOT_ITS_OWN) for name in callers) else None
