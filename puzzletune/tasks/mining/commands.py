"""The shell lines that run a mined task's tests. They call the functions of runner.sh."""

import re
import shlex
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath

from puzzletune.tasks.harbor.rewards import LOGS
from puzzletune.tasks.mining.change import CodeChange, Files, is_test
from puzzletune.tasks.mining.settings import CHANGED_TESTS, MiningSettings

PASSED, STOPPED = f"{LOGS}/passed.txt", f"{LOGS}/stopped"
OWN_TESTS, WHOLE_SUITE = "the commit's tests", "the whole suite"
"""The names of commands that count as one test."""
_TEST_MODULE = re.compile(r"(?:^|/)(?:test_[^/]*|[^/]*_test|tests?)\.py$")
_DATA = re.compile(r"(?:^|/)(?:fixtures?|testdata|test_data|__snapshots__)/")


@dataclass(frozen=True)
class Commands:
    change: CodeChange
    settings: MiningSettings

    def script(self, lines: Sequence[str], seconds: float | None = None) -> str:
        """Puts the commit's tests in place, and then runs `lines`."""
        clean = "remove_new_pytests" if self.settings.uses_pytest else "remove_new_tests"
        restore = replace_files(self.change.tests, self.change.test_paths, "/tests/files.tar.gz")
        limit = f"seconds={seconds or self.settings.test_timeout:g}"
        return shell_script([limit, "source /tests/runner.sh", clean, *restore, *lines])

    def verifier(self, suite: Sequence[str]) -> str:
        """The text of test.sh. It runs the suite only for work that passes the change's tests."""
        others = [*suite, 'require "Other tests" /tests/pass_to_pass.txt']
        return self.script(
            [
                self.own_tests,
                'require "Tests of the change" /tests/fail_to_pass.txt && {',
                *(f"  {line}" for line in others),
                "}",
                f"echo $(($? == 0)) > {LOGS}/reward.txt",
            ]
        )

    @property
    def own_tests(self) -> str:
        return self._line(self._command(self._own_files), OWN_TESTS)

    @property
    def runs_all(self) -> bool:
        """Whether the command for the commit's tests is already that of the whole suite."""
        takes_files = CHANGED_TESTS in self.settings.test_command and self._own_files
        return not (takes_files or self.settings.suite_command)

    @property
    def whole_suite(self) -> str:
        return self._line(self.settings.suite_command or self._command([]), WHOLE_SUITE)

    def suite_by_files(self) -> Iterator[str]:
        """Lines that run the suite by file, if the command finds no tests or one always fails."""
        paths = self.change.tests.tree
        if self.settings.uses_pytest:
            yield self._line(self._command(list(filter(_TEST_MODULE.search, paths))), WHOLE_SUITE)
            return
        suffixes = {PurePosixPath(path).suffix for path in self._own_files}
        for path in paths:
            is_alike = PurePosixPath(path).suffix in suffixes
            if is_alike and is_test(path) and path.isprintable() and not _DATA.search(path):
                yield self._line(self._command([path]), path)

    def only(self, lines: Sequence[str], passed: Collection[str]) -> list[str]:
        """The lines less those that failed with the real change, and so decide nothing."""
        if self.settings.uses_pytest:
            return list(lines)
        return [line for line in lines if shlex.split(line)[-1] in passed]

    @property
    def _own_files(self) -> list[str]:
        paths = [path for path in self.change.test_paths if path in self.change.tests.tree]
        if self.settings.uses_pytest:
            return list(filter(_TEST_MODULE.search, paths))
        return [path for path in paths if not _DATA.search(path)] or paths

    def _command(self, files: Sequence[str]) -> str:
        return self.settings.test_command.replace(CHANGED_TESTS, shlex.join(files))

    def _line(self, command: str, name: str) -> str:
        if self.settings.uses_pytest:
            return shlex.join(["run_pytest", command])
        return shlex.join(["run_command", command, name])


def replace_files(files: Files, changed: Sequence[str], archive: str) -> list[str]:
    removed = [path for path in changed if path not in files.tree]
    removal = [shlex.join(["rm", "-rf", "--", *removed])] if removed else []
    return [*removal, f"tar -xmzf {archive}"]


def shell_script(lines: Sequence[str]) -> str:
    return "\n".join(["#!/bin/bash", "cd /app", *lines, ""])
