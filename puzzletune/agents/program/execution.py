"""Runs a program on a thread of its own, so that its rollout can end even if it does not."""

import asyncio
import inspect
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextvars import Context
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from puzzletune.agents.program.calls import Calls
from puzzletune.agents.program.hooks import hooked
from puzzletune.core.stop import POLL_SECONDS
from puzzletune.models.threads import in_thread
from puzzletune.text.console import warn_once

_QUIET_SECONDS = 120
"""A program that makes no model call for so long is pointed out, well before its timeout."""
_OUR_FOLDER = str(Path(__file__).parents[2])
_PLUMBING = (_OUR_FOLDER, threading.__file__, inspect.getfile(Future), "<frozen ")


class Execution:
    """One run of a program."""

    def __init__(self, calls: Calls) -> None:
        self.calls = calls
        self.hung_at = ""
        """The program's stack, if it ran out of time while it mostly made no model call."""
        self._thread: int | None = None
        self._coroutine: Any = None
        self._task: Future[Any] | None = None

    def run(self, work: Callable[[], Any], context: Context) -> Future[Any]:
        """Runs the work until it is done or `calls.ending` is set. Raises the job's faults."""
        calls, session = self.calls, self.calls.session

        def watched() -> Any:
            self._thread = threading.get_ident()
            with hooked(calls):
                return work()

        result = in_thread(lambda: context.copy().run(watched))
        try:
            while not (wait([result], POLL_SECONDS).done or calls.ending):
                session.models.stop.check()
                if not calls.open:
                    self._watch_the_clock()
            while calls.open:  # A new try of this rollout must find their replies in the journal.
                session.models.stop.sleep(0.01)
        except BaseException as stop:
            calls.end(stop)
            raise
        if self._task and calls.ending == "timeout":
            self._task.cancel()
        calls.raise_faults()
        return result

    def awaited(self, value: Any) -> Any:
        """Awaits the value, if need be, on one event loop: an async client belongs to one."""
        if not inspect.isawaitable(value):
            return value

        async def outcome() -> tuple[Any, BaseException | None]:
            try:
                return await value, None
            except (SystemExit, KeyboardInterrupt) as error:  # These would end the loop.
                return None, error

        self._coroutine = value
        self._task = asyncio.run_coroutine_threadsafe(outcome(), _event_loop())
        result, error = self._task.result()
        self._coroutine = None
        if error:
            raise error
        return result

    def _watch_the_clock(self) -> None:
        calls = self.calls
        quiet = time.monotonic() - calls.last_active
        if calls.session.seconds_left <= 0:
            if quiet > calls.arm.timeout / 2:
                self.hung_at = own_frames(traceback.StackSummary.extract(self._frames()))
            calls.end("timeout")
        elif _QUIET_SECONDS < quiet < _QUIET_SECONDS + 1:
            stack = own_frames(traceback.StackSummary.extract(self._frames()))
            warn_once(
                f"The program has made no model call for {_QUIET_SECONDS}s. It is at:\n{stack}"
            )

    def _frames(self) -> Iterator[tuple[FrameType, int]]:
        step = self._coroutine
        if not step:
            frame = sys._current_frames().get(self._thread or 0)
            yield from reversed(list(traceback.walk_stack(frame))) if frame else ()
        while frame := getattr(step, "cr_frame", None):
            yield frame, frame.f_lineno
            step = step.cr_await


def own_frames(stack: traceback.StackSummary) -> str:
    """Formats a stack as Python does, without the frames that only lead to the program."""
    frames = [frame for frame in stack if not frame.filename.startswith(_PLUMBING)]
    return "".join(traceback.format_list(frames)).rstrip()


_loop_lock = threading.Lock()


def _event_loop() -> asyncio.AbstractEventLoop:
    with _loop_lock:
        return _started_loop()


@cache
def _started_loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    in_thread(loop.run_forever)
    return loop
