"""What a loop did in one rollout, as stored under `agent_details.loop` in `grade.json`."""

from typing import Literal

from puzzletune.core.records import Stored
from puzzletune.store.rollout import Rollout

DETAILS_KEY = "loop"

Role = Literal["planner", "executor", "critic", "judge", "synthesizer", "tester"]
Mode = Literal["mock", "real"]


class Verdict(Stored):
    passed: bool
    evidence: str = ""
    score: float | None = None


class Turn(Stored):
    """One node's part in one iteration. The first planning is iteration 0."""

    iteration: int
    node: str
    role: Role
    cost_usd: float | None
    cached: bool = False
    verdict: Verdict | None = None


class LoopRecord(Stored):
    mode: Mode
    status: Literal["verified", "halted"]
    reason: str
    iterations: int
    """How many were begun."""
    replans: int
    cost_usd: float | None
    """The cost, if known, with the scripted costs of mock agents, which are in no ledger."""
    turns: tuple[Turn, ...]

    @classmethod
    def of(cls, rollout: Rollout) -> "LoopRecord | None":
        details = rollout.agent_details.get(DETAILS_KEY)
        return cls.model_validate(details) if details else None

    @property
    def verified(self) -> bool:
        return self.status == "verified"
