"""The tasks that are set aside for all arms, and the refusals that count as an arm's failure."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.errors import ProviderRefusal
from puzzletune.files.disk import read_if_intact, write_json
from puzzletune.store.rollout import Rollout

SET_ASIDE, UNUSABLE = "set_aside.json", "unusable.json"
"""The tasks that the provider refuses, and those that cannot be run or graded."""


class SetAside(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    tasks: dict[str, str] = {}
    """The reason, by the task's name."""


def read_set_aside(out: Path) -> dict[str, str]:
    """The reasons, by task. `out` is the job's own folder, also for a search's batches."""
    return read_reasons(out / SET_ASIDE) | read_reasons(out / UNUSABLE)


def read_reasons(path: Path) -> dict[str, str]:
    return dict((read_if_intact(path, SetAside) or SetAside()).tasks)


def write_reasons(path: Path, tasks: Mapping[str, str]) -> None:
    if tasks:
        write_json(path, SetAside(tasks=dict(tasks)))
    else:
        path.unlink(missing_ok=True)


def as_failure(refused: Rollout) -> Rollout:
    """A refused rollout with a score of zero, for a task on which another was answered."""
    return refused.model_copy(update={"correct": False, "score": 0.0})


def count_refusals(
    rollouts: Sequence[Rollout], set_aside: Mapping[str, str]
) -> tuple[list[Rollout], dict[str, str]]:
    """The rollouts that count, and the tasks that stay set aside because none was answered.

    A task may be set aside in one folder and answered in another. An earlier release also set
    tasks aside that only one arm was refused on. Such a refusal is that arm's failure.
    """
    answered = {rollout.task for rollout in rollouts if rollout.score is not None}
    left_out = {task: why for task, why in set_aside.items() if task not in answered}
    return [
        as_failure(r) if r.task in set_aside and r.status == ProviderRefusal.status else r
        for r in rollouts
        if r.task not in left_out
    ], left_out
