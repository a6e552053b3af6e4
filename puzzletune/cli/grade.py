"""The command that grades stored rollouts again."""

from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune.cli import flags
from puzzletune.core.job_settings import GradingSettings
from puzzletune.errors import JobStopped
from puzzletune.models.settings import JudgeSettings
from puzzletune.text.console import say, show

commands = typer.Typer()

_FLAGS = [
    *flags.CONFIG,
    flags.flag("puzzles", Path, "PATH", "The tasks' folder or table. [where the run found them]"),
    *flags.named("columns", "scorer", "rubric"),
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
    """Grade stored rollouts again, after an answer key or a scorer is corrected. No agent runs."""
    from puzzletune.store.batch import no_results

    if not folder.is_dir():  # Before the slow imports.
        raise no_results(folder)
    from puzzletune import api
    from puzzletune.report.data import whole_job
    from puzzletune.report.wording import BASELINE_STAYS
    from puzzletune.store.handover import holds_challenger
    from puzzletune.text.wording import count, first_problems

    result = api.grade(folder, **settings)
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        if result.keys_changed:
            show(f"New keys or scorer: {', '.join(first_problems(result.keys_changed, str))}")
        for line in first_problems(result.changes, lambda change: change.sentence):
            show(line)
        show(f"Graded {count(result.graded, 'rollout')} again; {len(result.changes)} changed.")
        show(result.sentence, "bold")
    if result.kind == "optimize":
        say("Only the held-out test was graded; the search keeps its grades.")
        if holds_challenger(whole_job(folder)):
            say(BASELINE_STAYS)
    if result.unscored:
        raise JobStopped(
            f"{count(len(result.unscored), 'rollout')} got no score. {result.unscored[0]}"
        )
