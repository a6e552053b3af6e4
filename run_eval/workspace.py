"""Folders as files by path, and which files of a stored workspace are the arm's own."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path, PurePosixPath
from typing import Literal

from run_eval.files import read_bytes, read_record, write_json
from run_eval.records import FORMAT_VERSION, Stored

_CONDITION = "condition.json"


class ConditionFiles(Stored):
    """What gives a rollout's arm away. It is stored so that a later judge is blind too."""

    format_version: Literal[1] = FORMAT_VERSION
    paths: tuple[str, ...] = ()


def read_tree(source: Path) -> dict[str, bytes]:
    """A folder of the user's, or one file, whose path is then `.`."""
    files = sorted(source.rglob("*")) if source.is_dir() else [source]
    return {
        file.relative_to(source).as_posix(): read_bytes(file) for file in files if not file.is_dir()
    }


def workspace_files(rollout_folder: Path) -> dict[str, Path]:
    """Regular files only: a link in a batch from elsewhere could point at any file here."""
    root = rollout_folder / "workspace"
    walk = () if root.is_symlink() else os.walk(root)
    paths = sorted(Path(folder, name) for folder, _, names in walk for name in names)
    return {
        path.relative_to(root).as_posix(): path
        for path in paths
        if path.is_file() and not path.is_symlink()
    }


def lineage(path: str) -> set[str]:
    """The path and the folders above it, short of the workspace itself."""
    return {path, *map(str, PurePosixPath(path).parents[:-1])}


def kept_journal(rollout_folder: Path, journal: str, seeded: Mapping[str, bytes]) -> bool:
    """Whether the agent wrote anything of its own in the file or folder `journal`."""
    return any(
        file.read_bytes().strip() not in (b"", seeded.get(path, b"").strip())
        for path, file in workspace_files(rollout_folder).items()
        if journal in lineage(path)
    )


def note_condition_files(rollout_folder: Path, paths: Iterable[str]) -> None:
    if noted := tuple(paths):
        write_json(rollout_folder / _CONDITION, ConditionFiles(paths=noted))


def condition_files(rollout_folder: Path) -> set[str]:
    path = rollout_folder / _CONDITION
    return set(read_record(path, ConditionFiles).paths) if path.exists() else set()
