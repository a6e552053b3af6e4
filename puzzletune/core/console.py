"""Progress goes to stderr and results to stdout. Foreign text is printed as plain text."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout

from rich.console import Console

stderr = Console(stderr=True, markup=False, highlight=False, emoji=False)
stdout = Console(markup=False, highlight=False, emoji=False)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Without the control characters that would steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


def say(message: str, style: str | None = None) -> None:
    stderr.print(printable(message), style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow")


def show(text: str, style: str | None = None) -> None:
    stdout.print(printable(text), style=style, soft_wrap=True)


@contextmanager
def only_our_output() -> Iterator[None]:
    """Mutes the progress bars of libraries that have no switch for them."""
    stderr.file = sys.stderr
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            yield
    finally:
        stderr.file = None  # type: ignore[assignment]
