"""The command that grades stored rollouts again."""

from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune.cli import flags
from puzzletune.core.console import say, show
from puzzletune.core.job_settings import GradingSettings
from puzzletune.models.settings import JudgeSettings

commands = typer.Typer()

_FLAGS = [
    *flags.CONFIG,
    flags.flag("puzzles", Path, "DIR", "Folder of task folders. [where the run found them]"),
    *flags.SANDBOX,
    *flags.of(GradingSettings, JudgeSettings),
    *flags.named("max_cost"),
]


@commands.command()
@flags.with_flags(*_FLAGS)
def grade(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a job.")],
    *,
    as_json: flags.Json = False,
    **settings: Any,
) -> None:
    """Grade stored rollouts again, after a key is corrected. No agent runs."""
    from puzzletune.store.batch import no_results

    if not folder.is_dir():  # Before the slow imports.
        raise no_results(folder)
    from puzzletune.commands.regrade import regrade, settings_for
    from puzzletune.core.text import count

    result = regrade(folder, settings_for(folder, settings))
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        if result.keys_changed:
            show(f"New keys: {', '.join(result.keys_changed)}")
        for change in result.changes:
            grades = (f"{each.status} ({each.score:.3g})" for each in (change.before, change.after))
            show(f"{change.rollout}: {' -> '.join(grades)}")
        show(f"Graded {count(result.graded, 'rollout')} again; {len(result.changes)} changed.")
    if result.kind == "optimize":
        say(
            "Only the held-out test was graded; the search keeps its grades. "
            "To refresh result.json, run the same `optimize` command again."
        )
