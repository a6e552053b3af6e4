"""`--dry-run` for `run`, `compare` and `optimize`."""

from pathlib import Path

import typer

from puzzletune.config.schema import Settings


def show_dry_run(
    settings: Settings, out: Path | None, as_json: bool, *, search: bool = False
) -> None:
    from puzzletune.commands.estimate import estimate_run, show_estimate
    from puzzletune.config.arms import load_arms
    from puzzletune.config.loops import arms_to_optimize
    from puzzletune.optimization.estimate import estimate_search
    from puzzletune.store.batch import new_out_folder
    from puzzletune.tasks.select import select_tasks

    folder = out or new_out_folder()
    if search:
        estimate = estimate_search(settings, arms_to_optimize(settings), folder)
    else:
        estimate = estimate_run(
            settings, load_arms(settings), select_tasks(settings.selection), folder
        )
    if as_json:
        typer.echo(estimate.model_dump_json(indent=2))
    else:
        show_estimate(estimate)
