"""A repository's hidden tests, as its grader needs them."""

import re
from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, eq=False, repr=False)
class HiddenTests:
    name: str
    """The task's name."""
    test_count: int
    commands: tuple[str, ...]
    test_files: tuple[str, ...]
    hidden: Mapping[str, bytes]
    """The grader's /workspace before the agent's files; empty if the task's image holds it."""


def runs_pytest(command: str) -> bool:
    """Whether a command runs pytest. `pip install pytest-cov` only names it."""
    steps = re.split(r"[;&|\n]", command.lower())
    return any(
        "pytest" in step and not re.search(r"\bpip[\d.]* +install\b", step) for step in steps
    )
