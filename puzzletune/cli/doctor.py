"""The command that checks a set-up before it costs a night."""

from typing import Any

import typer

from puzzletune.cli import flags
from puzzletune.cli.exits import STOPPED
from puzzletune.models.settings import ReflectionSettings

commands = typer.Typer()


@commands.command()
@flags.with_flags(*flags.CONFIG, *flags.MODEL, *flags.of(ReflectionSettings), *flags.SANDBOX)
def doctor(*, as_json: flags.Json = False, **settings: Any) -> None:
    """Check the sandbox; with --model, also the API key, tool calls and prices."""
    from puzzletune.config.settings import load_settings

    chosen = load_settings(**settings)
    from puzzletune.commands.doctor import examine, show_checkup

    checkup = examine(chosen)
    if as_json:
        typer.echo(checkup.model_dump_json(indent=2))
    else:
        show_checkup(checkup)
    raise typer.Exit(0 if checkup.ok else STOPPED)
