"""A batch folder: tasks x arms x runs in JaneBench's tree, and the manifest of what they are."""

import difflib
import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from puzzletune.core.arm import Arm
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.files.disk import read_if_intact, read_record, write_json
from puzzletune.plugins import reference_to
from puzzletune.store.ledger import LEDGER
from puzzletune.store.rollout import GRADE, Rollout
from puzzletune.store.set_aside import UNUSABLE, read_reasons
from puzzletune.store.workspace import seed_digests
from puzzletune.text.digest import digest
from puzzletune.text.wording import first_problems

MANIFEST = "batch.json"
GROUPS = "groups.json"
STATEMENT = "statement.md"
_MANIFEST_REMEDY = "Restore it, or delete it and run the very same command, which writes it again."

# A manifest may come from someone else, and must not point out of its folder.
FolderName = Annotated[str, Field(pattern=r"^([^/.][^/]*)?$")]


class TaskEntry(Stored):
    kind: str
    source: str
    """Its folder or table, or its class as `module:Class`."""
    family: str | None
    difficulty: str | None
    files_digest: str
    key_digest: str
    cells_digest: str = Field(default="", exclude_if=lambda text: not text)
    read_with: dict[str, str] = Field({}, exclude_if=lambda settings: not settings)

    @classmethod
    def of(cls, task: Task) -> "TaskEntry":
        files = dict(seed_digests(task))
        if not task.source:  # A folder's statement is among its files, and a plug-in's may not be.
            files[""] = digest(f"{task.statement}\n{task.rules}")
        return cls(
            kind=task.kind,
            source=str(task.source or reference_to(type(task))),
            family=task.family,
            difficulty=task.difficulty,
            files_digest=digest(files),
            key_digest=task.key_digest,
            cells_digest=task.cells_digest,
            read_with=dict(task.read_with),
        )

    def is_same_task(self, other: "TaskEntry", *, with_cells: bool) -> bool:
        """Whether a rollout of one is a rollout of the other. `with_cells` is `reads_cells`."""
        same_cells = not with_cells or self.cells_digest == other.cells_digest
        same_files = self.files_digest == other.files_digest
        return same_files and same_cells and self.key_digest == other.key_digest


class ArmEntry(Stored):
    folder: FolderName
    """Empty when the arm's tasks sit in the batch folder itself."""
    settings: dict[str, Any]


def reads_cells(arm: Mapping[str, Any]) -> bool:
    """Whether an arm gets cells outside a row's statement, by placeholders or as a program."""
    return "template_columns" in arm or arm.get("agent") == "program"


class Manifest(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    arms: dict[str, ArmEntry]
    tasks: dict[FolderName, TaskEntry]
    runs: int
    quoted: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
    """The tasks that an arm's prompt gives away. They are not in `tasks`, and so in no figure."""

    @property
    def reads_cells(self) -> bool:
        return any(reads_cells(arm.settings) for arm in self.arms.values())


class _Groups(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    tasks: dict[str, str] = {}
    """The first task of its group, for each task that is in a group with others."""


_EMPTY = Manifest(arms={}, tasks={}, runs=0)


@dataclass(frozen=True)
class Slot:
    """The place of one rollout, whether or not it has been run."""

    arm: Arm
    task: Task
    run: int
    folder: Path

    def stored(self) -> Rollout | None:
        rollout = read_if_intact(self.folder / GRADE, Rollout)
        return rollout and rollout.model_copy(update={"arm": self.arm.name, "task": self.task.name})

    def finished(self) -> Rollout | None:
        """The stored rollout, if it has a score. An unscored one is run again."""
        rollout = self.stored()
        return rollout if rollout and rollout.correct is not None else None


def no_results(folder: Path) -> InputError:
    """Points to the job that was probably meant: one inside the folder, or one spelt like it."""
    if folder.is_dir():
        problem = "holds no results"
        meant = max(_jobs_in(folder), key=os.path.getmtime, default=None)
    else:
        problem = "is not a folder"
        beside = {job.name: job for job in _jobs_in(folder.parent)}
        meant = next(map(beside.get, difflib.get_close_matches(folder.name, beside)), None)
    hint = f" Did you mean `{meant}`?" if meant else ""
    return InputError(f"{folder} {problem}.{hint} Name the --out folder of a job.")


def _jobs_in(folder: Path) -> set[Path]:
    return {path.parent for mark in (MANIFEST, LEDGER) for path in folder.glob(f"*/{mark}")}


class Batch:
    def __init__(self, folder: Path, manifest: Manifest) -> None:
        self.folder, self.manifest = folder, manifest

    @classmethod
    def read(cls, folder: Path) -> "Batch":
        if not (folder / MANIFEST).is_file():
            raise no_results(folder)
        return cls(folder, read_record(folder / MANIFEST, Manifest, _MANIFEST_REMEDY))

    @classmethod
    def open(
        cls,
        folder: Path,
        arms: Sequence[Arm],
        tasks: Sequence[Task],
        runs: int,
        arm_folders: Mapping[str, str] | None = None,
    ) -> "Batch":
        """Create or extend the batch. Refuses to mix rollouts of things that have changed."""
        batch = cls._stored(folder)
        batch.extend(arms, tasks, runs, arm_folders or default_arm_folders(arms))
        return batch

    @classmethod
    def preview(
        cls,
        folder: Path,
        arms: Sequence[Arm],
        tasks: Sequence[Task],
        runs: int,
        arm_folders: Mapping[str, str] | None = None,
    ) -> "Batch":
        """What `open` would give, without writing anything."""
        arm_folders = arm_folders or default_arm_folders(arms)
        return cls(folder, cls._stored(folder)._extended(arms, tasks, runs, arm_folders))

    @classmethod
    def _stored(cls, folder: Path) -> "Batch":
        return cls.read(folder) if (folder / MANIFEST).exists() else cls(folder, _EMPTY)

    def extend(
        self, arms: Sequence[Arm], tasks: Sequence[Task], runs: int, arm_folders: Mapping[str, str]
    ) -> None:
        """Adds arms, tasks and runs. An arm with a new folder starts afresh, under its old name."""
        if (manifest := self._extended(arms, tasks, runs, arm_folders)) != self.manifest:
            self.save(manifest)

    def _extended(
        self, arms: Sequence[Arm], tasks: Sequence[Task], runs: int, arm_folders: Mapping[str, str]
    ) -> Manifest:
        stored = self.manifest
        arm_entries = {
            arm.name: ArmEntry(folder=arm_folders[arm.name], settings=arm.describe())
            for arm in arms
        }
        task_entries = {task.name: TaskEntry.of(task) for task in tasks}
        if changes := list(self._changes(arm_entries, task_entries)):
            # A task that was set aside may be mended, as long as it has no score.
            mended = read_reasons(self.folder / UNUSABLE).keys() - {r.task for r in self.scored()}
            others = {name: entry for name, entry in task_entries.items() if name not in mended}
            changes = list(self._changes(arm_entries, others))
        if changes:
            if self.scored():
                raise changed(self.folder, changes)
            stored = _EMPTY  # Nothing to mix with: a misspelt model was corrected, say.
        for name in stored.quoted:
            task_entries.pop(name, None)
        # The first arm is the reports' baseline, so a command that names all arms sets the order.
        names_all = stored.arms.keys() <= arm_entries.keys()
        known = task_entries.items() <= stored.tasks.items()
        # A search calls this for each rollout, so thousands of tasks are not copied or validated.
        return Manifest.model_construct(
            arms=arm_entries if names_all else stored.arms | arm_entries,
            tasks=stored.tasks if known else stored.tasks | task_entries,
            runs=max(stored.runs, runs),
            quoted=stored.quoted,
        )

    def leave_out(self, quoted: Collection[str]) -> None:
        """Takes these tasks out for all arms, present and future. Their rollouts stay on disk."""
        tasks = self.manifest.tasks
        if names := [name for name in tasks if name in quoted]:
            kept = {name: entry for name, entry in tasks.items() if name not in quoted}
            update = {"tasks": kept, "quoted": (*self.manifest.quoted, *names)}
            self.save(self.manifest.model_copy(update=update))

    def save(self, manifest: Manifest) -> None:
        write_json(self.folder / MANIFEST, manifest)
        self.manifest = manifest

    def _changes(self, arms: dict[str, ArmEntry], tasks: dict[str, TaskEntry]) -> Iterator[str]:
        by_folder = {entry.folder: entry for entry in self.manifest.arms.values()}
        if by_folder and ("" in by_folder) != any(not entry.folder for entry in arms.values()):
            yield f"it has the arms {', '.join(self.manifest.arms)}, not {', '.join(arms)}"
        for name, arm in arms.items():
            if before := by_folder.get(arm.folder):
                for change in differences(before.settings, arm.settings):
                    yield f"arm {name}: {change}"
                if name not in self.manifest.arms:
                    yield f"its arm is not named {name}"
        with_cells = self.manifest.reads_cells
        for name, task in tasks.items():
            earlier = self.manifest.tasks.get(name, task)
            scorer = earlier.read_with.get("scorer") or task.read_with.get("scorer")
            if earlier.files_digest != task.files_digest:
                yield f"the statement or files of {name} changed"
            elif earlier.read_with.get("reward") != task.read_with.get("reward"):
                yield f"its --reward was {earlier.read_with.get('reward', 'unset')}"
            elif with_cells and earlier.cells_digest != task.cells_digest:
                yield f"a cell of {name} changed, and its row goes to a prompt or a program"
            elif earlier.key_digest != task.key_digest and scorer:
                yield "the scorer or a row changed (`puzzletune grade` scores the rollouts again)"
            elif earlier.key_digest != task.key_digest:
                yield f"the key of {name} changed (`puzzletune grade` applies a corrected key)"

    def groups(self) -> dict[str, str]:
        """The first task of each task's group. A group counts as one task in a verdict."""
        if stored := read_if_intact(self.folder / GROUPS, _Groups):
            return dict(stored.tasks)
        alike = defaultdict(list)  # Earlier releases stored no groups, but repeated rows show.
        for name, entry in self.manifest.tasks.items():
            if entry.kind == "row":
                alike[entry.files_digest].append(name)
        return {name: names[0] for names in alike.values() if len(names) > 1 for name in names}

    def save_groups(self, groups: Sequence[Sequence[str]]) -> None:
        """Stores the groups. A task that is in none of them keeps the group that it had."""
        before, named = self.groups(), {task for group in groups for task in group}
        after = {task: first for task, first in before.items() if task not in named}
        after |= {task: group[0] for group in groups if len(group) > 1 for task in group}
        if after != before:
            write_json(self.folder / GROUPS, _Groups(tasks=after))

    def task_folder(self, arm: str, task: str) -> Path:
        return self.folder / self.manifest.arms[arm].folder / task

    def rollout_folder(self, rollout: Rollout) -> Path:
        return self.task_folder(rollout.arm, rollout.task) / f"run-{rollout.run}"

    def slot(self, arm: Arm, task: Task, run: int) -> Slot:
        return Slot(arm, task, run, self.task_folder(arm.name, task.name) / f"run-{run}")

    def rollouts(self) -> Iterator[Rollout]:
        """Every stored rollout, scored or not. Safe while a job is writing to the folder."""
        groups = self.groups()
        for arm, entry in self.manifest.arms.items():
            begun = {path.name for path in (self.folder / entry.folder).glob("*")}
            for task in self.manifest.tasks:
                if task not in begun:  # A search tries each arm on a few of many tasks.
                    continue
                paths = self.task_folder(arm, task).glob(f"run-*/{GRADE}")
                for path in sorted(paths, key=lambda path: (len(str(path)), path)):
                    if rollout := read_if_intact(path, Rollout):
                        names = {"arm": arm, "task": task, "group": groups.get(task)}
                        yield rollout.model_copy(update=names)

    def scored(self) -> list[Rollout]:
        return [rollout for rollout in self.rollouts() if rollout.correct is not None]


def default_arm_folders(arms: Sequence[Arm]) -> dict[str, str]:
    """Each arm's folder. A lone arm's tasks sit in the batch folder itself, as in JaneBench."""
    return {arm.name: arm.name if len(arms) > 1 else "" for arm in arms}


def new_out_folder() -> Path:
    folder = Path("runs", datetime.now().strftime("%Y%m%d-%H%M%S"))
    while folder.exists():
        folder = folder.with_name(f"{folder.name}+")
    return folder


def changed(folder: Path, changes: Sequence[str]) -> InputError:
    return InputError(
        f"{folder} holds rollouts of something else:\n"
        + "".join(f"- {change}\n" for change in first_problems([*dict.fromkeys(changes)], str))
        + "Undo the change to resume, or choose a new --out."
    )


def differences(
    before: Mapping[str, Any], after: Mapping[str, Any], path: str = ""
) -> Iterator[str]:
    """Each changed setting, in words. A missing key equals None, as unset keys are not written."""
    for key in sorted(before.keys() | after.keys()):
        old, new = before.get(key), after.get(key)
        if old == new:
            continue
        if not (isinstance(old, dict) and isinstance(new, dict)):
            was, now = ("unset" if value is None else value for value in (old, new))
            yield f"{path}{key} was {was}, and is now {now}"
        elif key == "prompts":
            edited = (name for name in {**old, **new} if old.get(name) != new.get(name))
            subject = ", ".join(edited) if after.get("evolve") else "the prompt"
            old, new = ("\n".join(side.values()).splitlines() for side in (old, new))
            lines = [line for line in difflib.unified_diff(old, new, n=0) if line[0] in "+-"][2:]
            yield f"{subject} changed:" + "".join(f"\n    {line[:200]}" for line in lines[:6])
        else:
            yield from differences(old, new, f"{path}{key}.")
