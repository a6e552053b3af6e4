"""An arm is one way to try a task: an agent, a model, a prompt and seeded files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Literal

from puzzletune.core.digest import digest
from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.plugins import reference_to
from puzzletune.core.prompts import Prompts
from puzzletune.core.records import Ending
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task


@dataclass(frozen=True)
class Arm:
    """Holds its files' content and no host path, so that it can be tried anywhere."""

    name: str
    agent: "Agent"
    model: ModelSpec
    prompts: Prompts
    """The texts that a search may change, by name."""
    actions: str
    timeout: float
    command_timeout: float
    step_limit: int
    rollout_cost_limit: float | None
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    journal: str | None = None
    """Where in the workspace the prompt asks for a journal."""

    def describe(self) -> dict[str, Any]:
        """All that can change a rollout's result. Rollouts are reused only while it is equal.

        Its hash names ungraded work, so write a new key only if it is not at its default.
        """
        return {
            **self.model.describe(),
            **self.agent.describe(),
            "prompts": dict(self.prompts),
            "actions": self.actions,
            "timeout": self.timeout,
            "command_timeout": self.command_timeout,
            "step_limit": self.step_limit,
            "rollout_cost_limit": self.rollout_cost_limit,
            "env": {name: digest(value) for name, value in self.env.items()},
            "files": {path: digest(content) for path, content in self.files.items()},
        }


@dataclass(frozen=True)
class AgentRun:
    ended: Ending = "submitted"
    steps: int = 0
    """How many model replies it took."""
    trajectory: dict[str, Any] = field(default_factory=dict)
    """In mini-swe-agent's format. Reports and reflection read the steps out of it."""
    details: dict[str, Any] = field(default_factory=dict)


class Agent(ABC):
    """What works on a task. A class of your own is made with no arguments, and needs only `run`.

    One agent serves many rollouts at once, so it must keep no state of any of them.
    """

    @abstractmethod
    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        """Work in `sandbox`, which holds the task's files, and call models through `session`."""

    def describe(self) -> dict[str, Any]:
        """All that can change a result. `"mode": "mock"` marks an agent with no real model."""
        return {"agent": reference_to(type(self))}

    @property
    def resumes_by(self) -> Literal["replay", "continuing", "restart"]:
        """How a stopped rollout goes on. In each case `run` is called again.

        `replay`: the calls that it made before, of the model and the sandbox, give what they gave.
        `continuing`: the sandbox has its files back, and the agent finds its conversation there.
        `restart`: the sandbox is new, and only the model's replies are kept.
        """
        return "replay"

    def models(self, arm: Arm) -> Sequence[ModelSpec]:
        """The models to check before anything is spent."""
        return [arm.model]

    def prepare(self, arm: Arm, session: Session) -> AbstractContextManager[dict[str, Any]]:
        """Sets up what must outlive the sandbox, and gives the changes to its SandboxSpec."""
        return nullcontext({"env": arm.env})
