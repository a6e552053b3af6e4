"""The tasks that a job sets aside because they cannot be run or graded."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from puzzletune.core.task import GradingContext, Task
from puzzletune.errors import InputError
from puzzletune.runner.preflight import prepare_tasks
from puzzletune.store.set_aside import UNUSABLE, read_reasons, write_reasons
from puzzletune.text.console import warn
from puzzletune.text.wording import first_problems


class UnusableTasks:
    """The unusable tasks. Each command prepares them again, so a mended one comes back."""

    def __init__(self, out: Path, context: GradingContext) -> None:
        self._path, self._context = out / UNUSABLE, context
        self._reasons = read_reasons(self._path)
        self._prepared: set[str] = set()

    def prepare(self, tasks: Iterable[Task]) -> None:
        """Builds what the tasks need. Call it on the main thread, where Ctrl-C can end a build."""
        new = {task.name: task for task in tasks if task.name not in self._prepared}
        found = prepare_tasks(list(new.values()), self._context)
        self._prepared.update(new)
        for name, reason in found.items():
            warn(f"{name} is set aside. {reason}")
        reasons = {name: why for name, why in self._reasons.items() if name not in new} | found
        if reasons != self._reasons:
            self._reasons = reasons
            write_reasons(self._path, reasons)

    def keep_aside(self) -> None:
        """Keeps these tasks aside, for a search that must go on with the same tasks."""
        self._prepared.update(self._reasons)

    def others(self, tasks: Sequence[Task], kind: str = "task") -> list[Task]:
        """The tasks that are not set aside. Raises InputError if that leaves none."""
        left = [task for task in tasks if task.name not in self._reasons]
        if tasks and not left:
            causes = dict.fromkeys(self._reasons[task.name].partition("\n")[0] for task in tasks)
            lines = [f"No {kind} can be used.", *first_problems(list(causes), str)]
            raise InputError("\n".join(lines))
        return left
