"""A pytest plugin that runs in the grading sandbox, and writes each outcome as a JSON line.

Unlike pytest's XML report, it leaves the outcomes so far when the code under test ends the
process. It must run on whatever Python and pytest a task's image has.
"""

from __future__ import annotations

import json
import os
import signal
import threading
import zlib
from typing import TYPE_CHECKING, Any

import pytest

if TYPE_CHECKING:
    from collections.abc import Generator

# Taken out of the environment, so that a pytest started by a test records nothing.
_report = os.environ.pop("PUZZLETUNE_REPORT", None)
_unclaimed = [open(_report, "a", buffering=1)] if _report else []  # noqa: SIM115
for _file in _unclaimed:
    _file.write("\n")  # Says that pytest got this far.
_SECONDS = float(os.environ.get("PUZZLETUNE_TEST_SECONDS", 0))


def pytest_configure(config: Any) -> None:
    if _unclaimed:
        root = getattr(config, "rootpath", None) or config.rootdir
        config.pluginmanager.register(Recorder(_unclaimed.pop(), str(root)))


class Recorder:
    def __init__(self, file: Any, root: str) -> None:
        self.file, self.root = file, root

    def pytest_runtest_logstart(self, nodeid: str, location: Any) -> None:
        self.write(nodeid, location[0], "unfinished", "the test run ended in this test")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if report.when == "call" or not report.passed:
            outcome = "skipped" if hasattr(report, "wasxfail") else report.outcome
            if report.failed and report.when != "call":
                outcome = "error"
            self.write(report.nodeid, report.location[0], outcome, why(report))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.write(report.nodeid, "", "uncollected", why(report))

    def write(self, test: str, defined_in: str, outcome: str, message: str) -> None:
        file = os.path.normpath(os.path.join(self.root, test.partition("::")[0]))
        origin = os.path.normpath(os.path.join(self.root, defined_in)) if defined_in else file
        if origin != file and names(file, test):
            origin = file  # Written there, and only wrapped by a decorator from elsewhere.
        if len(test) > 200:
            test = f"{test[:190]}~{zlib.crc32(ascii(test).encode()):x}"
        entry = {"test": test, "files": [file, origin], "outcome": outcome, "message": message}
        self.file.write(json.dumps(entry) + "\n")


def names(file: str, test: str) -> bool:
    function = test.partition("[")[0].rpartition("::")[2]
    if not os.path.isfile(file):
        return False
    with open(file, errors="replace") as source:
        return f"def {function}(" in source.read()


def why(report: Any) -> str:
    lines = str(report.longrepr or "").strip().splitlines()
    errors = [line[1:].strip() for line in lines if line.startswith("E  ")]
    return (errors[:1] or lines[-1:] or [""])[0][:200]


def time_limit() -> Generator[None, Any, None]:
    """One test that hangs must not cost the agent all those after it."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"timed out after {_SECONDS:g} seconds"))
    signal.setitimer(signal.ITIMER_REAL, _SECONDS)
    yield
    signal.setitimer(signal.ITIMER_REAL, 0)


pytest_runtest_setup = pytest_runtest_call = pytest_runtest_teardown = (
    pytest_make_collect_report
) = pytest.hookimpl(hookwrapper=True)(time_limit)
