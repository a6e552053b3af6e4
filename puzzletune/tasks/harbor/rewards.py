"""What a verifier reports, and the grade that follows from it."""

import json
import math
from collections.abc import Mapping
from statistics import fmean

from puzzletune.core.errors import RolloutFault
from puzzletune.core.records import Grade

LOGS = "/logs/verifier"
REWARD_FILES = (f"{LOGS}/reward.json", f"{LOGS}/reward.txt")
"""The first of them that exists counts."""


class VerifierFault(RolloutFault):
    status = "grader_error"


class VerifierTimeout(VerifierFault):
    """The fault may be the task's, or that of the work that it tests."""


def parse_rewards(path: str, content: bytes) -> dict[str, float]:
    """Raises ValueError unless the file holds what Harbor accepts."""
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


def grade_of(rewards: Mapping[str, float], output: str) -> Grade:
    """The score is the reward named `reward`, or else the mean of all, held to 0..1."""
    counted = [rewards["reward"]] if "reward" in rewards else rewards.values()
    score = fmean(min(1.0, max(0.0, value)) for value in counted)
    listed = ", ".join(f"{name:.50} {value:g}" for name, value in list(rewards.items())[:20])
    grade = Grade.of(score, f"The verifier gave {listed}.\n{output}".strip())
    return grade.model_copy(update={"details": {"rewards": dict(rewards)}})
