"""Tells the kinds of task folder apart."""

from pathlib import Path

from run_eval.errors import InputError
from run_eval.tasks.base import Task
from run_eval.tasks.checked import load_checked
from run_eval.tasks.layout import is_checked, is_repository, is_task
from run_eval.tasks.puzzle import load_puzzle
from run_eval.tasks.repository import load_repository


def load_task(folder: Path) -> Task:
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
