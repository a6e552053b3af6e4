"""Progress goes to stderr and results to stdout. Foreign text is printed as plain text."""

import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from functools import cache
from typing import Any, TextIO, cast

from rich.console import Console


class _Messages:
    """Standard error, for as long as someone reads it. A job must not fail for lack of a reader.

    Ctrl-C also ends a `tee` that it is piped to, and a closed terminal refuses every write.
    """

    def __init__(self) -> None:
        self.fixed: TextIO | None = None
        """Stands in for `sys.stderr` while that is muted."""

    def __getattr__(self, name: str) -> Any:
        return getattr(self.fixed or sys.stderr, name)

    def write(self, text: str) -> None:
        stream = self.fixed or sys.stderr
        try:
            stream.write(text)
            stream.flush()
        except OSError:
            with open(os.devnull, "w") as nowhere:
                os.dup2(nowhere.fileno(), stream.fileno())


_messages = _Messages()
stderr = Console(file=cast(TextIO, _messages), markup=False, highlight=False, emoji=False)
stdout = Console(markup=False, highlight=False, emoji=False)

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """The text without the control characters that would steer a terminal."""
    return _CONTROL.sub("\ufffd", text)


def say(message: str, style: str | None = None) -> None:
    stderr.print(printable(message), style=style, soft_wrap=True)


def warn(message: str) -> None:
    say(f"Warning: {message}", "yellow")


warn_once = cache(warn)


def show(text: str, style: str | None = None) -> None:
    stdout.print(printable(text), style=style, soft_wrap=True)


@contextmanager
def only_our_output() -> Iterator[None]:
    """Mutes the progress bars of libraries that have no switch for them."""
    _messages.fixed = sys.stderr
    try:
        with open(os.devnull, "w") as nowhere, redirect_stdout(nowhere), redirect_stderr(nowhere):
            yield
    finally:
        _messages.fixed = None
