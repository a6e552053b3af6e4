"""Runs as root in a task's own image, which may have no tools: each function is one chore.

The arguments and the result are JSON. Python 3.8, the standard library only.
"""

from __future__ import annotations

import fnmatch
import glob
import json
import os
import shutil
import signal
import stat
import sys
import tarfile
from contextlib import suppress

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any


def account(user: str) -> dict[str, Any] | None:
    """Reads `name`, `uid` or `name:group` as Docker does. None if the image has no such name."""
    name, _, group = user.partition(":")
    groups = rows("/etc/group", 4)
    row = next((row for row in rows("/etc/passwd", 7) if name in (row[0], row[2])), None)
    if not row and (name.isdigit() or name == "root"):
        row = [name, "", name if name.isdigit() else "0", "0", "", "/"]
    gid = next((entry[2] for entry in groups if entry[0] == group), group)
    if not row or (gid and not gid.isdigit()):
        return None
    others = [int(entry[2]) for entry in groups if row[0] in entry[3].split(",") and not group]
    return {"ids": [int(row[2]), int(gid or row[3]), *others], "home": row[5]}


def rows(path: str, width: int) -> list[list[str]]:
    with suppress(OSError), open(path, errors="replace") as file:
        return [row for line in file if len(row := line.rstrip("\n").split(":")) == width]
    return []


def mark() -> dict[str, Any]:
    """The processes so far, and the time by the clock that stamps files."""
    reader, _ = os.pipe()
    return {"processes": list(parents()), "time": os.fstat(reader).st_ctime_ns}


def digests(names: list[str], path: list[str]) -> dict[str, str]:
    """The digests of the programs with these names. Times change when a resume writes files."""
    import hashlib  # Slow to import.

    found = {}
    for name in names:
        program = shutil.which(name, path=":".join(path))
        files = [program] if program else []
        for folder in path if name == "pytest" else ():
            for part in ("_pytest/*.py", "pytest/*.py", "pluggy/*.py", "sitecustomize.py"):
                files += sorted(glob.glob(f"{folder}/../lib/python*/*-packages/{part}"))
        content = hashlib.sha256()
        for file in filter(os.path.isfile, files):
            with open(file, "rb") as opened:
                while piece := opened.read(1 << 20):
                    content.update(piece)
            found[name] = content.hexdigest()
    return found


def parents() -> dict[int, int]:
    """The parent of each live process, but for process 1 and this one."""
    found = {}
    for pid in {int(name) for name in os.listdir("/proc") if name.isdigit()}:
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as file:
            state, parent = file.read().rpartition(b")")[2].split()[:2]
            if state != b"Z" and pid not in (1, os.getpid()):
                found[pid] = int(parent)
    return found


def pause(earlier: list[int], everything_runs: bool) -> dict[str, Any]:
    """Stops the processes that came after `earlier`, but for servers and their children."""
    with suppress(ProcessLookupError):
        os.kill(-1, signal.SIGSTOP)  # So that nothing forks while it is sorted.
    tree = parents()
    original = with_children(set(earlier) & tree.keys(), tree)
    later = tree.keys() - original
    servers = with_children({pid for pid in later if everything_runs or has_socket(pid)}, tree)
    resume([*original, *servers])
    return {"running": len(servers), "paused": sorted(later - servers)}


def resume(pids: list[int]) -> None:
    for pid in pids:
        with suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def with_children(pids: set[int], tree: dict[int, int]) -> set[int]:
    while children := {pid for pid, parent in tree.items() if parent in pids} - pids:
        pids = pids | children
    return pids


def has_socket(pid: int) -> bool:
    """A daemon that gave up root hides its descriptors, and is taken to have one."""
    folder = f"/proc/{pid}/fd"
    try:
        owner = os.stat(folder)
        os.setegid(owner.st_gid)  # Without the right to trace, only its own user may look.
        os.seteuid(owner.st_uid)
        return any(os.readlink(f"{folder}/{n}").startswith("socket:") for n in os.listdir(folder))
    except OSError as error:
        return isinstance(error, PermissionError)
    finally:
        os.seteuid(0)
        os.setegid(0)


def folders(modes: dict[str, int], ids: list[int], since: int | None) -> None:
    """Makes real folders. What was written in them from the time `since` on is removed."""
    for path, mode in modes.items():
        if os.path.islink(path) or os.path.isfile(path):
            os.unlink(path)
        os.makedirs(path, exist_ok=True)
        for entry, info in list(walk(path, [])) if since is not None else ():
            if not stat.S_ISDIR(info.st_mode) and info.st_ctime_ns >= (since or 0):
                os.unlink(entry)
        for entry, _, _ in os.walk(path, topdown=False) if since is not None else ():
            if entry != path and os.lstat(entry).st_ctime_ns >= (since or 0):
                with suppress(OSError):  # It still holds files of the image.
                    os.rmdir(entry)
        os.chown(path, ids[0], ids[1])
        os.chmod(path, mode)


def walk(root: str, ignored: list[str]) -> Iterator[tuple[str, os.stat_result]]:
    """All below `root`, shallow ones first. It follows no link and enters no other mount."""
    queue = [root]
    for folder in queue:
        with suppress(OSError):
            for name in sorted(os.listdir(folder)):
                path = os.path.join(folder, name)
                if name not in ignored and not os.path.ismount(path):
                    info = os.lstat(path)
                    yield path, info
                    if stat.S_ISDIR(info.st_mode):
                        queue.append(path)


def changed(since: int, ignored: list[str], most: int) -> list[str]:
    """The files in the working folder that were written from that time on."""
    files = (
        os.path.relpath(path)
        for path, info in walk(os.getcwd(), ignored)
        if info.st_ctime_ns >= since and not stat.S_ISDIR(info.st_mode)
    )
    return [path for _, path in zip(range(most), files)]  # noqa: B905 - `strict` is from 3.10


def pack(target: str, sources: dict[str, list[str]], barred: list[str]) -> None:
    """Packs each source, less its patterns to exclude. A link that leads out of it is left out."""

    def within(path: str, folder: str) -> bool:
        return os.path.commonpath([path, folder]) == folder

    with tarfile.open(target, "w") as archive:
        for source, patterns in sources.items():
            root = os.path.abspath(source)
            if not os.path.exists(root) or os.path.islink(root):
                continue
            for path, info in [(root, os.lstat(root)), *walk(root, [])]:
                inside = os.path.relpath(path, root)
                excluded = any(
                    fnmatch.fnmatch(f"/./{inside}/", f"*/{pattern.rstrip('/')}/*")
                    for pattern in patterns
                )
                if excluded or path == target or any(within(path, place) for place in barred):
                    continue
                if stat.S_ISLNK(info.st_mode):
                    if within(os.path.realpath(path), root):
                        archive.add(path)
                elif stat.S_ISREG(info.st_mode) or stat.S_ISDIR(info.st_mode):
                    archive.add(path, recursive=False)


def unpack(source: str, target: str, ids: list[int]) -> None:
    """Takes files, folders and links, with no special modes, in place of what is there."""
    with tarfile.open(source) as archive:
        archive.extraction_filter = lambda member, _: member
        for member in archive:
            path = os.path.join(target, member.name)
            if member.isdir() and os.path.isdir(path):
                continue
            if os.path.isdir(path) and not os.path.islink(path):
                shutil.rmtree(path)
            elif os.path.lexists(path):
                os.unlink(path)
            member.mode &= 0o777
            member.uid, member.gid = ids[:2]
            archive.extract(member, target, numeric_owner=True)
    os.unlink(source)


if __name__ == "__main__":
    print(json.dumps(globals()[sys.argv[1]](**json.loads(sys.argv[2]))))
