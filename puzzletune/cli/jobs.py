"""The commands that run agents."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune import api
from puzzletune.cli import flags
from puzzletune.cli.dry_run import show_dry_run
from puzzletune.cli.exits import resumable, stop_if_unscored
from puzzletune.cli.gate import FailIf, enforce
from puzzletune.config.settings import load_settings
from puzzletune.errors import InputError
from puzzletune.store.search import BEST_MESSAGES
from puzzletune.text.console import say, show

_RECORDED_OUT = Path("runs/recorded-demo")


@flags.with_flags(*flags.SHARED, *flags.RUNS)
def run(
    *,
    out: flags.Out = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Evaluate one or more arms on tasks."""
    if dry_run:
        show_dry_run(load_settings(**settings), out, as_json)
        return
    with resumable(out) as folder:
        from puzzletune.report.build import read_report
        from puzzletune.report.terminal import show_summary

        with redirect_stdout(sys.stderr):  # No library's notice may get into the results.
            summary = api.evaluate(out=folder, verbose=verbose, **settings)
        if as_json:
            typer.echo(summary.model_dump_json(indent=2))
        else:
            show_summary(summary, read_report(folder))
        say(f"Results: {folder}")
        stop_if_unscored(summary.unscored)


@flags.with_flags(*flags.SHARED, *flags.SEARCH)
def optimize(
    *,
    out: flags.Out = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    fail_if: FailIf = None,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Search for a better prompt or AGENTS.md, and test it on unseen tasks."""
    if dry_run:
        show_dry_run(load_settings(**settings), out, as_json, search=True)
        return
    with resumable(out) as folder, redirect_stdout(sys.stderr):
        from puzzletune.report.build import read_report
        from puzzletune.report.terminal import show_result

        result = api.optimize(out=folder, verbose=verbose, **settings)
    report = read_report(folder)
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        show_result(result, report)
    winner = "best/, best.patch" if report.search and report.search.evolved else "best_prompt.md"
    say(f"Results: {folder} ({winner}, report.html)")
    if (folder / BEST_MESSAGES).exists():
        say(f"The examples were sent as turns of a chat. In your own code, use {BEST_MESSAGES}.")
    enforce(
        fail_if,
        [result.comparison] if result.comparison else [],
        complete=report.complete,
        mock=bool(report.mock_banner),
        critics_only=report.critics_only,
        unchanged=result.held_out and not result.comparison,
    )


@flags.with_flags(*flags.SHARED, *flags.SEARCH)
def demo(
    *,
    recorded: Annotated[
        bool, typer.Option("--recorded", help="Show a stored real run: no download, no model.")
    ] = False,
    out: flags.Out = None,
    dry_run: flags.DryRun = False,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Optimize with a small local model: no API key, no Docker."""
    from puzzletune.files.bundled import bundled

    if recorded:
        if given := [*settings, *["dry_run"] * dry_run]:
            raise InputError(f"--recorded runs nothing. Drop --{given[0].replace('_', '-')}.")
        _show_recording(out or _RECORDED_OUT, as_json)
        return
    config: Path = bundled("configs") / "demo.yaml"
    settings = {"config": config, **settings}
    optimize(out=out, dry_run=dry_run, as_json=as_json, verbose=verbose, **settings)
    if dry_run:
        return
    (say if as_json else show)(
        "\nThe same job on a hosted model and harder puzzles:\n"
        "  export OPENROUTER_API_KEY=...\n"
        "  puzzletune optimize --model openrouter/deepseek/deepseek-v4-flash "
        "--difficulty hard --parallel 4 --max-cost 20"
    )


def _show_recording(folder: Path, as_json: bool) -> None:
    from puzzletune.files.disk import read_record
    from puzzletune.report.build import PAGE, write_reports
    from puzzletune.report.result import OptimizeResult
    from puzzletune.report.terminal import show_result
    from puzzletune.store.recording import unpack_recording
    from puzzletune.store.search import RESULT

    unpack_recording(folder)
    report, result = write_reports(folder), read_record(folder / RESULT, OptimizeResult)
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        show_result(result, report)
    say(f"Open {folder / PAGE}. To run it yourself, with a 3.4 GB download: puzzletune demo")
