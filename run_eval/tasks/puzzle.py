"""A puzzle folder in JaneBench's layout."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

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
PLACEHOLDER = "Replace this line with the puzzle's statement."
DEFAULT_RULES = f"Write only your final answer to {SOLUTION}."
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}

Read = TypeVar("Read")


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
    """Names all that is wrong with the folder in one InputError."""
    problems: list[str] = []

    def attempted(read: Callable[..., Read], *arguments: Any) -> Read | None:
        try:
            return read(*arguments)
        except InputError as error:
            problems.append(str(error))
            return None

    meta_file = _entry(folder, "meta.yaml", "meta.yml")
    statement = attempted(_read_page, folder, "PUZZLE.md")
    if statement == "":
        problems.append(f"{folder}: no statement. Add PUZZLE.md with the puzzle's text.")
    elif statement and PLACEHOLDER in statement:
        problems.append(f"{folder}: PUZZLE.md still holds the placeholder. Write the statement.")
    if not meta_file:
        problems.append(f"{folder}: no meta.yaml. Add one with the line `answer: ...`.")
    meta = attempted(read_meta, meta_file) if meta_file else None
    instructions = attempted(_read_page, folder, "TASK.md")
    assets = attempted(_read_assets, folder, meta_file)
    if problems or not (statement and meta and meta_file):
        raise InputError("\n".join(problems))
    return Puzzle(
        name=folder.name,
        source=folder.resolve(),
        statement=statement,
        instructions=instructions or "",
        assets=assets or {},
        meta=meta,
        meta_text=read_text(meta_file),
    )


def _entry(folder: Path, *names: str) -> Path | None:
    """The one entry that has any of these names, in any letter case."""
    try:
        found = sorted(e for e in folder.iterdir() if e.name.lower() in map(str.lower, names))
    except OSError as error:
        raise InputError(f"Cannot read {folder}: {error.strerror}. Check the path.") from None
    if len(found) > 1:
        raise InputError(f"{folder} has both {found[0].name} and {found[1].name}. Keep one.")
    return found[0] if found else None


def _read_page(folder: Path, name: str) -> str:
    page = _entry(folder, name)
    return read_text(_inside(folder, page)).strip() if page else ""


def _read_assets(puzzle: Path, meta_file: Path | None) -> dict[str, bytes]:
    folder = _entry(puzzle, "assets")
    if folder is None:
        return {}
    assets = {}
    for file in sorted(folder.rglob("*")):
        path = file.relative_to(folder)
        litter = any(part.startswith(".") or part.lower() in _LITTER for part in path.parts)
        if file.is_file() and not litter:
            if meta_file and meta_file.exists() and file.samefile(meta_file):
                raise InputError(f"{file} links to the answer. Remove it.")
            assets[f"assets/{path.as_posix()}"] = read_bytes(_inside(puzzle, file))
    return assets


def _inside(folder: Path, file: Path) -> Path:
    """A link in a puzzle from elsewhere could hand the agent any file of the user's."""
    if not file.resolve().is_relative_to(folder.resolve()):
        raise InputError(f"{file} links out of its puzzle. Put a copy in its place.")
    return file
