"""The settings of an arm's agent."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, InstanceOf, PlainSerializer, PlainValidator

from puzzletune.core.arm import Agent
from puzzletune.core.settings import FROM_PYTHON, Lower, Money, Names, Positive, Strict, setting
from puzzletune.files.bundled import bundled
from puzzletune.plugins import plugin_name
from puzzletune.prompts.reading import file_or_text


def _stored(value: Any) -> Any:
    return value if value is None or isinstance(value, str) else FROM_PYTHON


def _file(source: Path | str) -> str:
    """A text itself is stored with its arm, where a report can redact it."""
    return FROM_PYTHON if isinstance(source, str) else str(source)


def _text_sources(texts: dict[str, str | Path]) -> dict[str, str]:
    return {name: _file(text) for name, text in texts.items()}


_Named = PlainSerializer(_stored)


class AgentSettings(Strict):
    """The agent, its prompt and its limits. An entry of `arms` may override any of these."""

    prompt: Annotated[Path | str, PlainValidator(file_or_text), PlainSerializer(_file)] = setting(
        bundled("configs/prompts/baseline.md"),
        "The task prompt: a file, or in Python its text. Each kind of task has its default.",
        flag="FILE",
    )
    agent: Annotated[str | InstanceOf[Agent], BeforeValidator(plugin_name), _Named] = setting(
        "mini-swe-agent",
        "The agent.",
        flag="mini-swe-agent|direct|claude-code|codex|opencode|gemini|command|module:Class",
    )
    program: Annotated[str | Callable[..., Any] | None, _Named] = setting(
        None,
        "Your own function or dspy.Module, as the agent. It runs on this machine, unsandboxed.",
        flag="FILE.py:NAME",
    )
    texts: Annotated[dict[str, str | Path], PlainSerializer(_text_sources)] = setting(
        {}, "The texts that `program` gets, by name. In Python, a Path stands for a file's text."
    )
    actions: Annotated[Literal["auto", "tools", "text", "python"], Lower] = setting(
        "auto",
        "How the model asks for a command: a tool call, a bash block or a Python block.",
        flag="auto|tools|text|python",
    )
    timeout: Positive = setting(1800.0, "The limit for one rollout.", flag="SECONDS")
    command_timeout: Positive = setting(300.0, "The limit for one command.", flag="SECONDS")
    step_limit: Annotated[int, Field(ge=0)] = setting(
        100, "Model replies in one rollout; 0 is no limit.", flag="N"
    )
    rollout_cost_limit: Money | None = setting(
        None, "The spend at which one rollout ends.", flag="USD"
    )
    env: dict[str, str] = setting({}, "Environment variables in the sandbox.")
    files: dict[str, Path] = setting(
        {}, "Files for the agent: {path in the workspace: file or folder to copy there}."
    )
    instructions: Names = setting(
        [],
        "A file or folder for the agent to follow, such as AGENTS.md; repeat for more.",
        flag="PATH",
    )
    agent_command: str | None = setting(
        None,
        "For --agent command: the shell command, which gets the prompt on stdin.",
        flag="COMMAND",
    )
    agent_path: Path | None = setting(
        None, "A command-line agent's program, or the folder that it is installed in.", flag="PATH"
    )
    journal: str | None = setting(
        None, "The file or folder in the workspace where the agent should keep a journal."
    )
    jarvis: bool = setting(False, "Copy JaRVIS's files from `jarvis_checkout` to the workspace.")
    jarvis_checkout: Path | None = setting(
        None, "A checkout of epicrunze/JaRVIS, for --condition jarvis-prompted.", flag="DIR"
    )
