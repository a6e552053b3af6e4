"""Reads a folder as a mapping of relative paths to contents."""

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from puzzletune.errors import InputError
from puzzletune.files.disk import LARGEST_INPUT, read_bytes

Skip = Callable[[str], bool]


@dataclass(frozen=True)
class _ListedFile:
    """A file that was found fit to read, and has not been read yet."""

    path: Path
    size: int
    modified: int

    @classmethod
    def of(cls, path: Path) -> "_ListedFile":
        try:
            info = path.stat()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
        if not (stat.S_ISREG(info.st_mode) and os.access(path, os.R_OK)):
            raise InputError(f"Cannot read {path}. Make it a regular file that you may read.")
        if info.st_size > LARGEST_INPUT:
            raise InputError(
                f"{path} is over the limit of {LARGEST_INPUT >> 20} MB. Make it smaller."
            )
        return cls(path.absolute(), info.st_size, info.st_mtime_ns)

    def read(self) -> bytes:
        content = read_bytes(self.path)
        # Rollouts of one task must all get the files whose digest the job has stored.
        if self != self.of(self.path):
            raise InputError(f"{self.path} changed while the job ran. Run the command again.")
        return content


class LazyFiles(Mapping[str, bytes]):
    """Contents by path. A file on disk is read each time it is looked up, and is not kept."""

    def __init__(self, entries: Mapping[str, bytes | _ListedFile]) -> None:
        self._entries = entries

    @classmethod
    def merged(cls, *parts: Mapping[str, bytes]) -> "LazyFiles":
        """Joins the parts unread. Where two have the same path, the later one counts."""
        entries: dict[str, bytes | _ListedFile] = {}
        for part in parts:
            entries.update(part._entries if isinstance(part, LazyFiles) else part)
        return cls(entries)

    @classmethod
    def of_file(cls, path: Path) -> "LazyFiles":
        return cls({path.name: _ListedFile.of(path)})

    def under(self, folder: str) -> "LazyFiles":
        return LazyFiles({f"{folder}/{path}": entry for path, entry in self._entries.items()})

    def __getitem__(self, path: str) -> bytes:
        entry = self._entries[path]
        return entry.read() if isinstance(entry, _ListedFile) else entry

    def __contains__(self, path: object) -> bool:
        return path in self._entries

    def __iter__(self) -> Iterator[str]:
        return iter(self._entries)

    def __len__(self) -> int:
        return len(self._entries)


def read_tree(source: Path, *, skip: Skip = lambda name: False) -> dict[str, bytes]:
    """A folder's files, or one file as `.`. `skip` is asked about each part of a path."""
    return {path: read_bytes(file) for path, file in _walk(source, None, skip)}


def list_tree(source: Path, *, within: Path, skip: Skip) -> LazyFiles:
    """Like `read_tree`, for files that may come from someone else, and it reads none of them yet.

    A link that leaves `within` could hand an agent the answer, or any file of the user's.
    """
    return LazyFiles({path: _ListedFile.of(file) for path, file in _walk(source, within, skip)})


def _walk(source: Path, within: Path | None, skip: Skip) -> Iterator[tuple[str, Path]]:
    for file in [source, *sorted(source.rglob("*"))]:
        path = file.relative_to(source)
        if any(map(skip, path.parts)):
            continue
        if within:
            check_link(file, within)
        if not file.is_dir():
            yield path.as_posix(), file


def check_link(file: Path, within: Path) -> None:
    """Refuses a link that leaves `within`, and a link to a folder, whose files would be missed."""
    if not file.resolve().is_relative_to(within.resolve()):
        raise InputError(f"{file} is a link out of {within}. Put a copy in its place.")
    if file != within and file.is_symlink() and file.is_dir():
        raise InputError(f"{file} is a link to a folder. Put a copy in its place.")


def texts_of(files: Mapping[str, bytes]) -> list[str]:
    """The texts of the files, less the binary ones."""
    return [data.decode("utf-8-sig", "replace") for data in files.values() if b"\0" not in data]


def lineage(path: str) -> set[str]:
    """The path and the folders above it, short of the workspace itself."""
    return {path, *map(str, PurePosixPath(path).parents[:-1])}
