"""The hooks by which a program's calls reach its rollout. They are in place only while it runs.

Each passes straight on whatever is not done on behalf of a rollout.
"""

import importlib
import subprocess
import threading
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from functools import cache, partial, wraps
from http.client import HTTPConnection
from inspect import iscoroutinefunction
from typing import Any
from urllib.parse import urlsplit

from aiohttp import ClientSession
from dspy import Predict, Tool
from dspy.clients import execution

from puzzletune.agents.program.calls import Calls, current, on_behalf_of
from puzzletune.agents.program.dspy_calls import metered_aexecute, metered_execute
from puzzletune.agents.program.dspy_steps import recorded
from puzzletune.agents.program.http_calls import MODEL_PATH, metered_async_send, metered_send
from puzzletune.agents.program.proxy import is_model_env
from puzzletune.models.own_client import litellm_cache_reads

Function = Callable[..., Any]

_ASK_THE_SYSTEM = {"platform", "distro.distro", "ctypes.util", "uuid", "importlib._bootstrap"}
"""Modules that start a process only to learn about this machine."""
_lock = threading.Lock()
_running = 0
_replaced: list[tuple[Any, str, Function, Function]] = []


@contextmanager
def hooked(calls: Calls) -> Iterator[None]:
    global _running
    with _lock:
        _running += 1
        for owner, name, wrap in _hooks() if _running == 1 else ():
            original = getattr(owner, name)
            setattr(owner, name, hook := wrap(original))
            _replaced.append((owner, name, original, hook))
    try:
        with on_behalf_of(calls):
            yield
    finally:
        with _lock:
            _running -= 1
            while _replaced and not _running:
                owner, name, original, hook = _replaced.pop()
                if getattr(owner, name) is hook:  # Else another library has wrapped it since.
                    setattr(owner, name, original)


@cache
def _hooks() -> list[tuple[Any, str, Callable[[Function], Function]]]:
    hooks: list[tuple[Any, str, Callable[[Function], Function]]] = [
        (execution, "execute", metered_execute),
        (execution, "aexecute", metered_aexecute),
        *((kind, name, recorded) for kind in (Predict, Tool) for name in ("__call__", "acall")),
        (threading.Thread, "start", _inheriting_start),
        (ThreadPoolExecutor, "submit", _inheriting_submit),
        (HTTPConnection, "putrequest", _noticing_requests),
        (ClientSession, "_request", _noticing_requests),
        (subprocess.Popen, "__init__", _noticing_children),
        *((owner, name, _always_missing) for owner, name in litellm_cache_reads()),
    ]
    for name in ("httpx", "httpx2"):
        with suppress(ImportError):
            library = importlib.import_module(name)
            for client, wrap in (
                (library.Client, metered_send),
                (library.AsyncClient, metered_async_send),
            ):
                hooks.append((client, "_send_single_request", partial(wrap, library)))
    return hooks


def _within(calls: Calls, work: Function, /, *arguments: Any, **named: Any) -> Any:
    with on_behalf_of(calls):
        return work(*arguments, **named)


def _inheriting_start(original: Function) -> Function:
    @wraps(original)
    def start(thread: Any) -> Any:
        if calls := current.get():
            thread.run = partial(_within, calls, thread.run)
        return original(thread)

    return start


def _inheriting_submit(original: Function) -> Function:
    @wraps(original)
    def submit(pool: Any, work: Function, /, *arguments: Any, **named: Any) -> Any:
        if calls := current.get():
            work = partial(_within, calls, work)
        with on_behalf_of(None):  # The pool's threads may serve other rollouts too.
            return original(pool, work, *arguments, **named)

    return submit


def _noticing_requests(original: Function) -> Function:
    """Notices the model calls of `requests`, `urllib`, `boto3` and `aiohttp`, but meters none."""

    @wraps(original)
    def request(client: Any, method: str, *rest: Any, **named: Any) -> Any:
        if (calls := current.get()) and method.upper() == "POST":
            url = rest[0] if rest else named.get("url") or named.get("str_or_url")
            if MODEL_PATH.search(urlsplit(str(url)).path):
                calls.note_unseen("called a model with a client that is not built on httpx")
        return original(client, method, *rest, **named)

    return request


def _noticing_children(original: Function) -> Function:
    @wraps(original)
    def start(process: Any, *arguments: Any, **named: Any) -> Any:
        if (calls := current.get()) and not is_model_env(named.get("env")):
            callers = (frame.f_globals.get("__name__") for frame, _ in traceback.walk_stack(None))
            if _ASK_THE_SYSTEM.isdisjoint(callers):
                calls.unseen = "started a process without `env=puzzletune.model_env()`"
        return original(process, *arguments, **named)

    return start


def _always_missing(original: Function) -> Function:
    """Makes a cache miss during a rollout, since a copy would pass for a fresh reply."""

    def read(*arguments: Any, **named: Any) -> Any:
        return None if current.get() else original(*arguments, **named)

    async def read_async(*arguments: Any, **named: Any) -> Any:
        return None if current.get() else await original(*arguments, **named)

    return read_async if iscoroutinefunction(original) else read
