"""Runs in the sandbox, and prints as JSON what the guards need to know of the workspace.

Their patterns come on stdin. Python 3.8, the standard library only.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import sys
from collections.abc import Iterator

ASSERTION = re.compile(rb"\bassert\w*\s*[.(]|\bexpect\s*\(|^[ \t]*assert\s", re.M)
SKIP = re.compile(
    rb"\bpytest\.(mark\.)?(skip|xfail)|\bunittest\.skip|\.skipTest\("
    rb"|\b(it|test|describe|suite)\.(skip|todo)\s*\(|\bx(it|test|describe)\s*\("
)
READ_OF_A_TEST = 4 << 20


def paths(ignored: list[str]) -> Iterator[str]:
    for folder, subfolders, names in os.walk("."):
        subfolders[:] = sorted(set(subfolders) - set(ignored))
        links = [name for name in subfolders if os.path.islink(os.path.join(folder, name))]
        for name in sorted(names) + links:
            yield os.path.normpath(os.path.join(folder, name))


def is_readable(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.R_OK)


def mark(path: str) -> str:
    digest = hashlib.sha256(os.fsencode(os.readlink(path)) if os.path.islink(path) else b"")
    if is_readable(path):
        with open(path, "rb") as file:
            for chunk in iter(lambda: file.read(1 << 20), b""):
                digest.update(chunk)
    return digest.hexdigest()[:16]


def census(watched: str, tests: str, ignored: list[str]) -> dict[str, object]:
    marks, assertions, skips = {}, 0, 0
    for path in paths(ignored):
        if re.fullmatch(watched, path, re.S):
            marks[os.fsencode(path).decode(errors="replace")] = mark(path)
        if re.fullmatch(tests, path, re.S) and is_readable(path):
            with open(path, "rb") as file:
                text = file.read(READ_OF_A_TEST)
            assertions += len(ASSERTION.findall(text))
            skips += len(SKIP.findall(text))
    return {"marks": marks, "assertions": assertions, "skips": skips}


if __name__ == "__main__":
    print(json.dumps(census(**json.load(sys.stdin))))
