"""What an optimization starts from, worked out before anything is written or spent."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

from puzzletune.commands.stored_tasks import reading_settings
from puzzletune.commands.table_job import fitted_to_table
from puzzletune.config.instructions import with_evolving_files
from puzzletune.config.schema import Settings
from puzzletune.config.search import SplitSettings
from puzzletune.core.arm import Arm
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_record
from puzzletune.optimization.earlier import Earlier, read_earlier
from puzzletune.optimization.plan import PLAN, Plan
from puzzletune.optimization.split import Split, choose_split
from puzzletune.runner.job import usable_tasks
from puzzletune.tasks.quoted import quoted_tasks
from puzzletune.tasks.settings import SelectionSettings

_ROWS_FOR_ONE_RUN = 100
_READING = ("puzzles", "columns", "scorer", "rubric")


class Setup(NamedTuple):
    settings: Settings
    baseline: Arm
    split: Split
    earlier: Earlier | None


def set_up(settings: Settings, arms: Sequence[Arm], out: Path) -> Setup:
    if len(arms) != 1:
        raise InputError("`optimize` improves one arm. Leave one in the config's `arms`.")
    if settings.search.tune and settings.search.strategy != "optuna":
        raise InputError("`tune` is for --strategy optuna. Choose that, or remove `tune`.")
    arm = with_evolving_files(arms[0], settings)
    if any(out.resolve().is_relative_to(Path(root).resolve()) for root in arm.evolving):
        raise InputError(f"{out} is in a folder that --evolve reads. Choose another --out.")
    usable = partial(usable_tasks, arms=arms)
    if not settings.search.from_result:
        split = choose_split(settings, usable, partial(quoted_tasks, arms=[arm]), out)
        begun = [read_record(out / PLAN, Plan).fixed] if (out / PLAN).exists() else []
        [arm] = fitted_to_table(settings, [arm], split.train, begun)
        return Setup(_with_test_runs(settings, split), arm, split, None)
    earlier = read_earlier(settings.search.from_result, out)
    settings = _reading_as(earlier, settings)
    split = earlier.split(settings, usable)
    winner = earlier.winner(arm)
    [winner] = fitted_to_table(settings, [winner], split.train, [winner.describe()])
    return Setup(_with_test_runs(settings, split), winner, split, earlier)


def _reading_as(earlier: Earlier, settings: Settings) -> Settings:
    """With the earlier tasks, columns and scorer, where the user has given no others."""
    selection = settings.selection
    given = {key: value for key in _READING if (value := getattr(selection, key))}
    stored = {"puzzles": earlier.puzzles, **reading_settings(earlier.train, given)}
    taken = SelectionSettings.model_validate(stored | given)
    if taken.is_judged:
        settings = settings.replace(judge_model=str(taken.scorer).partition(":")[2])
    return settings.replace(**{key: getattr(taken, key) for key in _READING})


def _with_test_runs(settings: Settings, split: Split) -> Settings:
    many_rows = settings.selection.is_table and len(split.test) >= _ROWS_FOR_ONE_RUN
    unasked = settings.split.test_runs == SplitSettings().test_runs
    if many_rows and unasked and "test_runs" not in settings.given:
        return settings.replace(test_runs=1)
    return settings
