"""Keeps a sandbox's files at an orderly stop, and puts them into the next sandbox."""

import json
import shlex
import uuid
from pathlib import Path

from puzzletune.core.sandbox import CommandResult, Sandbox
from puzzletune.errors import SandboxFault
from puzzletune.files.disk import read_if_intact, write_atomically, write_json
from puzzletune.store.checkpoint import ARCHIVE, SNAPSHOT, Snapshot, Usage
from puzzletune.text.digest import digest

_LARGEST_ARCHIVE = 100 << 20
_SECONDS = 120


def take_snapshot(sandbox: Sandbox, folder: Path, after: str, usage: Usage) -> None:
    """Stores the sandbox's files, unless they are too large or it has no room to pack them."""
    if sandbox.spec.workdir in ("/", "/tmp"):  # Restoring empties the folder first.
        return
    inside = _temporary_path()
    packed = _archiver(sandbox, "pack", inside)
    whole = not packed.returncode and packed.output.strip().isdecimal()
    archive = sandbox.get(inside, _LARGEST_ARCHIVE + 1) if whole else b""
    sandbox.run(f"rm -f {inside}", _SECONDS)  # The work may go on, and be packed again.
    if 0 < len(archive) <= _LARGEST_ARCHIVE:
        write_atomically(folder / ARCHIVE, archive)
        snapshot = Snapshot(
            after=after, archive=digest(archive), processes=int(packed.output), usage=usage
        )
        write_json(folder / SNAPSHOT, snapshot)


def stored_snapshot(folder: Path) -> Snapshot | None:
    """The rollout's snapshot, or None if either of its two files is missing or damaged."""
    snapshot, archive = read_if_intact(folder / SNAPSHOT, Snapshot), folder / ARCHIVE
    whole = snapshot and archive.is_file() and digest(archive.read_bytes()) == snapshot.archive
    return snapshot if whole else None


def restore_snapshot(sandbox: Sandbox, folder: Path) -> None:
    """Unpacks the snapshot. One that fails is dropped, so that the next try does without it."""
    inside = _temporary_path()
    try:
        sandbox.put({inside: (folder / ARCHIVE).read_bytes()})
        if (unpacked := _archiver(sandbox, "unpack", inside)).returncode:
            raise SandboxFault(f"The workspace could not be restored: {unpacked.output[-300:]}")
    except SandboxFault:
        (folder / SNAPSHOT).unlink()
        raise


def _temporary_path() -> str:
    return f"/tmp/.snapshot-{uuid.uuid4().hex}"


def _archiver(sandbox: Sandbox, action: str, path: str) -> CommandResult:
    source = Path(__file__).with_name("archiver.py").read_text(encoding="utf-8")
    secrets = json.dumps(dict(sandbox.spec.secrets))
    command = [*sandbox.spec.python, "-I", "-S", "-c", source, action, path, secrets]
    other_folders = ["/tmp"] if sandbox.spec.task_image else []
    return sandbox.run_privileged(shlex.join([*command, *other_folders]), _SECONDS)
