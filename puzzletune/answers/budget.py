"""Bounds the work of one grading. It counts work, not time, so a grade never depends on load."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

MOST_WORK = 10_000_000
"""In units of one computed bit."""
_CHARACTER = 8
_STEP = 200

_left: ContextVar[int | None] = ContextVar("work left", default=None)


class OverBudget(Exception):
    """The submission as a whole takes too much work."""


@contextmanager
def work_budget() -> Iterator[None]:
    token = _left.set(MOST_WORK)
    try:
        yield
    finally:
        _left.reset(token)


def spend(bits: int) -> None:
    """Counts one step on a number. Outside `work_budget` it does nothing."""
    if (left := _left.get()) is not None:
        _left.set(left := left - _STEP - bits)
        if left < 0:
            raise OverBudget


def spend_on(text: str) -> None:
    """Counts one pass over a text."""
    spend(_CHARACTER * len(text))
