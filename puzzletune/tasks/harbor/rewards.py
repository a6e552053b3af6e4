"""What a verifier reports, and the grade that follows from it."""

import json
import math
from collections.abc import Mapping
from statistics import fmean

from puzzletune.core.records import Grade
from puzzletune.errors import RolloutFault

LOGS = "/logs/verifier"
REWARD_FILES = (f"{LOGS}/reward.json", f"{LOGS}/reward.txt")
"""The first of them that exists counts."""
_ROUNDING = 1e-9


class VerifierFault(RolloutFault):
    status = "grader_error"

    def __init__(self, message: str, symptoms: Mapping[str, object] | None = None) -> None:
        super().__init__(message)
        self.symptoms = dict(symptoms or {})


class NoReward(VerifierFault):
    """The verifier ran out of time or left no readable reward, which may be the work's fault."""


def parse_rewards(path: str, content: bytes) -> dict[str, float]:
    """The rewards by name. Raises ValueError unless the file holds what Harbor accepts."""
    try:
        given = json.loads(content) if path.endswith(".json") else {"reward": float(content)}
        if given and all(isinstance(value, int | float) for value in given.values()):
            rewards = {name: float(value) for name, value in given.items()}
            if all(map(math.isfinite, rewards.values())):
                return rewards
    except (ValueError, AttributeError, OverflowError, RecursionError):
        pass
    wanted = "names with finite numbers" if path.endswith(".json") else "one finite number"
    raise ValueError(f"{path} does not hold {wanted}")


def grade_by_rewards(rewards: Mapping[str, float], output: str, key: str | None = None) -> Grade:
    """A grade by the reward named `key`, else the one named `reward`, else the mean of all.

    A mean is marked as `averaged`, since only a task's solution can show that each of the rewards
    is a score. Raises ValueError for one that cannot be.
    """
    listed = ", ".join(f"{name:.50} {value:g}" for name, value in list(rewards.items())[:20])
    # In a set of tasks, those with a single reward are scored by it whatever the others need.
    chosen = next((name for name in (key, "reward") if name in rewards), None)
    if key and key not in rewards and len(rewards) > 1:
        raise ValueError(f"it gave {listed}, and no `{key:.50}`. Check --reward")
    counted = [rewards[chosen]] if chosen else list(rewards.values())
    if max(counted) > 1 + _ROUNDING:
        remedy = "Name the score with --reward" if len(rewards) > 1 else "Scale it in test.sh"
        raise ValueError(f"it gave {listed}, and a score is at most 1. {remedy}")
    score = fmean(1.0 if value > 1 - _ROUNDING else max(0.0, value) for value in counted)
    grade = Grade.of(score, f"The verifier gave {listed}.\n{output}".strip())
    details = {"rewards": dict(rewards)} | ({"averaged": True} if len(counted) > 1 else {})
    return grade.model_copy(update={"details": details})
