"""Lists of task names, as `--tasks-from`, `--train` and `--test` take them."""

import re
from pathlib import Path, PureWindowsPath

from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.text.console import say

_BULLET = re.compile(r"^(?:[-*+•]|\d+[.)])\s+(?:\[[ xX]\]\s+)?")
_DECORATION = re.compile(r"[-=_*~]+|```\w*|.*:")
_COLUMN_TITLE = re.compile(r"(?i)(?:(?:puzzle|task|folder)[ _]?)?(?:name|puzzle|task|folder|id)s?")
_FILES_OF_A_TASK = {"puzzle.md", "task.md", "meta.yaml"}
_MOST_ENTRIES = 100_000


def read_names(path: Path | tuple[str, ...]) -> list[str]:
    """Reads names, one a line or with commas. Titles, bullets and `#` comments are skipped."""
    if not isinstance(path, Path):  # Given in Python.
        return list(dict.fromkeys(path))
    text = read_text(path)
    if max(len(text.splitlines()), sum(map(text.count, ",;\t"))) > _MOST_ENTRIES:
        raise InputError(f"{path} is over the limit of {_MOST_ENTRIES:,} names. Shorten it.")
    lines = [line.partition("#")[0].strip() for line in text.splitlines()]
    lines = [_BULLET.sub("", line) for line in lines if line and not _DECORATION.fullmatch(line)]
    names = [folder_name(part) for line in lines for part in re.split(r"[,;\t]", line)]
    names = list(filter(None, names))
    if len(names) > 1 and _is_title(names[0], names[1:]):
        say(f"{path}: `{names.pop(0)}` is taken for a title.")
    if not names:
        raise InputError(f"{path} names no task. Write one folder name a line.")
    return list(dict.fromkeys(names))


def folder_name(text: str) -> str:
    """The folder's own name, out of `"puzzles/name/"` or `puzzles\\name\\PUZZLE.md`."""
    path = PureWindowsPath(text.strip(" \t\u00a0\"'`“”‘’[]*"))
    return path.parent.name if path.name.lower() in _FILES_OF_A_TASK else path.name


def _is_title(first: str, rest: list[str]) -> bool:
    heading = first[0].isupper() and " " in first and not any(" " in name for name in rest)
    return heading or bool(_COLUMN_TITLE.fullmatch(first))
