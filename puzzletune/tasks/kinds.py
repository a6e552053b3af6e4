"""Tells the kinds of task folder apart."""

from pathlib import Path

from puzzletune.core.errors import InputError
from puzzletune.core.task import Task
from puzzletune.tasks.checked.task import load_checked
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.task import load_harbor
from puzzletune.tasks.layout import is_checked, is_harbor, is_repository, is_task
from puzzletune.tasks.puzzle.task import load_puzzle
from puzzletune.tasks.repository.task import load_repository


def load_task(folder: Path, permissions: Permissions | None = None) -> Task:
    if is_harbor(folder):
        return load_harbor(folder, permissions)
    if is_checked(folder):
        return load_checked(folder)
    if is_repository(folder):
        return load_repository(folder)
    try:
        return load_puzzle(folder)
    except InputError:
        if not is_task(folder) and any(map(is_task, folder.glob("*/"))):
            raise InputError(f"{folder} is a folder of tasks. Pass --puzzles {folder}") from None
        raise
