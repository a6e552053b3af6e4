"""Grades stored rollouts again, with the keys as they are now: the whole of `puzzletune grade`."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal

from puzzletune.commands.jobs import open_job
from puzzletune.config.schema import Settings
from puzzletune.config.settings import load_settings
from puzzletune.core.console import warn
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_if_intact, read_record, write_json
from puzzletune.core.plugins import is_reference
from puzzletune.core.records import FORMAT_VERSION, Grade, Stored
from puzzletune.core.task import WORKSPACE_COPY, Attempt, Task
from puzzletune.report.build import write_reports
from puzzletune.report.summary import SUMMARY, summarize
from puzzletune.runner.context import RolloutContext
from puzzletune.store.batch import Batch, TaskEntry
from puzzletune.store.rollout import GRADE, Rollout, read_steps
from puzzletune.store.search import RESULT, SEARCH_BATCH, TEST_BATCH, holds_search
from puzzletune.tasks.kinds import load_task
from puzzletune.tasks.plugin import names_plugin, plugin_tasks
from puzzletune.tasks.settings import SelectionSettings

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


class Change(Stored):
    rollout: str
    """Its folder, within the one that was graded."""
    before: Grade
    after: Grade


class Regrading(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    kind: Literal["run", "optimize"]
    graded: int
    changes: tuple[Change, ...]
    """The rollouts whose status or score changed."""
    keys_changed: tuple[str, ...]


class _WithSettings(Stored):
    settings: dict[str, Any] = {}


def regrade(folder: Path, settings: Settings) -> Regrading:
    """A search keeps its grades: it resumes by replaying the decisions that it took on them."""
    if folder.resolve().name in (SEARCH_BATCH, TEST_BATCH) and holds_search(
        folder.resolve().parent
    ):
        folder = folder.resolve().parent
    places = [folder / TEST_BATCH, folder / SEARCH_BATCH] if holds_search(folder) else [folder]
    tasks = _load_tasks(list(map(Batch.read, places)), settings.selection)
    source = next((task.source for task in tasks.values()), None)
    if source and not settings.selection.puzzles:  # The sandbox hides this folder.
        settings = settings.replace(puzzles=source.parent)
    if live := [name for name, task in tasks.items() if task.verification == "live_sandbox"]:
        warn(f"Verified in the agent's own sandbox, so not graded again: {', '.join(live)}")
        tasks = {name: task for name, task in tasks.items() if name not in live}

    with open_job(settings, folder) as job:
        batches = list(map(Batch.read, places))  # Again, now that nobody else can write to them.
        rollouts = [each for each in _scored(batches[0]) if each[1] in tasks]
        rollouts = _with_workspaces(rollouts, tasks, batches[0])
        changes = []
        for place, name, rollout in rollouts:
            before, after = _grade_again(place, rollout, tasks[name], job.context)
            if (before.status, before.score) != (after.status, after.score):
                where = place.relative_to(folder).as_posix()
                changes.append(Change(rollout=where, before=before, after=after))
        # The keys go last, so that a folder that is half regraded cannot be resumed.
        keys_changed = [name for batch in batches for name in _adopt_keys(batch, tasks)]
        if not holds_search(folder):
            summary, stored = folder / SUMMARY, _stored_settings(folder)
            write_json(summary, summarize(batches[0], stored, job.ledger.total.cost_usd))
            write_reports(folder)
    return Regrading(
        kind="optimize" if holds_search(folder) else "run",
        graded=len(rollouts),
        changes=tuple(changes),
        keys_changed=tuple(sorted(set(keys_changed))),
    )


def settings_for(folder: Path, given: dict[str, Any]) -> Settings:
    """The run's own limits and images, so that a score changes only if a key or a test did."""
    stored = _stored_settings(folder)
    settings = load_settings(earlier={k: stored[k] for k in _KEPT_KEYS if k in stored}, **given)
    # Not taken over in silence: the folder may be someone else's.
    if stored.get("grading_network") and not settings.grading.grading_network:
        raise InputError(f"{folder} was graded with the network on. Pass --grading-network.")
    return settings


def _stored_settings(folder: Path) -> dict[str, Any]:
    """A damaged file is not passed over, since other limits could change a score."""
    record = next((path for name in (SUMMARY, RESULT) if (path := folder / name).exists()), None)
    remedy = "Delete it, and run the job's own command, which writes it again."
    return read_record(record, _WithSettings, remedy).settings if record else {}


def _load_tasks(batches: Sequence[Batch], settings: SelectionSettings) -> dict[str, Task]:
    entries = {name: entry for batch in batches for name, entry in batch.manifest.tasks.items()}
    provided = plugin_tasks(str(settings.root)) if names_plugin(settings.root) else {}
    tasks, problems = {}, []
    for name, entry in entries.items():
        if is_reference(entry.source) and name not in provided:
            # Not imported unasked: the folder may be someone else's, and importing runs code.
            raise InputError(f"`{name}` comes from a plug-in. Pass --puzzles {entry.source}")
        if name not in provided and not Path(entry.source).is_absolute():
            continue  # Made by the job itself, so it has no key to correct.
        try:
            tasks[name] = provided.get(name) or load_task(_task_folder(name, entry, settings))
            if TaskEntry.of(tasks[name]).files_digest != entry.files_digest:
                raise InputError(
                    f"The statement or files of {tasks[name].source or name} are not those that "
                    "the agent was given. Restore them, or name the right ones with --puzzles."
                )
        except InputError as error:
            problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return tasks


def _task_folder(name: str, entry: TaskEntry, settings: SelectionSettings) -> Path:
    root, source = settings.root, Path(entry.source)
    choices = [root / name, root / source.parent.name / name, root.resolve()]
    for choice in choices if settings.puzzles else [source, *choices]:
        if choice.name == name and choice.is_dir():
            return choice
    where = settings.puzzles or source.parent
    raise InputError(f"`{name}` is not in {where}. Name the folder that holds it with --puzzles.")


def _scored(batch: Batch) -> Iterator[tuple[Path, str, Rollout]]:
    """Also those of a former best prompt, to which a longer search may come back."""
    arm = "*/" if any(arm.folder for arm in batch.manifest.arms.values()) else ""
    for name in batch.manifest.tasks:
        for path in sorted(batch.folder.glob(f"{arm}{glob.escape(name)}/run-*/{GRADE}")):
            if (rollout := read_if_intact(path, Rollout)) and rollout.correct is not None:
                yield path.parent, name, rollout


def _with_workspaces(
    rollouts: Sequence[tuple[Path, str, Rollout]], tasks: dict[str, Task], batch: Batch
) -> list[tuple[Path, str, Rollout]]:
    """Leaves out work that was deleted, which would be graded as work that was never done."""
    whole, outdated = [], []
    for place, name, rollout in rollouts:
        needed = (tasks[name].deliverables if rollout.answer else ()) or [""]
        lost = [path for file in needed if not (path := place / WORKSPACE_COPY / file).exists()]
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
    after = context.grade(task, attempt, rollout.unchanged_files)
    if after != before:
        update = dict(after, earlier_grades=(*rollout.earlier_grades, before))
        write_json(place / GRADE, rollout.model_copy(update=update))
    return before, after


def _adopt_keys(batch: Batch, tasks: dict[str, Task]) -> list[str]:
    before = batch.manifest.tasks
    after = before | {name: TaskEntry.of(tasks[name]) for name in before if name in tasks}
    if after != before:
        batch.save(batch.manifest.model_copy(update={"tasks": after}))
    return [name for name in before if before[name].key_digest != after[name].key_digest]
