"""One try of one task by one arm, from an empty sandbox to `grade.json`."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from run_eval.arms import Arm
from run_eval.errors import RolloutFault, SandboxFault
from run_eval.files import write_json
from run_eval.models.client import Models, Session
from run_eval.records import Grade, Rollout
from run_eval.sandbox.base import Backend, Sandbox, SandboxSpec
from run_eval.settings import Settings
from run_eval.store import GRADE, Slot
from run_eval.tasks.base import Attempt, Task
from run_eval.trace import TRAJECTORY, steps_of

JOURNAL = "calls.jsonl"
_SANDBOX_TRIES = 2
"""A second try is nearly free, since the model's replies come from the journal."""


@dataclass(frozen=True)
class Bench:
    """What rollouts and graders work with."""

    settings: Settings
    backend: Backend
    models: Models

    @contextmanager
    def sandbox(self, **changes: Any) -> Iterator[Sandbox]:
        """A fresh sandbox with the job's limits, and with `changes` to its SandboxSpec."""
        limits = self.settings
        spec = SandboxSpec(limits.cpus, limits.memory_mb, limits.pids, limits.disk_mb)
        with self.backend.open(replace(spec, **changes), self.models.stop) as sandbox:
            yield sandbox


def run_rollout(slot: Slot, bench: Bench) -> Rollout:
    """A fault of the infrastructure is stored as an unscored rollout, to be run again later."""
    for _ in range(_SANDBOX_TRIES):
        _clear(slot.folder)
        session = bench.models.session(slot.folder / JOURNAL, slot.arm.timeout)
        try:
            facts = _try_task(slot.task, slot.arm, slot.folder, bench, session)
            break
        except RolloutFault as fault:
            unscored = Grade(correct=None, score=None, status=fault.status, feedback=str(fault))
            facts = dict(unscored, seconds=round(session.seconds, 3))
            if not isinstance(fault, SandboxFault):
                break
    rollout = Rollout(
        **facts,
        task=slot.task.name,
        arm=slot.arm.name,
        run=slot.run,
        cost_usd=session.spend.cost_usd,
        input_tokens=session.input_tokens,
        output_tokens=session.output_tokens,
        finished_at=datetime.now(UTC).isoformat(timespec="milliseconds"),
    )
    write_json(slot.folder / GRADE, rollout)
    if rollout.correct is not None:
        (slot.folder / JOURNAL).unlink(missing_ok=True)
    return rollout


def _try_task(task: Task, arm: Arm, folder: Path, bench: Bench, session: Session) -> dict[str, Any]:
    with arm.agent.prepare(arm, session) as changes, bench.sandbox(**changes) as sandbox:
        sandbox.put({**arm.files, **task.files})
        session.start_clock()
        run = arm.agent.run(task, arm, sandbox, session)
        seconds = round(session.seconds, 3)
        not_kept = sandbox.collect(folder / "workspace", task.deliverables)
    write_json(folder / TRAJECTORY, run.trajectory)
    grade = task.grade(Attempt(folder, steps_of(run.trajectory), run.ended, not_kept), bench)
    return dict(
        grade,
        ended=run.ended,
        steps=run.steps,
        seconds=seconds,
        agent_details=run.details,
        not_kept=not_kept,
    )


def _clear(folder: Path) -> None:
    """Remove what an interrupted try left, but for its journals of paid replies."""
    folder.mkdir(parents=True, exist_ok=True)
    for entry in folder.iterdir():
        if entry.is_dir() and not entry.is_symlink():
            shutil.rmtree(entry)
        elif entry.suffix != ".jsonl":
            entry.unlink()
