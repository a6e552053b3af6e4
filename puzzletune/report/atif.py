"""A rollout in ATIF, Harbor's Agent Trajectory Interchange Format."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from puzzletune.core.model import Message
from puzzletune.report.loops import loop_of
from puzzletune.report.wording import BY_CRITICS
from puzzletune.store.rollout import Rollout
from puzzletune.text.thinking import split_message
from puzzletune.text.unicode import well_formed

SCHEMA_VERSION = "ATIF-v1.8"
_MOCK = "mock"
_CLAUDE_CODE = "claude-code"
_TOOL = re.compile(r"([\w-]+) (\{.*\})")
"""How a command-line agent's call of any tool but its shell is stored."""

Json = dict[str, Any]


def as_atif(trajectory: Json, rollout: Rollout, settings: Mapping[str, Any], name: str) -> Json:
    """Converts a `trajectory` in mini-swe-agent's format. `settings` describe its arm."""
    steps = _StepReader(rollout, settings).read(trajectory["messages"])
    version = trajectory.get("info", {}).get("mini_version")
    agent = {
        "name": settings.get("agent") or "mini-swe-agent",
        "version": version or "unknown",
        "model_name": settings.get("model"),
    }
    metrics = {
        "total_prompt_tokens": rollout.input_tokens,
        "total_completion_tokens": rollout.output_tokens,
        "total_cost_usd": rollout.cost_usd,
        "total_steps": len(steps),
    }
    outcome = rollout.model_dump(include={"task", "arm", "run", "score", "status", "ended"})
    notes = [
        *["A mock agent took part, so this is no result."] * (settings.get("mode") == _MOCK),
        *["Only critics gave the score."] * (rollout.details.get("verified_by") == BY_CRITICS),
    ]
    document = {
        "schema_version": SCHEMA_VERSION,
        "session_id": name,
        "agent": _given(agent),
        "notes": " ".join(notes),
        "steps": steps,
        "final_metrics": _given(metrics),
        "extra": outcome,
    }
    return well_formed(_given(document))


class _StepReader:
    def __init__(self, rollout: Rollout, settings: Mapping[str, Any]) -> None:
        self._rollout, self._settings = rollout, settings
        loop = loop_of(rollout)
        self._roles = {turn.node: turn.role for turn in loop.turns} if loop else {}

    def read(self, messages: list[Message]) -> list[Json]:
        """The messages as steps. A command's result goes into the step that asked for it."""
        steps: list[Json] = []
        waiting: list[str] = []
        for message in messages:
            extra = message.get("extra", {})
            if waiting and "returncode" in extra:
                result = {
                    "source_call_id": waiting.pop(0),
                    "content": _text(message.get("content")),
                    "extra": {k: extra[k] for k in ("returncode", "timed_out") if k in extra},
                }
                steps[-1].setdefault("observation", {"results": []})["results"].append(result)
            elif "exit_status" not in extra:
                steps.append(self._step(len(steps) + 1, message, extra))
                waiting = [call["tool_call_id"] for call in steps[-1].get("tool_calls", [])]
        return steps

    def _step(self, number: int, message: Message, extra: Json) -> Json:
        node = extra.get("node")
        step = {
            "step_id": number,
            "timestamp": self._time(extra),
            "extra": node
            and _given(
                {"node": node, "role": self._roles.get(node), "iteration": extra["iteration"]}
            ),
        }
        if message["role"] not in ("assistant", "exit"):  # An exit holds a program's last words.
            source = "system" if message["role"] == "system" else "user"
            return _given(step) | {"source": source, "message": _text(message.get("content"))}
        reasoning, said = split_message(message)
        agent = self._agent_of(node)
        is_claude = self._program_of(agent) == _CLAUDE_CODE
        step |= {
            "model_name": self._model_of(agent),
            "reasoning_content": reasoning,
            "tool_calls": [
                {"tool_call_id": action.get("tool_call_id") or f"call_{number}_{index}"}
                | _call(action, is_claude=is_claude)
                for index, action in enumerate(extra.get("actions", []), 1)
            ],
        }
        if self._roles.get(node or "") == "tester":
            step["llm_call_count"] = 0
        elif "cost" in extra and self._rollout.cost_usd is not None:  # Else 0 means unknown.
            step["metrics"] = {"cost_usd": extra["cost"]}
        return _given(step) | {"source": "agent", "message": said}

    def _time(self, extra: Json) -> str | None:
        """A message's time; None in a resumed rollout, where it is that of the replay."""
        if "timestamp" not in extra or self._rollout.resumes:
            return None
        return datetime.fromtimestamp(extra["timestamp"], UTC).isoformat()

    def _agent_of(self, node: str | None) -> str | None:
        """The name of the loop's agent behind a node such as `crit@2`."""
        name, _, member = (node or "").partition("@")
        entry: Json = next((n for n in self._settings.get("loop_graph", []) if n["id"] == name), {})
        panel = entry.get("panel")
        return panel[int(member) - 1] if isinstance(panel, list) and member else entry.get("agent")

    def _model_of(self, agent: str | None) -> str | None:
        """The model behind one of a loop's agents; None if it is the arm's own."""
        behind = self._settings.get("loop_agents", {}).get(agent, "")
        if isinstance(behind, dict):
            return str(behind["model"])
        return _MOCK if behind.startswith(_MOCK) else None

    def _program_of(self, agent: str | None) -> object:
        return self._settings.get("loop_programs", {}).get(agent, self._settings).get("agent")


def _call(action: Json, *, is_claude: bool) -> Json:
    """An action as a tool call. Earlier releases did not mark Claude Code's with `tool`."""
    command = action["command"]
    is_tool = "tool" in action or (is_claude and re.match("[A-Z]|mcp__", command))
    if is_tool and (tool := _TOOL.fullmatch(command)):
        with suppress(ValueError):
            return {"function_name": tool[1], "arguments": json.loads(tool[2])}
    return {"function_name": "Bash" if is_claude else "bash", "arguments": {"command": command}}


def _text(content: object) -> str:
    if isinstance(content, list):
        return "\n".join(part.get("text", "(an image, left out)") for part in content)
    return str(content or "")


def _given(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value not in (None, "", [])}
