"""Tells the kinds of task folder apart."""

from pathlib import Path

from run_eval.tasks.base import Task
from run_eval.tasks.checked import load_checked
from run_eval.tasks.layout import is_checked, is_repository
from run_eval.tasks.puzzle import load_puzzle
from run_eval.tasks.repository import load_repository


def load_task(folder: Path) -> Task:
    if is_checked(folder):
        return load_checked(folder)
    return load_repository(folder) if is_repository(folder) else load_puzzle(folder)
