"""One try of one task by one arm, from an empty sandbox to `grade.json`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from run_eval.arms import Arm, digest
from run_eval.errors import RolloutFault, SandboxFault
from run_eval.files import read_record, write_json
from run_eval.models.client import Models, Session
from run_eval.records import FORMAT_VERSION, Grade, Rollout, Stored
from run_eval.sandbox.base import Backend, Sandbox, SandboxSpec
from run_eval.settings import Settings
from run_eval.store import GRADE, Slot
from run_eval.tasks.base import Attempt, Task
from run_eval.tasks.repository import Repository
from run_eval.trace import TRAJECTORY, read_steps
from run_eval.workspace import kept_journal, note_condition_files

JOURNAL = "calls.jsonl"
_UNGRADED = "ungraded.json"
_SANDBOX_TRIES = 2
"""A second try is nearly free, since the model's replies come from the journal."""


def limits_of(settings: Settings) -> SandboxSpec:
    return SandboxSpec(settings.cpus, settings.memory_mb, settings.pids, settings.disk_mb)


@dataclass(frozen=True)
class Bench:
    """What rollouts and graders work with."""

    settings: Settings
    backend: Backend
    models: Models

    @contextmanager
    def sandbox(self, **changes: Any) -> Iterator[Sandbox]:
        """A fresh sandbox with the job's limits, and with `changes` to its SandboxSpec."""
        spec = replace(limits_of(self.settings), **changes)
        with self.backend.open(spec, self.models.stop) as sandbox:
            yield sandbox


class _Work(Stored):
    """An agent's finished run. It is kept until it has a score, so that grading alone is redone."""

    format_version: Literal[1] = FORMAT_VERSION
    setup: str
    """The digest of the arm and task, which may be corrected while nothing has a score."""
    facts: dict[str, Any]


def run_rollout(slot: Slot, bench: Bench) -> Rollout:
    """A fault of the infrastructure is stored as an unscored rollout, to be run again later."""
    files = {path: digest(content) for path, content in slot.task.files.items()}
    setup = digest({"arm": slot.arm.describe(), "files": files})
    for _ in range(_SANDBOX_TRIES):
        session = bench.models.session(slot.folder / JOURNAL, slot.arm.timeout)
        facts = _earlier_work(slot.folder, setup)
        try:
            if not facts:
                _clear(slot.folder)
                facts = _run_agent(slot.task, slot.arm, slot.folder, bench, session)
                write_json(slot.folder / _UNGRADED, _Work(setup=setup, facts=facts))
            steps = read_steps(slot.folder)
            attempt = Attempt(slot.folder, steps, facts["ended"], facts["not_kept"])
            grade = slot.task.grade(attempt, bench)
            break
        except RolloutFault as fault:
            grade = Grade(correct=None, score=None, status=fault.status, feedback=str(fault))
            facts = facts or _usage(session)
            if not isinstance(fault, SandboxFault):
                break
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
        (slot.folder / _UNGRADED).unlink()
    return rollout


def _earlier_work(folder: Path, setup: str) -> dict[str, Any]:
    if not ((folder / _UNGRADED).exists() and (folder / "workspace").is_dir()):
        return {}
    work = read_record(folder / _UNGRADED, _Work)
    return work.facts if work.setup == setup else {}


def _run_agent(
    task: Task, arm: Arm, folder: Path, bench: Bench, session: Session
) -> dict[str, Any]:
    if isinstance(task, Repository):
        task.check(bench)
    with arm.agent.prepare(arm, session) as changes, bench.sandbox(**changes) as sandbox:
        sandbox.put({**arm.files, **task.files})
        session.start_clock()
        run = arm.agent.run(task, arm, sandbox, session)
        usage = _usage(session)
        not_kept = sandbox.collect(folder / "workspace", task.deliverables)
    write_json(folder / TRAJECTORY, run.trajectory)
    note_condition_files(folder, filter(None, [*arm.files, arm.journal]))
    details = dict(run.details)
    if arm.journal:
        details["kept_journal"] = kept_journal(folder, arm.journal, arm.files)
    return dict(usage, ended=run.ended, steps=run.steps, agent_details=details, not_kept=not_kept)


def _usage(session: Session) -> dict[str, Any]:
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
