"""Tells the kinds of task folder apart."""

from pathlib import Path

from run_eval.tasks.base import Task
from run_eval.tasks.puzzle import load_puzzle


def load_task(folder: Path) -> Task:
    return load_puzzle(folder)
