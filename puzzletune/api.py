"""The commands as functions. `**settings` are the keys of `configs/default.yaml`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from run_eval.arms import load_arms
from run_eval.loops.choose import arms_to_optimize
from run_eval.settings import load_settings
from run_eval.store import new_out_folder
from run_eval.tasks.base import Task
from run_eval.tasks.select import select_tasks

if TYPE_CHECKING:
    from run_eval.report.findings import Report
    from run_eval.report.search_record import OptimizeResult
    from run_eval.report.summary import Summary

Place = Path | str | None


def load_tasks(puzzles: Place = None, **settings: Any) -> list[Task]:
    """The tasks that `run` would take from a folder; by default, from the bundled puzzles."""
    return select_tasks(load_settings(puzzles=puzzles, **settings))


def evaluate(
    *, out: Place = None, config: Place = None, verbose: bool = False, **settings: Any
) -> "Summary":
    """`puzzletune run`. Returns what `summary.json` holds."""
    chosen = load_settings(config, **settings)
    tasks, arms = select_tasks(chosen), load_arms(chosen)
    from run_eval.evaluate import evaluate as run_batch

    return run_batch(chosen, arms, tasks, Path(out or new_out_folder()), verbose=verbose)


def optimize(
    *, out: Place = None, config: Place = None, verbose: bool = False, **settings: Any
) -> "OptimizeResult":
    """`puzzletune optimize`. Returns what `result.json` holds."""
    chosen = load_settings(config, **settings)
    arms = arms_to_optimize(chosen)
    from optimize.job import optimize as run_search

    return run_search(chosen, arms, Path(out or new_out_folder()), verbose=verbose)


def compare(
    baseline: Path | str,
    challenger: Path | str,
    *,
    out: Place = None,
    redact: bool = False,
    verbose: bool = False,
    **settings: Any,
) -> "Report":
    """`puzzletune compare`, on two run folders or two prompt files. Returns `report.json`."""
    from run_eval.compare import compare as compare_two

    folder = Path(out or new_out_folder())
    return compare_two(
        Path(baseline), Path(challenger), folder, settings, redact=redact, verbose=verbose
    )
