"""Scores the grader on labelled cases: python benchmarks/grader_agreement.py CASES.jsonl...

Each line has `answer`, `submitted` and `correct`, and may have `decimals` and `significant`.
"""

import json
import sys
import time
from pathlib import Path

from puzzletune.answers.answer import check_answer


def score(path: Path) -> None:
    cases = [json.loads(line) for line in path.read_bytes().splitlines() if line.strip()]
    misses = {"false accept": 0, "false reject": 0}
    started = time.process_time()
    for case in cases:
        precision = {name: case.get(name) for name in ("decimals", "significant")}
        check = check_answer(case["answer"], case["submitted"], **precision)
        if check.correct != case["correct"]:
            miss = "false accept" if check.correct else "false reject"
            misses[miss] += 1
            print(f"{miss}: key {case['answer']!r}, {case['submitted']!r}: {check.status}")
    each = (time.process_time() - started) / len(cases)
    agreed = len(cases) - sum(misses.values())
    print(
        f"{path}: {agreed}/{len(cases)} agree ({agreed / len(cases):.1%}), "
        + "".join(f"{count} {miss}s, " for miss, count in misses.items())
        + f"{each * 1000:.2f} ms of CPU a case"
    )


if __name__ == "__main__":
    for argument in sys.argv[1:] or sys.exit(__doc__):
        score(Path(argument))
