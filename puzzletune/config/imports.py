"""Finds the files that instructions import, as in `See @docs/testing.md`."""

import os
import re
from collections.abc import Collection, Iterator, Mapping
from pathlib import Path

from puzzletune.files.disk import read_bytes
from puzzletune.prompts.instructions import is_advice

_MOST_HOPS = 5
_CODE = re.compile(r"(?ms)^[ \t]*(`{3,}|~{3,}).*?^[ \t]*\1|`[^`\n]+`")
_IMPORT = re.compile(r"(?<![^\s(*])@((?:\\ |\S){1,200})")


def imported_files(texts: Mapping[str, bytes], known: Collection[str]) -> dict[str, bytes]:
    """The files in the current folder that the texts import, at any depth, less the `known`."""
    found: dict[str, bytes] = {}
    for _ in range(_MOST_HOPS):
        paths = {each for path, content in texts.items() for each in _imports(path, content)}
        new = {path: read_bytes(Path(path)) for path in sorted(paths.difference(known, found))}
        found |= new
        texts = {path: content for path, content in new.items() if is_advice(path)}
    return found


def names_after_at(text: str) -> Iterator[str]:
    """The names after an `@`, outside code. Each is an import if there is such a file."""
    for name in _IMPORT.findall(_CODE.sub(" ", text)):
        yield name.replace("\\ ", " ").partition("#")[0].rstrip(".,;:!?)*")


def _imports(path: str, content: bytes) -> Iterator[str]:
    """The paths that a file imports, each of which starts at that file's folder."""
    for name in names_after_at(content.decode("utf-8-sig", "replace")):
        target = os.path.normpath(Path(path).parent / name)
        inside = not (os.path.isabs(target) or target.startswith("../"))
        if inside and os.path.isfile(target) and Path.cwd() in Path(target).resolve().parents:
            yield target
