"""A task with a seeded workspace, graded by hidden checks that run in a fresh sandbox."""

import ast
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from run_eval.arms import digest
from run_eval.errors import InputError
from run_eval.files import read_bytes, read_text, write_json
from run_eval.records import FORMAT_VERSION, Grade
from run_eval.sandbox.base import CommandResult
from run_eval.tasks.base import Attempt
from run_eval.tasks.layout import CHECKS
from run_eval.workspace import workspace_files

if TYPE_CHECKING:
    from run_eval.rollout import Bench

STATEMENT = "TASK.md"
CHECK_SECONDS = 300
_INSIDE = "/tmp/task"
_REPORT_BYTES = 1 << 20
_CLUTTER = {"__pycache__", ".DS_Store", "Thumbs.db"}


@dataclass(frozen=True, eq=False, repr=False)
class CheckedTask:
    name: str
    source: Path
    statement: str
    files: Mapping[str, bytes]
    hidden: Mapping[str, bytes]
    """The content of `checks/`."""
    checks: Sequence[str]

    kind = "checked"
    rules = "Do the work in the workspace. Hidden checks grade the files that you leave there."
    family = difficulty = None
    images = deliverables = secrets = ()
    explanation = ""

    def __repr__(self) -> str:
        return f"CheckedTask({self.name!r})"  # DSPy logs its examples.

    @property
    def key_digest(self) -> str:
        return digest({path: digest(content) for path, content in self.hidden.items()})

    def grade(self, attempt: Attempt, bench: "Bench") -> Grade:
        from run_eval.grading.diagnosis import MOST_PARTIAL_CREDIT

        failures = self._failures(self._run_checks(attempt.folder, bench))
        report = {"format_version": FORMAT_VERSION, "checks": self.checks, "failures": failures}
        write_json(attempt.folder / "grade" / "checks.json", report)
        total = len(self.checks)
        passed = total - len(failures)
        reasons = [f"{name}: {why}" for name, why in failures.items()]
        return Grade(
            correct=not failures,
            score=float(not failures),
            status="wrong" if failures else "correct",
            feedback="\n".join([f"{passed} of {total} checks passed.", *reasons]),
            failure=("timeout" if attempt.ended == "timeout" else "wrong") if failures else None,
            credit=round(MOST_PARTIAL_CREDIT * passed / total, 4) if failures else 1.0,
            details={"checks_passed": passed, "checks": total},
        )

    def _run_checks(self, folder: Path, bench: "Bench") -> CommandResult:
        kit = {"checkkit.py": Path(__file__).with_name("checkkit.py").read_bytes()}
        # With -I the working folder is not on the path, so no submitted file can pose as a module.
        start = (
            f"import sys; sys.path.insert(0, '{_INSIDE}/checks'); "
            "import checkkit; checkkit.run_checks(sys.argv[1:])"
        )
        with bench.sandbox() as sandbox:
            for path, file in workspace_files(folder).items():
                sandbox.put({path: file.read_bytes()})
            for part, files in (("checks", {**self.hidden, **kit}), ("workspace", self.files)):
                sandbox.put({f"{_INSIDE}/{part}/{path}": data for path, data in files.items()})
            command = shlex.join(["python3", "-I", "-B", "-c", start, *self.checks])
            return sandbox.run(command, CHECK_SECONDS, _REPORT_BYTES)

    def _failures(self, result: CommandResult) -> dict[str, str]:
        """Checks that were ended before they reported have failed, whatever the exit code."""
        try:
            report = json.loads(result.output.strip().rpartition("\n")[2])
        except (ValueError, RecursionError):
            report = None
        if result.returncode or not isinstance(report, dict) or list(report) != list(self.checks):
            why = f"The checks did not finish (exit {result.returncode}). {result.note}"
            return dict.fromkeys(self.checks, why.strip())
        return {name: str(why) for name, why in report.items() if why is not None}


def load_checked(folder: Path) -> CheckedTask:
    folder = folder.resolve()
    written = next((f for f in folder.iterdir() if f.name.lower() == STATEMENT.lower()), None)
    statement = read_text(written).strip() if written else ""
    if not statement:
        raise InputError(f"{folder}: no statement. Add {STATEMENT} with what the agent must do.")
    return CheckedTask(
        name=folder.name,
        source=folder,
        statement=statement,
        files=_read_tree(folder / "workspace") | {STATEMENT: f"{statement}\n".encode()},
        hidden=_read_tree(folder / "checks"),
        checks=_check_names(folder / CHECKS),
    )


def _check_names(path: Path) -> list[str]:
    """The file is parsed here, and run only in a sandbox."""
    try:
        body = ast.parse(read_text(path)).body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}. Correct it.") from None
    functions = dict.fromkeys(node.name for node in body if isinstance(node, ast.FunctionDef))
    names = [name for name in functions if name.startswith("check_")]
    if not names:
        raise InputError(f"{path} has no check. Add a function whose name starts with `check_`.")
    return names


def _read_tree(folder: Path) -> dict[str, bytes]:
    files = {}
    for file in sorted([folder, *folder.rglob("*")]):
        path = file.relative_to(folder)
        # A link in a task from elsewhere could hand the agent the checks, or a file of the user's.
        if not file.resolve().is_relative_to(folder) or (file.is_symlink() and file.is_dir()):
            raise InputError(f"{file} is a link that cannot be followed. Put a copy in its place.")
        if file.is_file() and not _CLUTTER & set(path.parts):
            files[path.as_posix()] = read_bytes(file)
    return files
