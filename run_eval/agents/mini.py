"""mini-swe-agent's own loop, on our model client and our sandbox."""

import base64
import mimetypes
import os
import time
from collections.abc import Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Protocol

from platformdirs import user_cache_dir

from run_eval.agents.actions import SUBMIT, action_format
from run_eval.agents.base import AgentRun
from run_eval.arms import PROMPT, Arm
from run_eval.models.client import OutOfTime, Session
from run_eval.models.failures import ContextFull
from run_eval.models.provider import Message, Reply
from run_eval.records import Ending
from run_eval.sandbox.base import Sandbox

# Else its import prints a banner and loads the keys and limits of the user's own mini-swe-agent.
os.environ.setdefault("MSWEA_SILENT_STARTUP", "1")
os.environ.setdefault("MSWEA_GLOBAL_CONFIG_DIR", user_cache_dir("puzzletune"))

from minisweagent.agents.default import DefaultAgent
from minisweagent.exceptions import FormatError, InterruptAgentFlow
from minisweagent.models.utils.actions_toolcall import BASH_TOOL, parse_toolcall_actions

_FORMAT_ERRORS_IN_A_ROW = 3
_LOCAL_REPLY_TOKENS = 512


class Brief(Protocol):
    """The part of a task that the agent is told. Every Task is one."""

    @property
    def statement(self) -> str: ...

    @property
    def rules(self) -> str: ...

    @property
    def files(self) -> Mapping[str, bytes]: ...

    @property
    def images(self) -> Sequence[str]: ...


def run_mini(
    task: Brief, arm: Arm, sandbox: Sandbox, session: Session, role: str = "agent"
) -> AgentRun:
    model = _Model(task, arm, session, role)
    agent = _Agent(model, _Environment(sandbox, arm, session), arm, session)
    # Texts go in as variables: as templates they would be code, with the host's environment.
    result = agent.run(
        task=f"{task.statement}\n\n{task.rules}",
        action_rules=model.actions.instructions(arm),
        prompt=arm.prompts[PROMPT],
    )
    ended: Ending = "submitted" if result["exit_status"] == "Submitted" else result["exit_status"]
    return AgentRun(ended, agent.n_calls, agent.serialize())


def with_images(text: str, task: Brief) -> str | list[dict[str, Any]]:
    """The content of a message that shows the task's images, if it has any."""
    if not task.images:
        return text
    parts: list[dict[str, Any]] = [{"type": "text", "text": text}]
    for path in task.images:
        data = base64.b64encode(task.files[path]).decode()
        url = f"data:{mimetypes.guess_type(path)[0] or 'image/webp'};base64,{data}"
        parts += [
            {"type": "text", "text": f"{path}:"},
            {"type": "image_url", "image_url": {"url": url}},
        ]
    return parts


def observation(result: Mapping[str, Any]) -> Message:
    """The message, without its role, that reports the fields of a CommandResult."""
    note = f"<note>{result['note']}</note>\n" if result["note"] else ""
    return {
        "content": f"{note}<returncode>{result['returncode']}</returncode>\n"
        f"<output>\n{result['output']}</output>",
        "extra": {
            "raw_output": result["output"],
            "returncode": result["returncode"],
            "timed_out": result["timed_out"],
            "timestamp": time.time(),
        },
    }


def _end(ending: Ending) -> InterruptAgentFlow:
    status = "Submitted" if ending == "submitted" else ending
    extra = {"exit_status": status, "submission": ""}
    return InterruptAgentFlow({"role": "exit", "content": status, "extra": extra})


class _Agent(DefaultAgent):
    model: "_Model"

    def __init__(self, model: "_Model", env: "_Environment", arm: Arm, session: Session) -> None:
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
        except OutOfTime:
            raise _end("timeout") from None
        except ContextFull:
            raise _end("context_limit") from None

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


class _Environment:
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


class _Model:
    config = None

    def __init__(self, task: Brief, arm: Arm, session: Session, role: str) -> None:
        self._task, self._arm, self._session, self._role = task, arm, session, role
        provider = session.models.provider(arm.model)
        self.actions = action_format(arm, provider)
        self._options: dict[str, Any] = {}
        if self.actions.name == "tools":
            self._options["tools"] = [BASH_TOOL]
        if arm.model.is_local:
            self._options["max_tokens"] = arm.model.max_tokens or _LOCAL_REPLY_TOKENS
            if self.actions.grammar:
                self._options["extra_body"] = {"grammar": self.actions.grammar}
        elif "claude" in provider.route and not arm.model.api_base:
            # Claude caches a prompt only when asked, and an agent sends its whole past each step.
            self._options["cache_control_injection_points"] = [{"location": "message", "index": -1}]

    def query(self, messages: list[Message], **kwargs: Any) -> Message:
        sent = [{k: v for k, v in message.items() if k != "extra"} for message in messages]
        reply = self._session.complete(self._role, self._arm.model, sent, **self._options)
        extra = {"cost": reply.cost_usd or 0.0, "timestamp": time.time()}
        try:
            actions = self._parse(reply)
        except FormatError as error:
            # Tool calls that get no result would make the provider refuse the next request.
            said = {"role": "assistant", "content": reply.text or "(no text)", "extra": extra}
            cut_off = " The reply was cut off: be briefer." * (reply.finish_reason == "length")
            problem = error.messages[0]
            problem["content"] += f"{cut_off} {self.actions.how}"
            raise FormatError(said, problem) from None
        return {"content": None, **reply.message, "extra": extra | {"actions": actions}}

    def _parse(self, reply: Reply) -> list[dict[str, Any]]:
        if calls := reply.message.get("tool_calls"):
            parsed = parse_toolcall_actions(
                [
                    SimpleNamespace(
                        id=call["id"],
                        function=SimpleNamespace(
                            **{"name": "", "arguments": ""} | call["function"]
                        ),
                    )
                    for call in calls
                ],
                format_error_template="{{ error }}",
            )
            if all(isinstance(action["command"], str) for action in parsed):
                return parsed
            problem = "`command` must be a string."
        else:
            # Also with tools on offer: some servers drop them, and the model then writes a block.
            commands = self.actions.commands_in(reply.text)
            if len(commands) == 1:
                return [{"command": commands[0]}]
            problem = f"Found {len(commands)} actions in the reply."
        extra = {"interrupt_type": "FormatError"}
        raise FormatError({"role": "user", "content": problem, "extra": extra})

    def format_message(self, **message: Any) -> Message:
        if message["role"] == "user":
            message["content"] = with_images(message["content"], self._task)
        return message

    def format_observation_messages(
        self, message: Message, outputs: list[dict[str, Any]], template_vars: object = None
    ) -> list[Message]:
        observations = []
        for action, result in zip(message["extra"]["actions"], outputs, strict=False):
            call = {"role": "tool", "tool_call_id": action.get("tool_call_id")}
            observations.append(
                (call if "tool_call_id" in action else {"role": "user"}) | observation(result)
            )
        return observations

    def get_template_vars(self, **kwargs: Any) -> dict[str, Any]:
        return {}

    def serialize(self) -> dict[str, Any]:
        model = {"model_name": self._arm.model.name, "actions": self.actions.name}
        return {"info": {"config": {"model": model}}}
