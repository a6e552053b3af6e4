"""Finds task folders, and knows their kind by their files."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from puzzletune.files.bundled import bundled

COUNT, COMMANDS, TEST_FILES = "test_case_count.txt", "test_commands.json", "test_files.json"
SPECIFICATION = "start.md"
CHECKS = "checks/checks.py"
HARBOR_CONFIG, INSTRUCTION = "task.toml", "instruction.md"
_MARKS = ("meta.yaml", CHECKS, HARBOR_CONFIG)
"""The files that mark a puzzle, a checked task and a Harbor task."""
_DEEPEST = 6
"""How many folders may lie between the folder that is named and a Harbor task."""


def is_harbor(folder: Path) -> bool:
    return (folder / HARBOR_CONFIG).is_file()


def is_repository(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (SPECIFICATION, COUNT, COMMANDS))


def is_checked(folder: Path) -> bool:
    return (folder / CHECKS).is_file()


def is_task(folder: Path) -> bool:
    return is_repository(folder) or any((folder / name).is_file() for name in _MARKS)


def task_folders(root: Path) -> dict[str, Path]:
    """The task folders by name. `root` is a task, a folder of tasks, or NL2Repo-Bench."""
    if (root / "test_files").is_dir() and any(map(is_repository, (root / "test_files").iterdir())):
        root = root / "test_files"
    elif is_task(root):
        return {root.resolve().name: root.resolve()}
    folders = list(_subfolders(root))
    nested = {f: list(_harbor_tasks(f, _DEEPEST)) for f in folders if not is_task(f)}
    if not (any(map(is_harbor, folders)) or any(nested.values())):
        return {folder.name: folder for folder in folders}
    # A set of Harbor tasks often has other folders too, such as those of its documents.
    found = {f.name: f for f in folders if is_task(f) or (_is_begun(f) and not nested[f])}
    deeper = [task for tasks in nested.values() for task in tasks]
    names = Counter(name.casefold() for name in [*found, *(task.name for task in deeper)])
    for task in deeper:
        is_unique = names[task.name.casefold()] == 1
        found[task.name if is_unique else "--".join(task.relative_to(root).parts)] = task
    return found


def looks_like_harbor(folder: Path) -> bool:
    """Whether a folder is a Harbor task, even one that has lost its `task.toml`."""
    return is_harbor(folder) or (
        not is_task(folder) and (folder / INSTRUCTION).is_file() and (folder / "tests").is_dir()
    )


def _is_begun(folder: Path) -> bool:
    """Whether it is meant as a task, so that what it lacks should be said."""
    return looks_like_harbor(folder) or (folder / "PUZZLE.md").is_file()


def _harbor_tasks(folder: Path, depth: int) -> Iterator[Path]:
    for below in _subfolders(folder) if depth else ():
        if looks_like_harbor(below):
            yield below
        elif not (is_task(below) or below.is_symlink()):
            yield from _harbor_tasks(below, depth - 1)


def _subfolders(folder: Path) -> list[Path]:
    skipped = (".", "__", "node_modules")
    return [f for f in sorted(folder.glob("*")) if f.is_dir() and not f.name.startswith(skipped)]


def default_prompt(root: Path) -> Path | None:
    """The bundled prompt for a folder of tasks that are not puzzles."""
    folders = task_folders(root).values() if root.is_dir() else ()
    prompts = {is_repository: "repository.md", is_checked: "task.md", is_harbor: "task.md"}
    for is_kind, name in prompts.items():
        if any(map(is_kind, folders)):
            return bundled("configs") / "prompts" / name
    return None
