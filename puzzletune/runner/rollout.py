"""One try of one task by one arm, from an empty sandbox to `grade.json`."""

import math
import shutil
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from puzzletune.core.arm import AgentRun, Arm
from puzzletune.core.records import Grade
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.stop import DelayedStop
from puzzletune.core.task import WORKSPACE_COPY, Attempt, Task
from puzzletune.errors import JobStopped, LimitReached, RolloutFault, SandboxFault
from puzzletune.files.disk import WORTH_A_SYNC, read_entries, write_atomically, write_json
from puzzletune.models.client import MeteredSession
from puzzletune.runner.broken_programs import where_it_broke
from puzzletune.runner.context import RolloutContext
from puzzletune.runner.resume import ContinuedSandbox, ReplayedSandbox, ResumedSandbox
from puzzletune.runner.stages import StagedRun
from puzzletune.runner.unseen_calls import watched
from puzzletune.sandbox.files_only import FilesOnly
from puzzletune.store.batch import STATEMENT, Slot
from puzzletune.store.checkpoint import CHECKPOINT, COMMANDS, JOURNAL
from puzzletune.store.rollout import (
    GRADE,
    TRAJECTORY,
    Resume,
    Rollout,
    finished_work,
    keep_work,
    read_steps,
    replies_digest,
)
from puzzletune.store.trace import steps_of
from puzzletune.store.workspace import (
    drop_unchanged,
    hide_values,
    kept_journal,
    note_condition_files,
    seed_digests,
)
from puzzletune.text.digest import digest

COMMAND_GRACE_SECONDS = 10.0
"""How long a stop waits for a running command, since only an idle sandbox can be saved."""
_SANDBOX_OF = {"replay": ReplayedSandbox, "continuing": ContinuedSandbox}
"""The sandbox that an agent gets, by its `resumes_by`."""


def run_rollout(slot: Slot, context: RolloutContext) -> Rollout:
    """Runs and stores a rollout. A fault leaves it unscored, to be run again later."""
    setup = digest({"arm": slot.arm.describe(), "files": seed_digests(slot.task)})
    seconds = min(slot.arm.timeout, slot.task.time_limit or math.inf)
    session = context.models.session(slot.folder / JOURNAL, seconds, slot.arm.rollout_cost_limit)
    facts = finished_work(slot.folder, setup)
    try:
        live_grade = None
        if not facts:
            _clear(slot.folder)
            slot.task.check(context)
            if slot.arm.agent.needs_sandbox:
                facts, live_grade = _run_agent(slot, setup, context, session)
            else:
                facts, live_grade = _run_without_sandbox(slot, session)
            if not live_grade:
                keep_work(slot.folder, setup, facts, sync=_is_worth_a_sync(session))
        attempt = Attempt(slot.folder, read_steps(slot.folder), facts["ended"], facts["not_kept"])
        grade = live_grade or context.grade(slot.task, attempt, facts.get("unchanged_files", ()))
        said = replies_digest(attempt.steps, grade.answer, facts.get("output_tokens", 0))
        facts = facts | {"replies_digest": said}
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
    sync = _is_worth_a_sync(session)
    _keep_statement(slot, sync=sync)
    write_json(slot.folder / GRADE, rollout, sync=sync)
    if rollout.correct is not None and not where_it_broke(rollout):  # That may be taken back.
        for name in CHECKPOINT:
            (slot.folder / name).unlink(missing_ok=True)
    return rollout


def _run_agent(
    slot: Slot, setup: str, context: RolloutContext, session: MeteredSession
) -> tuple[dict[str, Any], Grade | None]:
    """The facts of the run; and its grade, if the task is verified in the agent's own sandbox."""
    task, arm, folder, models = slot.task, slot.arm, slot.folder, context.models
    grade = None
    stop = DelayedStop(models.stop, waits_anyway=lambda: models.calls_in_flight > 0)
    with (
        arm.agent.prepare(arm, session) as changes,
        context.sandbox_until(stop, _combined(task.environment, changes)) as real,
    ):
        task.set_up(real)
        real.put(arm.files)
        real.put(task.files)
        if arm.instructions:
            lacked = {path: x for path, x in arm.imported.items() if not real.get(path, 1)}
            real.put({**lacked, **arm.instruction_files})
        sandbox: ResumedSandbox
        if task.stages:
            stages = StagedRun(
                folder, ReplayedSandbox(real, slot, setup, session), session, context
            )
            sandbox = stages.sandbox
        else:
            kind = _SANDBOX_OF.get(arm.agent.resumes_by, ResumedSandbox)
            sandbox = kind(real, slot, setup, session)
        session.start_clock()
        sandbox.begin()
        stop.delay = COMMAND_GRACE_SECONDS
        try:
            if task.stages:
                work = partial(_run_to_its_end, arm.agent.run_stage, arm, sandbox, session)
                run, grade = stages.run(task, work)
            else:
                run = _run_to_its_end(arm.agent.run, arm, sandbox, session, task)
        except BaseException as error:
            if not isinstance(error, SandboxFault):
                stop.delay = math.inf
                with suppress(OSError, JobStopped):  # The commands can still be run again.
                    sandbox.save()
            raise
        usage = _usage(session)
        sandbox.catch_up()
        if task.verification == "live_sandbox" and not grade:  # Collecting ends every process.
            attempt = Attempt(folder, steps_of(run.trajectory), run.ended, sandbox=real)
            grade = context.grade_as_it_is(task, attempt)
        stop.delay = math.inf
        try:
            not_kept = real.collect(folder / WORKSPACE_COPY, task.deliverables)
        finally:
            hide_values(folder, real.spec.secrets)
    write_json(folder / TRAJECTORY, run.trajectory)
    note_condition_files(folder, filter(None, [*arm.files, arm.journal]))
    details = dict(run.details)
    if arm.journal:
        details["kept_journal"] = kept_journal(folder, arm.journal, arm.files)
    resumes = list(read_entries(folder / COMMANDS, Resume))
    if resumes:
        details["resumed"] = " ".join(resume.sentence for resume in resumes)
    facts = {
        "ended": run.ended,
        "steps": run.steps,
        "agent_details": details,
        "not_kept": not_kept,
        "unchanged_files": drop_unchanged(folder, task),
        "resumes": [resume.model_dump() for resume in resumes],
    }
    return usage | facts, grade


def _run_without_sandbox(
    slot: Slot, session: MeteredSession
) -> tuple[dict[str, Any], Grade | None]:
    files = FilesOnly()
    run = _run_to_its_end(slot.arm.agent.run, slot.arm, files, session, slot.task)
    if not run.grade:
        files.collect(slot.folder / WORKSPACE_COPY, slot.task.deliverables)
    write_json(slot.folder / TRAJECTORY, run.trajectory, sync=_is_worth_a_sync(session))
    facts = {"ended": run.ended, "steps": run.steps, "agent_details": run.details, "not_kept": {}}
    return _usage(session) | facts, run.grade


def _run_to_its_end(
    run: Callable[..., AgentRun], arm: Arm, sandbox: Sandbox, session: MeteredSession, task: Task
) -> AgentRun:
    """Calls `run`, which need not catch its limits: the work that it left is graded anyway."""
    with watched(arm, session):
        try:
            return run(task, arm.briefed(), sandbox, session)
        except LimitReached as limit:
            return AgentRun(limit.ending, session.spend.calls)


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


def _is_worth_a_sync(session: MeteredSession) -> bool:
    return session.seconds >= WORTH_A_SYNC


def _keep_statement(slot: Slot, *, sync: bool) -> None:
    """Stores the statement beside the runs, so that a report needs nothing outside the folder."""
    path = slot.folder.with_name(STATEMENT)
    if not (path.exists() and path.stat().st_size):  # A power cut may have left it empty.
        write_atomically(path, slot.task.statement, sync=sync)


def _clear(folder: Path) -> None:
    """Removes what an earlier try left, but for paid replies and what it needs to go on."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.suffix != ".jsonl" and entry.name not in CHECKPOINT:
            entry.unlink()
