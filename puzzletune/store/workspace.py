"""The workspace that a rollout left, and which of its files are the arm's own."""

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Literal

from puzzletune.core.files import read_record, write_json
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.task import WORKSPACE_COPY
from puzzletune.core.tree import lineage

_CONDITION = "condition.json"


class ConditionFiles(Stored):
    """What gives a rollout's arm away. It is stored so that a later judge is blind too."""

    format_version: Literal[1] = FORMAT_VERSION
    paths: tuple[str, ...] = ()


def workspace_files(rollout_folder: Path) -> dict[str, Path]:
    """Regular files only: a link in a batch from elsewhere could point at any file here."""
    root = rollout_folder / WORKSPACE_COPY
    walk = () if root.is_symlink() else os.walk(root)
    paths = sorted(Path(folder, name) for folder, _, names in walk for name in names)
    return {
        path.relative_to(root).as_posix(): path
        for path in paths
        if path.is_file() and not path.is_symlink()
    }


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
