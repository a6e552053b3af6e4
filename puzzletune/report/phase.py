"""The rollouts of a run, a search or a test, cut down to what a report needs."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from puzzletune.agents.loop.record import DETAILS_KEY
from puzzletune.report.figures import grouped, marks_of
from puzzletune.report.loops import loop_of, without_texts
from puzzletune.report.tags import tag_details
from puzzletune.stats.copies import rollouts_needed
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout
from puzzletune.store.set_aside import count_refusals
from puzzletune.text.wording import shorten

_LONGEST_FEEDBACK, _LONGEST_ANSWER = 200, 2_000


@dataclass(frozen=True)
class StoredArm:
    batch: Batch
    name: str
    """The arm's name in the batch, which a comparison of two folders replaces."""
    settings: dict[str, Any]

    def task_folder(self, task: str) -> Path:
        return self.batch.task_folder(self.name, task)

    def rollouts(self) -> Iterator[Rollout]:
        manifest = self.batch.manifest
        own = manifest.model_copy(update={"arms": {self.name: manifest.arms[self.name]}})
        return Batch(self.batch.folder, own).rollouts()


@dataclass
class Phase:
    """Arms and their rollouts, each cut down to its figures and a few short texts."""

    name: str
    arms: dict[str, StoredArm] = field(default_factory=dict)
    rollouts: list[Rollout] = field(default_factory=list)
    for_statistics: list[Rollout] = field(default_factory=list)
    """The same rollouts, which keep their answers even if redacted. No output may quote them."""
    planned: int = 0
    set_aside: dict[str, str] = field(default_factory=dict)

    @classmethod
    def of(
        cls,
        name: str,
        arms: Mapping[str, StoredArm],
        redact: bool,
        set_aside: Mapping[str, str],
        without_tasks: Collection[str] = (),
    ) -> "Phase":
        stored = [
            _brief(rollout, label)
            for label, arm in arms.items()
            for rollout in arm.rollouts()
            if rollout.task not in without_tasks
        ]
        rollouts, left_out = count_refusals(stored, set_aside)
        by_arm, planned = grouped(rollouts, "arm"), 0
        for label, arm in arms.items():
            manifest = arm.batch.manifest
            tasks = len(manifest.tasks.keys() - {*without_tasks, *left_out})
            planned += rollouts_needed(by_arm[label], tasks, manifest.runs, len(manifest.arms))
        shown = list(map(_redacted, rollouts)) if redact else rollouts
        return cls(name, dict(arms), shown, rollouts, planned, left_out)

    @property
    def scored(self) -> int:
        return sum(rollout.score is not None for rollout in self.rollouts)


def _redacted(rollout: Rollout) -> Rollout:
    details = {key: rollout.details[key] for key in ("quality", "verified_by")}
    details |= {"reply": ""} if "reply" in rollout.details else {}
    hidden = {"answer": None, "expected": None, "feedback": "", "details": details}
    return rollout.model_copy(update=hidden)


def _brief(rollout: Rollout, arm: str) -> Rollout:
    """A rollout cut down for the report, so that a text which it lacks cannot leak."""

    def text(value: str | None) -> str | None:
        return None if value is None else shorten(value, _LONGEST_ANSWER)

    loop = loop_of(rollout)
    return rollout.model_copy(
        update={
            "arm": arm,
            "answer": text(rollout.answer),
            "expected": text(rollout.expected),
            "feedback": shorten(rollout.feedback, _LONGEST_FEEDBACK),
            "milestones": (),
            "details": {
                "quality": marks_of(rollout),
                "verified_by": rollout.details.get("verified_by"),
                **({"reply": rollout.details["reply"]} if "reply" in rollout.details else {}),
                **tag_details(rollout),
            },
            "agent_details": {
                "kept_journal": rollout.agent_details.get("kept_journal"),
                DETAILS_KEY: without_texts(loop) if loop else None,
            },
            "not_kept": {},
            "earlier_grades": (),
        }
    )
