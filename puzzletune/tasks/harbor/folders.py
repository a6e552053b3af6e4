"""Reads the folders of a task: as a digest, as an archive for a sandbox, or as texts."""

import hashlib
import io
import re
import tarfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from pathspec import GitIgnoreSpec

from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.files.tree import check_link
from puzzletune.sandbox.image import LARGEST_ARCHIVE
from puzzletune.tasks.layout import is_harbor
from puzzletune.text.digest import digest

PATCHES = (".patch", ".diff")
_LITTER = {".DS_Store", "__pycache__"}
_IGNORE = ".harborignore"
_LARGEST_TEXT = 1 << 20


def entries(folder: Path) -> Iterator[tuple[str, Path]]:
    """Files, folders and links, by relative path."""
    if folder.is_dir():
        check_link(folder, _task_of(folder))
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if _LITTER.isdisjoint(relative.parts):
            yield relative.as_posix(), path


def included(folder: Path) -> Iterator[tuple[str, Path]]:
    """The entries that no `.harborignore` leaves out. Only tests and solutions can have one."""
    rules: dict[Path, GitIgnoreSpec] = {}

    def is_ignored(path: Path) -> bool:
        verdict = None
        for above in reversed(path.relative_to(folder).parents):
            if (place := folder / above) not in rules:
                file = place / _IGNORE
                lines = read_text(file).splitlines() if file.is_file() else []
                rules[place] = GitIgnoreSpec.from_lines(lines)
            name = path.relative_to(place).as_posix() + "/" * path.is_dir()
            found = rules[place].check_file(name).include
            verdict = verdict if found is None else found
        return bool(verdict) or path.name == _IGNORE

    ignored: set[Path] = set()
    for name, path in entries(folder):
        if folder.name in ("tests", "solution") and (path.parent in ignored or is_ignored(path)):
            ignored.add(path)
        else:
            check_link(path, _task_of(folder))
            yield name, path


def _task_of(folder: Path) -> Path:
    return next((above for above in folder.parents if is_harbor(above)), folder.parent)


def folder_digest(folder: Path) -> str:
    def mark(path: Path) -> str:
        if path.is_symlink():
            return str(path.readlink())
        if not path.is_file():
            return ""
        try:
            with path.open("rb") as file:
                content = hashlib.file_digest(file, "sha256").hexdigest()
        except OSError as error:
            raise InputError(f"Cannot read {path}: {error.strerror}. Check its rights.") from None
        return f"{content} {bool(path.stat().st_mode & 0o100)}"

    return digest({name: mark(path) for name, path in entries(folder)})


def archive_of(folder: Path) -> bytes:
    """A folder as a tar archive, whose files every user can read and whose scripts all can run."""
    return _archive(folder, included(folder), 0)


def archive_at(source: Path, target: str, *, writable: bool) -> bytes:
    """A file or folder under the path `target`, where it stands in for a mount of the host's."""
    top = target.strip("/")
    below = [(f"{top}/{name}", path) for name, path in included(source)]
    return _archive(source, [(top, source), *below], 0o022 if writable and source.is_dir() else 0)


def files_below(archive: bytes, folder: str) -> bytes:
    """An untrusted archive's regular files, moved into `folder`."""
    packed = io.BytesIO()
    with (
        tarfile.open(fileobj=io.BytesIO(archive)) as source,
        tarfile.open(fileobj=packed, mode="w") as target,
    ):
        for member in source:
            if member.isfile() and ".." not in member.name.split("/"):
                content = source.extractfile(member)
                member.name, member.pax_headers = f"{folder}/{member.name}".lstrip("/"), {}
                target.addfile(member, content)
    return packed.getvalue()


def _archive(folder: Path, files: Iterable[tuple[str, Path]], more_rights: int) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, path in files:
            member, content = tarfile.TarInfo(name), b""
            if path.is_dir():
                member.type = tarfile.DIRTYPE
            elif not path.is_file():
                raise InputError(f"Cannot read {path}. Make it a regular file.")
            elif packed.tell() + path.stat().st_size > LARGEST_ARCHIVE:
                raise InputError(f"{folder} is over {LARGEST_ARCHIVE >> 20} MB. Make it smaller.")
            else:
                content = _as_unix(path.read_bytes()) if name.endswith(".sh") else path.read_bytes()
            runs = name.endswith(".sh") or path.stat().st_mode & 0o100
            member.mode, member.size = (0o755 if runs else 0o644) | more_rights, len(content)
            member.mtime = int(path.stat().st_mtime)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _as_unix(script: bytes) -> bytes:
    """A script that was saved on Windows would not start."""
    script = script.removeprefix(b"\xef\xbb\xbf")
    saved_on_windows = script.partition(b"\n")[0].endswith(b"\r")
    return script.replace(b"\r\n", b"\n") if saved_on_windows else script


def source_texts(folder: Path) -> dict[str, str]:
    """A folder's texts by path, without binary files and those too large to be source."""
    contents = {
        name: path.read_bytes()
        for name, path in included(folder)
        if path.is_file() and path.stat().st_size <= _LARGEST_TEXT
    }
    return {
        name: _as_unix(content).decode(errors="replace")
        for name, content in contents.items()
        if b"\0" not in content
    }


def added_lines(patch: str) -> str:
    return "\n".join(re.findall(r"^\+(?!\+\+ )(.*)", patch, re.MULTILINE))
