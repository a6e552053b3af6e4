"""A puzzle folder in JaneBench's layout."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, Flaws, GradingContext, Task, derived, submission_rule
from puzzletune.errors import InputError
from puzzletune.files.disk import read_text, write_atomically
from puzzletune.files.tree import LazyFiles, check_link, list_tree
from puzzletune.tasks.puzzle.flaws import flaws_of
from puzzletune.tasks.puzzle.grader import SOLUTION, grade_attempt
from puzzletune.tasks.puzzle.meta import Meta, read_meta
from puzzletune.text.digest import digest

_IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
PLACEHOLDER = "Replace this line with the puzzle's statement."
DEFAULT_RULES = submission_rule(SOLUTION)
_LITTER = {"thumbs.db", "desktop.ini", "__macosx"}

Read = TypeVar("Read")


@dataclass(frozen=True, eq=False, repr=False)
class Puzzle(Task):
    kind = "puzzle"
    deliverables = (SOLUTION,)

    name: str
    source: Path = field()
    statement: str
    instructions: str
    """TASK.md."""
    assets: Mapping[str, bytes]
    meta: Meta
    meta_text: str

    @derived
    def family(self) -> str | None:
        return self.meta.family

    @derived
    def difficulty(self) -> str | None:
        return self.meta.difficulty

    @derived
    def rules(self) -> str:
        if SOLUTION in self.instructions:
            return self.instructions
        return f"{self.instructions}\n\n{DEFAULT_RULES}".strip()

    @derived
    def files(self) -> Mapping[str, bytes]:
        return starting_files(self.statement, self.rules, self.assets)

    @derived
    def images(self) -> Sequence[str]:
        return images_among(self.assets)

    @derived
    def key_digest(self) -> str:
        return digest(self.meta.model_dump(include={"answer", "accept", "decimals", "significant"}))

    @derived
    def explanation(self) -> str:
        return self.meta.explanation

    @derived
    def secrets(self) -> Sequence[str]:
        values = [milestone.value for milestone in self.meta.milestones if milestone.value]
        values += [wrong.value for wrong in self.meta.wrong_answers]
        return [self.meta.answer, *self.meta.accept, *values]

    @property
    def given(self) -> str:
        """All that the agent is told of it."""
        return f"{self.statement}\n{self.rules}"

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        write_atomically(attempt.folder / "grade" / "meta.yaml", self.meta_text)
        return grade_attempt(self.meta, self.given, attempt)

    def flaws_when_read(self) -> Flaws:
        return flaws_of(self, self.meta)


def starting_files(statement: str, rules: str, assets: Mapping[str, bytes]) -> Mapping[str, bytes]:
    """The workspace that a puzzle, or a table's row, gives its agent."""
    pages = {"PUZZLE.md": f"{statement}\n".encode(), "TASK.md": f"{rules}\n".encode()}
    return LazyFiles.merged(pages, assets)


def images_among(assets: Iterable[str]) -> list[str]:
    return [path for path in assets if path.lower().endswith(_IMAGE_SUFFIXES)]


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
    if not (page := _entry(folder, name)):
        return ""
    check_link(page, folder)
    return read_text(page).strip()


def is_litter(name: str) -> bool:
    return name.startswith(".") or name.lower() in _LITTER


def _read_assets(puzzle: Path, meta_file: Path | None) -> Mapping[str, bytes]:
    folder = _entry(puzzle, "assets")
    if folder is None or not folder.is_dir():
        return {}
    assets = list_tree(folder, within=puzzle, skip=is_litter)
    for path in assets:
        if meta_file and meta_file.exists() and (folder / path).samefile(meta_file):
            raise InputError(f"{folder / path} links to the answer. Remove it.")
    return assets.under("assets")
