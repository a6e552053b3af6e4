"""A loop as one more kind of agent."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from puzzletune.agents.command.agent import CommandAgent
from puzzletune.agents.loop.loopfile import AgentEntry, Loopfile
from puzzletune.agents.loop.record import Mode
from puzzletune.core.arm import Agent, AgentRun, Arm
from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task
from puzzletune.text.digest import digest


@dataclass(frozen=True, eq=False)
class LoopAgent(Agent):
    metered = True

    loop: Loopfile
    real: Mapping[str, ModelSpec | None]
    """The agents that have a real model. None is the arm's, whose settings a search may tune."""
    goal_only: bool = False
    """The loop's own goal is the whole task, so no agent is told the task's statement."""
    programs: Mapping[str, CommandAgent] = field(default_factory=dict)
    """The program of each `real` agent that is a command-line agent."""

    @property
    def mode(self) -> Mode:
        """Whether the loop's results are real. One mock agent is enough to make them none."""
        return "real" if self.loop.used_agents.keys() <= self.real.keys() else "mock"

    def models_by_agent(self, arm: Arm) -> dict[str, ModelSpec]:
        return {name: model or arm.model for name, model in self.real.items()}

    def models(self, arm: Arm) -> Sequence[ModelSpec]:
        return list(self.models_by_agent(arm).values())

    def cost_limit(self, arm: Arm) -> float | None:
        limits = (self.loop.rails.max_cost_usd, arm.rollout_cost_limit)
        return min(filter(None, limits), default=None)

    def on_its_own_goal(self) -> "LoopAgent":
        return replace(self, goal_only=True)

    def describe(self) -> dict[str, Any]:
        def behind(name: str, entry: AgentEntry) -> object:
            if name not in self.real:
                return f"mock, script {digest(entry.model_dump(include={'script'}))}"
            model = self.real[name]
            return model.describe() if model else "the arm's model"

        loop = self.loop
        newer = {
            "loop_guards": loop.guards,
            "loop_programs": {name: program.describe() for name, program in self.programs.items()},
        }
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
            **{key: value for key, value in newer.items() if value},
        }

    @contextmanager
    def prepare(self, arm: Arm, session: Session) -> Iterator[dict[str, Any]]:
        if not self.programs:
            yield {"env": arm.env}
            return
        from puzzletune.agents.command.relay import relay_socket  # Slow to import.

        models = self.models_by_agent(arm)
        with relay_socket(models[name] for name in self.programs) as socket:
            mounts: dict[str, Path] = {}
            for program in self.programs.values():
                mounts |= program.mounts(socket)
            yield {"env": arm.env, "mounts": mounts}

    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        from puzzletune.agents.loop.engine import LoopRun, LoopSetup  # Slow to import.

        setup = LoopSetup(
            self.loop, self.mode, self.models_by_agent(arm), self.goal_only, self.programs
        )
        return LoopRun(setup, task, arm, sandbox, session).run()
