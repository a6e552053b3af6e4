"""Runs a task's hidden checks inside the grading sandbox, and lends them three helpers.

It lies beside `checks.py` there. Python 3.8, the standard library only.
"""

from __future__ import annotations

import importlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any

SEED = Path(__file__).parents[1] / "workspace"
"""The workspace as the agent got it. The submitted one is the working folder."""

_CALLER = """\
import importlib, json, sys
sys.path.insert(0, ".")
calls = json.load(sys.stdin)
function = getattr(importlib.import_module(sys.argv[1]), sys.argv[2])
print("\\n" + json.dumps([function(*arguments) for arguments in calls]))
"""


def _contents(folder: Path) -> dict[str, bytes]:
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def changed_files() -> list[str]:
    """What the agent added, changed or deleted, as it was before any of its code ran here."""
    return list(_changed)


def call(module: str, function: str, calls: list[list[Any]], timeout: float = 60) -> list[Any]:
    """The JSON results of a submitted function, one for each list of arguments.

    It runs in a process of its own, where it cannot patch or end the checks.
    """
    command = [sys.executable, "-I", "-B", "-c", _CALLER, module, function]
    done = subprocess.run(
        command, input=json.dumps(calls).encode(), capture_output=True, timeout=timeout
    )
    try:
        results: list[Any] = json.loads(done.stdout.splitlines()[-1])
        if done.returncode == 0 and len(results) == len(calls):
            return results
    except (ValueError, IndexError, TypeError):
        pass
    error = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
    raise AssertionError(f"{module}.{function} gave no result. {error}")


_changed: list[str] = []


def run_checks(names: list[str]) -> None:
    """Prints, as its last line, why each check failed; null for one that passed."""
    seed, submitted = _contents(SEED), _contents(Path.cwd())
    _changed.extend(sorted(p for p in {*seed, *submitted} if seed.get(p) != submitted.get(p)))
    failures: dict[str, str | None] = dict.fromkeys(names)
    for name in names:
        try:
            getattr(importlib.import_module("checks"), name)()
        except AssertionError as error:
            failures[name] = str(error)[:300] or "An assertion failed."
        except BaseException as error:  # Even SystemExit: submitted code may raise it.
            failures[name] = f"{type(error).__name__}: {error}"[:300]
    print("\n" + json.dumps(failures))
