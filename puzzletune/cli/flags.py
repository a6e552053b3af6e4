"""The flags that set a key of the config, in groups that commands share."""

import functools
import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import typer

from puzzletune.config.reference import default_text
from puzzletune.config.schema import ArmSettings, ConditionSettings, FlatSettings
from puzzletune.config.search import SearchSettings, SplitSettings
from puzzletune.config.settings import SHORT_NAMES
from puzzletune.core.job_settings import GradingSettings, JobSettings
from puzzletune.core.settings import Strict
from puzzletune.models.settings import JudgeSettings, ModelSettings, ReflectionSettings
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.tasks.settings import SelectionSettings

_UNSET = ("null", "false", "[]")

Command = Callable[..., None]

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Results folder; the same one resumes. [runs/<time>]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Say why each rollout scored.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what the job would take, and stop.")]


def flag(key: str, kind: Any, metavar: str | None, text: str, *names: str) -> inspect.Parameter:
    """A command's flag. Its default is None, so the config's value stands unless it is given."""
    option = typer.Option(*names, metavar=metavar, help=text, show_default=False)
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


def of(*groups: type[Strict]) -> list[inspect.Parameter]:
    """The flags that these groups of settings declare."""
    return named(*(key for group in groups for key in group.model_fields))


def named(*keys: str) -> list[inspect.Parameter]:
    found = []
    for key in keys:
        field = FlatSettings.model_fields[key]
        assert isinstance(field.json_schema_extra, dict)
        if metavar := field.json_schema_extra["flag"]:
            shown = f" [{default_text(field)}]" if default_text(field) not in _UNSET else ""
            placeholder = metavar if isinstance(metavar, str) else None
            text = f"{field.description}{shown}"
            names = [f"--{short}" for short, long in SHORT_NAMES.items() if long == key]
            found.append(flag(key, _plain_type(field.annotation), placeholder, text, *names))
    return found


def without(flags: Iterable[inspect.Parameter], *keys: str) -> list[inspect.Parameter]:
    return [each for each in flags if each.name not in keys]


def _plain_type(annotation: Any) -> Any:
    """The type without bounds and choices: the settings check those, and word the message."""
    origin = get_origin(annotation)
    if origin in (Annotated, Union, UnionType):
        return _plain_type(get_args(annotation)[0])
    return str if origin is Literal else annotation


CONFIG = [flag("config", Path, "FILE", "YAML settings, over configs/default.yaml.")]
SELECTION = [
    *of(SelectionSettings),
    flag("easy", bool, None, "Easy tasks; for repositories, up to 50 tests.", "--easy"),
    flag("medium", bool, None, "Medium tasks; for repositories, 51 to 299 tests.", "--medium"),
    flag("hard", bool, None, "Hard tasks; for repositories, 300 tests or more.", "--hard"),
]
MODEL = [*of(ModelSettings), *named("actions")]
SANDBOX = without(of(SandboxSettings), "ray")
JOB = without(of(JobSettings), "runs")
RUNS = named("runs")
SEARCH = of(SearchSettings, SplitSettings, ReflectionSettings)
SHARED = [
    *CONFIG,
    *SELECTION,
    *of(ArmSettings, ConditionSettings, SandboxSettings, GradingSettings, JudgeSettings),
    *JOB,
]


def with_flags(*flags: inspect.Parameter) -> Callable[[Command], Command]:
    """Add flags to a command that takes `**settings`. It gets only those that were given."""

    def decorate(command: Command) -> Command:
        signature = inspect.signature(command)
        own = [p for p in signature.parameters.values() if p.kind is not p.VAR_KEYWORD]
        parameters = sorted([*flags, *own], key=lambda parameter: parameter.kind)
        keys = {parameter.name for parameter in flags}

        @functools.wraps(command)
        def wrapper(**given: Any) -> None:
            command(**{k: v for k, v in given.items() if k not in keys or v not in (None, [])})

        wrapper.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
        wrapper.__annotations__ = {p.name: p.annotation for p in parameters}
        return wrapper

    return decorate
