"""Reads what a report rests on: a run, an optimization, or two runs to compare."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from puzzletune.agents.loop.record import DETAILS_KEY
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_if_intact, read_record
from puzzletune.core.records import Stored, total_cost
from puzzletune.core.text import count, shorten
from puzzletune.report.figures import marks_of
from puzzletune.report.loops import loop_of, without_texts
from puzzletune.report.result import OptimizeResult
from puzzletune.report.summary import SUMMARY
from puzzletune.store.batch import MANIFEST, Batch, no_results
from puzzletune.store.ledger import LEDGER, Ledger
from puzzletune.store.recording import recording_label
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import (
    BASELINE,
    BEST,
    RESULT,
    SEARCH,
    SEARCH_BATCH,
    SPLIT,
    TEST_BATCH,
    SearchRecord,
    holds_search,
)
from puzzletune.store.set_aside import read_set_aside

_BRIEF_TEXT = 200
_SANDBOX_KEYS = ("sandbox", "image", "cpus", "memory_mb")


@dataclass(frozen=True)
class StoredArm:
    batch: Batch
    name: str
    """Its name in the batch, which a comparison of two folders replaces."""
    settings: dict[str, Any]

    def task_folder(self, task: str) -> Path:
        return self.batch.task_folder(self.name, task)


@dataclass
class Phase:
    """Arms and their rollouts, each cut down to its figures and a few short texts."""

    name: str
    arms: dict[str, StoredArm] = field(default_factory=dict)
    rollouts: list[Rollout] = field(default_factory=list)
    planned: int = 0

    def add(
        self, name: str, arm: StoredArm, redact: bool, without_tasks: Collection[str] = ()
    ) -> None:
        manifest = arm.batch.manifest
        tasks = {task: entry for task, entry in manifest.tasks.items() if task not in without_tasks}
        own = manifest.model_copy(
            update={"arms": {arm.name: manifest.arms[arm.name]}, "tasks": tasks}
        )
        self.arms[name] = arm
        self.planned += len(tasks) * manifest.runs
        self.rollouts += (_brief(r, name, redact) for r in Batch(arm.batch.folder, own).rollouts())


@dataclass
class ReportData:
    title: str
    measured: Phase
    """What the figures and the verdict come from: never a search's own rollouts."""
    redacted: bool
    cost_usd: float | None = None
    cost_by_role: dict[str, float | None] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    searched: Phase | None = None
    """None unless the folder is an optimization's."""
    search: SearchRecord | None = None
    result: OptimizeResult | None = None
    set_aside: dict[str, str] = field(default_factory=dict)
    """Tasks that the provider always refused, with the reasons. They are in no phase."""
    two_folders: bool = False
    held_out: bool = True
    """False for an optimization that has no test tasks."""
    stale_test: bool = False
    """The stored test is not of the search's present leader."""

    @property
    def phases(self) -> list[Phase]:
        return [self.measured, self.searched] if self.searched else [self.measured]


def read_folder(folder: Path, redact: bool = False) -> ReportData:
    title, set_aside = folder.resolve().name, read_set_aside(job_folder(folder))
    if (folder / MANIFEST).is_file():
        data = ReportData(title, _phase("run", folder, redact, set_aside), redact)
        if folder.resolve() == job_folder(folder) / SEARCH_BATCH:
            data.notes.append(
                "These are a search's own rollouts. No task here is held out, so they flatter its "
                "winner. For the verdict, report on the folder above this one."
            )
    elif holds_search(folder):
        data = ReportData(title, _phase(TEST_BATCH, folder / TEST_BATCH, redact, set_aside), redact)
        data.searched = _phase(SEARCH_BATCH, folder / SEARCH_BATCH, redact, set_aside)
        if (folder / SEARCH).exists():
            data.search = read_record(folder / SEARCH, SearchRecord)
        if (folder / RESULT).exists():
            data.result = read_record(folder / RESULT, OptimizeResult)
        data.held_out = _holds_tasks_out(folder)
        if not data.held_out:
            data.measured = Phase(TEST_BATCH)
        data.stale_test = _is_stale(data.measured, data.search)
        data.notes += _test_notes(folder, data)
    else:
        raise no_results(folder)
    data.set_aside = set_aside
    if label := recording_label(job_folder(folder)):
        data.notes.insert(0, label)
    if (folder / LEDGER).exists():
        ledger = Ledger(folder)
        data.cost_usd = ledger.total.cost_usd
        data.cost_by_role = {role: spend.cost_usd for role, spend in ledger.by_role.items()}
    elif data.result:
        data.cost_usd = data.result.cost_usd
    elif not data.searched:  # A search's rollouts would leave out what reflection cost.
        data.cost_usd = total_cost([r.cost_usd for r in data.measured.rollouts])
    return data


def read_pair(baseline: Path, challenger: Path, redact: bool = False) -> ReportData:
    arms = _one_arm(baseline), _one_arm(challenger)
    old, new = (arm.batch.manifest.tasks for arm in arms)
    changed = sorted(
        task
        for task in old.keys() & new.keys()
        if (old[task].files_digest, old[task].key_digest)
        != (new[task].files_digest, new[task].key_digest)
    )
    names = tell_apart(baseline.resolve().name, challenger.resolve().name)
    phase = Phase("run")
    set_aside = read_set_aside(job_folder(baseline)) | read_set_aside(job_folder(challenger))
    for name, arm in zip(names, arms, strict=True):
        phase.add(name, arm, redact, {*changed, *set_aside})
    cost = total_cost([rollout.cost_usd for rollout in phase.rollouts])
    data = ReportData(f"{names[1]} against {names[0]}", phase, redact, cost)
    data.set_aside, data.two_folders = set_aside, arms[0].batch.folder != arms[1].batch.folder
    if changed:
        data.notes.append(
            f"Left out: {count(len(changed), 'task')} whose statement or key differs between "
            f"the folders ({shorten(', '.join(changed), 300)})."
        )
    return data


def tell_apart(first: str, second: str) -> tuple[str, str]:
    """Names for two arms. A second one named `baseline` would be taken for the baseline."""
    clash = second.lower() in (first.lower(), BASELINE)
    return (f"{first}-a", f"{second}-b") if clash else (first, second)


def _phase(name: str, folder: Path, redact: bool, without_tasks: Collection[str]) -> Phase:
    phase = Phase(name)
    if (folder / MANIFEST).is_file():
        batch = Batch.read(folder)
        for arm, entry in batch.manifest.arms.items():
            phase.add(arm, StoredArm(batch, arm, entry.settings), redact, without_tasks)
    return phase


class _JobSettings(Stored):
    settings: dict[str, Any]


class _Split(Stored):
    test: list[str]


def job_folder(folder: Path) -> Path:
    """The job's own folder, given that or the folder of one of its batches or arms."""
    home = folder.resolve()
    if not (home / MANIFEST).is_file() and (home.parent / MANIFEST).is_file():
        home = home if holds_search(home) else home.parent
    is_phase = home.name in (SEARCH_BATCH, TEST_BATCH) and (home / MANIFEST).is_file()
    return home.parent if is_phase and _is_optimization(home.parent) else home


def _is_optimization(folder: Path) -> bool:
    """`holds_search` would also accept a folder that merely has a run named `test` in it."""
    return any((folder / name).is_file() for name in (SPLIT, SEARCH, RESULT))


def _holds_tasks_out(folder: Path) -> bool:
    """A test with no tasks has no manifest until the search is over."""
    if (folder / TEST_BATCH / MANIFEST).is_file():
        return bool(Batch.read(folder / TEST_BATCH).manifest.tasks)
    split = read_if_intact(folder / SPLIT, _Split)
    return bool(split.test) if split else True


def _one_arm(folder: Path) -> StoredArm:
    """The only arm of a run, or the arm whose own folder this is."""
    home = folder.resolve()
    if holds_search(folder):
        raise InputError(f"{folder} is an optimization. Use `puzzletune report {folder}`.")
    if (home / MANIFEST).is_file():
        batch = Batch.read(home)
        names = list(batch.manifest.arms)
    elif (home.parent / MANIFEST).is_file():
        batch = Batch.read(home.parent)
        names = [name for name, arm in batch.manifest.arms.items() if arm.folder == home.name]
    else:
        names = []
    if not names:
        raise no_results(folder)
    if len(names) > 1:
        raise InputError(
            f"{folder} has the arms {', '.join(names)}. Name one arm's folder, such as "
            f"{folder / batch.manifest.arms[names[0]].folder}, or use `puzzletune report {folder}`."
        )
    settings = batch.manifest.arms[names[0]].settings
    if (batch.folder / SUMMARY).exists():
        job = read_record(batch.folder / SUMMARY, _JobSettings).settings
        settings = {key: job.get(key) for key in _SANDBOX_KEYS} | settings
    return StoredArm(batch, names[0], settings)


def _test_notes(folder: Path, data: ReportData) -> Iterator[str]:
    tested = [path.name for path in (folder / TEST_BATCH).glob(f"{BEST}-*") if path.is_dir()]
    if len(tested) > 1:
        yield (
            f"The best prompt was tested more than once: {len(tested)} prompts have met these "
            "test tasks. Each was a chance of a false win, and the p-value does not allow for it."
        )
    if not data.held_out:
        yield (
            "No task was held out for a test. The search's own figures come from the tasks that "
            "it was tuned on, and flatter the winner."
        )
    if (search := data.search) and search.earlier_tests:
        yield (
            f"Earlier searches have used these test tasks {count(search.earlier_tests, 'time')}. "
            "Each use was a chance of a false win, and the p-values do not allow for it."
        )
    if search and data.stale_test:
        yield f"The test is of an earlier best prompt, not of the present leader, {search.best}."


def _is_stale(test: Phase, search: SearchRecord | None) -> bool:
    if not (search and test.arms):
        return False
    if best := test.arms.get(BEST):
        return best.batch.manifest.arms[BEST].folder != f"{BEST}-{search.best}"
    return search.best != search.candidates[0].id


def _brief(rollout: Rollout, arm: str, redact: bool) -> Rollout:
    """Every figure and grid is made from this copy, so a text that it lacks cannot leak."""

    def text(value: str | None) -> str | None:
        return None if redact or value is None else shorten(value, _BRIEF_TEXT)

    loop = loop_of(rollout)
    return rollout.model_copy(
        update={
            "arm": arm,
            "answer": text(rollout.answer),
            "expected": text(rollout.expected),
            "feedback": text(rollout.feedback) or "",
            "milestones": (),
            "details": {
                "quality": marks_of(rollout),
                "verified_by": rollout.details.get("verified_by"),
            },
            "agent_details": {
                "kept_journal": rollout.agent_details.get("kept_journal"),
                DETAILS_KEY: without_texts(loop) if loop else None,
            },
            "not_kept": {},
            "earlier_grades": (),
        }
    )
