"""The command that grades stored rollouts again."""

from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune.cli import flags
from run_eval.console import say, show

commands = typer.Typer()

_FLAGS = [
    *flags.CONFIG,
    flags.flag("puzzles", Path, "DIR", "Folder of task folders. [where the run found them]"),
    *flags.SANDBOX,
    *flags.GRADING,
    *(flag for flag in flags.JOB if flag.name == "max_cost"),
    *flags.JUDGE,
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
    from run_eval.store import no_results

    if not folder.is_dir():  # Before the slow imports.
        raise no_results(folder)
    from run_eval.regrade import regrade, settings_for
    from run_eval.report.wording import count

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
