"""The tasks that a job has given up on for all arms, because the provider always refuses them."""

from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from puzzletune.core.files import read_if_intact, write_json
from puzzletune.core.records import FORMAT_VERSION, Stored

SET_ASIDE = "set_aside.json"


class SetAside(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    tasks: dict[str, str] = {}
    """The reason, by the task's name."""


def read_set_aside(out: Path) -> dict[str, str]:
    """`out` is the job's own folder, also for the batches of a search and its test."""
    return dict((read_if_intact(out / SET_ASIDE, SetAside) or SetAside()).tasks)


def write_set_aside(out: Path, tasks: Mapping[str, str]) -> None:
    if tasks:
        write_json(out / SET_ASIDE, SetAside(tasks=dict(tasks)))
    else:
        (out / SET_ASIDE).unlink(missing_ok=True)
