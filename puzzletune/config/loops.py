"""Makes the arm that runs a loopfile."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from puzzletune.agents.loop.agent import LoopAgent
from puzzletune.agents.loop.lint import lint
from puzzletune.agents.loop.loopfile import MOCK, AgentEntry, Loopfile, read_loopfile
from puzzletune.agents.loop.prompts import role_prompts
from puzzletune.agents.mini.agent import MiniAgent
from puzzletune.config.arms import load_arms
from puzzletune.config.schema import Settings
from puzzletune.config.settings import load_settings
from puzzletune.core.arm import Arm
from puzzletune.core.bundled import find_config
from puzzletune.core.console import warn
from puzzletune.core.errors import InputError
from puzzletune.core.model import Connection, ModelSpec
from puzzletune.core.prompts import PROMPT, read_prompt


def arms_to_optimize(settings: Settings) -> list[Arm]:
    loop = settings.search.loop
    return [load_loop_arm(loop, settings)] if loop else load_arms(settings)


def load_loop_arm(
    path: Path | str,
    settings: Settings,
    own: Mapping[str, Any] | None = None,
    prompts: Path | None = None,
) -> Arm:
    """Read and lint a loopfile. A model in the settings takes the place of every mock agent.

    `own` is an entry as in the config's `arms`, and `prompts` replaces the loopfile's own key.
    """
    path = find_config(Path(path))
    loop = read_loopfile(path)
    loop = loop.model_copy(update={"prompts": prompts or loop.prompts})
    entry = {"name": "baseline", **(own or {})}
    shared_model = entry.get("model") or settings.arm.model
    entry["model"] = shared_model or MOCK
    (arm,) = load_arms(settings.replace(arms=[entry]))
    if not isinstance(arm.agent, MiniAgent):
        raise InputError(f"{path}: a loop's executors are mini-swe-agent. Drop `agent`.")

    real: dict[str, ModelSpec | None] = {}
    for name, agent in loop.used_agents.items():
        if agent.adapter == MOCK:
            real |= {name: None} if shared_model else {}
        elif agent.model or shared_model:
            real[name] = _own_model(agent, arm.model, shares=bool(shared_model))
        else:
            raise InputError(f"{path}: the agent `{name}` has no `model`. Add one, or use --model.")
    looping = LoopAgent(loop, real)
    models = looping.models_by_agent(arm)
    _lint(path, loop, models)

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


def _own_model(agent: AgentEntry, shared: ModelSpec, *, shares: bool) -> ModelSpec | None:
    """The server and the key are shared by the rule for a judge: only within one provider."""
    if not agent.model_fields_set - {"adapter", "script"}:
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
