"""The settings of an arm's agent."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from puzzletune.core.bundled import bundled
from puzzletune.core.plugins import plugin_name
from puzzletune.core.settings import Lower, Money, Names, Positive, Strict, setting


class AgentSettings(Strict):
    """The agent, its prompt and its limits. An entry of `arms` may override any of these."""

    prompt: Path = setting(
        bundled("configs/prompts/baseline.md"),
        "The task prompt. Other kinds of task than puzzles have a default of their own.",
        flag="FILE",
    )
    agent: Annotated[str, BeforeValidator(plugin_name)] = setting(
        "mini-swe-agent",
        "The agent.",
        flag="mini-swe-agent|direct|claude-code|command|module:Class",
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
        {}, "Files to seed: {path in the workspace: file or folder to copy there}."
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
        None, "A command-line agent's program or folder, shown in /opt/agent.", flag="PATH"
    )
    journal: str | None = setting(
        None, "The file or folder in the workspace where the agent should keep a journal."
    )
    jarvis: bool = setting(False, "Seed the workspace from `jarvis_checkout`.")
    jarvis_checkout: Path | None = setting(
        None, "A checkout of epicrunze/JaRVIS, for --condition jarvis-prompted.", flag="DIR"
    )
