"""Which prompt an optimization's `best` files hold: the search's winner, or the baseline."""

import shutil
from collections.abc import Mapping
from pathlib import Path

from puzzletune.errors import InputError
from puzzletune.files.disk import write_atomically
from puzzletune.store.search import BEST, BEST_MESSAGES, BEST_PATCH, BEST_PROMPT, TEST_BATCH

CHALLENGER = "challenger"
"""Takes the place of `best` in the names of the files of a winner that failed its test."""
BASELINE_MESSAGES = f"{TEST_BATCH}/baseline_messages.json"
_FILES = (BEST, BEST_MESSAGES, BEST_PATCH, BEST_PROMPT)
"""One of the last two is always there, so its challenger's name shows that a move is complete."""


def challenger_name(best_name: str) -> str:
    return best_name.replace(BEST, CHALLENGER, 1)


def keep_baseline(out: Path, baseline: Mapping[str, str], winner: Mapping[str, str]) -> None:
    """Moves the winner to the challenger's names, and writes the baseline in its place."""
    if not holds_challenger(out):
        for name in _FILES:
            _copy(out / name, out / challenger_name(name))
    if (out / BEST_PATCH).exists():
        write_atomically(out / BEST_PATCH, "")
    if (out / BEST).is_dir():
        for path in winner.keys() - baseline.keys():
            _evolved_file(out, path).unlink(missing_ok=True)
        for path, text in baseline.items():
            _evolved_file(out, path).write_bytes(text.encode())
    else:
        write_atomically(out / BEST_PROMPT, f"{whole(baseline)}\n")
        _copy(out / BASELINE_MESSAGES, out / BEST_MESSAGES)


def restore_winner(out: Path) -> None:
    """Undoes `keep_baseline`, if that was done."""
    if holds_challenger(out):
        for name in _FILES:
            _copy(out / challenger_name(name), out / name)
        for name in reversed(_FILES):
            _remove(out / challenger_name(name))


def whole(prompts: Mapping[str, str]) -> str:
    """The text of `best_prompt.md`."""
    if len(prompts) == 1:
        return next(iter(prompts.values()))
    return "\n\n".join(f"## {name}\n\n{text}" for name, text in prompts.items())


def holds_challenger(out: Path) -> bool:
    return any((out / challenger_name(name)).exists() for name in (BEST_PATCH, BEST_PROMPT))


def _evolved_file(out: Path, path: str) -> Path:
    """A file's place in `best`. The folder may be someone else's, so no path may leave it."""
    file = out / BEST / path
    if not file.resolve().is_relative_to(out.resolve() / BEST):
        raise InputError(f"{file} is outside {out / BEST}. Restore the folder from a copy.")
    file.parent.mkdir(parents=True, exist_ok=True)
    return file


def _copy(source: Path, target: Path) -> None:
    """Copies a file or folder. A source that is missing removes the target."""
    if source.is_file():
        write_atomically(target, source.read_bytes())
        return
    _remove(target)
    if source.is_dir():
        shutil.copytree(source, target, symlinks=True)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
