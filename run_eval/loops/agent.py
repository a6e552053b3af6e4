"""A loop as one more kind of agent, and the arm that carries it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from run_eval.agents.base import Agent, AgentRun, MiniAgent
from run_eval.arms import PROMPT, Arm, digest, load_arms, read_prompt
from run_eval.console import warn
from run_eval.errors import InputError
from run_eval.loops.lint import lint
from run_eval.loops.loopfile import MOCK, AgentEntry, Loopfile, read_loopfile
from run_eval.loops.prompts import role_prompts
from run_eval.loops.record import Mode
from run_eval.models.spec import ModelSpec
from run_eval.settings import Settings, find_config, load_settings

if TYPE_CHECKING:
    from run_eval.models.client import Session
    from run_eval.sandbox.base import Sandbox
    from run_eval.tasks.base import Task

_CONNECTION_KEYS = ("model", "api_base", "api_key_env", "prices")


@dataclass(frozen=True, eq=False)
class LoopAgent(Agent):
    loop: Loopfile
    real: Mapping[str, ModelSpec | None]
    """The agents that have a real model. None is the arm's, whose settings a search may tune."""

    @property
    def mode(self) -> Mode:
        """One mock agent is enough to make the whole no result."""
        return "real" if self.loop.used_agents.keys() <= self.real.keys() else "mock"

    def models_by_agent(self, arm: Arm) -> dict[str, ModelSpec]:
        return {name: model or arm.model for name, model in self.real.items()}

    def models(self, arm: Arm) -> Sequence[ModelSpec]:
        return list(self.models_by_agent(arm).values())

    def describe(self) -> dict[str, Any]:
        def behind(name: str, entry: AgentEntry) -> object:
            if name not in self.real:
                return f"mock, script {digest(entry.model_dump(include={'script'}))}"
            model = self.real[name]
            return model.describe() if model else "the arm's model"

        loop = self.loop
        return {
            "agent": "loop",
            "mode": self.mode,
            "loop_goal": loop.goal,
            "loop_agents": {name: behind(name, entry) for name, entry in loop.used_agents.items()},
            "loop_graph": [
                {"id": name, **node.model_dump(exclude={"prompt"}, exclude_defaults=True)}
                for name, node in loop.graph.items()
            ],
            "loop_rails": loop.rails.model_dump(),
            "loop_policy": loop.verdict.policy.model_dump(exclude_none=True) or "all-pass",
            "loop_concurrency": loop.concurrency,
        }

    def run(self, task: "Task", arm: Arm, sandbox: "Sandbox", session: "Session") -> AgentRun:
        from run_eval.loops.engine import LoopRun

        return LoopRun(self, task, arm, sandbox, session).run()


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
    shared_model = entry.get("model") or settings.model
    entry["model"] = shared_model or MOCK
    (arm,) = load_arms(settings.model_copy(update={"arms": [entry]}))
    if not isinstance(arm.agent, MiniAgent):
        raise InputError(f"{path}: a loop's executors are mini-swe-agent. Drop `agent`.")

    real: dict[str, ModelSpec | None] = {}
    for name, agent in loop.used_agents.items():
        if agent.adapter == MOCK:
            real |= {name: None} if shared_model else {}
        elif agent.model or shared_model:
            real[name] = _own_model(agent, arm.model, settings, shares=bool(shared_model))
        else:
            raise InputError(f"{path}: the agent `{name}` has no `model`. Add one, or use --model.")
    looping = LoopAgent(loop, real)
    models = looping.models_by_agent(arm)
    _lint(path, loop, models)

    minutes = loop.rails.max_wall_minutes
    if minutes and minutes * 60 > arm.timeout:
        warn(f"{path}: --timeout {arm.timeout:g} ends a rollout before `max_wall_minutes` does.")
    task_prompt = arm.prompts[PROMPT]
    chosen = task_prompt != read_prompt(load_settings().prompt)
    return replace(
        arm,
        agent=looping,
        model=arm.model if shared_model else next(iter(models.values()), arm.model),
        prompts=role_prompts(loop, task_prompt if chosen else None),
        timeout=min(arm.timeout, minutes * 60) if minutes else arm.timeout,
    )


def _own_model(
    agent: AgentEntry, shared: ModelSpec, settings: Settings, *, shares: bool
) -> ModelSpec | None:
    """The server and the key are shared by the rule for a judge: only within one provider."""
    if not agent.model_fields_set - {"adapter", "script"}:
        return None
    if not shares:  # --api-base with no --model is meant for the models of the loopfile.
        shared = shared.model_copy(update={"name": agent.model})
    as_judge = {f"judge_{key}": getattr(agent, key) for key in _CONNECTION_KEYS}
    model = shared.for_role("judge", settings.model_copy(update=as_judge))
    sampling = {
        "temperature": shared.temperature if agent.temperature is None else agent.temperature,
        "max_tokens": agent.max_tokens or shared.max_tokens,
        "options": shared.options if model.name == shared.name else {},
        "vision": shared.vision,
    }
    return model.model_copy(update=sampling)


def _lint(path: Path, loop: Loopfile, models: Mapping[str, ModelSpec]) -> None:
    findings = lint(loop, {name: model.name for name, model in models.items()})
    if errors := [finding for finding in findings if finding.blocks]:
        raise InputError("\n".join(f"{path}: {error}" for error in errors))
    for finding in findings:
        warn(f"{path}: {finding}")
