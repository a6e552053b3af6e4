"""Passes if every test named in expected.json passed. Takes pytest's JUnit report as argument."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from xml.etree import ElementTree


def passed_tests(report: Path) -> set[str]:
    passed: set[str] = set()
    failed: set[str] = set()
    for case in ElementTree.parse(report).iter("testcase") if report.is_file() else ():
        name = f"{case.get('classname')}::{case.get('name')}"
        went_wrong = any(part.tag in ("failure", "error", "skipped") for part in case)
        (failed if went_wrong else passed).add(name)
    return passed - failed


def main(report: Path) -> int:
    passed = passed_tests(report)
    report.with_name("passed.json").write_text(json.dumps(sorted(passed)))
    expected = json.loads(Path(__file__).with_name("expected.json").read_text())
    complete = bool(expected["fail_to_pass"])
    for key, label in (("fail_to_pass", "Tests of the change"), ("pass_to_pass", "Other tests")):
        missing = sorted(set(expected[key]) - passed)
        print(f"{label}: {len(expected[key]) - len(missing)} of {len(expected[key])} passed.")
        for name in missing[:10]:
            print(f"  Did not pass: {name[:200]}")
        complete = complete and not missing
    return 0 if complete else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
