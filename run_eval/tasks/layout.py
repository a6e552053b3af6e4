"""Finds task folders, and knows their kind by their files."""

from pathlib import Path

COUNT, COMMANDS, TEST_FILES = "test_case_count.txt", "test_commands.json", "test_files.json"
SPECIFICATION = "start.md"
CHECKS = "checks/checks.py"
_MARKS = ("meta.yaml", CHECKS)
"""Of a puzzle, and of a checked task."""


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


def holds_repositories(root: Path) -> bool:
    return root.is_dir() and any(map(is_repository, task_folders(root).values()))


def holds_checked_tasks(root: Path) -> bool:
    return root.is_dir() and any(map(is_checked, task_folders(root).values()))
