"""One try of one task by one arm, from an empty sandbox to `grade.json`."""

import shutil
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from puzzletune.core.arm import AgentRun, Arm
from puzzletune.core.digest import digest
from puzzletune.core.errors import ContextFull, OutOfTime, RolloutFault
from puzzletune.core.files import read_record, write_json
from puzzletune.core.records import FORMAT_VERSION, Ending, Grade, Stored
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import WORKSPACE_COPY, Attempt, Task
from puzzletune.core.trace import steps_of
from puzzletune.models.client import MeteredSession
from puzzletune.runner.context import RolloutContext
from puzzletune.store.batch import Slot
from puzzletune.store.rollout import GRADE, TRAJECTORY, Rollout, read_steps
from puzzletune.store.workspace import kept_journal, note_condition_files

JOURNAL = "calls.jsonl"
_UNGRADED = "ungraded.json"


class _Work(Stored):
    """An agent's finished run. It is kept until it has a score, so that grading alone is redone."""

    format_version: Literal[1] = FORMAT_VERSION
    setup: str
    """The digest of the arm and task, which may be corrected while nothing has a score."""
    facts: dict[str, Any]


def run_rollout(slot: Slot, context: RolloutContext) -> Rollout:
    """A fault of the infrastructure is stored as an unscored rollout, to be run again later."""
    files = {path: digest(content) for path, content in slot.task.files.items()}
    setup = digest({"arm": slot.arm.describe(), "files": files})
    session = context.models.session(slot.folder / JOURNAL, slot.arm.timeout)
    facts = _earlier_work(slot.folder, setup)
    try:
        live_grade = None
        if not facts:
            _clear(slot.folder)
            facts, live_grade = _run_agent(slot.task, slot.arm, slot.folder, context, session)
            if not live_grade:
                write_json(slot.folder / _UNGRADED, _Work(setup=setup, facts=facts))
        steps = read_steps(slot.folder)
        attempt = Attempt(slot.folder, steps, facts["ended"], facts["not_kept"])
        grade = live_grade or context.grade(slot.task, attempt)
    except RolloutFault as fault:
        grade = Grade(correct=None, score=None, status=fault.status, feedback=str(fault))
        facts = facts or _usage(session)
    rollout = Rollout(
        **dict(grade),
        **facts,
        task=slot.task.name,
        arm=slot.arm.name,
        run=slot.run,
        finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    write_json(slot.folder / GRADE, rollout)
    if rollout.correct is not None:
        (slot.folder / JOURNAL).unlink(missing_ok=True)
        (slot.folder / _UNGRADED).unlink(missing_ok=True)
    return rollout


def _earlier_work(folder: Path, setup: str) -> dict[str, Any]:
    if not ((folder / _UNGRADED).exists() and (folder / WORKSPACE_COPY).is_dir()):
        return {}
    work = read_record(folder / _UNGRADED, _Work)
    return work.facts if work.setup == setup else {}


def _run_agent(
    task: Task, arm: Arm, folder: Path, context: RolloutContext, session: MeteredSession
) -> tuple[dict[str, Any], Grade | None]:
    """The facts of the run; and its grade, if the task is verified in the agent's own sandbox."""
    task.check(context)
    grade = None
    with (
        arm.agent.prepare(arm, session) as changes,
        context.sandbox(**_combined(task.environment, changes)) as sandbox,
    ):
        sandbox.put({**arm.files, **task.files})
        session.start_clock()
        run = _run_to_its_end(task, arm, sandbox, session)
        usage = _usage(session)
        if task.verification == "live_sandbox":  # First, since collecting ends every process.
            attempt = Attempt(folder, steps_of(run.trajectory), run.ended, sandbox=sandbox)
            grade = task.grade(attempt, context)
        not_kept = sandbox.collect(folder / WORKSPACE_COPY, task.deliverables)
    write_json(folder / TRAJECTORY, run.trajectory)
    note_condition_files(folder, filter(None, [*arm.files, arm.journal]))
    details = dict(run.details)
    if arm.journal:
        details["kept_journal"] = kept_journal(folder, arm.journal, arm.files)
    facts = dict(usage, ended=run.ended, steps=run.steps, agent_details=details, not_kept=not_kept)
    return facts, grade


def _run_to_its_end(task: Task, arm: Arm, sandbox: Sandbox, session: MeteredSession) -> AgentRun:
    """An agent need not catch its own limits: the work that it left is graded all the same."""
    try:
        return arm.agent.run(task, arm, sandbox, session)
    except (OutOfTime, ContextFull) as limit:
        ended: Ending = "timeout" if isinstance(limit, OutOfTime) else "context_limit"
        return AgentRun(ended, session.spend.calls)


def _combined(of_task: Mapping[str, Any], of_agent: Mapping[str, Any]) -> dict[str, Any]:
    """Changes to a SandboxSpec. Both may add variables and mounts."""
    both = {key: {**of_task.get(key, {}), **of_agent.get(key, {})} for key in ("env", "mounts")}
    return {**of_task, **of_agent, **both}


def _usage(session: MeteredSession) -> dict[str, Any]:
    return {
        "seconds": round(session.seconds, 3),
        "cost_usd": session.spend.cost_usd,
        "input_tokens": session.input_tokens,
        "output_tokens": session.output_tokens,
    }


def _clear(folder: Path) -> None:
    """Remove what an interrupted try left, but for its journals of paid replies."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.suffix != ".jsonl":
            entry.unlink()
