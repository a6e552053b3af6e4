"""The flags that set a key of the config, in groups that commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

Command = Callable[..., None]

Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Results folder; the same one resumes. [runs/<time>]"),
]
Json = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
Verbose = Annotated[bool, typer.Option("--verbose", "-v", help="Say why each rollout scored.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Say what the job would take, and stop.")]


def flag(key: str, kind: Any, metavar: str | None, text: str, *names: str) -> inspect.Parameter:
    """Its default is None, so that the config's value stands unless the flag is given."""
    option = typer.Option(*names, metavar=metavar, help=text, show_default=False)
    return inspect.Parameter(
        key, inspect.Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[kind | None, option]
    )


CONFIG = [flag("config", Path, "FILE", "YAML settings, over configs/default.yaml.")]
SELECTION = [
    flag("puzzles", Path, "DIR", "Folder of task folders. [the bundled puzzles]"),
    flag("task", list[str], "NAME", "Only this task; repeat for more."),
    flag("tasks_from", Path, "FILE", "Only the tasks named in this file, one a line."),
    flag("family", list[str], "NAME", "Only this family; repeat for more."),
    flag("difficulty", list[str], "LEVEL", "Only this difficulty; repeat for more."),
    flag("easy", bool, None, "Easy tasks; for repositories, up to 50 tests.", "--easy"),
    flag("medium", bool, None, "Medium tasks; for repositories, 51 to 299 tests.", "--medium"),
    flag("hard", bool, None, "Hard tasks; for repositories, 300 tests or more.", "--hard"),
    flag("images", bool, None, "Only puzzles with, or without, images."),
    flag("include_unsuitable", bool, None, "Ignore llm_suitability.json.", "--include-unsuitable"),
    flag("sample", int, "N", "A random choice of N tasks."),
    flag("smoke", bool, None, "One small task, one run per arm.", "--smoke"),
    flag("seed", int, "N", "Seeds the sample, the split and the search. [0]"),
]
MODEL = [
    flag("model", str, "NAME", "A LiteLLM model, or local/<hub name, folder or GGUF file>."),
    flag("api_base", str, "URL", "Address of an OpenAI-compatible server."),
    flag("vision", bool, None, "Whether the model sees images. [ask LiteLLM]"),
    flag("actions", str, "auto|tools|text|python", "How the model asks for a command."),
]
AGENT = [
    flag("prompt", Path, "FILE", "The task prompt. [configs/prompts/baseline.md]"),
    flag("timeout", float, "SECONDS", "Limit for one rollout. [1800]"),
    flag("command_timeout", float, "SECONDS", "Limit for one command. [300]"),
    flag("step_limit", int, "N", "Model replies in one rollout; 0 is no limit. [100]"),
    flag("rollout_cost_limit", float, "USD", "Spend at which one rollout ends."),
    flag("condition", list[str], "NAME", "An arm: baseline, journaling or a YAML file; repeat."),
    flag("agent", str, "mini-swe-agent|claude-code|command", "The agent. [mini-swe-agent]"),
    flag("agent_command", str, "COMMAND", "For --agent command; the prompt is on its stdin."),
    flag("agent_path", Path, "PATH", "A command-line agent's program or folder."),
    flag("jarvis_checkout", Path, "DIR", "JaRVIS, for --condition jarvis-prompted."),
]
SANDBOX = [
    flag("sandbox", str, "auto|docker|namespace", "Where commands run. [auto]"),
    flag("image", str, "NAME", "A Docker image of your own."),
]
GRADING = [flag("grading_network", bool, None, "Let a repository's tests use the network. [off]")]
JOB = [
    flag("parallel", int, "N", "Rollouts at once. [1]"),
    flag("max_cost", float, "USD", "Cap on the whole job, across resumes."),
]
RUNS = [flag("runs", int, "N", "Rollouts per task and arm. [1]")]
CLUSTER = [flag("ray", str, "ADDRESS", "Put the sandboxes on this Ray cluster.")]
SEARCH = [
    flag("loop", Path, "FILE", "Evolve the role prompts of this loopfile."),
    flag("strategy", str, "racing|stock|optuna", "How to search. [racing]"),
    flag("max_rollouts", int, "N", "Ceiling for the search; the test is extra. [200]"),
    flag("test_runs", int, "N", "Rollouts per test task and prompt. [3]"),
    flag("test_fraction", float, "F", "Share of the tasks to hold out. [0.4]"),
    flag("train", Path, "FILE", "Names of the training tasks."),
    flag("test", Path, "FILE", "Names of the test tasks."),
    flag("split_by_family", bool, None, "Keep each family on one side.", "--split-by-family"),
    flag("reflection_model", str, "NAME", "The model that proposes prompts. [--model]"),
    flag("reflection_api_base", str, "URL", "Its server."),
]
JUDGE = [
    flag("judge", bool, None, "Have a model judge the work too; never part of a pass rate."),
    flag("judge_model", str, "NAME", "The judge. [--model]"),
    flag("judge_api_base", str, "URL", "Its server."),
]
SHARED = [*CONFIG, *SELECTION, *MODEL, *AGENT, *SANDBOX, *GRADING, *JOB, *CLUSTER, *JUDGE]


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
