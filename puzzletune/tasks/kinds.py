"""Tells the kinds of task folder apart."""

from pathlib import Path

from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.tasks.checked.task import load_checked
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.task import load_harbor
from puzzletune.tasks.layout import is_checked, is_repository, is_task, looks_like_harbor
from puzzletune.tasks.puzzle.task import load_puzzle
from puzzletune.tasks.repository.task import load_repository
from puzzletune.tasks.settings import SelectionSettings


def load_task(
    folder: Path, settings: SelectionSettings | None = None, name: str | None = None
) -> Task:
    """Loads a task folder of any kind. Only a Harbor task takes `settings` and a `name`."""
    if looks_like_harbor(folder):
        settings = settings or SelectionSettings()
        return load_harbor(folder, Permissions.of(settings), settings.reward, name)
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
