"""The commands that select, validate, scaffold and generate puzzles."""

import json
import secrets
from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune.cli import flags
from puzzletune.core.console import printable, say, show, warn
from puzzletune.core.errors import InputError

commands = typer.Typer()
group = typer.Typer(help="Select, validate, scaffold and generate puzzles.", no_args_is_help=True)
commands.add_typer(group, name="puzzles")

_OWN_PUZZLES = Path("my-puzzles")


@group.command("list")
@flags.with_flags(*flags.CONFIG, *flags.SELECTION)
def list_puzzles(
    *,
    long: Annotated[bool, typer.Option("--long", "-l", help="Add family and difficulty.")] = False,
    as_json: flags.Json = False,
    **settings: Any,
) -> None:
    """Print the names of the selected tasks.

    --tasks-from, --train and --test read such a list.
    """
    from puzzletune.config.settings import load_settings
    from puzzletune.tasks.listing import describe
    from puzzletune.tasks.select import select_tasks

    tasks = select_tasks(load_settings(**settings).selection)
    if as_json:
        typer.echo(json.dumps([{"name": task.name} | describe(task) for task in tasks], indent=2))
        return
    width = max(len(task.name) for task in tasks)
    for task in tasks:
        facts = filter(None, (task.family, task.difficulty, "image" if task.images else None))
        # The details are a comment, so the long form is a name list too.
        line = f"{task.name:{width}}  # {', '.join(facts) or task.kind}" if long else task.name
        typer.echo(printable(line))


@group.command()
@flags.with_flags(*flags.CONFIG, *flags.named("puzzles"))
def check(**settings: Any) -> None:
    """Check every task, suitable or not.

    Finds missing files, bad keys, and answers that are given away.
    """
    from puzzletune.config.settings import load_settings
    from puzzletune.tasks.check import check_tasks

    findings = check_tasks(load_settings(**settings).selection.root)
    for warning in findings.warnings:
        warn(warning)
    if findings.problems:
        raise InputError("\n".join(findings.problems))
    show(f"Checked {findings.checked}: no problems.")


@group.command()
def new(
    name: Annotated[str, typer.Argument(metavar="NAME", help="The new folder's name.")],
    puzzles: Annotated[Path, typer.Option(metavar="DIR", help="Where to put it.")] = _OWN_PUZZLES,
) -> None:
    """Start a puzzle folder for you to fill in."""
    from puzzletune.tasks.puzzle.scaffold import new_puzzle

    show(str(new_puzzle(puzzles, name)))
    say(f"Fill in PUZZLE.md and meta.yaml, then run: puzzletune puzzles check --puzzles {puzzles}")


@group.command()
def generate(
    family: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Repeat for more. [all]")
    ] = None,
    difficulty: Annotated[
        list[str] | None, typer.Option(metavar="easy|medium|hard", help="Repeat for more. [all]")
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=100_000, help="In all. [one for each family and difficulty]"
        ),
    ] = None,
    seed: Annotated[int | None, typer.Option(metavar="N", help="[random, and printed]")] = None,
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to add them.")] = _OWN_PUZZLES,
) -> None:
    """Write new puzzles from the bundled families; print their names."""
    from puzzletune.tasks.families import generate as generator

    seed = secrets.randbits(48) if seed is None else seed
    say(f"Seed: {seed}")
    written = generator.generate(out, family or [], difficulty or [], count, seed)
    for puzzle in written:
        typer.echo(puzzle.name)
    say(f"Wrote {len(written)} to {out}. Use them with --puzzles {out}")
