"""The commands that select, validate, scaffold, generate and mine tasks."""

import json
import secrets
from pathlib import Path
from typing import Annotated, Any

import typer

from puzzletune.cli import flags
from puzzletune.errors import InputError
from puzzletune.text.console import printable, say, show, warn

commands = typer.Typer()
group = typer.Typer(
    help="Select, validate, scaffold, generate and mine tasks.", no_args_is_help=True
)
commands.add_typer(group, name="puzzles")

_OWN_PUZZLES = Path("my-puzzles")
_MINED = Path("my-tasks")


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
    lines = []
    for task in tasks:
        facts = filter(None, (task.family, task.difficulty, "image" if task.images else None))
        # The details are a comment, so the long form is a name list too.
        line = f"{task.name:{width}}  # {', '.join(facts) or task.kind}" if long else task.name
        lines.append(printable(line))
    typer.echo("\n".join(lines))


@group.command()
@flags.with_flags(
    *flags.CONFIG,
    *flags.named("puzzles", "columns", "scorer", "rubric"),
    *flags.named("task", "allow_network", "allow_env", "grading_network", "image"),
    *flags.named("reward"),
)
def check(**settings: Any) -> None:
    """Check every task, even those that do not run by default.

    Finds missing files, bad answer keys, and answers that are given away. A Harbor task must score
    1 with its own solution and 0 with none.
    """
    from puzzletune.config.settings import load_settings
    from puzzletune.tasks.check import check_tasks, try_tasks

    chosen = load_settings(**settings)
    findings = check_tasks(chosen.selection)
    if findings.to_try:
        from puzzletune.sandbox.standalone import Containers

        try_tasks(findings, Containers(chosen.sandboxes).open, chosen.grading.grading_network)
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
        list[str] | None,
        typer.Option(metavar="easy|medium|hard|expert", help="Repeat for more. [all but expert]"),
    ] = None,
    count: Annotated[
        int | None,
        typer.Option(
            metavar="N", min=1, max=100_000, help="The total. [one for each family and difficulty]"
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


@group.command()
@flags.with_flags(
    *flags.CONFIG,
    *flags.named("image", "model", "api_base", "max_cost"),
    flags.flag(
        "test_command",
        str,
        "COMMAND",
        "{tests} is the commit's test files. [python3 -m pytest {tests}]",
    ),
    flags.flag("suite_command", str, "COMMAND", "Runs all tests. [--test-command with no files]"),
    flags.flag(
        "setup", str, "COMMAND", "Installs the project in its image. [for pytest, pip install -e .]"
    ),
    flags.flag(
        "base_image", str, "NAME", "An image with your tools. [Debian, git, Python, pytest]"
    ),
    flags.flag("max_lines", int, "N", "The largest change to code that makes a task. [400]"),
    flags.flag(
        "repeats", int, "N", "Test runs (2 or more) before and after a change; all must agree. [3]"
    ),
    flags.flag("test_timeout", float, "SECONDS", "The limit for one run of the tests. [300]"),
)
def mine(
    repository: Annotated[str, typer.Argument(metavar="REPO", help="A git folder or address.")],
    count: Annotated[int, typer.Option(metavar="N", min=1, help="Stop at this many tasks.")] = 30,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The same one resumes.")] = _MINED,
    **settings: Any,
) -> None:
    """Write Harbor tasks from a git history; print their names.

    A commit makes a task if its tests fail before its change and pass after it. With --model,
    that model writes each statement and checks it against the tests.
    """
    from puzzletune.config.settings import load_settings
    from puzzletune.core.settings import validated
    from puzzletune.tasks.mining import miner
    from puzzletune.tasks.mining.drops import DROPPED
    from puzzletune.tasks.mining.settings import MiningSettings
    from puzzletune.text.wording import dollars

    own = {key: settings.pop(key) for key in MiningSettings.model_fields if key in settings}
    options = validated(MiningSettings, own, None)
    chosen = load_settings(**settings)
    model = chosen.arm.spec() if "model" in settings else None
    mined = miner.mine(repository, out, count, options, chosen.sandboxes, model, chosen.job)
    for name in mined.tasks:
        typer.echo(name)
    if mined.dropped:
        say(f"Commits dropped ({out / DROPPED} names each):")
    for reason, number in mined.dropped.most_common():
        say(f"{number:7,}  {reason}")
    if not mined.tasks:
        raise InputError(
            f"None of the {mined.commits:,} commits makes a task. See the reasons above."
        )
    if mined.gave_up:
        warn(mined.gave_up)
    elif len(mined.tasks) < count:
        say(f"All {mined.commits:,} commits have been looked at.")
    if mined.unchecked:
        warn(
            f"No model has checked {mined.unchecked} of the statements, so their tests may demand "
            "more than they say. Read them, or mine into a new --out with --model."
        )
    if model:
        say(f"Cost of the statements: {dollars(mined.cost_usd)}.")
    say(f"Tasks in {out}: {len(mined.tasks)}. Use them with --puzzles {out}")
