"""DSPy scores any Exception as zero, and GEPA swallows any from reflection. These get past."""

from collections.abc import Iterator
from contextlib import contextmanager

from run_eval.errors import JobStopped


class _Escaping(JobStopped):
    pass


@contextmanager
def past_gepa() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Escaping(str(error)) from error


@contextmanager
def as_first_raised() -> Iterator[None]:
    """Around GEPA: turns what escaped back into what it was."""
    try:
        yield
    except _Escaping as escaped:
        raise escaped.__cause__ or escaped from None
