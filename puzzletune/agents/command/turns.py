"""Lets a program run several times in one sandbox, each time with a relay of its own."""

import json
from collections.abc import Callable
from dataclasses import replace
from typing import Protocol, runtime_checkable

from puzzletune.agents.command.relay import Relay
from puzzletune.core.arm import AgentRun, Arm
from puzzletune.core.model import Session
from puzzletune.core.sandbox import Sandbox
from puzzletune.models.client import MeteredSession

LEAST_BUDGET = 1e-9
"""A limit of zero would be no limit."""


@runtime_checkable
class TakesTurns(Protocol):
    def turn(self, work: Callable[[Sandbox, MeteredSession], str], *, continues: bool) -> str: ...


def run_as_turn(
    run: Callable[[Arm, Sandbox, Session], AgentRun],
    arm: Arm,
    sandbox: Sandbox,
    session: Session,
    *,
    continues: bool,
) -> AgentRun:
    """A turn that is over is not run again when the rollout resumes."""
    assert isinstance(sandbox, TakesTurns)
    assert isinstance(session, MeteredSession)
    assert isinstance(session.models, Relay)
    server = session.models.server
    if limit := arm.rollout_cost_limit:
        arm = replace(arm, rollout_cost_limit=max(limit - session.spend.known_usd, LEAST_BUDGET))

    def work(real: Sandbox, part: MeteredSession) -> str:
        assert server
        relay = server.relay = Relay(arm, part)
        try:
            return json.dumps(vars(run(arm, real, part)))
        finally:
            relay.closed.set()

    return AgentRun(**json.loads(sandbox.turn(work, continues=continues)))
