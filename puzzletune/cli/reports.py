"""The commands that give verdicts and reports."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from puzzletune import api
from puzzletune.cli import flags
from puzzletune.cli.dry_run import show_dry_run
from puzzletune.cli.exits import resumable, stop_if_unscored
from puzzletune.cli.gate import FailIf, enforce
from puzzletune.errors import InputError
from puzzletune.text.console import say

if TYPE_CHECKING:
    from puzzletune.report.findings import Report

commands = typer.Typer()


Redact = Annotated[
    bool | None,
    typer.Option(
        "--redact/--no-redact",
        help="Leave out statements, answer keys, answers, milestones, feedback, trajectories, "
        "prompts and reflections, so that the report can be shared. The folder remembers it.",
        show_default=False,
    ),
]


@commands.command()
def report(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="The --out folder of a job.")],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the reports here instead.")
    ] = None,
    as_json: flags.Json = False,
    redact: Redact = None,
) -> None:
    """Report on a run or an optimization, finished or not. No agent is run."""
    from puzzletune.report.build import write_reports

    _present(write_reports(folder, out, redact=redact), out or folder, as_json)


@commands.command()
@flags.with_flags(*flags.without(flags.SHARED, "prompt", "condition"), *flags.RUNS)
def compare(
    baseline: Annotated[Path, typer.Argument(metavar="A", help="The baseline.")],
    challenger: Annotated[Path, typer.Argument(metavar="B", help="What is tested against it.")],
    *,
    out: flags.Out = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    redact: Redact = None,
    fail_if: FailIf = None,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Say whether B is better than A.

    They are two run folders, or two prompt files to run first.
    """
    if dry_run:
        from puzzletune.commands.compare import settings_to_run

        if not (planned := settings_to_run(baseline, challenger, settings)):
            raise InputError("Comparing folders runs nothing. Drop --dry-run.")
        show_dry_run(planned, out, as_json)
        return
    with resumable(out) as folder:
        with redirect_stdout(sys.stderr):
            found = api.compare(
                baseline, challenger, out=folder, redact=redact, verbose=verbose, **settings
            )
        _present(found, folder, as_json)
        if not baseline.is_dir():
            stop_if_unscored(sum(arm.unscored for arm in found.arms.values()))
    enforce(
        fail_if,
        found.comparisons,
        complete=found.complete,
        mock=bool(found.mock_banner),
        critics_only=found.critics_only,
    )


def _present(found: "Report", folder: Path, as_json: bool) -> None:
    from puzzletune.report.build import PAGE
    from puzzletune.report.terminal import show_report

    if as_json:
        typer.echo(found.model_dump_json(indent=2))
    else:
        show_report(found)
    name = "Redacted report" if found.redacted else "Report"
    say(f"{name}: {folder / PAGE} (also .md, .json and .csv)")
