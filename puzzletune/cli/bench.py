"""The command that compares the arms of a benchfile."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune.cli import flags
from puzzletune.cli.exits import resumable, stop_if_unscored
from puzzletune.cli.gate import FailIf, enforce
from puzzletune.text.console import say

commands = typer.Typer()


@commands.command()
@flags.with_flags(*flags.without(flags.SHARED, "condition"))
def bench(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A benchfile, or the name of a bundled one.")
    ],
    *,
    repeat: Annotated[
        int | None, typer.Option(metavar="N", help="Rollouts per task and config. [the file's]")
    ] = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Only this config; repeat for more.")
    ] = None,
    out: flags.Out = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    fail_if: FailIf = None,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Compare the agent loops, prompts or models of a benchfile."""
    from puzzletune.bench.benchfile import load_bench

    plan = load_bench(file, only=only or (), repeat=repeat, **settings)
    from puzzletune.bench.job import RESULT, outline, run_bench
    from puzzletune.bench.output import show_bench, show_outline
    from puzzletune.report.build import PAGE, read_report
    from puzzletune.store.batch import new_out_folder

    if dry_run:
        planned = outline(plan, out or new_out_folder())
        if as_json:
            typer.echo(planned.model_dump_json(indent=2))
        else:
            show_outline(planned)
        return
    with resumable(out) as folder:
        with redirect_stdout(sys.stderr):
            result = run_bench(plan, folder, verbose=verbose)
        if as_json:
            typer.echo(result.model_dump_json(indent=2))
        else:
            show_bench(result, read_report(folder))
        say(f"Results: {folder} ({RESULT}, {PAGE})")
        stop_if_unscored(sum(config.stats.unscored for config in result.configs))
    enforce(fail_if, result.paired, mock=any(config.mode == "mock" for config in result.configs))
