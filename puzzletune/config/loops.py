"""Makes the arm that runs a loopfile."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from puzzletune.agents.command.agent import CommandAgent
from puzzletune.agents.command.harness import Harness
from puzzletune.agents.loop.agent import LoopAgent
from puzzletune.agents.loop.lint import lint
from puzzletune.agents.loop.loopfile import (
    CLAUDE_CODE,
    COMMAND_LINES,
    LITELLM,
    MOCK,
    AgentEntry,
    Loopfile,
    read_loopfile,
)
from puzzletune.agents.loop.prompts import role_prompts
from puzzletune.agents.mini.agent import MiniAgent
from puzzletune.agents.settings import AgentSettings
from puzzletune.config.arms import check_program_search, load_arms
from puzzletune.config.registry import HARNESSES
from puzzletune.config.schema import Settings
from puzzletune.config.settings import load_settings
from puzzletune.core.arm import Agent, Arm
from puzzletune.core.model import Connection, ModelSpec
from puzzletune.errors import InputError
from puzzletune.files.bundled import find_config
from puzzletune.prompts.reading import PROMPT, read_prompt
from puzzletune.text.console import warn

_CLAUDE_ALIASES = ("sonnet", "opus", "haiku", "opusplan", "default")
"""Claude Code resolves these itself, but the relay must name the model that it pins."""
_MODEL_KEYS = {"model", "api_base", "api_key_env", "prices", "temperature", "max_tokens"}


def arms_to_optimize(settings: Settings) -> list[Arm]:
    loop = settings.search.loop
    arms = [load_loop_arm(loop, settings)] if loop else load_arms(settings)
    check_program_search(settings)
    return arms


def load_loop_arm(
    path: Path | str,
    settings: Settings,
    own: Mapping[str, Any] | None = None,
    prompts: Path | None = None,
) -> Arm:
    """Read and lint a loopfile. The settings' model and agent stand in for mocks and programs.

    `own` is an entry as in the config's `arms`, and `prompts` replaces the loopfile's own key.
    """
    path = find_config(Path(path))
    loop = read_loopfile(path)
    loop = loop.model_copy(update={"prompts": prompts or loop.prompts})
    entry = {"name": "baseline", **(own or {})}
    shared_model = entry.get("model") or settings.arm.model
    entry["model"] = shared_model or MOCK
    (arm,) = load_arms(settings.replace(arms=[entry]))
    looping = _cast(path, loop, arm, shares=bool(shared_model))
    models = looping.models_by_agent(arm)
    _lint(path, loop, models)
    looping = replace(looping, loop=loop.without_gates())

    minutes = loop.rails.max_wall_minutes
    if minutes and minutes * 60 > arm.timeout:
        warn(f"{path}: --timeout {arm.timeout:g} ends a rollout before `max_wall_minutes` does.")
    task_prompt = arm.prompts[PROMPT]
    chosen = task_prompt != read_prompt(load_settings().arm.prompt)
    return replace(
        arm,
        agent=looping,
        model=arm.model if shared_model else next(iter(models.values()), arm.model),
        prompts=role_prompts(loop, task_prompt if chosen else None),
        timeout=min(arm.timeout, minutes * 60) if minutes else arm.timeout,
    )


def _cast(path: Path, loop: Loopfile, arm: Arm, *, shares: bool) -> LoopAgent:
    """Decides what stands behind each agent. `shares` says that the arm has a real model."""
    real: dict[str, ModelSpec | None] = {}
    programs: dict[str, CommandAgent] = {}
    absent = []
    stand_in = _stand_in(path, arm.agent)
    for name, agent in loop.used_agents.items():
        if program := _own_program(path, name, agent):
            programs[name] = program
        elif agent.adapter != LITELLM and shares and stand_in:
            programs[name] = stand_in
        if program or agent.adapter == LITELLM:
            agent = _with_full_name(path, name, agent)
            if not (agent.model or shares):
                raise InputError(
                    f"{path}: the agent `{name}` has no `model`. Add one, or use --model."
                )
            real[name] = _own_model(agent, arm.model, shares=shares)
            continue
        real |= {name: None} if shares else {}
        if agent.adapter != MOCK:
            absent.append(f"`{name}` ({', '.join(filter(None, (agent.adapter, agent.model)))})")
    if absent and not shares:
        raise InputError(
            f"{path}: no program is given for {', '.join(absent)}. Pass --model to stand in, or "
            "give the agent an `agent_path` and, unless its adapter is one of "
            f"{', '.join(HARNESSES)}, an `agent_command`."
        )
    kind = arm.agent.describe()["agent"]
    if absent:
        warn(f"{path}: {arm.model.name} in {kind} stands in for {', '.join(absent)}.")
    if stand_in and stand_in not in programs.values():
        raise InputError(
            f"{path}: --agent {kind} would run nothing. With --model, it takes the place of mock "
            "agents and of command-line adapters that are given no program. Drop `agent`."
        )
    return LoopAgent(loop, real, programs=_placed(programs))


def _stand_in(path: Path, agent: Agent) -> CommandAgent | None:
    """The program that `--agent` offers to a loop. Without one, executors are mini-swe-agent."""
    if isinstance(agent, CommandAgent):
        return agent
    if not isinstance(agent, MiniAgent):
        raise InputError(
            f"{path}: a loop's agents are mini-swe-agent or command-line agents. Drop `agent`."
        )
    return None


def _own_program(path: Path, name: str, agent: AgentEntry) -> CommandAgent | None:
    if agent.adapter not in COMMAND_LINES or not (agent.agent_path or agent.agent_command):
        return None
    where = f"{path}, agent `{name}`"
    harness = _harness_of(agent)
    if not (harness or agent.agent_command):
        raise InputError(f"{where}: add `agent_command`, which gets the prompt on stdin.")
    if agent.agent_path and not agent.agent_path.exists():
        raise InputError(f"{where}: there is no {agent.agent_path}. Check `agent_path`.")
    make = harness.agent if harness else CommandAgent.of
    return make(AgentSettings(agent_path=agent.agent_path, agent_command=agent.agent_command))


def _harness_of(agent: AgentEntry) -> Harness | None:
    """The agent's harness. With the user's own command, only claude-code still has one."""
    is_plain = agent.agent_command and agent.adapter != CLAUDE_CODE
    return None if is_plain else HARNESSES.get(agent.adapter)


def _placed(programs: Mapping[str, CommandAgent]) -> dict[str, CommandAgent]:
    """Gives each program its place in the sandbox. The first has that of a lone one."""
    sources = list(dict.fromkeys(each.program for each in programs.values() if each.program))
    return {
        name: replace(each, place=f"{each.place}-{sources.index(each.program) + 1}")
        if each.program and each.program != sources[0]
        else each
        for name, each in programs.items()
    }


def _with_full_name(path: Path, name: str, agent: AgentEntry) -> AgentEntry:
    if not (agent.model and (harness := _harness_of(agent))):
        return agent
    if agent.model.lower() in _CLAUDE_ALIASES:
        raise InputError(
            f"{path}, agent `{name}`: `{agent.model}` is an alias, whose model changes over time. "
            "Write the full name, such as claude-sonnet-4-6, or drop `model` and use --model."
        )
    return agent.model_copy(update={"model": harness.full_name(agent.model)})


def _own_model(agent: AgentEntry, shared: ModelSpec, *, shares: bool) -> ModelSpec | None:
    """The agent's own model. As a judge does, it shares server and key only within a provider."""
    if not agent.model_fields_set & _MODEL_KEYS:
        return None
    if not shares:  # --api-base with no --model is meant for the models of the loopfile.
        shared = shared.model_copy(update={"name": agent.model})
    model = shared.for_role(
        Connection(agent.model, agent.api_base, agent.api_key_env, agent.prices)
    )
    sampling = {
        "temperature": shared.temperature if agent.temperature is None else agent.temperature,
        "max_tokens": agent.max_tokens or shared.max_tokens,
        "vision": shared.vision,
    }
    return model.model_copy(update=sampling)


def _lint(path: Path, loop: Loopfile, models: Mapping[str, ModelSpec]) -> None:
    findings = lint(loop, {name: model.name for name, model in models.items()})
    if errors := [finding for finding in findings if finding.blocks]:
        raise InputError("\n".join(f"{path}: {error}" for error in errors))
    for finding in findings:
        warn(f"{path}: {finding}")
