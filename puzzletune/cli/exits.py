"""Turns the ways a command can end into one message and an exit code."""

import os
import shlex
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

from puzzletune.core.console import say, stderr
from puzzletune.core.errors import InputError, JobStopped
from puzzletune.core.text import without_url_secrets

STOPPED, BAD_INPUT, INTERRUPTED = 1, 2, 130

_resume_advice: list[str] = []


@contextmanager
def exit_codes() -> Iterator[None]:
    handlers = {kind: signal.signal(kind, _interrupt) for kind in (signal.SIGINT, signal.SIGTERM)}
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
        interrupted = isinstance(error, KeyboardInterrupt)
        _say_why("Interrupted." if interrupted else f"Stopped: {error}")
        sys.exit(INTERRUPTED if interrupted else STOPPED)
    finally:
        _resume_advice.pop()


def _say_why(message: str) -> None:
    say(message, "red")
    for advice in _resume_advice:
        say(advice)


def _interrupt(kind: int, frame: FrameType | None) -> None:
    """Libraries that are being imported swallow KeyboardInterrupt, or turn it into a crash."""
    files = [each.f_code.co_filename for each, _ in traceback.walk_stack(frame)]
    if "<frozen importlib._bootstrap>" in files:
        _say_why("Interrupted.")
        stderr.show_cursor()
        os._exit(INTERRUPTED)
    raise KeyboardInterrupt
