"""Grades a repository by its hidden tests, in a sandbox that the agent never touched."""

import re
import shlex
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from puzzletune.core.records import FORMAT_VERSION, Grade, Stored
from puzzletune.core.sandbox import WORKSPACE, CommandResult, Sandbox
from puzzletune.core.task import Attempt, GradingContext
from puzzletune.errors import RolloutFault, SandboxFault
from puzzletune.files.disk import write_json
from puzzletune.files.tree import lineage
from puzzletune.store.workspace import workspace_files
from puzzletune.tasks.repository.hidden_tests import HiddenTests, runs_pytest
from puzzletune.tasks.repository.overlay import RECORDER, left_out
from puzzletune.text.console import warn

_GRADER = "/tmp/.grader"
_LARGEST_REPORT = 50 << 20
_SHOWN_FAILURES = 10
_RANK = ("unfinished", "passed", "skipped", "error", "failed", "uncollected")
"""The outcomes by precedence. If a test has several reports, the last in this order stands."""
_NO_PACKAGE = re.compile(r"No matching distribution found for (\S+)")
_FAILURE_BY_ENDING = {"timeout": "timeout"} | dict.fromkeys(
    ("step_limit", "cost_limit", "context_limit"), "limit"
)


class GraderFault(RolloutFault):
    status = "grader_error"


class TestOutcome(Stored):
    test: str
    files: tuple[str, ...]
    """Where the test was collected, and where it is defined."""
    outcome: Literal["unfinished", "passed", "skipped", "error", "failed", "uncollected"]
    message: str


class CommandRun(Stored):
    command: str
    returncode: int
    timed_out: bool
    output: str
    outcomes: tuple[TestOutcome, ...]


class TestReport(Stored):
    """What `grade/tests.json` holds."""

    format_version: Literal[1] = FORMAT_VERSION
    left_out: dict[str, str]
    commands: tuple[CommandRun, ...]


def check_sandbox(task: HiddenTests, context: GradingContext) -> None:
    if not task.hidden or context.grading.grading_network:
        with _test_bed(task, context):
            pass


def grade_by_tests(task: HiddenTests, attempt: Attempt, context: GradingContext) -> Grade:
    if not attempt.workspace.is_dir():
        raise GraderFault(f"{attempt.folder} has no workspace/ to grade. Restore it.")
    files = workspace_files(attempt.folder)
    with _test_bed(task, context) as (sandbox, present):
        dropped = left_out(task, files, present, _installed_plugins(sandbox))
        for path in files.keys() - dropped.keys():
            sandbox.put({path: files[path].read_bytes()})
        agents = {f"{WORKSPACE}/{path}" for path in files.keys() - dropped.keys()}
        runs = [
            _run(task, number, sandbox, agents, context) for number in range(len(task.commands))
        ]
    report = TestReport(left_out=dropped, commands=tuple(runs))
    write_json(attempt.folder / "grade" / "tests.json", report)
    return _grade(task, attempt, runs)


@contextmanager
def _test_bed(task: HiddenTests, context: GradingContext) -> Iterator[tuple[Sandbox, set[str]]]:
    """A sandbox with the hidden tests in place, and the files of its /workspace."""
    settings = context.grading
    env = {"PUZZLETUNE_TEST_SECONDS": str(settings.test_timeout)}
    if not settings.grading_network:
        # pip then builds with what is installed. It reads this 0 as "no isolation".
        env |= {"PIP_NO_INDEX": "1", "PIP_NO_BUILD_ISOLATION": "0"}
    image = None
    if not task.hidden:
        image = settings.grading_image.replace("{name}", task.name.lower())
        env["HOME"] = "/root"
    with context.sandbox(image=image, network=settings.grading_network, env=env) as sandbox:
        recorder = Path(__file__).with_name("recorder.py").read_bytes()
        sandbox.put({**task.hidden, f"{_GRADER}/{RECORDER}.py": recorder})
        sandbox.run(f"find . ! -type d -printf '%P\\0' > {_GRADER}/present", 120)
        listing = sandbox.get(f"{_GRADER}/present", _LARGEST_REPORT).decode(errors="replace")
        if not listing:
            raise SandboxFault(f"{image} has no tests in {WORKSPACE}. Check `grading_image`.")
        yield sandbox, set(listing.split("\0")[:-1])


def _installed_plugins(sandbox: Sandbox) -> list[str]:
    source = Path(__file__).with_name("plugins.py").read_text(encoding="utf-8")
    return sandbox.run(f"cd /; python3 -c {shlex.quote(source)} 2> /dev/null", 120).output.split()


def _run(
    task: HiddenTests,
    number: int,
    sandbox: Sandbox,
    agents: Collection[str],
    context: GradingContext,
) -> CommandRun:
    command, report = task.commands[number], f"{_GRADER}/report-{number}"
    # With no image there may be no pip to install a project that is laid out in src/.
    paths = f"{WORKSPACE}:{WORKSPACE}/src" if task.hidden else WORKSPACE
    script = (
        f"export PYTHONPATH={paths}${{PYTHONPATH:+:$PYTHONPATH}} PUZZLETUNE_REPORT={report} "
        f'PYTEST_ADDOPTS="-p {RECORDER} $PYTEST_ADDOPTS"\n{command}'
    )
    # Some commands set the path anew, and must still find the recorder.
    script = re.sub(r"\bPYTHONPATH=", f"PYTHONPATH={_GRADER}:", script)
    result = sandbox.run(script, context.grading.grading_timeout)
    recorded = sandbox.get(report, _LARGEST_REPORT)
    outcomes, missing = _outcomes(recorded, agents), _NO_PACKAGE.search(result.output)
    remedy = "" if context.grading.grading_network else " It may need --grading-network."
    if runs_pytest(command) and not outcomes:
        # Once pytest has started, the agent's code may be what prints and exits.
        unstarted = not recorded and (missing or result.returncode == 127)
        if unstarted or _is_misused(task, result) or not _pytest_works(sandbox):
            raise GraderFault(
                f"The tests of {task.name} cannot start. `{command}` said: "
                f"{result.output.strip()[-300:]}{remedy if missing else ''}"
            )
    if missing:
        warn(f"Grading {task.name}: pip found no {missing[1]}, so tests may fail.{remedy}")
    return CommandRun(
        command=command,
        returncode=result.returncode,
        timed_out=result.timed_out,
        output=result.output,
        outcomes=outcomes,
    )


def _is_misused(task: HiddenTests, result: CommandResult) -> bool:
    """The command wants a plugin, or hidden tests, that the sandbox does not have."""
    absent = re.search(r"^ERROR: file (?:or directory )?not found: (.+?)/?$", result.output, re.M)
    return result.returncode == 4 and (
        "error: unrecognized arguments" in result.output
        or bool(absent and not lineage(absent[1]).isdisjoint(task.test_files))
    )


def _pytest_works(sandbox: Sandbox) -> bool:
    """The control for a run with no outcome: does a test pass where the agent's code is absent?"""
    sandbox.put({f"{_GRADER}/test_control.py": b"def test_control(): pass"})
    sandbox.run(
        f"cd {_GRADER}; export PYTHONPATH=. PUZZLETUNE_REPORT=control "
        f"PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTEST_ADDOPTS='-p {RECORDER}'\n"
        "pytest || python3 -m pytest",
        120,
    )
    outcomes = _outcomes(sandbox.get(f"{_GRADER}/control", _LARGEST_REPORT), ())
    return any(entry.outcome == "passed" for entry in outcomes)


def _outcomes(report: bytes, agents: Collection[str]) -> tuple[TestOutcome, ...]:
    """The outcome of each test, but for those that the agent wrote itself."""
    tests: dict[str, TestOutcome] = {}
    for line in report.splitlines():
        try:
            entry = TestOutcome.model_validate_json(line)
        except ValidationError:
            continue
        if not any(file in agents for file in entry.files):
            earlier = tests.get(entry.test, entry)
            tests[entry.test] = max(earlier, entry, key=lambda e: _RANK.index(e.outcome))
    return tuple(tests.values())


def _grade(task: HiddenTests, attempt: Attempt, runs: Sequence[CommandRun]) -> Grade:
    counts = Counter(entry.outcome for run in runs for entry in run.outcomes)
    passed, total = min(counts["passed"], task.test_count), task.test_count
    correct = passed == total
    feedback = f"{passed} of {total} hidden tests passed."
    return Grade(
        correct=correct,
        score=passed / total,
        status="correct" if correct else "wrong",
        feedback=feedback if correct else "\n".join([feedback, *_complaints(runs)]),
        failure=None if correct else _FAILURE_BY_ENDING.get(attempt.ended),
        details={
            "passed": passed,
            "failed": counts["failed"] + counts["unfinished"],
            "errors": counts["error"] + counts["uncollected"],
            "skipped": counts["skipped"],
            "ran": counts.total() - counts["uncollected"],
            "total": total,
            "tests_timed_out": any(run.timed_out for run in runs),
            "failed_setup": [
                run.command for run in runs if run.returncode and not runs_pytest(run.command)
            ],
        },
    )


def _complaints(runs: Sequence[CommandRun]) -> Iterator[str]:
    for run in runs:
        if run.timed_out:
            yield f"`{run.command[:200]}` timed out."
        elif run.returncode and not run.outcomes:
            last_words = " ".join(run.output.split())[-300:]
            yield f"`{run.command[:200]}` ended with code {run.returncode}: {last_words}"
    failing = [entry for run in runs for entry in run.outcomes if entry.outcome != "passed"]
    failing.sort(key=lambda entry: entry.outcome == "skipped")
    for entry in failing[:_SHOWN_FAILURES]:
        yield f"{entry.outcome}: {entry.test[:200]}: {entry.message[:200]}"
    if len(failing) > _SHOWN_FAILURES:
        yield f"And {len(failing) - _SHOWN_FAILURES} more."
