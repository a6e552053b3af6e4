"""Writes mini-swe-agent's trajectory format for the agents that are not it."""

from collections.abc import Sequence
from typing import Any

from puzzletune.core.records import Ending


def action(thought: str, command: str) -> dict[str, Any]:
    return {"role": "assistant", "content": thought, "extra": {"actions": [{"command": command}]}}


def exit_fields(ending: Ending) -> dict[str, str]:
    return {"exit_status": "Submitted" if ending == "submitted" else ending, "submission": ""}


def trajectory_of(
    messages: Sequence[dict[str, Any]],
    ending: Ending,
    model: str,
    cost_usd: float,
    calls: int,
    **info: str,
) -> dict[str, Any]:
    return {
        "info": {
            **exit_fields(ending),
            "model_stats": {"instance_cost": cost_usd, "api_calls": calls},
            "config": {"model": {"model_name": model}},
            **info,
        },
        "messages": list(messages),
        "trajectory_format": "mini-swe-agent-1.1",
    }
