"""Grades stored rollouts again, with the keys as they are now: the whole of `puzzletune grade`."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from puzzletune.commands.jobs import open_job
from puzzletune.commands.stored_tasks import reading_settings, stored_tasks
from puzzletune.config.schema import Settings
from puzzletune.config.settings import load_settings
from puzzletune.core.records import FORMAT_VERSION, Grade, Stored
from puzzletune.core.task import WORKSPACE_COPY, Attempt, Task
from puzzletune.errors import InputError, ProviderRefusal, ScorerFault
from puzzletune.files.disk import read_if_intact, read_record, write_json
from puzzletune.report.build import write_reports
from puzzletune.report.result import OptimizeResult, outcome_of, tests_so_far, write_result
from puzzletune.report.summary import MOCK, SUMMARY, StoredSettings, summarize
from puzzletune.runner.context import RolloutContext
from puzzletune.store.batch import Batch, TaskEntry
from puzzletune.store.rollout import GRADE, NO_SUBMISSION, Rollout, read_steps
from puzzletune.store.search import (
    BASELINE,
    BEST,
    RESULT,
    SEARCH,
    SEARCH_BATCH,
    TEST_BATCH,
    SearchRecord,
    holds_search,
)
from puzzletune.store.set_aside import count_refusals, read_set_aside
from puzzletune.tasks.quoted import cleared_of_quoted
from puzzletune.text.console import warn

_KEPT_KEYS = (
    "grading_image",
    "grading_timeout",
    "test_timeout",
    "cpus",
    "memory_mb",
    "pids",
    "disk_mb",
    "image",
)


class GradeChange(Stored):
    rollout: str
    """The rollout's folder, relative to the one that was graded."""
    before: Grade
    after: Grade

    @property
    def sentence(self) -> str:
        grades = (
            each.status if each.score is None else f"{each.status} ({each.score:.3g})"
            for each in (self.before, self.after)
        )
        return f"{self.rollout}: {' -> '.join(grades)}"


class Regrading(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    kind: Literal["run", "optimize"]
    graded: int
    changes: tuple[GradeChange, ...]
    """The rollouts whose status or score changed."""
    keys_changed: tuple[str, ...]
    unscored: tuple[str, ...] = ()
    """Why the scorer failed, for each rollout on which it did."""
    sentence: str = ""
    """What the report now says."""


def regrade(folder: Path, given: dict[str, Any]) -> Regrading:
    """Grades a run, or an optimization's test, with the `given` settings over the job's own.

    A search keeps its grades: it resumes by replaying the decisions that it took on them.
    """
    settings = _settings_for(folder, given)
    places = _batch_folders(folder)
    tasks = stored_tasks(_entries(folder), settings.selection)
    source = next((task.source for task in tasks.values()), None)
    if source and not settings.selection.puzzles:  # The sandbox hides this folder.
        settings = settings.replace(puzzles=source.parent)
    if live := [name for name, task in tasks.items() if task.verification == "live_sandbox"]:
        warn(f"Verified in the agent's own sandbox, so not graded again: {', '.join(live)}")
        tasks = {name: task for name, task in tasks.items() if name not in live}

    with open_job(settings, folder) as job:
        batches = list(map(Batch.read, places))  # Again, now that nobody else can write to them.
        rollouts = [each for each in _gradable(batches[0]) if each[1] in tasks]
        rollouts = _with_workspaces(rollouts, tasks, batches[0])
        changes, unscored = [], []
        for place, name, rollout in rollouts:
            before, after = _grade_again(place, rollout, tasks[name], job.context)
            if after.score is None:
                unscored.append(after.feedback)
            if (before.status, before.score) != (after.status, after.score):
                where = place.relative_to(folder).as_posix()
                changes.append(GradeChange(rollout=where, before=before, after=after))
        # The keys go last, so that a folder that is half regraded cannot be resumed.
        keys_changed = [name for batch in batches for name in _adopt_keys(batch, tasks)]
        measured = cleared_of_quoted(batches[0])
        if holds_search(folder):
            _refresh_result(folder, measured, job.ledger.total.cost_usd)
        else:
            summary, stored = folder / SUMMARY, _stored_settings(folder)
            write_json(summary, summarize(measured, stored, job.ledger.total.cost_usd))
        report = write_reports(folder)
    return Regrading(
        kind="optimize" if holds_search(folder) else "run",
        graded=len(rollouts),
        changes=tuple(changes),
        keys_changed=tuple(sorted(set(keys_changed))),
        unscored=tuple(unscored),
        sentence=report.sentence,
    )


def _refresh_result(folder: Path, test: Batch, spent: float | None) -> None:
    """Draws the test's conclusion anew, which may change the prompt that is handed over."""
    if not (test.manifest.arms and (result := read_if_intact(folder / RESULT, OptimizeResult))):
        return
    arms = test.manifest.arms
    baseline, winner = (arms.get(name, arms[BASELINE]).settings for name in (BASELINE, BEST))
    search = read_if_intact(folder / SEARCH, SearchRecord)
    outcome = outcome_of(
        baseline["prompts"],
        winner["prompts"],
        result.challenger_settings or result.best_settings,
        count_refusals(list(test.rollouts()), read_set_aside(folder))[0],
        mock=baseline.get("mode") == MOCK,
        tests=tests_so_far(folder, search),
        search=search,
    )
    write_result(folder, result.model_copy(update=dict(outcome, cost_usd=spent)))


def _settings_for(folder: Path, given: dict[str, Any]) -> Settings:
    """The run's own limits and images, so that a score changes only if a key or a test did."""
    stored = _stored_settings(folder)
    earlier = {key: stored[key] for key in _KEPT_KEYS if key in stored}
    earlier |= reading_settings(_entries(folder), given)
    settings = load_settings(earlier=earlier, **given)
    # Not taken over in silence: the folder may be someone else's.
    if stored.get("grading_network") and not settings.grading.grading_network:
        raise InputError(f"{folder} was graded with the network on. Pass --grading-network.")
    return settings


def _batch_folders(folder: Path) -> list[Path]:
    return [folder / TEST_BATCH, folder / SEARCH_BATCH] if holds_search(folder) else [folder]


def _entries(folder: Path) -> dict[str, TaskEntry]:
    batches = map(Batch.read, _batch_folders(folder))
    return {name: entry for batch in batches for name, entry in batch.manifest.tasks.items()}


def _stored_settings(folder: Path) -> dict[str, Any]:
    """The job's own settings. A damaged file is an error: other limits could change a score."""
    record = next((path for name in (SUMMARY, RESULT) if (path := folder / name).exists()), None)
    remedy = "Delete it, and run the job's own command, which writes it again."
    return read_record(record, StoredSettings, remedy).settings if record else {}


def _gradable(batch: Batch) -> Iterator[tuple[Path, str, Rollout]]:
    """The rollouts to grade, with those of a former best prompt, which a search may return to."""
    arm = "*/" if any(arm.folder for arm in batch.manifest.arms.values()) else ""
    for path in sorted(batch.folder.glob(f"{arm}*/run-*/{GRADE}")):
        name = path.parent.parent.name
        rollout = read_if_intact(path, Rollout) if name in batch.manifest.tasks else None
        if not rollout or rollout.status == ProviderRefusal.status:
            continue  # A refusal left no work, and stays a failure under any key.
        if rollout.correct is not None or rollout.status == ScorerFault.status:
            yield path.parent, name, rollout


def _with_workspaces(
    rollouts: Sequence[tuple[Path, str, Rollout]], tasks: dict[str, Task], batch: Batch
) -> list[tuple[Path, str, Rollout]]:
    """Leaves out work that was deleted, which would be graded as work that was never done."""
    whole, outdated = [], []
    for place, name, rollout in rollouts:
        needed = (tasks[name].deliverables if rollout.answer else ()) or [""]
        lost = [path for file in needed if not (path := place / WORKSPACE_COPY / file).exists()]
        if rollout.agent_details.get(NO_SUBMISSION):
            continue
        if not lost:
            whole.append((place, name, rollout))
        elif tasks[name].key_digest == batch.manifest.tasks[name].key_digest:
            warn(f"{lost[0]} is gone, so that rollout keeps its grade.")
        elif rollout.answer or rollout.score:
            outdated.append(
                f"{lost[0]} is gone, and its key has changed. Restore it, or delete {place}: "
                "the job's own command then runs that one rollout again."
            )
    if outdated:
        raise InputError("\n".join(outdated))
    return whole


def _grade_again(
    place: Path, rollout: Rollout, task: Task, context: RolloutContext
) -> tuple[Grade, Grade]:
    attempt = Attempt(place, read_steps(place), rollout.ended or "submitted", rollout.not_kept)
    before = Grade(**{field: getattr(rollout, field) for field in Grade.model_fields})
    try:
        after = context.grade(task, attempt, rollout.unchanged_files)
    except ScorerFault as fault:
        after = Grade(correct=None, score=None, status=fault.status, feedback=str(fault))
    # A grade that was stored with no details has not changed by gaining some.
    if before not in (after, after.model_copy(update={"details": {}})):
        update = dict(after, earlier_grades=(*rollout.earlier_grades, before))
        write_json(place / GRADE, rollout.model_copy(update=update))
    return before, after


def _adopt_keys(batch: Batch, tasks: dict[str, Task]) -> list[str]:
    """Stores the new answer keys. The cells that the rollouts were given stay on record."""
    before = batch.manifest.tasks
    after = before | {
        name: TaskEntry.of(tasks[name]).model_copy(update={"cells_digest": entry.cells_digest})
        for name, entry in before.items()
        if name in tasks
    }
    if after != before:
        batch.save(batch.manifest.model_copy(update={"tasks": after}))
    return [name for name in before if before[name].key_digest != after[name].key_digest]
