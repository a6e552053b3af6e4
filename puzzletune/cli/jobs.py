"""The commands that run agents."""

from pathlib import Path
from typing import Any

import typer

import puzzletune
from puzzletune.cli import flags
from puzzletune.cli.exits import resumable
from run_eval.console import say, show
from run_eval.errors import JobStopped


@flags.with_flags(*flags.SHARED, *flags.RUNS)
def run(
    *,
    out: flags.Out = None,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Evaluate one or more arms on tasks."""
    from run_eval.report.terminal import show_summary

    with resumable(out) as folder:
        summary = puzzletune.evaluate(out=folder, verbose=verbose, **settings)
        if as_json:
            typer.echo(summary.model_dump_json(indent=2))
        else:
            show_summary(summary)
        say(f"Results: {folder}")
        if summary.unscored:
            raise JobStopped(f"{summary.unscored} rollouts got no score, and will be run again.")


@flags.with_flags(*flags.SHARED, *flags.SEARCH)
def optimize(
    *,
    out: flags.Out = None,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """Search for a better prompt, then test it against the baseline on unseen tasks."""
    from run_eval.report.terminal import show_result

    with resumable(out) as folder:
        result = puzzletune.optimize(out=folder, verbose=verbose, **settings)
    if as_json:
        typer.echo(result.model_dump_json(indent=2))
    else:
        show_result(result)
    say(f"Results: {folder} (best_prompt.md, report.html)")


@flags.with_flags(*flags.SHARED, *flags.SEARCH)
def demo(
    *,
    out: flags.Out = None,
    as_json: flags.Json = False,
    verbose: flags.Verbose = False,
    **settings: Any,
) -> None:
    """The whole job on a small embedded model and easy puzzles: no key, no Docker."""
    from run_eval.files import bundled

    config: Path = bundled("configs") / "demo.yaml"
    optimize(out=out, as_json=as_json, verbose=verbose, **{"config": config, **settings})
    (say if as_json else show)(
        "\nThe same job on a hosted model and harder puzzles:\n"
        "  export OPENROUTER_API_KEY=...\n"
        "  puzzletune optimize --model openrouter/deepseek/deepseek-v4-flash "
        "--difficulty hard --parallel 4 --max-cost 20"
    )
