"""Grades mined tasks on the real change, and on the real change with damage elsewhere.

python -m benchmarks.mined_damage TASKS "echo 'findall = None' >> parse.py"
"""

import argparse
import re
from pathlib import Path

from puzzletune.core.records import Grade
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.sandbox.standalone import Containers
from puzzletune.tasks.harbor.task import HarborTask, load_harbor
from puzzletune.tasks.layout import task_folders


def grade_after(task: HarborTask, containers: Containers, command: str) -> Grade:
    with containers.open(**task.environment) as sandbox:
        box, [step] = task.container.set_up(sandbox), task.steps
        step.solve(box)
        box.run(command, 60)
        return step.verifier().grade(box, containers.open, None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path)
    parser.add_argument("damage", help="A shell command, run in the repository.")
    given, containers = parser.parse_args(), Containers(SandboxSettings())
    for name, folder in task_folders(given.tasks).items():
        task = load_harbor(folder)
        right, damaged = (grade_after(task, containers, each) for each in ("true", given.damage))
        counts = " ".join(re.findall(r"^.+: \d+ of \d+ passed\.$", damaged.feedback, re.MULTILINE))
        print(f"{name}: right {right.score:g}, damaged {damaged.score:g}. {counts}", flush=True)


if __name__ == "__main__":
    main()
