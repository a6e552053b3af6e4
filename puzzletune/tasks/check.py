"""Finds all that is wrong with a folder of tasks, before any rollout is paid for."""

from dataclasses import dataclass, field
from pathlib import Path

from puzzletune.answers.answer import key_problem
from puzzletune.core.task import Flaws, OpenSandbox, Task
from puzzletune.errors import InputError, Unsupported
from puzzletune.tasks.kinds import load_task
from puzzletune.tasks.plugin import names_plugin, plugin_tasks
from puzzletune.tasks.select import as_spelt, existing_task_folders
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.tasks.suitability import SUITABILITY, read_suitability
from puzzletune.tasks.table.load import load_table
from puzzletune.tasks.table.task import Row
from puzzletune.text.console import say
from puzzletune.text.wording import MOST_PROBLEMS, first_problems, suggestion


@dataclass
class Findings:
    checked: int
    problems: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    to_try: list[Task] = field(default_factory=list)
    """The tasks whose check goes on in a sandbox."""

    def add(self, place: Path | None, flaws: Flaws) -> None:
        self.problems += [f"{place}: {problem}" for problem in flaws.problems]
        self.warnings += [f"{place}: {warning}" for warning in flaws.warnings]


def check_tasks(settings: SelectionSettings) -> Findings:
    """Checks the named tasks or else all, suitable or not, as far as that takes no sandbox."""
    if settings.is_table:
        return _check_table(settings)
    if names_plugin(settings.root):
        return Findings(len(plugin_tasks(str(settings.root))))
    return _check_folders(settings)


def _check_table(settings: SelectionSettings) -> Findings:
    """Finds the rows that disagree, and keys that cannot pass. Loading finds the bad rows."""
    rows = load_table(settings).values()
    findings, first = Findings(len(rows)), dict[str, Row]()
    for row in rows:
        twin = first.setdefault(row.statement, row)
        if twin.answer != row.answer and not row.assets:
            findings.warnings.append(f"{twin.name} and {row.name} differ only in their answers.")
        by_answer = settings.scorer in (None, "answer") and not (row.choices or row.table.labels)
        if (
            by_answer
            and not (row.table.fields or row.is_assertion)
            and (problem := key_problem(row.answer))
        ):
            findings.warnings.append(f"{row.name}: the key `{row.answer:.80}`: {problem}")
    findings.warnings = first_problems(findings.warnings, str)
    return findings


def _check_folders(settings: SelectionSettings) -> Findings:
    root, names = settings.root, settings.task
    folders = existing_task_folders(root)
    findings = Findings(len(folders))
    if not folders:
        findings.problems.append(f"{root} holds no task folder. Check --puzzles.")
    if (root / SUITABILITY).is_file():
        _check_suitability(root / SUITABILITY, sorted(folders), findings)
    if names:
        folders = {name: folders.get(name, root / name) for name in as_spelt(names, folders)}
        findings.checked = len(folders)
    for name, folder in sorted(folders.items()):
        if not folder.is_dir():
            findings.problems.append(f"`{name:.255}` matches no folder in {root}. Check --task.")
            continue
        try:
            task = load_task(folder, settings, name)
        except Unsupported as reason:
            findings.checked -= 1
            findings.warnings.append(f"Skipping {name}. {reason}")
            continue
        except InputError as error:
            findings.problems += str(error).splitlines()
            continue
        findings.add(folder, task.flaws_when_read())
        if task.verification == "live_sandbox":
            findings.to_try.append(task)
    return findings


def try_tasks(findings: Findings, open_sandbox: OpenSandbox, grading_network: bool) -> None:
    """Finishes the check of the tasks that have to be run."""
    for number, task in enumerate(findings.to_try, 1):
        flaws = task.flaws_when_run(open_sandbox, grading_network)
        findings.add(task.source, flaws)
        result = "FAILED" if flaws.problems else flaws.shown
        say(f"[{number}/{len(findings.to_try)}] {task.name}: {result}")


def _check_suitability(path: Path, names: list[str], findings: Findings) -> None:
    try:
        listed = read_suitability(path)
    except InputError as error:
        findings.problems += str(error).splitlines()
        return
    for number, name in enumerate(sorted(listed.keys() - names)):
        hint = suggestion(name, names) if number < MOST_PROBLEMS else ""
        findings.problems.append(f"{path}: `{name}` matches no folder.{hint} Correct or remove it.")
    findings.warnings += [
        f"{path} has no entry for `{name}`, so it does not run by default."
        for name in names
        if name not in listed
    ]
