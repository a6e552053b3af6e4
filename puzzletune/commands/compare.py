"""The whole of `puzzletune compare`: two finished runs, or two prompts to run first."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from puzzletune.config.arms import load_arms
from puzzletune.config.schema import Settings
from puzzletune.config.settings import load_settings
from puzzletune.config.templates import with_template_columns
from puzzletune.errors import InputError
from puzzletune.files.bundled import find_config
from puzzletune.report.build import read_report, write_comparison
from puzzletune.report.data import tell_apart
from puzzletune.report.findings import Report
from puzzletune.tasks.select import select_tasks

Side = Path | str | Mapping[str, Any] | Callable[..., Any]


def compare(
    baseline: Side,
    challenger: Side,
    out: Path,
    overrides: Mapping[str, Any],
    *,
    redact: bool | None = None,
    verbose: bool = False,
) -> Report:
    if isinstance(baseline, Path) and isinstance(challenger, Path):
        if not (settings := settings_to_run(baseline, challenger, overrides)):
            return write_comparison(baseline, challenger, out, redact=redact)
    else:
        settings = _with_objects({"baseline": baseline, "challenger": challenger}, overrides)
    tasks, arms = select_tasks(settings.selection), load_arms(settings)
    from puzzletune.commands.evaluate import evaluate  # Slow to import, and folders do not need it.

    evaluate(settings, arms, tasks, out, redact=redact, verbose=verbose)
    return read_report(out)


def settings_to_run(
    baseline: Path, challenger: Path, overrides: Mapping[str, Any]
) -> Settings | None:
    """The settings with two prompt files as the arms. None for two folders, which need no run."""
    pair = [path if path.exists() else find_config(path) for path in (baseline, challenger)]
    for path in pair:
        if not path.exists():
            raise InputError(f"{path} does not exist. Name two run folders or two prompt files.")
    if baseline.is_dir() != challenger.is_dir():
        raise InputError(
            f"One of {baseline} and {challenger} is a folder and the other a file. "
            "Name two run folders or two prompt files."
        )
    if baseline.is_dir():
        if overrides:
            flags = ", ".join(f"--{key.replace('_', '-')}" for key in overrides)
            raise InputError(f"Folders are compared as they are, and nothing is run. Drop {flags}.")
        return None
    settings = load_settings(**overrides)
    if settings.conditions.arms or overrides.get("prompt"):
        raise InputError(
            "The two prompt files are the arms. Drop `prompt`, `condition` and `arms`, "
            "or use `puzzletune run`."
        )
    first, second = (re.sub(r"\W+", "-", path.stem).strip("-")[:60] or "prompt" for path in pair)
    names = tell_apart(first, second)
    entries = [{"name": name, "prompt": path} for name, path in zip(names, pair, strict=True)]
    return with_template_columns(settings.replace(arms=entries))


def _with_objects(sides: Mapping[str, Side], overrides: Mapping[str, Any]) -> Settings:
    """The settings with two prompts, two sets of texts for one program, or two programs as arms."""
    keys = {
        "texts" if isinstance(side, Mapping) else "program" if callable(side) else "prompt"
        for side in sides.values()
    }
    if len(keys) > 1:
        raise InputError("Compare two of a kind: folders, prompts, texts or programs.")
    settings, key = load_settings(**overrides), keys.pop()
    if settings.conditions.arms or overrides.get(key):
        raise InputError(f"The two sides are the arms. Drop `{key}`, `condition` and `arms`.")
    arms = [{"name": name, key: side} for name, side in sides.items()]
    return with_template_columns(settings.replace(arms=arms))
