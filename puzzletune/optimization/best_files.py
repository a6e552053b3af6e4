"""Writes the winner in forms that are ready for use: files to commit, a patch, chat messages."""

import difflib
import json
import re
from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from puzzletune.agents.direct import opening_messages
from puzzletune.core.arm import Arm
from puzzletune.files.disk import write_atomically, write_json
from puzzletune.prompts.instructions import files_under, is_advice
from puzzletune.store.handover import BASELINE_MESSAGES, whole
from puzzletune.store.search import BEST, BEST_MESSAGES, BEST_PATCH, BEST_PROMPT


def write_best_prompts(out: Path, baseline: Arm, best: Arm) -> None:
    """Writes the prompts. The baseline's messages are kept too, in case the winner is rejected."""
    write_atomically(out / BEST_PROMPT, f"{whole(best.texts)}\n")
    _write_messages(out / BEST_MESSAGES, best)
    _write_messages(out / BASELINE_MESSAGES, baseline)
    if files := baseline.text_files:
        changed = [name for name in files if best.prompts[name] != baseline.prompts[name]]
        diffs = (_diff(*files[n], _saved_like(files[n][1], best.prompts[n])) for n in changed)
        write_atomically(out / BEST_PATCH, "".join(chain.from_iterable(diffs)))


def _saved_like(old: str, text: str) -> str:
    """The text, with the byte order mark and the line ends of the file that it replaces."""
    text += "\n" * (old.endswith("\n") and not text.endswith("\n"))
    text = text.replace("\n", "\r\n") if "\r\n" in old else text
    return "\ufeff" * old.startswith("\ufeff") + text


def write_best_files(out: Path, baseline: Arm, best: Arm) -> None:
    """Writes the files and their patch. A folder comes whole, with those that did not evolve."""
    files = files_under(best.evolving, best.files)
    (out / BEST).mkdir(exist_ok=True)
    for stale in sorted((out / BEST).rglob("*")):  # An earlier winner may have made other files.
        name = stale.relative_to(out / BEST).as_posix()
        if name not in files and is_advice(name) and stale.is_file():
            stale.unlink()
    for path, content in files.items():
        write_atomically(target := out / BEST / path, content)
        if content.startswith(b"#!"):  # As in a sandbox.
            target.chmod(target.stat().st_mode | 0o111)
    old, new = baseline.texts, best.texts
    write_atomically(
        out / BEST_PATCH, "".join(x for p in new for x in _diff(p, old.get(p), new[p]))
    )


def _write_messages(path: Path, arm: Arm) -> None:
    """Writes the chat's opening, if it is more than the prompt as a system message."""
    messages = opening_messages(arm) if arm.agent.sends_examples else []
    if len(messages) > 1 or (messages and arm.template.holds_question(whole(arm.prompts))):
        write_json(path, messages)
    else:
        path.unlink(missing_ok=True)


def _diff(path: str, old: str | None, new: str) -> Iterator[str]:
    """A diff for `git apply`, to which only a line feed ends a line. None is no file."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old or "", new))
    path = _behind_links(path)
    source = "/dev/null" if old is None else _name(f"a/{path}")
    for line in difflib.unified_diff(before, after, source, _name(f"b/{path}")):
        yield line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n"


def _behind_links(path: str) -> str:
    """CLAUDE.md is often a link to AGENTS.md, and git patches nothing through a link."""
    real, here = Path(path).resolve(), Path.cwd().resolve()
    return real.relative_to(here).as_posix() if real.is_relative_to(here) else path


def _name(path: str) -> str:
    return json.dumps(path, ensure_ascii=False) if re.search(r'[\s"\\]', path) else path
