"""Lists of task names, as `--tasks-from`, `--train` and `--test` take them."""

from pathlib import Path

from run_eval.errors import InputError
from run_eval.files import read_text


def read_names(path: Path) -> list[str]:
    """One name a line; blank lines and `#` comments are skipped."""
    names = [line.partition("#")[0].strip() for line in read_text(path).splitlines()]
    if not any(names):
        raise InputError(f"{path} names no task. Write one folder name a line.")
    return list(dict.fromkeys(filter(None, names)))
