"""The whole of `puzzletune export`: a job's trajectories, one file for each rollout."""

import json
from dataclasses import dataclass
from pathlib import Path

from puzzletune.errors import InputError
from puzzletune.files.disk import read_if_intact, write_json
from puzzletune.report.atif import as_atif
from puzzletune.report.build import was_redacted
from puzzletune.report.data import job_folder, read_folder
from puzzletune.store.rollout import GRADE, TRAJECTORY, Rollout

_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError)


@dataclass(frozen=True)
class Exported:
    files: list[Path]
    skipped: list[Path]
    """The folders of rollouts whose trajectory is absent, empty or damaged."""


def export_atif(folder: Path, out: Path, *, despite_redaction: bool = False) -> Exported:
    """Writes the tree of `folder` into `out`, with `run-1.json` in the place of `run-1/`."""
    data = read_folder(folder)
    marked = [each for each in (folder, job_folder(folder), out) if was_redacted(each)]
    if marked and not despite_redaction:
        raise InputError(
            f"{marked[0]} is redacted, and a trajectory holds the statement, the prompt and the "
            "answer. Pass --no-redact to export them all the same."
        )
    exported = Exported([], [])
    for phase in data.phases:
        for brief in phase.rollouts:
            arm = phase.arms[brief.arm]
            source = arm.task_folder(brief.task) / f"run-{brief.run}"
            place = source.relative_to(folder)
            rollout = (read_if_intact(source / GRADE, Rollout) or brief).model_copy(
                update={"arm": brief.arm}
            )
            try:
                trajectory = json.loads((source / TRAJECTORY).read_bytes())
                document = as_atif(trajectory, rollout, arm.settings, f"{data.title}/{place}")
            except _DAMAGE:
                document = {}
            if not document.get("steps"):
                exported.skipped.append(source)
                continue
            target = out / f"{place}.json"
            try:
                write_json(target, document)
            except OSError as error:
                raise InputError(
                    f"Cannot write to {out}: {error.strerror}. Choose an --out."
                ) from None
            exported.files.append(target)
    if not exported.files:
        raise InputError(f"{folder} holds no trajectory. Export it once a rollout has finished.")
    return exported
