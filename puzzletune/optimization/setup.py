"""What an optimization starts from, worked out before anything is written or spent."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from puzzletune.config.instructions import with_evolving_files
from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_record
from puzzletune.optimization.earlier import Earlier, read_earlier
from puzzletune.optimization.plan import PLAN, Plan
from puzzletune.optimization.split import Split, choose_split
from puzzletune.runner.job import usable_tasks


class Setup(NamedTuple):
    settings: Settings
    baseline: Arm
    split: Split
    earlier: Earlier | None


def set_up(settings: Settings, arms: Sequence[Arm], out: Path) -> Setup:
    if len(arms) != 1:
        raise InputError("`optimize` improves one arm. Leave one in the config's `arms`.")
    if "strategy" not in settings.given and (out / PLAN).exists():
        begun_with = read_record(out / PLAN, Plan).fixed["strategy"]
        if (
            begun_with == "racing"
        ):  # It was the default once, so the same command must go on with it.
            settings = settings.replace(strategy=begun_with)
    if settings.search.tune and settings.search.strategy != "optuna":
        raise InputError("`tune` is for --strategy optuna. Choose that, or remove `tune`.")
    arm = with_evolving_files(arms[0], settings)
    if any(out.resolve().is_relative_to(Path(root).resolve()) for root in arm.evolving):
        raise InputError(f"{out} is in a folder that --evolve reads. Choose another --out.")
    usable = partial(usable_tasks, arms=arms)
    if not settings.search.from_result:
        return Setup(settings, arm, choose_split(settings, usable), None)
    earlier = read_earlier(settings.search.from_result, out)
    settings = settings.replace(puzzles=settings.selection.puzzles or earlier.puzzles)
    return Setup(settings, earlier.winner(arm), earlier.split(settings, usable), earlier)
