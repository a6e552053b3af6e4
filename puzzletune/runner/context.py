"""What a job lends its rollouts and their graders: sandboxes and models."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from puzzletune.core.job_settings import GradingSettings
from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.records import Grade
from puzzletune.core.sandbox import Sandbox, SandboxSpec
from puzzletune.core.stop import Stop
from puzzletune.core.task import Attempt, Task
from puzzletune.models.client import Models
from puzzletune.runner.unseen_calls import watched_grader
from puzzletune.sandbox.backend import Backend, open_sandbox
from puzzletune.store.workspace import unchanged_put_back, workspace_files


@dataclass(frozen=True)
class RolloutContext:
    """The job's GradingContext."""

    backend: Callable[[], Backend]
    """Gives the backend. It is called late, since some tasks are graded without a sandbox."""
    limits: SandboxSpec
    models: Models
    grading: GradingSettings
    judge_model: Callable[[], ModelSpec | None]

    @property
    def stop(self) -> Stop:
        return self.models.stop

    def sandbox(self, **changes: Any) -> AbstractContextManager[Sandbox]:
        return self.sandbox_until(self.stop, changes)

    def sandbox_until(
        self, stop: Stop, changes: Mapping[str, Any]
    ) -> AbstractContextManager[Sandbox]:
        return open_sandbox(self.backend(), replace(self.limits, **changes), stop)

    def judge(self) -> ModelSpec | None:
        if model := self.judge_model():
            self.models.check(model)
        return model

    def session(self, journal: Path) -> Session:
        return self.models.session(journal)

    def watching(self, name: str, version: str) -> AbstractContextManager[None]:
        return watched_grader(name, version, self.models.ledger)

    def grade_as_it_is(self, task: Task, attempt: Attempt) -> Grade:
        """Grades in the attempt's own sandbox, if any. A `grade` that a user wrote is watched."""
        if task.metered or task.grade.__module__.startswith("puzzletune."):
            return task.grade(attempt, self)
        with self.watching(type(task).__name__, task.grade.__module__):
            return task.grade(attempt, self)

    def grade(self, task: Task, attempt: Attempt, unchanged: Sequence[str] = ()) -> Grade:
        """Grades the attempt's stored files, in a fresh sandbox if the task asks for one.

        `unchanged` names the task's own files that the stored workspace does without.
        """
        with unchanged_put_back(attempt.folder, task, unchanged):
            if task.verification == "files":
                return self.grade_as_it_is(task, attempt)
            with self.sandbox(**task.environment) as sandbox:
                for path, file in workspace_files(attempt.folder).items():
                    sandbox.put({path: file.read_bytes()})
                return self.grade_as_it_is(task, replace(attempt, sandbox=sandbox))
