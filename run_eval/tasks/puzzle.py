"""A puzzle folder in JaneBench's layout."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from run_eval.arms import digest
from run_eval.errors import InputError
from run_eval.files import read_bytes, read_text
from run_eval.records import Grade
from run_eval.tasks.base import Attempt
from run_eval.tasks.meta import Meta, read_meta

if TYPE_CHECKING:
    from run_eval.rollout import Bench

SOLUTION = "SOLUTION.md"
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
DEFAULT_RULES = f"Write only your final answer to {SOLUTION}."


@dataclass(frozen=True, eq=False)
class Puzzle:
    kind: ClassVar[str] = "puzzle"
    deliverables: ClassVar[tuple[str, ...]] = (SOLUTION,)

    name: str
    source: Path
    statement: str
    instructions: str
    """TASK.md."""
    assets: Mapping[str, bytes]
    meta: Meta
    meta_text: str

    def __repr__(self) -> str:
        return f"Puzzle({self.name!r})"  # DSPy logs its examples, and the rest holds the answer.

    @property
    def family(self) -> str | None:
        return self.meta.family

    @property
    def difficulty(self) -> str | None:
        return self.meta.difficulty

    @property
    def rules(self) -> str:
        if SOLUTION in self.instructions:
            return self.instructions
        return f"{self.instructions}\n\n{DEFAULT_RULES}".strip()

    @property
    def files(self) -> dict[str, bytes]:
        texts = {"PUZZLE.md": self.statement, "TASK.md": self.rules}
        return {name: f"{text}\n".encode() for name, text in texts.items()} | dict(self.assets)

    @property
    def images(self) -> list[str]:
        return [path for path in self.assets if path.lower().endswith(IMAGE_SUFFIXES)]

    @property
    def key_digest(self) -> str:
        return digest(self.meta.model_dump(include={"answer", "accept", "decimals", "significant"}))

    @property
    def explanation(self) -> str:
        return self.meta.explanation

    @property
    def secrets(self) -> list[str]:
        values = [milestone.value for milestone in self.meta.milestones if milestone.value]
        return [self.meta.answer, *self.meta.accept, *values]

    def grade(self, attempt: Attempt, bench: "Bench") -> Grade:
        from run_eval.grading.puzzle_grade import grade_attempt

        return grade_attempt(self, attempt)


def load_puzzle(folder: Path) -> Puzzle:
    entries = {entry.name.lower(): entry for entry in folder.iterdir()}
    meta_file = entries.get("meta.yaml") or entries.get("meta.yml")
    statement = read_text(entries["puzzle.md"]).strip() if "puzzle.md" in entries else ""
    problems = []
    if not statement:
        problems.append(f"{folder}: no statement. Add PUZZLE.md with the puzzle's text.")
    try:
        if not meta_file:
            raise InputError(f"{folder}: no meta.yaml. Add one with the line `answer: ...`.")
        meta = read_meta(meta_file)
    except InputError as error:
        problems.append(str(error))
    if problems or not meta_file:
        raise InputError("\n".join(problems))
    return Puzzle(
        name=folder.name,
        source=folder.resolve(),
        statement=statement,
        instructions=read_text(entries["task.md"]).strip() if "task.md" in entries else "",
        assets=_read_assets(entries["assets"], meta_file) if "assets" in entries else {},
        meta=meta,
        meta_text=read_text(meta_file),
    )


def _read_assets(folder: Path, meta_file: Path) -> dict[str, bytes]:
    assets = {}
    for file in sorted(folder.rglob("*")):
        if file.is_file() and not file.name.startswith(".") and file.name != "Thumbs.db":
            # A link in a puzzle from elsewhere could hand the agent any file of the user's.
            if not file.resolve().is_relative_to(folder.parent.resolve()) or file.samefile(
                meta_file
            ):
                raise InputError(f"{file} links out of assets/. Put a copy in its place.")
            assets[f"assets/{file.relative_to(folder).as_posix()}"] = read_bytes(file)
    return assets
