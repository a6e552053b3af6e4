"""Finds task folders, and knows their kind by their files."""

from pathlib import Path

from puzzletune.core.bundled import bundled

COUNT, COMMANDS, TEST_FILES = "test_case_count.txt", "test_commands.json", "test_files.json"
SPECIFICATION = "start.md"
CHECKS = "checks/checks.py"
HARBOR_CONFIG = "task.toml"
_MARKS = ("meta.yaml", CHECKS, HARBOR_CONFIG)
"""Of a puzzle, a checked task and a Harbor task."""


def is_harbor(folder: Path) -> bool:
    return (folder / HARBOR_CONFIG).is_file()


def is_repository(folder: Path) -> bool:
    return any((folder / name).is_file() for name in (SPECIFICATION, COUNT, COMMANDS))


def is_checked(folder: Path) -> bool:
    return (folder / CHECKS).is_file()


def is_task(folder: Path) -> bool:
    return is_repository(folder) or any((folder / name).is_file() for name in _MARKS)


def task_folders(root: Path) -> dict[str, Path]:
    """`root` is one task, a folder of tasks, or a checkout of NL2Repo-Bench."""
    if (root / "test_files").is_dir() and any(map(is_repository, (root / "test_files").iterdir())):
        root = root / "test_files"
    elif is_task(root):
        return {root.resolve().name: root.resolve()}
    return {
        folder.name: folder
        for folder in root.iterdir()
        if folder.is_dir() and not folder.name.startswith((".", "__"))
    }


def default_prompt(root: Path) -> Path | None:
    """The bundled prompt for a folder of tasks that are not puzzles."""
    folders = task_folders(root).values() if root.is_dir() else ()
    prompts = {is_repository: "repository.md", is_checked: "task.md", is_harbor: "task.md"}
    for is_kind, name in prompts.items():
        if any(map(is_kind, folders)):
            return bundled("configs") / "prompts" / name
    return None
