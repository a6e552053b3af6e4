"""The options of `puzzles mine`."""

import re
from typing import Annotated

from pydantic import Field

from puzzletune.core.settings import Count, Positive, Strict

CHANGED_TESTS = "{tests}"
PYTEST = f"python3 -m pytest {CHANGED_TESTS}"

ShellLine = Annotated[str, Field(pattern=r"\S")]


class MiningSettings(Strict):
    test_command: ShellLine = PYTEST
    suite_command: ShellLine | None = None
    setup: str | None = None
    base_image: Annotated[str, Field(pattern=r"^\S+$")] | None = None
    max_lines: Count = 400
    repeats: Annotated[int, Field(ge=2, le=100)] = 3
    test_timeout: Positive = 300

    @property
    def uses_pytest(self) -> bool:
        return bool(re.search(r"\bpy\.?test\b", self.test_command))
