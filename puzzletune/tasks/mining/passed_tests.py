"""Runs in a mined task's verifier: prints the tests that passed in a JUnit report of pytest.

Its arguments are the report, and a file that lists the paths whose tests do not count.
"""

from __future__ import annotations

import sys
from pathlib import Path
from xml.etree import ElementTree


def passed_tests(report: Path, ignored: set[str]) -> set[str]:
    passed: set[str] = set()
    failed: set[str] = set()
    for case in ElementTree.parse(report).iter("testcase") if report.is_file() else ():
        name = ascii(f"{case.get('classname')}::{case.get('name')}")[1:-1]
        went_wrong = any(part.tag in ("failure", "error", "skipped") for part in case)
        if case.get("file") not in ignored:
            (failed if went_wrong else passed).add(name)
    return passed - failed


if __name__ == "__main__":
    paths = Path(sys.argv[2]).read_text(encoding="utf-8", errors="replace").splitlines()
    for test in sorted(passed_tests(Path(sys.argv[1]), set(paths))):
        print(test)
