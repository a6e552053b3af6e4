"""mini-swe-agent as an Agent."""

from dataclasses import dataclass
from typing import Any

from puzzletune.core.arm import Agent, AgentRun, Arm
from puzzletune.core.model import Session
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task


@dataclass(frozen=True)
class MiniAgent(Agent):
    metered = True

    def describe(self) -> dict[str, Any]:
        return {"agent": "mini-swe-agent"}

    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        from puzzletune.agents.mini.loop import run_mini  # Slow to import.

        return run_mini(task, arm, sandbox, session)
