"""Runs a mined task's tests before and after its change, in sandboxes."""

import json
from contextlib import suppress
from dataclasses import dataclass

from puzzletune.sandbox.engine import BuildFailed
from puzzletune.sandbox.image import ImageSandbox
from puzzletune.tasks.harbor.containers import OpenSandbox
from puzzletune.tasks.harbor.rewards import VerifierFault
from puzzletune.tasks.harbor.task import HarborTask
from puzzletune.tasks.mining.change import Dropped
from puzzletune.tasks.mining.settings import MiningSettings
from puzzletune.tasks.mining.task_folder import PASSED, write_expected

NO_IMAGE = "cannot be set up (--setup)"
FAILS_AFTER = "has tests that fail after the change"
_NONE_FIXED = "has no test that only the change makes pass"
_LARGEST_LIST = 50 << 20


@dataclass(frozen=True)
class _Run:
    passed: frozenset[str]
    """Of a command that is not pytest, the whole run counts as one test."""
    output: str


def validate(task: HarborTask, open_sandbox: OpenSandbox, settings: MiningSettings) -> None:
    """Writes down which tests have to pass, or raises Dropped."""
    try:
        _find_tests(task, open_sandbox, settings)
        for _ in range(settings.repeats - 1):
            for solved in (True, False):
                grade = task.trial(open_sandbox, task.verifier(), solved=solved)
                if grade.score != solved:
                    raise Dropped("has flaky tests", grade.feedback)
    except BuildFailed as failure:
        raise Dropped(NO_IMAGE, str(failure)) from None
    except VerifierFault as fault:
        raise Dropped("has tests that give no result", str(fault)) from None


def _find_tests(task: HarborTask, open_sandbox: OpenSandbox, settings: MiningSettings) -> None:
    def run_tests(box: ImageSandbox) -> _Run:
        grade = task.verifier().grade(box, open_sandbox, None)
        passed = frozenset(["command"] if grade.correct else [])
        if settings.uses_pytest:
            with suppress(ValueError):  # The tests never got as far as the list.
                passed = frozenset(json.loads(box.get(PASSED, _LARGEST_LIST)))
        return _Run(passed, grade.feedback)

    with open_sandbox(**task.environment) as sandbox:
        box = task.container.set_up(sandbox)
        before = run_tests(box)
        task.solve(box)
        after = run_tests(box)
    if not after.passed:
        raise Dropped(FAILS_AFTER, after.output)
    if not (fixed := after.passed - before.passed):
        raise Dropped(_NONE_FIXED, after.output)
    if settings.uses_pytest:
        write_expected(task.source, fixed, after.passed & before.passed)
