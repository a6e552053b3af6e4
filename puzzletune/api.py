"""The commands as functions. `**settings` are the keys of `configs/default.yaml`."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

from puzzletune.config.arms import load_arms
from puzzletune.config.loops import arms_to_optimize
from puzzletune.config.settings import load_settings
from puzzletune.core.task import Task
from puzzletune.store.batch import new_out_folder
from puzzletune.tasks.select import select_tasks

if TYPE_CHECKING:
    from puzzletune.commands.regrade import Regrading
    from puzzletune.report.findings import Report
    from puzzletune.report.result import OptimizeResult
    from puzzletune.report.summary import Summary

Place = Path | str | None


def load_tasks(puzzles: Place | Iterable[Any] = None, **settings: Any) -> list[Task]:
    """The tasks that `run` would take from a folder, a table or rows; else the bundled puzzles."""
    return select_tasks(load_settings(puzzles=puzzles, **settings).selection)


def evaluate(
    *, out: Place = None, config: Place = None, verbose: bool = False, **settings: Any
) -> "Summary":
    """`puzzletune run`. Returns what `summary.json` holds."""
    chosen = load_settings(config, **settings)
    tasks, arms = select_tasks(chosen.selection), load_arms(chosen)
    from puzzletune.commands.evaluate import evaluate as run_batch

    return run_batch(chosen, arms, tasks, Path(out or new_out_folder()), verbose=verbose)


def optimize(
    *, out: Place = None, config: Place = None, verbose: bool = False, **settings: Any
) -> "OptimizeResult":
    """`puzzletune optimize`. Returns what `result.json` holds."""
    chosen = load_settings(config, **settings)
    arms = arms_to_optimize(chosen)
    from puzzletune.optimization.job import optimize as run_search

    return run_search(chosen, arms, Path(out or new_out_folder()), verbose=verbose)


def compare(
    baseline: Path | str,
    challenger: Path | str,
    *,
    out: Place = None,
    redact: bool | None = None,
    verbose: bool = False,
    **settings: Any,
) -> "Report":
    """`puzzletune compare`, on two run folders or two prompt files. Returns `report.json`."""
    from puzzletune.commands.compare import compare as compare_two

    folder = Path(out or new_out_folder())
    return compare_two(
        Path(baseline), Path(challenger), folder, settings, redact=redact, verbose=verbose
    )


def grade(folder: Path | str, **settings: Any) -> "Regrading":
    """`puzzletune grade`: scores stored rollouts again. No agent runs."""
    from puzzletune.bench.job import refresh_bench
    from puzzletune.commands.regrade import regrade, settings_for

    result = regrade(Path(folder), settings_for(Path(folder), settings))
    refresh_bench(Path(folder))
    return result
