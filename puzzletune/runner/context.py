"""What a job lends its rollouts and their graders: sandboxes and models."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from puzzletune.core.job_settings import GradingSettings
from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.records import Grade
from puzzletune.core.sandbox import Sandbox, SandboxSpec
from puzzletune.core.task import Attempt, Task
from puzzletune.models.client import Models
from puzzletune.sandbox.backend import Backend
from puzzletune.store.workspace import workspace_files


@dataclass(frozen=True)
class RolloutContext:
    """The job's GradingContext."""

    backend: Callable[[], Backend]
    """Called only when a sandbox is needed, since some tasks are graded without one."""
    limits: SandboxSpec
    models: Models
    grading: GradingSettings
    judge_model: Callable[[], ModelSpec | None]

    @contextmanager
    def sandbox(self, **changes: Any) -> Iterator[Sandbox]:
        backend, spec = self.backend(), replace(self.limits, **changes)
        if spec.image:
            backend.fetch(spec.image)
        with backend.open(spec, self.models.stop) as sandbox:
            yield sandbox

    def judge(self) -> ModelSpec | None:
        if model := self.judge_model():
            self.models.check(model)
        return model

    def session(self, journal: Path) -> Session:
        return self.models.session(journal)

    def grade(self, task: Task, attempt: Attempt) -> Grade:
        """From the attempt's stored files, in a fresh sandbox if the task asks for one."""
        if task.verification == "files":
            return task.grade(attempt, self)
        with self.sandbox(**task.environment) as sandbox:
            for path, file in workspace_files(attempt.folder).items():
                sandbox.put({path: file.read_bytes()})
            return task.grade(replace(attempt, sandbox=sandbox), self)
