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
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.files.disk import read_record
from puzzletune.optimization.earlier import Earlier, read_earlier
from puzzletune.optimization.earlier_run import on_split, read_run
from puzzletune.optimization.new_tasks import as_selected_before, with_new_tasks
from puzzletune.optimization.plan import PLAN, Plan, stored_split
from puzzletune.optimization.split import Split, choose_split
from puzzletune.report.data import job_folder
from puzzletune.runner.preflight import usable_tasks
from puzzletune.store.batch import MANIFEST
from puzzletune.store.search import EARLIER
from puzzletune.tasks.quoted import quoted_tasks
from puzzletune.tasks.select import select_tasks
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.text.console import say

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
    begun = [read_record(out / PLAN, Plan).fixed] if (out / PLAN).exists() else []
    if not (source := settings.search.from_result):
        split = choose_split(settings, usable, partial(quoted_tasks, arms=[arm]), stored_split(out))
        [arm] = fitted_to_table(settings, [arm], split.train, begun)
        return Setup(_with_test_runs(settings, split), arm, split, None)
    if _is_run(source) and not (out / EARLIER).exists():
        settings, earlier = _from_run(source, settings, arm)
    else:
        settings, earlier = _from_search(source, out, settings, arm)
    split = earlier.split(settings, usable)
    winner = earlier.winner(arm)
    [winner] = fitted_to_table(settings, [winner], split.train, [*begun, winner.describe()])
    return Setup(_with_test_runs(settings, split), winner, split, earlier)


def _is_run(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and job_folder(folder) == folder.resolve()


def _from_run(source: Path, settings: Settings, arm: Arm) -> tuple[Settings, Earlier]:
    """The tasks are split as in a new search. A run of only a few has them all for training."""
    run = read_run(source, arm, keep_prompt="prompt" in settings.given)
    settings = _reading_as(run, settings)

    def seen(tasks: Sequence[Task]) -> set[str]:
        ran = {task.name for task in tasks} & run.train.keys()
        few = len(ran) <= (1 - settings.split.test_fraction) * len(tasks)
        return quoted_tasks(tasks, [arm.with_texts(run.prompts)]) | (ran if few else set())

    split = choose_split(settings, partial(usable_tasks, arms=[arm]), seen)
    return settings, on_split(run, source, split)


def _from_search(source: Path, out: Path, settings: Settings, arm: Arm) -> tuple[Settings, Earlier]:
    """A job that has begun keeps its tasks. A new one takes in those that were added since."""
    earlier = read_earlier(source, out)
    settings = _reading_as(earlier, settings)
    begun, known = (out / EARLIER).exists(), {*earlier.train, *earlier.test}
    selection = settings.selection if begun else as_selected_before(settings, earlier, source)
    tasks = usable_tasks(select_tasks(selection), [arm])
    if not (new := [task for task in tasks if task.name not in known]):
        return settings, earlier
    if begun:
        say(f"{out} keeps the tasks that it began with, and does without {len(new):,} others.")
        return settings, earlier
    quoted = partial(quoted_tasks, arms=[earlier.winner(arm)])
    split = earlier.split(settings, list)
    return settings, with_new_tasks(earlier, split, new, settings, quoted)


def _reading_as(earlier: Earlier, settings: Settings) -> Settings:
    """The settings with the earlier tasks, columns and scorer, where the user gave no others."""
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
