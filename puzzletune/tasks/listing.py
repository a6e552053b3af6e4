"""Describes tasks, for `puzzles list` and the suitability files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from puzzletune.core.task import Task
from puzzletune.files.disk import read_json, write_json
from puzzletune.tasks.suitability import SUITABILITY, read_suitability, unwrapped

FULL_SUITABILITY = "full_suitability.json"


def describe(task: Task) -> dict[str, Any]:
    """A task's facts for a listing, with nothing that gives the answer away."""
    return {
        "kind": task.kind,
        "family": task.family,
        "difficulty": task.difficulty,
        "needs_image": bool(task.images),
        "has_explanation": bool(task.explanation),
    }


def suitability_files(root: Path) -> dict[Path, dict[str, bool]]:
    """The suitability files that `root` has, with what each says."""
    paths = [root / SUITABILITY, root / FULL_SUITABILITY]
    return {path: read_suitability(path) for path in paths if path.is_file()}


def list_as_suitable(root: Path, tasks: Sequence[Task]) -> None:
    """Add to the suitability files that exist, in their own shape. Earlier entries stand."""
    for path, listed in suitability_files(root).items():
        content = read_json(path)
        entries = unwrapped(content)
        for task in tasks:
            if task.name not in listed:
                entry = {"suitable": True} | (describe(task) if path.name != SUITABILITY else {})
                if isinstance(entries, list):
                    entries.append({"name": task.name} | entry)
                else:
                    entries[task.name] = entry
        write_json(path, content)
