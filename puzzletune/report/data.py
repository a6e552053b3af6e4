"""Reads what a report rests on: a run, an optimization, or two runs to compare."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path

from puzzletune.core.records import Stored, total_cost
from puzzletune.errors import InputError
from puzzletune.files.disk import read_if_intact, read_record
from puzzletune.prompts.examples import quoted_note
from puzzletune.report.phase import Phase, StoredArm
from puzzletune.report.result import OptimizeResult, tests_so_far
from puzzletune.report.summary import SUMMARY, StoredSettings
from puzzletune.report.tags import Tagged, tagged
from puzzletune.store.batch import MANIFEST, Batch, no_results, reads_cells
from puzzletune.store.ledger import LEDGER, Ledger
from puzzletune.store.recording import recording_label
from puzzletune.store.search import (
    BASELINE,
    BEST,
    EARLIER,
    RESULT,
    SEARCH,
    SEARCH_BATCH,
    SPLIT,
    TEST_BATCH,
    SearchRecord,
    holds_search,
)
from puzzletune.store.set_aside import read_set_aside
from puzzletune.store.stopped import Stopped, read_stop
from puzzletune.tasks.quoted import cleared_of_quoted
from puzzletune.text.wording import count, shorten

_SANDBOX_KEYS = ("sandbox", "image", "cpus", "memory_mb")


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
    two_folders: bool = False
    held_out: bool = True
    """False for an optimization that has no test tasks."""
    stale_test: bool = False
    """The stored test is not of the search's present leader."""
    tests: int = 1
    """How many winners have met an optimization's test tasks, the present one included."""
    fresh_tasks: frozenset[str] = frozenset()
    """The test tasks that `--from` added, which the earlier winners have not met."""
    stopped: Stopped | None = None

    @cached_property
    def tags(self) -> dict[str, list[Tagged]]:
        """The tags of each phase's rollouts, in order. All phases name a slice alike."""
        rollouts = [
            (rollout, phase.arms[rollout.arm].batch.manifest.tasks[rollout.task])
            for phase in self.phases
            for rollout in phase.for_statistics
        ]
        tags = iter(tagged(rollouts, self.redacted))
        return {phase.name: list(islice(tags, len(phase.rollouts))) for phase in self.phases}

    @property
    def set_aside(self) -> dict[str, str]:
        """Tasks on which every rollout was refused, with the reasons. They are in no phase."""
        first = self.phases[0].set_aside
        return {t: why for t, why in first.items() if all(t in p.set_aside for p in self.phases)}

    @property
    def phases(self) -> list[Phase]:
        return [self.measured, self.searched] if self.searched else [self.measured]


def read_folder(folder: Path, redact: bool = False) -> ReportData:
    title, set_aside = folder.resolve().name, read_set_aside(job_folder(folder))
    if (folder / MANIFEST).is_file():
        data = ReportData(title, _phase("run", folder, redact, set_aside), redact)
        if _is_search_batch(folder):
            data.measured.planned = 0  # A search tries each candidate on a few tasks only.
            data.notes.append(
                "These are a search's own rollouts. No task here is held out, so they flatter its "
                "winner. For the verdict, report on the folder above this one."
            )
    elif holds_search(folder):
        data = ReportData(title, _phase(TEST_BATCH, folder / TEST_BATCH, redact, set_aside), redact)
        data.searched = _phase(SEARCH_BATCH, folder / SEARCH_BATCH, redact, set_aside)
        if (folder / SEARCH).exists():
            data.search = read_record(folder / SEARCH, SearchRecord)
            if not data.search.stop_reason:  # Its record lags behind the rollouts.
                scored = max(data.search.rollouts, data.searched.scored)
                data.search = data.search.model_copy(update={"rollouts": scored})
        if (folder / RESULT).exists():
            data.result = read_record(folder / RESULT, OptimizeResult)
        data.held_out = _holds_tasks_out(folder)
        if not data.held_out:
            data.measured = Phase(TEST_BATCH, set_aside=set_aside)
        data.tests = tests_so_far(folder, data.search)
        data.fresh_tasks = (read_if_intact(folder / EARLIER, _EarlierFile) or _EarlierFile()).fresh
        data.stale_test = _is_stale(data.measured, data.search)
        data.notes += _test_notes(data)
    else:
        raise no_results(folder)
    data.stopped = read_stop(job_folder(folder))
    data.notes += _quoted_notes(data.measured)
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


def read_pair(baseline: Path, challenger: Path, redact: bool) -> ReportData:
    arms = _one_arm(baseline), _one_arm(challenger)
    old, new = (arm.batch.manifest.tasks for arm in arms)
    with_cells = all(reads_cells(arm.settings) for arm in arms)
    changed = sorted(
        task
        for task in old.keys() & new.keys()
        if not old[task].is_same_task(new[task], with_cells=with_cells)
    )
    names = tell_apart(baseline.resolve().name, challenger.resolve().name)
    set_aside = read_set_aside(job_folder(baseline)) | read_set_aside(job_folder(challenger))
    phase = Phase.of("run", dict(zip(names, arms, strict=True)), redact, set_aside, set(changed))
    cost = total_cost([rollout.cost_usd for rollout in phase.rollouts])
    data = ReportData(f"{names[1]} against {names[0]}", phase, redact, cost)
    data.two_folders = arms[0].batch.folder != arms[1].batch.folder
    data.notes += _quoted_notes(phase)
    if changed:
        data.notes.append(
            f"Left out: {count(len(changed), 'task')} whose text or answer key differs between "
            f"the folders ({shorten(', '.join(changed), 300)})."
        )
    return data


def _quoted_notes(phase: Phase) -> list[str]:
    names = {name for arm in phase.arms.values() for name in arm.batch.manifest.quoted}
    return [quoted_note(sorted(names))] if names else []


def tell_apart(first: str, second: str) -> tuple[str, str]:
    """Names for two arms. A second one named `baseline` would be taken for the baseline."""
    clash = second.lower() in (first.lower(), BASELINE)
    return (f"{first}-a", f"{second}-b") if clash else (first, second)


def _phase(name: str, folder: Path, redact: bool, set_aside: Mapping[str, str]) -> Phase:
    arms = {}
    if (folder / MANIFEST).is_file():
        batch = Batch.read(folder)
        if not _is_search_batch(folder):  # A search is meant to see the rows that it quotes.
            batch = cleared_of_quoted(batch)
        arms = {arm: StoredArm(batch, arm, e.settings) for arm, e in batch.manifest.arms.items()}
    return Phase.of(name, arms, redact, set_aside)


class _EarlierFile(Stored):
    fresh: frozenset[str] = frozenset()


class _SplitFile(Stored):
    test: list[str]


def job_folder(folder: Path) -> Path:
    """The job's own folder, given that or the folder of one of its batches or arms."""
    home = folder.resolve()
    if not (home / MANIFEST).is_file() and (home.parent / MANIFEST).is_file():
        home = home if holds_search(home) else home.parent
    return whole_job(home)


def whole_job(folder: Path) -> Path:
    """The optimization's folder, given that of its search or test. Any other folder stays."""
    home = folder.resolve()
    is_phase = home.name in (SEARCH_BATCH, TEST_BATCH) and (home / MANIFEST).is_file()
    return home.parent if is_phase and _is_optimization(home.parent) else folder


def _is_search_batch(folder: Path) -> bool:
    return folder.resolve() == job_folder(folder) / SEARCH_BATCH


def _is_optimization(folder: Path) -> bool:
    """Whether a search wrote it. `holds_search` also accepts a folder with a run named `test`."""
    return any((folder / name).is_file() for name in (SPLIT, SEARCH, RESULT))


def _holds_tasks_out(folder: Path) -> bool:
    """Whether an optimization has test tasks. Until the search is over, only its split may say."""
    if (folder / TEST_BATCH / MANIFEST).is_file():
        return bool(Batch.read(folder / TEST_BATCH).manifest.tasks)
    split = read_if_intact(folder / SPLIT, _SplitFile)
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
        job = read_record(batch.folder / SUMMARY, StoredSettings).settings
        settings = {key: job.get(key) for key in _SANDBOX_KEYS} | settings
    return StoredArm(cleared_of_quoted(batch), names[0], settings)


def _test_notes(data: ReportData) -> Iterator[str]:
    if data.tests > 1:
        yield (
            f"{data.tests} winners have met these test tasks, in this search or in earlier ones. "
            f"Each was a chance of a false win, so the p-values are multiplied by {data.tests}."
        )
    if not data.held_out:
        yield (
            "No task was held out for a test. The search's own figures come from the tasks that "
            "it was tuned on, and flatter the winner."
        )
    if (search := data.search) and data.stale_test:
        yield f"The test is of an earlier best prompt, not of the present leader, {search.best}."


def _is_stale(test: Phase, search: SearchRecord | None) -> bool:
    if not (search and test.arms):
        return False
    if best := test.arms.get(BEST):
        return best.batch.manifest.arms[BEST].folder != f"{BEST}-{search.best}"
    return search.best != search.candidates[0].id
