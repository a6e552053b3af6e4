"""Turns the ways a command can end into one message and an exit code."""

import os
import shlex
import signal
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from puzzletune.errors import InputError, JobStopped
from puzzletune.text.console import say, stderr
from puzzletune.text.secrets import without_url_secrets
from puzzletune.text.wording import count

STOPPED, BAD_INPUT, INTERRUPTED = 1, 2, 130

_ECHO_SECONDS = 0.2
"""A signal this soon after another is the same one, passed on by a wrapper such as `timeout`."""

_HANG_UP = getattr(signal, "SIGHUP", None)
"""Windows has none."""

_resume_advice: list[str] = []


@contextmanager
def exit_codes() -> Iterator[None]:
    kinds = [signal.SIGINT, signal.SIGTERM]
    if _HANG_UP and signal.getsignal(_HANG_UP) != signal.SIG_IGN:  # `nohup` lets the job go on.
        kinds.append(_HANG_UP)
    interrupt = _Interrupt()
    handlers = {kind: signal.signal(kind, interrupt) for kind in kinds}
    try:
        yield
    except InputError as error:
        say(f"Error: {error}", "red")
        sys.exit(BAD_INPUT)
    except (JobStopped, OSError) as error:
        _say_why(f"Stopped: {error}")
        sys.exit(STOPPED)
    except KeyboardInterrupt:
        _say_why("Interrupted.")
        sys.exit(INTERRUPTED)
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)


@contextmanager
def resumable(out: Path | None) -> Iterator[Path]:
    """Gives the job its folder, and says how to go on if it ends early."""
    from puzzletune.store.batch import new_out_folder

    folder = out or new_out_folder()
    again = shlex.join(["puzzletune", *sys.argv[1:], *([] if out else ["--out", str(folder)])])
    _resume_advice.append(f"Nothing finished is lost. To resume: {without_url_secrets(again)}")
    try:
        yield folder
    except (JobStopped, OSError, KeyboardInterrupt) as error:
        # Typer would swallow an interrupt before `exit_codes` sees it.
        interrupted = isinstance(error, KeyboardInterrupt)
        _say_why("Interrupted." if interrupted else f"Stopped: {error}")
        sys.exit(INTERRUPTED if interrupted else STOPPED)
    finally:
        _resume_advice.pop()


def stop_if_unscored(rollouts: int) -> None:
    if rollouts:
        raise JobStopped(f"{count(rollouts, 'rollout')} got no score, and will be run again.")


def _say_why(message: str) -> None:
    say(message, "red")
    for advice in _resume_advice:
        say(advice)


class _Interrupt:
    """Turns each polite signal into a KeyboardInterrupt, of which the second ends a job's wait."""

    def __init__(self) -> None:
        self._last: float | None = None

    def __call__(self, kind: int, frame: FrameType | None) -> None:
        # A closing terminal and its shell each send SIGHUP, and neither is asking to hurry.
        if self._last and (kind == _HANG_UP or time.monotonic() < self._last + _ECHO_SECONDS):
            return
        # Libraries that are being imported swallow KeyboardInterrupt, or turn it into a crash.
        files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)]
        if "<frozen importlib._bootstrap>" not in files:
            self._last = time.monotonic()
            raise KeyboardInterrupt
        if any(thread.name.startswith("rollout") for thread in threading.enumerate()):
            # Replies may be in flight, so the signal comes again until the import is over.
            threading.Timer(0.05, os.kill, (os.getpid(), kind)).start()
            return
        _say_why("Interrupted.")
        stderr.show_cursor()
        os._exit(INTERRUPTED)
