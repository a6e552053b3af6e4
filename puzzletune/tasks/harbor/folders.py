"""Reads the folders of a task: as a digest, as an archive for a sandbox, or as texts."""

import hashlib
import io
import re
import tarfile
from collections.abc import Iterator
from pathlib import Path

from puzzletune.core.digest import digest
from puzzletune.core.errors import InputError
from puzzletune.core.tree import check_link
from puzzletune.sandbox.image import LARGEST_ARCHIVE

PATCHES = (".patch", ".diff")
_LITTER = {".DS_Store", "__pycache__"}
_LARGEST_TEXT = 1 << 20


def entries(folder: Path, *, links: bool = False) -> Iterator[tuple[str, Path]]:
    """Files and folders by relative path. Unless `links` stay links, none may leave the task."""
    if folder.is_dir():
        check_link(folder, folder.parent)
    for path in sorted(folder.rglob("*")):
        relative = path.relative_to(folder)
        if _LITTER.isdisjoint(relative.parts):
            if not links:
                check_link(path, folder.parent)
            yield relative.as_posix(), path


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

    return digest({name: mark(path) for name, path in entries(folder, links=True)})


def archive_of(folder: Path) -> bytes:
    """Every user can read its files, and run its shell scripts."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, path in entries(folder):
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
            member.mode, member.size = 0o755 if runs else 0o644, len(content)
            member.mtime = int(path.stat().st_mtime)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def _as_unix(script: bytes) -> bytes:
    """A script that was saved on Windows would not start."""
    script = script.removeprefix(b"\xef\xbb\xbf")
    saved_on_windows = script.partition(b"\n")[0].endswith(b"\r")
    return script.replace(b"\r\n", b"\n") if saved_on_windows else script


def texts_of(folder: Path) -> dict[str, str]:
    """Without binary files, and those too large to be source."""
    contents = {
        name: path.read_bytes()
        for name, path in entries(folder)
        if path.is_file() and path.stat().st_size <= _LARGEST_TEXT
    }
    return {
        name: _as_unix(content).decode(errors="replace")
        for name, content in contents.items()
        if b"\0" not in content
    }


def added_lines(patch: str) -> str:
    return "\n".join(re.findall(r"^\+(?!\+\+ )(.*)", patch, re.MULTILINE))
