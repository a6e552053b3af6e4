"""mini-swe-agent's own loop, on our model client and our sandbox."""

from typing import Any

from minisweagent.agents.default import DefaultAgent
from minisweagent.exceptions import InterruptAgentFlow

from puzzletune.agents.brief import Brief
from puzzletune.agents.mini.actions import SUBMIT
from puzzletune.agents.mini.model import MiniModel
from puzzletune.agents.trajectory import exit_fields
from puzzletune.core.arm import AgentRun, Arm
from puzzletune.core.model import Message, Session
from puzzletune.core.records import Ending
from puzzletune.core.sandbox import Sandbox
from puzzletune.errors import LimitReached
from puzzletune.prompts.reading import PROMPT

_FORMAT_ERRORS_IN_A_ROW = 3


def run_mini(task: Brief, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
    model = MiniModel(task, arm, session)
    agent = _MiniLoop(model, _Shell(sandbox, arm, session), arm, session)
    # Texts go in as variables: as templates they would be code, with the host's environment.
    result = agent.run(
        task=f"{task.statement}\n\n{task.rules}",
        action_rules=model.actions.instructions(arm, sandbox.spec),
        prompt=arm.prompts[PROMPT],
    )
    ended: Ending = "submitted" if result["exit_status"] == "Submitted" else result["exit_status"]
    return AgentRun(ended, agent.n_calls, agent.serialize())


def _end(ending: Ending) -> InterruptAgentFlow:
    extra = exit_fields(ending)
    return InterruptAgentFlow({"role": "exit", "content": extra["exit_status"], "extra": extra})


class _MiniLoop(DefaultAgent):
    """The stock agent, ended by the arm's limits in place of its own."""

    model: MiniModel

    def __init__(self, model: MiniModel, env: "_Shell", arm: Arm, session: Session) -> None:
        super().__init__(
            model,
            env,
            system_template="{{ action_rules }}\n\n{{ prompt }}",
            instance_template="{{ task }}",
            cost_limit=0,
            max_consecutive_format_errors=0,
        )
        self._arm, self._session = arm, session

    def query(self) -> Message:
        arm = self._arm
        if self.n_consecutive_format_errors >= _FORMAT_ERRORS_IN_A_ROW:
            raise _end("format_errors")
        try:
            self._session.check_time()
            if 0 < arm.step_limit <= self.n_calls:
                raise _end("step_limit")
            if arm.rollout_cost_limit and self._session.spend.known_usd >= arm.rollout_cost_limit:
                raise _end("cost_limit")
            return super().query()
        except LimitReached as limit:
            raise _end(limit.ending) from None

    def execute_actions(self, message: Message) -> list[Message]:
        """Unlike the stock agent, keep the output of the command that submits."""
        outputs = []
        submitted = False
        for action in message["extra"]["actions"]:
            outputs.append(output := self.env.execute(action))
            lines = [line.strip() for line in output["output"].strip().splitlines()]
            if submitted := output["returncode"] == 0 and SUBMIT in lines[:1] + lines[-1:]:
                break
        observations = self.add_messages(*self.model.format_observation_messages(message, outputs))
        if submitted:
            raise _end("submitted")
        return observations

    def save(self, path: object, *extra_dicts: object) -> dict[str, Any]:
        """The stock agent serializes all messages after each step. The journal has them."""
        return {}


class _Shell:
    """The sandbox as the environment that mini-swe-agent expects."""

    config = None

    def __init__(self, sandbox: Sandbox, arm: Arm, session: Session) -> None:
        self._sandbox, self._arm, self._session = sandbox, arm, session

    def execute(self, action: dict[str, Any], cwd: str = "") -> dict[str, Any]:
        timeout = max(0.0, min(self._arm.command_timeout, self._session.seconds_left))
        return vars(self._sandbox.run(action["command"], timeout))

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        return {}

    def serialize(self) -> dict[str, Any]:
        return {}
