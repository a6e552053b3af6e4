"""A task with a seeded workspace, graded by hidden checks that run in a fresh sandbox."""

import ast
import json
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from puzzletune.core.records import FORMAT_VERSION, Grade
from puzzletune.core.sandbox import CommandResult, Sandbox
from puzzletune.core.task import Attempt, GradingContext, Task, derived
from puzzletune.errors import InputError
from puzzletune.files.disk import read_text, write_json
from puzzletune.files.tree import LazyFiles, check_link, list_tree, texts_of
from puzzletune.tasks.credit import MOST_PARTIAL_CREDIT
from puzzletune.tasks.layout import CHECKS
from puzzletune.text.digest import digest

STATEMENT = "TASK.md"
CHECK_SECONDS = 300
_INSIDE = "/tmp/task"
_REPORT_BYTES = 1 << 20
_CLUTTER = {"__pycache__", ".DS_Store", "Thumbs.db"}


@dataclass(frozen=True, eq=False, repr=False)
class CheckedTask(Task):
    name: str
    source: Path = field()
    statement: str
    files: Mapping[str, bytes] = field()
    hidden: Mapping[str, bytes]
    """The content of `checks/`."""
    checks: Sequence[str]

    kind = "checked"
    rules = "Do the work in the workspace. Hidden checks grade the files that you leave there."
    verification = "fresh_sandbox"

    @derived
    def key_digest(self) -> str:
        return digest({path: digest(content) for path, content in self.hidden.items()})

    @derived
    def hidden_texts(self) -> Sequence[str]:
        return texts_of(self.hidden)

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        assert attempt.sandbox
        failures = self._failures(self._run_checks(attempt.sandbox))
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

    def _run_checks(self, sandbox: Sandbox) -> CommandResult:
        kit = {"checkkit.py": Path(__file__).with_name("checkkit.py").read_bytes()}
        # With -I the working folder is not on the path, so no submitted file can pose as a module.
        start = (
            f"import sys; sys.path.insert(0, '{_INSIDE}/checks'); "
            "import checkkit; checkkit.run_checks(sys.argv[1:])"
        )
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
        files=LazyFiles.merged(
            _read_part(folder / "workspace"), {STATEMENT: f"{statement}\n".encode()}
        ),
        hidden=_read_part(folder / "checks"),
        checks=_check_names(folder / CHECKS),
    )


def _check_names(path: Path) -> list[str]:
    """The names of a file's checks. It is parsed here, and run only in a sandbox."""
    try:
        body = ast.parse(read_text(path)).body
    except (SyntaxError, ValueError) as error:
        raise InputError(f"{path} is not valid Python: {error}. Correct it.") from None
    functions = dict.fromkeys(node.name for node in body if isinstance(node, ast.FunctionDef))
    names = [name for name in functions if name.startswith("check_")]
    if not names:
        raise InputError(f"{path} has no check. Add a function whose name starts with `check_`.")
    return names


def _read_part(folder: Path) -> Mapping[str, bytes]:
    """A subfolder's files. No link may leave it, so the workspace cannot lead to the checks."""
    if not folder.exists():
        return {}
    check_link(folder, folder.parent)
    return list_tree(folder, within=folder, skip=_CLUTTER.__contains__)
