"""The commands as functions. Their keywords are the keys of `configs/default.yaml`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar, Unpack

from puzzletune.config.arms import load_arms
from puzzletune.config.keywords import Keywords
from puzzletune.config.loops import arms_to_optimize
from puzzletune.config.settings import load_settings
from puzzletune.core.task import Task
from puzzletune.prompts.reading import file_or_text
from puzzletune.store.batch import new_out_folder
from puzzletune.tasks.select import select_tasks

if TYPE_CHECKING:
    from puzzletune.commands.regrade import Regrading
    from puzzletune.report.findings import Report
    from puzzletune.report.result import OptimizeResult
    from puzzletune.report.summary import Summary

Place = Path | str | None
Config = Path | str | Mapping[str, Any] | None
Side = Path | str | Mapping[str, str | Path] | Callable[..., Any]
"""One side of a comparison: a run's folder, a prompt or its file, a program or its texts."""
Function = TypeVar("Function", bound=Callable[..., Any])


def _naming_keywords(function: Function) -> Function:
    """Lists each keyword in the signature, where `help` and a notebook's completion look."""
    signature = inspect.signature(function)
    *own, rest = signature.parameters.values()
    keywords = [
        inspect.Parameter(key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=kind)
        for key, kind in Keywords.__annotations__.items()
        if key not in signature.parameters
    ]
    function.__signature__ = signature.replace(parameters=[*own, *keywords, rest])  # type: ignore[attr-defined]
    return function


@_naming_keywords
def load_tasks(  # type: ignore[misc]  # `puzzles` may come first, without its name.
    puzzles: Place | Iterable[Any] = None, **settings: Unpack[Keywords]
) -> list[Task]:
    """The tasks that `run` would take from a folder, a table or rows; else the bundled puzzles."""
    return select_tasks(load_settings(**{"puzzles": puzzles, **settings}).selection)


@_naming_keywords
def evaluate(
    *, out: Place = None, config: Config = None, verbose: bool = False, **settings: Unpack[Keywords]
) -> "Summary":
    """Evaluates arms on tasks, as `puzzletune run` does. Returns what `summary.json` holds."""
    chosen = load_settings(config, **settings)
    tasks, arms = select_tasks(chosen.selection), load_arms(chosen)
    from puzzletune.commands.evaluate import evaluate as run_batch

    return run_batch(chosen, arms, tasks, Path(out or new_out_folder()), verbose=verbose)


@_naming_keywords
def optimize(
    *, out: Place = None, config: Config = None, verbose: bool = False, **settings: Unpack[Keywords]
) -> "OptimizeResult":
    """Runs a search, as `puzzletune optimize` does. Returns what `result.json` holds."""
    reflection = settings.get("reflection_model")
    if reflection is None or isinstance(reflection, str):
        chosen = load_settings(config, **settings)
    else:
        from puzzletune.agents.program.dspy_calls import named_lm

        settings["reflection_model"] = name = named_lm(reflection)
        chosen = load_settings(config, **settings).replace(reflection_model=name)
    arms = arms_to_optimize(chosen)
    from puzzletune.optimization.job import optimize as run_search

    return run_search(chosen, arms, Path(out or new_out_folder()), verbose=verbose)


@_naming_keywords
def compare(
    baseline: Side,
    challenger: Side,
    *,
    out: Place = None,
    config: Config = None,
    redact: bool | None = None,
    verbose: bool = False,
    **settings: Unpack[Keywords],
) -> "Report":
    """Compares two sides, as `puzzletune compare` does. Returns what `report.json` holds."""
    from puzzletune.commands.compare import compare as compare_two

    first, second = (file_or_text(s) if isinstance(s, str) else s for s in (baseline, challenger))
    overrides = {**settings, "config": config} if config else settings
    folder = Path(out or new_out_folder())
    return compare_two(first, second, folder, overrides, redact=redact, verbose=verbose)


@_naming_keywords
def grade(
    folder: Path | str, *, config: Config = None, **settings: Unpack[Keywords]
) -> "Regrading":
    """Scores stored rollouts again, as `puzzletune grade` does. No agent runs."""
    from puzzletune.bench.job import refresh_bench
    from puzzletune.commands.regrade import regrade
    from puzzletune.report.data import whole_job

    home = whole_job(Path(folder))
    result = regrade(home, {**settings, "config": config})
    refresh_bench(home)
    return result
