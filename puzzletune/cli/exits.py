"""Turns the ways a command can end into one message and an exit code."""

import shlex
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from run_eval.console import say
from run_eval.errors import InputError, JobStopped

STOPPED, BAD_INPUT, INTERRUPTED = 1, 2, 130


@contextmanager
def exit_codes() -> Iterator[None]:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        yield
    except InputError as error:
        say(f"Error: {error}", "red")
        sys.exit(BAD_INPUT)
    except (JobStopped, OSError) as error:
        say(f"Stopped: {error}", "red")
        sys.exit(STOPPED)


@contextmanager
def resumable(out: Path | None) -> Iterator[Path]:
    """Gives the job its folder, and says how to go on if it ends early."""
    from run_eval.store import new_out_folder

    folder = out or new_out_folder()
    again = ["puzzletune", *sys.argv[1:], *([] if out else ["--out", str(folder)])]
    try:
        yield folder
    except (JobStopped, OSError, KeyboardInterrupt) as error:
        interrupted = isinstance(error, KeyboardInterrupt)
        say("Interrupted." if interrupted else f"Stopped: {error}", "red")
        say(f"Nothing finished is lost. To resume: {shlex.join(again)}")
        sys.exit(INTERRUPTED if interrupted else STOPPED)
