"""The workspace that a rollout left, and which of its files are the arm's or the task's own."""

import os
import weakref
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.task import WORKSPACE_COPY, Task
from puzzletune.files.disk import read_if_intact, write_json
from puzzletune.files.tree import lineage
from puzzletune.text.digest import digest
from puzzletune.text.secrets import without_values

_CONDITION = "condition.json"
_LARGE_FILE = 64 << 10
_seed_digests: dict[int, dict[str, str]] = {}
"""The digests of each task's files, by its `id`, since a plug-in's tasks need not be hashable."""


class ConditionFiles(Stored):
    """What gives a rollout's arm away. It is stored so that a later judge is blind too."""

    format_version: Literal[1] = FORMAT_VERSION
    paths: tuple[str, ...] = ()


def workspace_files(rollout_folder: Path) -> dict[str, Path]:
    """The stored workspace's regular files. A link in a foreign batch could point anywhere."""
    root = rollout_folder / WORKSPACE_COPY
    walk = () if root.is_symlink() else os.walk(root)
    paths = sorted(Path(folder, name) for folder, _, names in walk for name in names)
    return {
        path.relative_to(root).as_posix(): path
        for path in paths
        if path.is_file() and not path.is_symlink()
    }


def hide_values(rollout_folder: Path, variables: Mapping[str, str]) -> None:
    """Puts each variable's name in the place of its value, in the files that the agent left."""
    for file in workspace_files(rollout_folder).values() if variables else ():
        content = file.read_bytes()
        if (hidden := without_values(content, variables)) != content:
            file.write_bytes(hidden)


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
    stored = read_if_intact(rollout_folder / _CONDITION, ConditionFiles)
    return set(stored.paths if stored else ())


def seed_digests(task: Task) -> Mapping[str, str]:
    """The digest of each of the task's files, which are read only once, and of its set-up."""
    if id(task) not in _seed_digests:
        _seed_digests[id(task)] = {path: digest(content) for path, content in task.files.items()}
        if task.setup_digest:
            _seed_digests[id(task)]["/"] = task.setup_digest
        weakref.finalize(task, _seed_digests.pop, id(task), None)
    return _seed_digests[id(task)]


def drop_unchanged(rollout_folder: Path, task: Task) -> list[str]:
    """Removes the task's large files that the agent left as they were, and gives their paths."""
    seeded, dropped = seed_digests(task), []
    for path, file in workspace_files(rollout_folder).items():
        large = path in seeded and file.stat().st_size >= _LARGE_FILE
        if large and path not in task.deliverables and digest(file.read_bytes()) == seeded[path]:
            file.unlink()
            dropped.append(path)
    return dropped


@contextmanager
def unchanged_put_back(rollout_folder: Path, task: Task, paths: Sequence[str]) -> Iterator[None]:
    """Makes the stored workspace whole for as long as a grader looks at it."""
    root = rollout_folder.resolve() / WORKSPACE_COPY
    # The folder may be someone else's, with links that lead out of it.
    safe = [path for path in paths if path in task.files and (root / path).resolve() == root / path]
    try:
        for path in safe:
            (root / path).parent.mkdir(parents=True, exist_ok=True)
            (root / path).write_bytes(task.files[path])
        yield
    finally:
        for path in safe:
            (root / path).unlink(missing_ok=True)


def listing_digest(rollout_folder: Path, ignored: Iterable[str]) -> str:
    """A digest that changes if a file of the stored workspace is lost or cut short."""
    files = workspace_files(rollout_folder)
    return digest({path: files[path].stat().st_size for path in files.keys() - set(ignored)})
