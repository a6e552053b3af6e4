"""`--from DIR`: takes over an earlier result's winner, split and rollouts.

They are copied into `earlier.json`, so that the new folder does not depend on the old one.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Literal

from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.core.records import FORMAT_VERSION, Step, Stored
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.files.disk import read_record
from puzzletune.optimization.candidate import Candidate, TracedRollout
from puzzletune.optimization.plan import PLAN, Plan
from puzzletune.optimization.search import InheritedRollout
from puzzletune.optimization.split import Split, listed_split
from puzzletune.optimization.texts import texts_of
from puzzletune.prompts.instructions import files_under
from puzzletune.report.result import OptimizeResult
from puzzletune.store.batch import MANIFEST, Batch, TaskEntry, differences, no_results, reads_cells
from puzzletune.store.decisions import Diagnosis, RolloutId, stored_diagnoses
from puzzletune.store.rollout import Rollout, read_steps
from puzzletune.store.search import (
    BEST,
    EARLIER,
    RESULT,
    SEARCH,
    SEARCH_BATCH,
    TEST_BATCH,
    SearchRecord,
)
from puzzletune.tasks.select import select_tasks
from puzzletune.text.console import warn
from puzzletune.text.wording import shorten

_MOST_TRACES = 40
"""Reflection reads only the latest failures, and traces are large."""


class EarlierRollout(Stored):
    rollout: Rollout
    prompts: dict[str, str] = {}
    """The candidate's texts, which only its first rollout holds."""
    steps: tuple[Step, ...] = ()
    diagnosis: Diagnosis | None = None


class Earlier(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    source: str
    """The name of the folder."""
    prompts: dict[str, str]
    settings: dict[str, Any]
    """The winner's texts, and its tuned settings."""
    arm: dict[str, Any]
    """The description of the arm that the rollouts are of, without its prompts."""
    puzzles: Path | None
    train: dict[str, TaskEntry]
    test: list[str]
    """This job's split: the earlier tasks, and any new ones."""
    fresh: list[str] = []
    """The test tasks that no earlier search has used."""
    tests: int
    """How many prompts have been tested against a baseline on the other test tasks."""
    rollouts: tuple[EarlierRollout, ...]

    def winner(self, baseline: Arm) -> Arm:
        """The earlier winner as an arm, with any files that its search made."""
        plain = (path for path in self.prompts if ".." not in path.split("/"))
        texts = texts_of(baseline)
        made = files_under(texts.roots, dict.fromkeys(plain, b""))
        baseline = replace(baseline, fixed=baseline.fixed.difference(self.prompts))
        if self.prompts.keys() != baseline.texts.keys() | made.keys():
            then, now = (shorten(", ".join(each), 300) for each in (self.prompts, baseline.texts))
            raise InputError(
                f"The result that --from names has the prompts {then}, and this arm has {now}. "
                "Give the same --loop and --evolve as it had."
            )
        if baseline.texts != self.prompts:
            texts.announce_start(self.source)
        return Candidate(self.prompts, self.settings).as_arm(baseline, baseline.name)

    def split(self, settings: Settings, usable: Callable[[Sequence[Task]], list[Task]]) -> Split:
        asked = listed_split(settings.split, settings.selection)
        if asked and asked.names()["test"] != self.test:
            raise InputError("--from keeps the earlier split. Drop --train and --test.")
        listed = Split(
            *(
                select_tasks(settings.selection, list(names)) if names else []
                for names in (self.train, self.test)
            )
        )
        return listed.only(usable([*listed.train, *listed.test]))

    def pool(self, baseline: Arm, tasks: Sequence[Task]) -> list[InheritedRollout]:
        """The earlier rollouts whose arm and task have not changed since."""
        if changes := list(differences(self.arm, without_prompts(baseline.describe()))):
            warn(f"The rollouts of --from are not used, because {changes[0]}.")
            return []
        with_cells = reads_cells(self.arm)
        same = {
            task.name
            for task in tasks
            if self.train[task.name].is_same_task(TaskEntry.of(task), with_cells=with_cells)
        }
        candidates = {e.rollout.arm: Candidate(e.prompts) for e in reversed(self.rollouts)}
        return [
            InheritedRollout(
                candidates[each.rollout.arm],
                TracedRollout(each.rollout, partial(list, each.steps)),
                each.diagnosis,
            )
            for each in self.rollouts
            if each.rollout.task in same
        ]


def read_earlier(source: Path, out: Path) -> Earlier:
    """A job that has begun keeps what it took over then."""
    if source.resolve() == out.resolve():
        raise InputError(
            "--from names this job's own folder. Choose a new --out, or drop --from to resume."
        )
    if (out / EARLIER).exists():
        kept = read_record(out / EARLIER, Earlier)
        is_job = (source / SEARCH).exists() or (source / MANIFEST).exists()
        if is_job and kept.source != source.resolve().name:
            raise InputError(
                f"{out} goes on from {kept.source}. Name that with --from, or choose a new --out."
            )
        return kept
    if not source.is_dir():
        raise no_results(source)
    unfinished = InputError(
        f"{source} holds no run and no finished optimization. Finish it, or name another --from."
    )
    if not all((source / name).exists() for name in (SEARCH, RESULT, PLAN)):
        raise unfinished
    record, result = (
        read_record(source / SEARCH, SearchRecord),
        read_record(source / RESULT, OptimizeResult),
    )
    best = record.candidates[0].id if result.kept_baseline else record.best
    winner = next(each for each in record.candidates if each.id == best)
    if not record.stop_reason or Candidate(winner.prompts).text != result.best_prompt:
        raise unfinished
    batch, fixed = Batch.read(source / SEARCH_BATCH), read_record(source / PLAN, Plan).fixed
    ran = [entry.settings for entry in batch.manifest.arms.values()]
    arm = without_prompts(ran[0]) | result.best_settings if ran else {}
    before = read_record(source / EARLIER, Earlier) if (source / EARLIER).exists() else None
    puzzles = result.settings.get("puzzles")
    older = before.rollouts if before and before.arm == arm else ()
    tests = max(1, len(list((source / TEST_BATCH).glob(f"{BEST}-*")))) if fixed["test"] else 0
    return Earlier(
        source=source.resolve().name,
        prompts=winner.prompts,
        settings=result.best_settings,
        arm=arm,
        puzzles=Path(puzzles) if puzzles and Path(puzzles).exists() else None,
        train={name: batch.manifest.tasks[name] for name in fixed["train"]},
        test=fixed["test"],
        tests=record.earlier_tests + tests,
        rollouts=(*older, *earlier_rollouts(batch, arm)),
    )


def earlier_rollouts(batch: Batch, arm: Mapping[str, Any]) -> Iterator[EarlierRollout]:
    arms = batch.manifest.arms
    rollouts = [each for each in batch.scored() if without_prompts(arms[each.arm].settings) == arm]
    rollouts.sort(key=lambda rollout: rollout.finished_at)
    diagnoses, unsaid = stored_diagnoses(batch.folder), dict(arms)
    for age, rollout in zip(range(len(rollouts), 0, -1), rollouts, strict=True):
        yield EarlierRollout(
            prompts=unsaid.pop(rollout.arm).settings["prompts"] if rollout.arm in unsaid else {},
            rollout=rollout,
            steps=tuple(read_steps(batch.rollout_folder(rollout))) if age <= _MOST_TRACES else (),
            diagnosis=diagnoses.get(
                RolloutId(candidate=rollout.arm, task=rollout.task, run=rollout.run)
            ),
        )


def without_prompts(described: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in described.items() if key != "prompts"}
