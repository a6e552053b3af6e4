"""The model as mini-swe-agent sees it: turns replies into actions, and results into messages."""

import time
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

from minisweagent.exceptions import FormatError
from minisweagent.models.utils.actions_toolcall import BASH_TOOL, parse_toolcall_actions

from puzzletune.agents.brief import LOCAL_REPLY_TOKENS, Brief, with_images
from puzzletune.agents.mini.actions import action_format
from puzzletune.core.arm import Arm
from puzzletune.core.model import Message, Reply, Session
from puzzletune.text.thinking import reasoning_fields
from puzzletune.text.unicode import well_formed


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


class MiniModel:
    config = None

    def __init__(self, task: Brief, arm: Arm, session: Session) -> None:
        self._task, self._arm, self._session = task, arm, session
        provider = session.traits(arm.model)
        self.actions = action_format(arm, provider)
        self._options: dict[str, Any] = {}
        if self.actions.name == "tools":
            self._options["tools"] = [BASH_TOOL]
        if arm.model.is_local:
            self._options["max_tokens"] = arm.model.max_tokens or LOCAL_REPLY_TOKENS
            if self.actions.grammar:
                self._options["extra_body"] = {"grammar": self.actions.grammar}
        elif "claude" in provider.route and not arm.model.api_base:
            # The model client would ask for caching too, but stored replies are named after this.
            self._options["cache_control_injection_points"] = [{"location": "message", "index": -1}]

    def query(self, messages: list[Message], **kwargs: Any) -> Message:
        sent = [{k: v for k, v in message.items() if k != "extra"} for message in messages]
        reply = self._session.complete("agent", self._arm.model, sent, **self._options)
        extra = {"cost": reply.cost_usd or 0.0, "timestamp": time.time()}
        try:
            actions = self._parse(reply)
        except FormatError as error:
            # Tool calls that get no result would make the provider refuse the next request.
            content = reply.message.get("content") or "(no text)"
            said = {"role": "assistant", "content": content, "extra": extra}
            said |= reasoning_fields(reply.message)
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
                return well_formed(parsed)
            problem = "`command` must be a string."
        else:
            # Also with tools on offer: some servers drop them, and the model then writes a block.
            commands = self.actions.commands_in(reply.text)
            if len(commands) == 1:
                return [{"command": well_formed(commands[0])}]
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
