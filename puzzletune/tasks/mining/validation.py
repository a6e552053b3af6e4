"""Runs a mined task's tests before and after its change, in sandboxes."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from puzzletune.core.task import OpenSandbox
from puzzletune.sandbox.engine import BuildFailed
from puzzletune.sandbox.image import ImageSandbox
from puzzletune.tasks.harbor.folders import archive_of
from puzzletune.tasks.harbor.task import HarborTask
from puzzletune.tasks.harbor.verifier import TESTS
from puzzletune.tasks.mining.change import Dropped
from puzzletune.tasks.mining.commands import PASSED, STOPPED, WHOLE_SUITE, Commands
from puzzletune.tasks.mining.task_folder import write_verifier

NO_IMAGE = "cannot be set up (--setup)"
FAILS_AFTER = "has tests that fail after the change"
TOO_SLOW = "has tests that run too long (--test-timeout, --suite-command)"
NO_SUITE = "has a suite that does not run (--suite-command)"
SET_UP_FAULTS = (NO_IMAGE, FAILS_AFTER, TOO_SLOW, NO_SUITE)
"""The reasons for which the options may be to blame, and not the commit."""
_NONE_FIXED = "has no test that only the change makes pass"
_FLAKY = "has flaky tests"
_LARGEST_LIST, _KEPT_OUTPUT = 50 << 20, 200_000
_PYTEST_FAILURE = re.compile(r"\b[1-9]\d* (?:failed|errors?)\b.* in \d")


@dataclass(frozen=True)
class _Run:
    passed: frozenset[str]
    output: str
    seconds: float
    stopped: bool


def validate(task: HarborTask, commands: Commands, open_sandbox: OpenSandbox) -> list[str]:
    """Writes the task's verifier, and returns the tests that the change mends. Raises Dropped."""
    try:
        return _Validation(task, commands, open_sandbox).run()
    except BuildFailed as failure:
        raise Dropped(NO_IMAGE, str(failure)) from None


@dataclass(frozen=True)
class _Validation:
    task: HarborTask
    commands: Commands
    open_sandbox: OpenSandbox

    def run(self) -> list[str]:
        own = [self.commands.own_tests]
        with self._repository(changed=True) as box:
            after = self._in_time(self._test(box, own))
            if not after.passed:
                raise Dropped(FAILS_AFTER, after.output)
            before = self._test_before(own, after)
            if not (fixed := after.passed - before.passed):
                some_fail = _PYTEST_FAILURE.search(after.output[-300:])
                raise Dropped(FAILS_AFTER if some_fail else _NONE_FIXED, after.output)
            suite, steady = self._find_suite(box, fixed)
        steady |= after.passed
        for _ in range(self.commands.settings.repeats - 1):
            with self._repository(changed=True) as box:
                again = self._in_time(self._test(box, [*own, *suite]))
            # Of pytest's tests a flaky one is left out, but a command is all or nothing.
            if not fixed <= again.passed or WHOLE_SUITE in steady - again.passed:
                raise Dropped(_FLAKY, again.output)
            if fixed <= (before := self._test_before(own, after)).passed:
                raise Dropped(_FLAKY, before.output)
            steady &= again.passed
        script = self.commands.verifier(self.commands.only(suite, steady))
        write_verifier(self.task.source, script, fixed, steady - fixed)
        return sorted(fixed)

    def _find_suite(
        self, box: ImageSandbox, fixed: frozenset[str]
    ) -> tuple[list[str], frozenset[str]]:
        """The lines that run the whole suite, and what passes in it with the real change."""
        commands = self.commands
        if commands.runs_all:
            return [], frozenset()
        lines = [commands.whole_suite]
        run = self._test(box, lines)
        if commands.settings.suite_command:
            usable = bool(self._in_time(run).passed)
        elif commands.settings.uses_pytest:
            usable = not fixed.isdisjoint(self._in_time(run).passed)
        else:
            # With no file to run, a command such as `node` passes whatever the code does.
            usable = bool(run.passed) and WHOLE_SUITE not in self._test_before(lines, run).passed
        if not (usable or commands.settings.suite_command):
            self._in_time(run)
            lines = list(commands.suite_by_files())
            run = self._in_time(self._test(box, lines))
            usable = bool(run.passed)
        if not usable:
            raise Dropped(NO_SUITE, run.output)
        return commands.only(lines, run.passed), run.passed

    def _test_before(self, lines: Sequence[str], after: _Run) -> _Run:
        """Runs tests without the change. If they hang, it gives up long before the usual limit."""
        with self._repository(changed=False) as box:
            limit = min(self.commands.settings.test_timeout, round(30 + 10 * after.seconds))
            return self._test(box, lines, limit)

    @contextmanager
    def _repository(self, *, changed: bool) -> Iterator[ImageSandbox]:
        with self.open_sandbox(**self.task.environment) as sandbox:
            box = self.task.container.set_up(sandbox)
            if changed:
                self.task.steps[0].solve(box)
            box.unpack(archive_of(self.task.source / "tests"), TESTS)
            yield box

    def _test(self, box: ImageSandbox, lines: Sequence[str], seconds: float | None = None) -> _Run:
        script = self.commands.script(lines, seconds)
        box.put({f"{TESTS}/try.sh": script.encode(errors="surrogateescape")})
        began, limit = time.monotonic(), 2 * self.commands.settings.test_timeout + 30
        result = box.run_as(None, f"rm -f {STOPPED}; bash {TESTS}/try.sh", limit, _KEPT_OUTPUT)
        took = time.monotonic() - began
        passed = box.get(PASSED, _LARGEST_LIST).decode(errors="replace").splitlines()
        stopped = result.timed_out or not box.run(f"[ -e {STOPPED} ]", 60).returncode
        return _Run(frozenset(passed), f"{result.output}{result.note}", took, stopped)

    def _in_time(self, run: _Run) -> _Run:
        if run.stopped:
            raise Dropped(TOO_SLOW, run.output)
        return run
