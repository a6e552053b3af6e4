"""Whether a task can be used. The answer is cached, so that not every job examines the task."""

from collections.abc import Sequence
from pathlib import Path

from puzzletune.core.records import Stored
from puzzletune.files.cache import cache_folder
from puzzletune.files.disk import read_if_intact, write_json
from puzzletune.text.digest import digest


class Usability(Stored):
    problem: str = ""
    """Why the task cannot be used; empty if it can."""
    caution: str = ""


def remembered(conditions: Sequence[object]) -> Usability | None:
    """The cached answer. `conditions` is all that it can depend on."""
    return read_if_intact(_file(conditions), Usability)


def remember(conditions: Sequence[object], usability: Usability | None) -> None:
    if usability:
        write_json(_file(conditions), usability)
    else:
        _file(conditions).unlink(missing_ok=True)


def _file(conditions: Sequence[object]) -> Path:
    return cache_folder() / "trials" / f"{digest({'': list(conditions)})}.json"
