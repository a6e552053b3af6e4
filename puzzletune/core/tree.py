"""Reads a folder as a mapping of relative paths to contents."""

from collections.abc import Callable
from pathlib import Path, PurePosixPath

from puzzletune.core.errors import InputError
from puzzletune.core.files import read_bytes


def read_tree(
    source: Path, *, within: Path | None = None, skip: Callable[[str], bool] = lambda name: False
) -> dict[str, bytes]:
    """A folder's files, or one file, whose path is then `.`.

    Pass `within` for files that may come from someone else: a link that leaves it could hand an
    agent the answer, or any file of the user's. `skip` is asked about each part of a path.
    """
    files = {}
    for file in [source, *sorted(source.rglob("*"))]:
        path = file.relative_to(source)
        if any(map(skip, path.parts)):
            continue
        if within:
            check_link(file, within)
        if not file.is_dir():
            files[path.as_posix()] = read_bytes(file)
    return files


def check_link(file: Path, within: Path) -> None:
    """Refuses a link that leaves `within`, and a link to a folder, whose files would be missed."""
    if not file.resolve().is_relative_to(within.resolve()):
        raise InputError(f"{file} is a link out of {within}. Put a copy in its place.")
    if file != within and file.is_symlink() and file.is_dir():
        raise InputError(f"{file} is a link to a folder. Put a copy in its place.")


def lineage(path: str) -> set[str]:
    """The path and the folders above it, short of the workspace itself."""
    return {path, *map(str, PurePosixPath(path).parents[:-1])}
