"""A repository to write from its specification, in NL2Repo-Bench's layout."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext, Task, derived
from puzzletune.errors import InputError
from puzzletune.files.disk import read_bytes, read_json, read_text
from puzzletune.files.tree import list_tree, texts_of
from puzzletune.tasks.layout import COMMANDS, COUNT, SPECIFICATION, TEST_FILES
from puzzletune.tasks.repository.grader import check_sandbox, grade_by_tests
from puzzletune.tasks.repository.hidden_tests import HiddenTests, runs_pytest
from puzzletune.tasks.repository.quality import quality_details
from puzzletune.text.digest import digest

_MOST_EASY, _FEWEST_HARD = 50, 300


@dataclass(frozen=True, eq=False, repr=False)
class Repository(HiddenTests, Task):
    """A repository task. Its grader picks which of the agent's files go into a fresh sandbox."""

    kind = "repository"
    statement = (
        f"Write the Python project that the file {SPECIFICATION} in your working folder specifies."
    )
    rules = (
        "Put the project directly in /workspace. Hidden tests will import it from there, with "
        "their own packaging and test configuration in place of yours."
    )

    source: Path = field()
    specification: bytes

    @derived
    def size(self) -> int:
        return self.test_count

    @derived
    def difficulty(self) -> str:
        if self.test_count <= _MOST_EASY:
            return "easy"
        return "hard" if self.test_count >= _FEWEST_HARD else "medium"

    @derived
    def files(self) -> Mapping[str, bytes]:
        return {SPECIFICATION: self.specification}

    @derived
    def key_digest(self) -> str:
        hidden = {path: digest(content) for path, content in self.hidden.items()}
        return digest({"key": [self.test_count, self.commands, self.test_files, hidden]})

    @derived
    def hidden_texts(self) -> Sequence[str]:
        return texts_of(self.hidden)

    def check(self, context: GradingContext) -> None:
        context.judge()
        check_sandbox(self, context)

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        grade = grade_by_tests(self, attempt, context)
        marks = quality_details(self.name, self.specification, attempt.folder, context)
        return grade.model_copy(update={"details": grade.details | marks})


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
    hidden: Mapping[str, bytes] = {}
    if (folder / "hidden").is_dir():
        hidden = list_tree(
            folder / "hidden", within=folder, skip=lambda name: "__pycache__" in name
        )
    return Repository(
        name=folder.name,
        source=folder.resolve(),
        specification=specification,
        test_count=int(count),
        commands=commands,
        test_files=tuple(map(posixpath.normpath, _read_strings(folder / TEST_FILES, '["tests"]'))),
        hidden=hidden,
    )


def _read_strings(path: Path, example: str) -> tuple[str, ...]:
    values = read_json(path)
    if not isinstance(values, list) or not all(isinstance(value, str) for value in values):
        raise InputError(f"{path} must hold a list of strings, such as {example}.")
    return tuple(values)
