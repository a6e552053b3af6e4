"""The command line. Commands import what they need when they run, so that `--help` is quick."""

from importlib.metadata import version as installed_version
from typing import Annotated

import typer

from puzzletune.cli import bench, doctor, export, grade, jobs, milestones, puzzles, reports
from puzzletune.cli.exits import exit_codes

app = typer.Typer(
    help="Evaluate agents on puzzles, evolve their prompt, and test the gain on unseen puzzles.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
app.command()(jobs.demo)
app.command()(jobs.run)
app.command()(jobs.optimize)
for module in (reports, export, bench, grade, puzzles, milestones, doctor):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(installed_version("puzzletune"))
        raise typer.Exit


@app.callback()
def _global_options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    with exit_codes():
        app(prog_name="puzzletune")
