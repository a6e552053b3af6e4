"""Runs in the sandbox: packs the workspace and /tmp into an archive, or unpacks one over them.

Unlike `Sandbox.collect` it keeps modes, times, links and empty folders. The archive is the agent's
work, so it is never unpacked on the host. Python 3.8, the standard library only.
"""

from __future__ import annotations

import io
import json
import mmap
import os
import stat
import sys
import tarfile
from contextlib import suppress
from pathlib import Path
from typing import Any

LARGEST_CONTENT = 1 << 30
HAS_MARKS = "PUZZLETUNE.marks"


class Archive(tarfile.TarFile):
    def chown(self, *arguments: Any, **options: Any) -> None:
        """A failure here would also skip the file's mode and time."""
        with suppress(tarfile.ExtractError):
            super().chown(*arguments, **options)


def marks_by_value(secrets: str) -> dict[bytes, bytes]:
    """What stands in the archive for each value of `secrets`, the user's variables as JSON."""
    return {os.fsencode(v): f"\0[{name}]\0".encode() for name, v in json.loads(secrets).items()}


def add_file(
    archive: Archive, member: tarfile.TarInfo, path: Path, marks: dict[bytes, bytes]
) -> None:
    with path.open("rb") as file:
        found = False
        if marks and member.size:
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
                found = any(mapped.find(value) >= 0 for value in marks)
        if not found:
            archive.addfile(member, file)
            return
        content = file.read()
    for value, mark in marks.items():
        content = content.replace(value, mark)
    member.size, member.pax_headers = len(content), {HAS_MARKS: "1"}
    archive.addfile(member, io.BytesIO(content))


def put_values_back(member: tarfile.TarInfo, marks: dict[bytes, bytes]) -> None:
    path = Path("/", member.name)
    content = path.read_bytes()
    for value, mark in marks.items():
        content = content.replace(mark, value)
    path.chmod(0o600)
    path.write_bytes(content)
    path.chmod(member.mode)
    os.utime(path, (member.mtime, member.mtime))


def pack(target: str, secrets: str, *others: str) -> None:
    """Prints how many background processes there are."""
    marks = marks_by_value(secrets)
    roots = [Path.cwd(), *map(Path, others)]
    if roots == [Path("/workspace")]:  # Only then is it sure that /tmp is the sandbox's own.
        roots.append(Path("/tmp"))
    paths, size = [entry for root in roots for entry in sorted(root.iterdir())], 0
    with Archive.open(target, "w:gz", compresslevel=1) as archive:
        for path in paths:
            if str(path) == target or os.path.ismount(path) or path.is_socket():
                continue
            member = archive.gettarinfo(str(path))
            size += member.size
            if size > LARGEST_CONTENT:
                sys.exit("too large")
            if member.isdir():
                open_up(path)
                paths += sorted(path.iterdir())
            if member.isfile():
                open_up(path)
                add_file(archive, member, path, marks)
            else:
                archive.addfile(member)
    processes = {int(name) for name in os.listdir("/proc") if name.isdigit()}
    print(len(processes - {1, os.getpid(), os.getppid()}))


def unpack(source: str, secrets: str, *others: str) -> None:
    for path in Path.cwd().iterdir():
        remove(path)
    with Archive.open(source) as archive:
        for name in archive.getnames():
            if os.path.dirname(name) == "tmp":
                remove(Path("/", name))
        archive.extraction_filter = lambda member, _: member  # Keeps links and modes.
        archive.extractall("/")
        for member in archive.getmembers():
            if HAS_MARKS in member.pax_headers:
                put_values_back(member, marks_by_value(secrets))
    os.unlink(source)


def open_up(path: Path) -> None:
    """The agent may have taken its own right to read a file, or to change a folder."""
    needed = stat.S_IRWXU if path.is_dir() else stat.S_IRUSR
    with suppress(OSError):
        path.chmod(path.stat().st_mode | needed)


def remove(path: Path) -> None:
    if os.path.ismount(path) or not os.path.lexists(path):
        return
    if path.is_symlink() or not path.is_dir():
        path.unlink()
        return
    open_up(path)
    for entry in path.iterdir():
        remove(entry)
    with suppress(OSError):  # It may hold a mount.
        path.rmdir()


if __name__ == "__main__":
    {"pack": pack, "unpack": unpack}[sys.argv[1]](*sys.argv[2:])
