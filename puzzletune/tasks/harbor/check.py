"""Tries a task with its own solution, which must score 1, and with none, which must score 0."""

from collections.abc import Iterator

from puzzletune.core.errors import InputError, RolloutFault
from puzzletune.tasks.harbor.containers import OpenSandbox
from puzzletune.tasks.harbor.task import HarborTask

_SHOWN = 600


def trial_problems(
    task: HarborTask, open_sandbox: OpenSandbox, grading_network: bool = False
) -> Iterator[str]:
    verifier = task.verifier(grading_network)
    advice = task.network_advice(verifier) or ""
    try:
        if task.has_solution:
            grade = task.trial(open_sandbox, verifier, solved=True)
            if grade.details.get("paused_processes"):
                advice += " If it needs its background processes, set `pause_background: false`."
            if grade.score != 1:
                said = f"{advice.strip()}\n{grade.feedback[-_SHOWN:]}".rstrip()
                yield f"its own solution scores {grade.score:g}, not 1. {said}"
        if score := task.trial(open_sandbox, verifier, solved=False).score:
            yield f"doing nothing scores {score:g}, not 0. Make its tests stricter."
    except RolloutFault as fault:
        yield f"{fault} {advice if fault.status == 'grader_error' else ''}".strip()
    except InputError as error:
        yield str(error)
