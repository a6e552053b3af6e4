"""A repository to write from its specification, in NL2Repo-Bench's layout."""

import posixpath
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from run_eval.arms import digest
from run_eval.errors import InputError
from run_eval.files import read_bytes, read_json, read_text
from run_eval.records import Grade
from run_eval.tasks.base import Attempt
from run_eval.tasks.layout import COMMANDS, COUNT, SPECIFICATION, TEST_FILES
from run_eval.workspace import read_tree

if TYPE_CHECKING:
    from run_eval.rollout import Bench

_MOST_EASY, _FEWEST_HARD = 50, 300


@dataclass(frozen=True, eq=False)
class Repository:
    kind: ClassVar[str] = "repository"
    family: ClassVar[None] = None
    images: ClassVar[tuple[str, ...]] = ()
    deliverables: ClassVar[tuple[str, ...]] = ()
    secrets: ClassVar[tuple[str, ...]] = ()
    explanation: ClassVar[str] = ""
    statement: ClassVar[str] = (
        f"Write the Python project that the file {SPECIFICATION} in your working folder specifies."
    )
    rules: ClassVar[str] = (
        "Put the project directly in /workspace. Hidden tests will import it from there, with "
        "their own packaging and test configuration in place of yours."
    )

    name: str
    source: Path
    specification: bytes = field(repr=False)
    test_count: int
    commands: tuple[str, ...]
    test_files: tuple[str, ...]
    hidden: Mapping[str, bytes] = field(repr=False)
    """The grader's /workspace before the agent's files; empty if the task's image holds it."""

    @property
    def difficulty(self) -> str:
        if self.test_count <= _MOST_EASY:
            return "easy"
        return "hard" if self.test_count >= _FEWEST_HARD else "medium"

    @property
    def files(self) -> dict[str, bytes]:
        return {SPECIFICATION: self.specification}

    @property
    def key_digest(self) -> str:
        hidden = {path: digest(content) for path, content in self.hidden.items()}
        return digest({"key": [self.test_count, self.commands, self.test_files, hidden]})

    def check(self, bench: "Bench") -> None:
        """Find out, before an agent is paid, whether its work could be graded."""
        from run_eval.grading.quality import judge_of
        from run_eval.grading.repository_grade import check_sandbox

        if bench.settings.judge:
            bench.models.check(judge_of(bench.settings))
        check_sandbox(self, bench)

    def grade(self, attempt: Attempt, bench: "Bench") -> Grade:
        from run_eval.grading.quality import quality_details
        from run_eval.grading.repository_grade import grade_by_tests

        grade = grade_by_tests(self, attempt, bench)
        details = grade.details | quality_details(self, attempt.folder, bench)
        return grade.model_copy(update={"details": details})


def runs_pytest(command: str) -> bool:
    """`pip install pytest-cov` names it, and does not run it."""
    steps = re.split(r"[;&|\n]", command.lower())
    return any(
        "pytest" in step and not re.search(r"\bpip[\d.]* +install\b", step) for step in steps
    )


def load_repository(folder: Path) -> Repository:
    path = folder / SPECIFICATION
    specification = read_bytes(path) if path.is_file() else b""
    if not specification.strip():
        raise InputError(f"{folder}: no specification. Add {SPECIFICATION}.")
    count = read_text(folder / COUNT).strip()
    if not re.fullmatch(r"0*[1-9][0-9]{0,6}", count):
        raise InputError(f"{folder / COUNT} must hold the number of tests alone, such as 42.")
    commands = _read_strings(folder / COMMANDS, '["pytest tests"]')
    if not any(map(runs_pytest, commands)):
        raise InputError(f"{folder / COMMANDS}: no command runs pytest. Add one.")
    hidden = read_tree(folder / "hidden") if (folder / "hidden").is_dir() else {}
    return Repository(
        name=folder.name,
        source=folder.resolve(),
        specification=specification,
        test_count=int(count),
        commands=commands,
        test_files=tuple(map(posixpath.normpath, _read_strings(folder / TEST_FILES, '["tests"]'))),
        hidden={path: content for path, content in hidden.items() if "__pycache__" not in path},
    )


def _read_strings(path: Path, example: str) -> tuple[str, ...]:
    values = read_json(path)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"{path} must hold a list of strings, such as {example}.")
    return tuple(values)
