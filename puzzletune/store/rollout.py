"""What is stored of one rollout: `grade.json`, and the trajectory beside it."""

import json
from pathlib import Path
from typing import Any, Literal

from puzzletune.core.records import FORMAT_VERSION, Ending, Grade, Step
from puzzletune.core.trace import steps_of

GRADE = "grade.json"
TRAJECTORY = "trajectory.json"


class Rollout(Grade):
    format_version: Literal[1] = FORMAT_VERSION
    task: str
    arm: str
    run: int
    ended: Ending | None = None
    cost_usd: float | None = None
    """None if unknown."""
    seconds: float = 0.0
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    finished_at: str = ""
    agent_details: dict[str, Any] = {}
    """Figures particular to a kind of agent."""
    not_kept: dict[str, str] = {}
    """Files of the workspace that were not copied out, with the reasons."""
    earlier_grades: tuple[Grade, ...] = ()


def read_steps(rollout_folder: Path) -> list[Step]:
    """None, if the trajectory was deleted to save space."""
    try:
        return steps_of(json.loads((rollout_folder / TRAJECTORY).read_bytes()))
    except (FileNotFoundError, ValueError):
        return []
