"""Finds an agent by the name that the user gave: bundled, or a plug-in."""

from collections.abc import Callable

from puzzletune.agents.command.agent import CommandAgent
from puzzletune.agents.command.claude_code import ClaudeCode
from puzzletune.agents.direct import DIRECT, DirectAgent
from puzzletune.agents.mini.agent import MiniAgent
from puzzletune.agents.settings import AgentSettings
from puzzletune.core.arm import Agent
from puzzletune.core.plugins import load_plugin

_AGENTS: dict[str, Callable[[AgentSettings], Agent]] = {
    "mini-swe-agent": lambda settings: MiniAgent(),
    DIRECT: lambda settings: DirectAgent(),
    "claude-code": ClaudeCode.of,
    "command": CommandAgent.of,
}


def make_agent(settings: AgentSettings) -> Agent:
    if settings.agent in _AGENTS:
        return _AGENTS[settings.agent](settings)
    return load_plugin("agents", settings.agent, Agent, "--agent", _AGENTS)()  # type: ignore[type-abstract]
