"""Finds the tasks that the settings ask for, and reports all that is wrong with them at once."""

import random
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.files.bundled import bundled
from puzzletune.tasks.kinds import load_task
from puzzletune.tasks.layout import is_repository, looks_like_harbor, task_folders
from puzzletune.tasks.names import read_names
from puzzletune.tasks.plugin import by_name, names_plugin, plugin_tasks
from puzzletune.tasks.settings import TABLE_SUFFIXES, SelectionSettings
from puzzletune.tasks.suitability import SUITABILITY, read_suitability
from puzzletune.tasks.table.load import load_table, with_scorer
from puzzletune.text.console import warn
from puzzletune.text.wording import MOST_PROBLEMS, first_problems, suggestion

_SMOKE_TASK = "graphneuralnetwork"  # JaRVIS-Bench's choice.


def select_tasks(settings: SelectionSettings, names: Sequence[str] = ()) -> list[Task]:
    """The selected tasks. Those named here or in the settings are taken, suitable or not."""
    root = settings.root
    names = list(names) or names_asked_for(settings)
    if settings.given_tasks:
        if settings.is_table and (settings.scorer or settings.columns):
            raise InputError("These rows are tasks already. Give `load_tasks` their settings.")
        tasks = named_among(by_name(settings.given_tasks, "`puzzles`"), names, Path("`puzzles`"))
    elif settings.is_table:
        tasks = named_among(load_table(settings), names, root)
    elif names_plugin(root):
        tasks = named_among(plugin_tasks(str(root)), names, root)
    else:
        tasks = _from_folders(root, names, settings)
        if not (names or settings.family or settings.difficulty or settings.include_unsuitable):
            tasks = _without_bundled_experts(tasks, root)
    if settings.columns and not settings.is_table:
        raise InputError(f"--columns is for a table, and {root} is none. Drop it.")
    if (settings.scorer or settings.rubric) and not settings.is_table:
        tasks = with_scorer(tasks, settings)

    idle = list(_idle_filters(tasks, settings))
    tasks = [task for task in tasks if _matches(task, settings)]
    if not tasks:
        cause = " ".join(idle) or f"Check the filters and {SUITABILITY}."
        raise InputError(f"No task in {root} is selected. {cause}")
    for message in idle:
        warn(message)
    if settings.smoke:
        return [min(tasks, key=_smoke_rank)]
    if settings.sample and settings.sample < len(tasks):
        chosen = random.Random(settings.seed).sample(range(len(tasks)), settings.sample)
        tasks = [tasks[index] for index in sorted(chosen)]
    return tasks


def names_asked_for(settings: SelectionSettings) -> list[str]:
    return [*settings.task, *(read_names(settings.tasks_from) if settings.tasks_from else [])]


def _without_bundled_experts(tasks: list[Task], root: Path) -> list[Task]:
    """Leaves out bundled expert puzzles, so that a stored job or a sample keeps its tasks."""
    if root.resolve() != bundled("puzzles").resolve():
        return tasks
    return [task for task in tasks if task.difficulty != "expert"]


def named_among(tasks: Mapping[str, Task], names: Sequence[str], source: Path) -> list[Task]:
    """All of the tasks, if no name is given."""
    wanted = as_spelt(names, tasks)
    for name in wanted:
        if name not in tasks:
            raise InputError(
                f"`{name:.255}` is not among the tasks of {source}.{suggestion(name, tasks)}"
            )
    chosen = set(wanted or tasks)
    return [task for name, task in tasks.items() if name in chosen]


def _from_folders(root: Path, names: list[str], settings: SelectionSettings) -> list[Task]:
    folders = existing_task_folders(root)
    asked_in, listed, were_named = "", names, bool(names)
    if not names:
        names = list(folders)
        if (root / SUITABILITY).is_file() and not settings.include_unsuitable:
            suitable = read_suitability(root / SUITABILITY)
            asked_in, listed = f"{root / SUITABILITY}: ", list(suitable)
            names = [name for name in suitable if suitable[name]]

    problems = first_problems(
        [name for name in as_spelt(listed, folders) if name not in folders],
        lambda name: (
            f"{asked_in}`{name:.255}` matches no folder in {root}." + suggestion(name, folders)
        ),
    )
    tasks = []
    for name in sorted(folders.keys() & as_spelt(names, folders)):
        try:
            tasks.append(load_task(folders[name], settings, name))
        except InputError as error:
            # Public sets ship tasks that cannot be read.
            if (
                looks_like_harbor(folders[name]) or is_repository(folders[name])
            ) and not were_named:
                warn(f"Skipping the unusable task {name}. {error}")
            else:
                problems.append(str(error))
    if problems:
        raise InputError("\n".join(problems))
    return tasks


def existing_task_folders(root: Path) -> dict[str, Path]:
    if root.is_file():
        kinds = ", ".join(TABLE_SUFFIXES)
        raise InputError(f"{root} is no folder, and no table that can be read. Save it as {kinds}")
    if not root.is_dir():
        raise InputError(f"There is no folder {root}. Check --puzzles.")
    return task_folders(root)


def as_spelt(names: Sequence[str], known: Collection[str]) -> list[str]:
    """The names as their folders spell them, if only letter case differs and one folder fits."""
    if not names:
        return []
    fitting = Counter(name.casefold() for name in known)
    spelling = {name.casefold(): name for name in known if fitting[name.casefold()] == 1}
    return [spelling.get(name.casefold(), name) for name in names]


def _smoke_rank(task: Task) -> tuple[bool, bool, int]:
    return task.name != _SMOKE_TASK, task.difficulty != "easy", task.size


def _idle_filters(tasks: Sequence[Task], settings: SelectionSettings) -> Iterator[str]:
    """Names each value that selects nothing, which is most often a slip of the finger."""
    for key in ("family", "difficulty"):
        known = sorted({value.lower() for task in tasks if (value := getattr(task, key))})
        choices = f" Choose from: {', '.join(known):.500}." if known else ""
        idle = [value for value in getattr(settings, key) if value.lower() not in known]
        for value in idle[:MOST_PROBLEMS]:
            yield f"No task has the {key} `{value:.255}`.{suggestion(value, known) or choices}"


def _matches(task: Task, settings: SelectionSettings) -> bool:
    def among(value: str | None, wanted: list[str]) -> bool:
        return not wanted or (value or "").lower() in map(str.lower, wanted)

    return (
        among(task.family, settings.family)
        and among(task.difficulty, settings.difficulty)
        and settings.images in (None, bool(task.images))
    )
