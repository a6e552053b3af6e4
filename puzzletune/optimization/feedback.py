"""What reflection is told of a rollout: its outcome, its trace, or a digest of both."""

import itertools
from collections.abc import Sequence

from puzzletune.answers.value_matching import appears
from puzzletune.core.records import Step
from puzzletune.core.task import Task
from puzzletune.optimization.candidate import TracedRollout
from puzzletune.store.rollout import NO_SUBMISSION, Rollout
from puzzletune.tasks.credit import FAILURES
from puzzletune.text.wording import shorten

_SHOWN_ERRORS = 2
_SHOWN_LAST = 2
_WHOLE_REPLY = 20_000


def excerpt(text: str, limit: int) -> str:
    return shorten(text.strip(), limit, mark=" [...] ")


def digest_of_rollout(task: Task, traced: TracedRollout) -> str:
    """A lone reply comes whole. The digest of a longer trace has about 7,000 characters at most."""
    if traced.digest is not None:
        return traced.digest
    if traced.unscored:
        return "The provider did not let it finish, so it says nothing about the prompt."
    if traced.rollout.correct:
        return f"Correct, in {traced.rollout.steps} steps."
    steps = traced.steps()
    if len(steps) == 1 and steps[0].command is None:
        return f"{outcome_of(task, traced)}\n{excerpt(trace_text(steps), _WHOLE_REPLY)}"
    shown = [_describe(number, steps[number - 1]) for number in _key_steps(steps)]
    return "\n".join([outcome_of(task, traced), *shown])


def outcome_of(task: Task, traced: TracedRollout, room: int = 1200) -> str:
    """How a failed rollout was graded, beside the worked solution. Each may take `room`."""
    rollout, steps = traced.rollout, traced.steps()
    lines = [
        f"Failed ({rollout.failure or rollout.status}). {symptom(task, rollout, steps)}",
        f"Grader: {excerpt(rollout.feedback, room)}",
    ]
    if rollout.score:
        lines.append(f"Score: {rollout.score:.2g} of 1.")
    if rollout.expected:
        submitted, right = (
            excerpt(text, room // 6) for text in (rollout.answer or "nothing", rollout.expected)
        )
        lines.append(f"Submitted: {submitted}. Right answer: {right}.")
    checked = [milestone for milestone in rollout.milestones if milestone.reached is not None]
    if missed := [milestone for milestone in checked if not milestone.reached]:
        lines.append(
            f"Reached {len(checked) - len(missed)} of {len(checked)} milestones. "
            f"First missed: {excerpt(missed[0].description, 300)}"
        )
    if judged := rollout.details.get("judge_reason"):
        lines.append(f"Judge: {excerpt(judged, 400)}")
    if task.explanation:
        lines.append(f"Worked solution: {excerpt(task.explanation, room)}")
    lines.append(f"The agent took {rollout.steps} steps, and ended by: {rollout.ended}.")
    return "\n".join(lines)


def symptom(task: Task, rollout: Rollout, steps: Sequence[Step]) -> str:
    """What went wrong, in one sentence that holds nothing particular to the task."""
    if rollout.agent_details.get(NO_SUBMISSION):
        return excerpt(rollout.feedback.partition("\n")[0], 200)
    if any(step.component for step in steps) and rollout.failure == "format":
        return "The program did not return one clear answer."
    only_replied = len(steps) == 1 and steps[0].command is None and rollout.ended != "format_errors"
    if only_replied and task.kind == "row":
        if rollout.ended == "context_limit" and rollout.status != "wrong":
            return "The reply was cut off before it gave an answer."
        if rollout.failure == "format":
            return "The reply did not give one clear answer."
        if task.label and rollout.answer:
            return f"The reply said {excerpt(rollout.answer, 60)} where {task.label} is right."
    if rollout.expected and rollout.status == "no_answer" and rollout.failure == "format":
        file = task.deliverables[0]
        if "not written" not in rollout.feedback:
            return f"The code wrote something other than just the answer to the file {file}."
        if any(appears(rollout.expected, step.output) for step in steps[-3:]):
            return f"The code printed the right answer but did not write it to the file {file}."
        return f"The code did not write the answer to the file {file}."
    if rollout.failure == "crash" and steps and steps[-1].output.strip():
        error = steps[-1].output.strip().splitlines()[-1]
        return f"The code ended in an error: {excerpt(error, 120)}"
    if rollout.failure == "format" and rollout.ended != "format_errors":
        return f"The submitted file did not hold just the answer. {rollout.feedback}"
    return FAILURES.get(rollout.failure or "", excerpt(rollout.feedback, 200))


def step_text(number: int, step: Step) -> str:
    heading = f"### Step {number}" + (f", by {step.component}" if step.component else "")
    parts = [heading, step.reasoning, step.thought]
    if step.command is not None:
        outcome = "timed out" if step.timed_out else f"exit {step.returncode}"
        parts += [f"$ {step.command}", step.output, f"({outcome})"]
    return "\n".join(part.strip() for part in parts if part.strip())


def trace_text(steps: Sequence[Step]) -> str:
    return "\n".join(itertools.starmap(step_text, enumerate(steps, 1)))


def _key_steps(steps: Sequence[Step]) -> list[int]:
    """The first step, the first errors and the last steps, by number."""
    numbers = range(1, len(steps) + 1)
    errors = [n for n in numbers if steps[n - 1].returncode or steps[n - 1].command is None]
    return sorted({*numbers[:1], *errors[:_SHOWN_ERRORS], *numbers[-_SHOWN_LAST:]})


def _describe(number: int, step: Step) -> str:
    if step.command is None:
        return f"Step {number} ran no command: {excerpt(step.thought, 300)}"
    outcome = "timed out" if step.timed_out else f"exit {step.returncode}"
    return f"Step {number} ({outcome}): $ {excerpt(step.command, 400)}\n{excerpt(step.output, 240)}"
