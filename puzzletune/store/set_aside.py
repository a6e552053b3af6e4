"""What becomes of refusals: a failure of one arm, or a task that is set aside for all arms."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Literal

from puzzletune.core.errors import ProviderRefusal
from puzzletune.core.files import read_if_intact, write_json
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.store.rollout import Rollout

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
