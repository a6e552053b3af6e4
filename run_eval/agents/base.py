"""What the runner needs of any kind of agent."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from run_eval.records import Ending

if TYPE_CHECKING:
    from run_eval.arms import Arm
    from run_eval.models.client import Session
    from run_eval.models.spec import ModelSpec
    from run_eval.sandbox.base import Sandbox
    from run_eval.tasks.base import Task


@dataclass(frozen=True)
class AgentRun:
    ended: Ending
    steps: int
    trajectory: dict[str, Any]
    """In mini-swe-agent's format."""
    details: dict[str, Any] = field(default_factory=dict)


class Agent(ABC):
    """Holds no state of a rollout: one agent serves many at once."""

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """All that can change a result. `"mode": "mock"` marks an agent with no real model."""

    @abstractmethod
    def run(self, task: "Task", arm: "Arm", sandbox: "Sandbox", session: "Session") -> AgentRun: ...

    def models(self, arm: "Arm") -> Sequence["ModelSpec"]:
        """The models to check before anything is spent."""
        return [arm.model]

    def prepare(self, arm: "Arm", session: "Session") -> AbstractContextManager[dict[str, Any]]:
        """Sets up what must outlive the sandbox, and gives the changes to its SandboxSpec."""
        return nullcontext({"env": arm.env})


@dataclass(frozen=True)
class MiniAgent(Agent):
    def describe(self) -> dict[str, Any]:
        return {"agent": "mini-swe-agent"}

    def run(self, task: "Task", arm: "Arm", sandbox: "Sandbox", session: "Session") -> AgentRun:
        from run_eval.agents.mini import run_mini

        return run_mini(task, arm, sandbox, session)
