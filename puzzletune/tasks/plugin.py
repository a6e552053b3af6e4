"""Tasks of a user's own class, which need no folders."""

import re
from collections.abc import Iterable
from pathlib import Path

from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.plugins import is_plugin, load_plugin


def names_plugin(puzzles: Path) -> bool:
    """A folder of that name comes first."""
    return not puzzles.exists() and is_plugin("tasks", str(puzzles))


def plugin_tasks(name: str) -> dict[str, Task]:
    kind = load_plugin("tasks", name, Task, "--puzzles")  # type: ignore[type-abstract]
    return by_name(kind.load_all(), name)


def by_name(given: Iterable[Task], name: str) -> dict[str, Task]:
    """The tasks by name, once they are checked. `name` says in messages where they come from."""
    tasks: dict[str, Task] = {}
    for task in given:
        if not all(isinstance(getattr(task, key, None), str) for key in ("name", "statement")):
            raise InputError(f"Each task of {name} needs a `name` and a `statement`, as text.")
        if not re.fullmatch(r"[^/.\0][^/\0]{0,199}", task.name):
            raise InputError(f"{name}: `{task.name}` cannot name a folder. Rename the task.")
        if tasks.setdefault(task.name, task) is not task:
            raise InputError(f"{name}: two tasks are named `{task.name}`. Rename one.")
    return tasks
