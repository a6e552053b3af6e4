"""Runs in the sandbox, and prints as JSON how the workspace differs from its seed.

The seed's hashes come on stdin. Python 3.8, the standard library only.
"""

from __future__ import annotations

import hashlib
import json
import os
import sys

IGNORED = {"__pycache__", ".venv", "node_modules", ".pytest_cache", ".git"}
MOST_CHANGES = 200
LARGEST_SHOWN = 64 << 10
MOST_SHOWN = 256 << 10


def digest_of(path: str) -> str:
    digest = hashlib.sha256()
    with open(path, "rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def changes(seed: dict[str, str]) -> dict[str, str | int | None]:
    """By path: the new text; the size, if that is all there is to show; None if deleted."""
    found: dict[str, str | int | None] = {p: None for p in seed if not os.path.isfile(p)}
    room = MOST_SHOWN
    for folder, subfolders, names in os.walk("."):
        subfolders[:] = sorted(set(subfolders) - IGNORED)
        for name in sorted(names):
            path = os.path.normpath(os.path.join(folder, name))
            if len(found) >= MOST_CHANGES:
                return found
            if not os.path.isfile(path) or not os.access(path, os.R_OK):
                continue
            if path in seed and digest_of(path) == seed[path]:
                continue
            found[path] = size = os.path.getsize(path)
            if size <= min(LARGEST_SHOWN, room):
                with open(path, "rb") as file:
                    content = file.read(size)
                if b"\0" not in content:
                    found[path] = content.decode(errors="replace")
                    room -= size
    return found


if __name__ == "__main__":
    print(json.dumps(changes(json.load(sys.stdin))))
