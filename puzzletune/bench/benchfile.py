"""A benchfile: the arms to compare, how often, and on which tasks."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from puzzletune.bench.goal import GoalTask
from puzzletune.config.arms import load_arms
from puzzletune.config.loops import load_loop_arm
from puzzletune.config.schema import Settings
from puzzletune.config.settings import anchored, load_settings
from puzzletune.core.arm import Arm
from puzzletune.core.settings import Names, Strict, validated
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.files.bundled import bundled, find_config
from puzzletune.files.yaml_files import read_yaml
from puzzletune.tasks.checked.task import load_checked
from puzzletune.tasks.layout import is_checked
from puzzletune.tasks.select import named_among, names_asked_for, select_tasks
from puzzletune.tasks.settings import TABLE_SUFFIXES
from puzzletune.text.wording import plain_key

_SUFFIX = ".bench.yaml"
_MOST_REPEATS = 10_000
_SELECTING_KEYS = ("puzzles", "task", "tasks_from", "family", "difficulty", "sample")


class Benchfile(Strict):
    name: str
    task: str
    """A label. No agent is told it."""
    repeat: Annotated[int, Field(ge=1, le=_MOST_REPEATS)]
    configs: Annotated[list[dict[str, Any]], Field(min_length=2, max_length=100)]
    tasks: Names = []
    settings: dict[str, Any] = {}


@dataclass(frozen=True)
class BenchPlan:
    name: str
    label: str
    settings: Settings
    arms: Sequence[Arm]
    tasks: Sequence[Task]
    checked: bool
    """False if it has no tasks to check the work by, so that each loop has only its own goal."""


def load_bench(
    path: Path,
    *,
    only: Sequence[str] = (),
    repeat: int | None = None,
    config: Path | None = None,
    **flags: Any,
) -> BenchPlan:
    """Read and lint everything. Flags override the benchfile's `settings`, and those `config`."""
    path = _find(path)
    values = {plain_key(key): value for key, value in read_yaml(path).items() if value is not None}
    if "graph" in values:
        raise InputError(f"{path} is a loopfile. Name it under `configs` in a benchfile.")
    file = validated(Benchfile, values, str(path))
    if repeat is not None and not 1 <= repeat <= _MOST_REPEATS:
        raise InputError(f"--repeat is {repeat}. Give a number from 1 to {_MOST_REPEATS}.")
    own = anchored(file.settings, path.parent)
    if misplaced := sorted(own.keys() & {"runs", "arms", "condition"}):
        raise InputError(f"{path}: drop `settings.{misplaced[0]}`. Use `repeat` and `configs`.")
    Settings.parse(load_settings(config).flat() | own, f"{path}, `settings`")
    given = own | flags
    given["runs"] = repeat or (1 if given.get("smoke") else file.repeat)
    settings = load_settings(config, **given)

    tasks: Sequence[Task] = []
    if file.tasks and "puzzles" not in flags:
        tasks = _named_tasks(path, file.tasks, settings)
        # The default prompt depends on the kind of task.
        given["puzzles"] = tasks[0].source
        prompt = load_settings(config, **given).arm.prompt
        settings = settings.replace(prompt=prompt)
    elif any(getattr(settings.selection, key) for key in _SELECTING_KEYS):
        tasks = select_tasks(settings.selection)
    # As in `puzzletune run`, a flag also overrides what an arm says for itself.
    entries = load_settings(arms=_chosen_configs(path, file, only), **flags).conditions.arms
    arms = _load_configs(path, entries, settings)
    if not (checked := bool(tasks)):
        tasks = [GoalTask(path.resolve(), file.task)]
        arms = [_on_its_own_goal(path, arm) for arm in arms]
    return BenchPlan(file.name, file.task, settings, arms, tasks, checked)


def _on_its_own_goal(path: Path, arm: Arm) -> Arm:
    if agent := arm.agent.on_its_own_goal():
        return replace(arm, agent=agent)
    raise InputError(
        f"{path}: `{arm.name}` has no `loopfile`, so it needs tasks. List task folders or "
        "puzzle names under `tasks`."
    )


def _find(path: Path) -> Path:
    """The benchfile's path. A bundled one also goes by its bare name."""
    shipped = {f.name.removesuffix(_SUFFIX): f for f in bundled("configs").rglob(f"*{_SUFFIX}")}
    found = find_config(path)
    if found.is_file():
        return found
    if str(path) in shipped:
        return shipped[str(path)]
    raise InputError(f"There is no file {path}. Bundled benchfiles: {', '.join(sorted(shipped))}.")


def _chosen_configs(path: Path, file: Benchfile, only: Sequence[str]) -> list[dict[str, Any]]:
    configs: dict[str, dict[str, Any]] = {}
    for number, written in enumerate(file.configs, 1):
        entry = anchored(written, path.parent)
        name = "" if (given := entry.pop("id", None)) is None else str(given)
        if not re.fullmatch(r"\w[\w.+-]{0,80}", name):
            raise InputError(f"{path}: config {number} needs an `id` of letters, digits, - and _.")
        if name.lower() in map(str.lower, configs):
            raise InputError(f"{path}: two configs have the id `{name}`. Rename one.")
        configs[name] = entry | {"name": name}
    for name in only:
        if name not in configs:
            raise InputError(f"--only {name} is none of {path}'s configs: {', '.join(configs)}.")
    return [entry for name, entry in configs.items() if not only or name in only]


def _load_configs(path: Path, entries: Sequence[dict[str, Any]], settings: Settings) -> list[Arm]:
    def beside(value: object) -> Path:
        return path.parent / Path(str(value)).expanduser()

    arms, problems = [], []
    for entry in entries:
        try:
            if loopfile := entry.pop("loopfile", None):
                prompts = beside(evolved) if (evolved := entry.pop("prompts", None)) else None
                arms.append(load_loop_arm(beside(loopfile), settings, entry, prompts))
            else:
                arms += load_arms(settings.replace(arms=[entry]))
        except InputError as error:
            problems.append(f"{path}, config `{entry['name']}`:\n{error}")
    if problems:
        raise InputError("\n".join(problems))
    return arms


def _named_tasks(path: Path, entries: Sequence[str], settings: Settings) -> list[Task]:
    """Loads `tasks`, whose entries are task folders, folders of them, tables or puzzles' names."""
    unnamed = settings.selection.model_copy(update={"task": [], "tasks_from": None})
    found: list[Task] = []
    names = []
    for entry in dict.fromkeys(entries):
        folder = path.parent / Path(entry).expanduser()
        if is_checked(folder):
            found.append(load_checked(folder))
        elif folder.is_dir() or folder.suffix.lower() in TABLE_SUFFIXES:
            found += select_tasks(unnamed.model_copy(update={"puzzles": folder}))
        elif "/" in entry:
            raise InputError(f"{path}: `tasks` names {folder}, which is no folder. Check the path.")
        else:
            names.append(entry)
    found += select_tasks(unnamed, names) if names else []

    tasks: dict[str, Task] = {}
    for task in found:
        if tasks.setdefault(task.name, task).source != task.source:
            raise InputError(f"{path}: two tasks are named `{task.name}`. Rename one folder.")
    chosen = named_among(tasks, names_asked_for(settings.selection), path)
    return chosen[:1] if settings.selection.smoke else chosen
