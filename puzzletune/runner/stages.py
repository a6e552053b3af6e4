"""Takes an agent through a task of several stages, each graded in the sandbox as it ends."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from puzzletune.core.arm import AgentRun
from puzzletune.core.records import Grade
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Attempt, GradingContext, Stage, Task
from puzzletune.errors import SandboxFault
from puzzletune.models.client import MeteredSession
from puzzletune.runner.resume import ReplayedSandbox
from puzzletune.store.trace import steps_of


@dataclass(frozen=True)
class StagedRun:
    folder: Path
    sandbox: ReplayedSandbox
    session: MeteredSession
    context: GradingContext

    def run(self, task: Task, work: Callable[[Task], AgentRun]) -> tuple[AgentRun, Grade]:
        """Has `work` run the agent on each stage. After a stop, past stages keep their grades."""
        runs: list[AgentRun] = []
        grades: list[Grade] = []
        for stage in task.stages:
            if problem := self.sandbox.aside("begin", stage.begin, repeated=True):
                if not runs:  # No work of the agent can be the cause.
                    raise SandboxFault(problem)
                grades.append(Grade.of(0, problem))
                break
            with self._at_most(stage.time_limit):
                runs.append(work(stage.task))
            grades.append(self._grade(stage, runs[-1]))
            is_spent = self.session.seconds_left <= 0 or runs[-1].ended == "cost_limit"
            if is_spent or not stage.lets_go_on(grades[-1]):
                break
        return self._joined(runs), task.total(grades)

    def _grade(self, stage: Stage, run: AgentRun) -> Grade:
        def grade(real: Sandbox) -> str:
            attempt = Attempt(self.folder, steps_of(run.trajectory), run.ended, sandbox=real)
            return stage.grade(attempt, self.context).model_dump_json()

        return Grade.model_validate_json(self.sandbox.aside("grade", grade, repeated=False))

    @contextmanager
    def _at_most(self, seconds: float | None) -> Iterator[None]:
        """Holds back the rest of the rollout's time."""
        spare = max(0.0, self.session.seconds_left - seconds) if seconds else 0.0
        self.session.advance_clock(spare)
        try:
            yield
        finally:
            self.session.advance_clock(-spare)

    def _joined(self, runs: Sequence[AgentRun]) -> AgentRun:
        last, spend = runs[-1], self.session.spend
        messages = [
            message
            for run in runs
            for message in run.trajectory.get("messages", [])
            if message["role"] != "exit" or run is last
        ]
        usage = {"model_stats": {"instance_cost": spend.known_usd, "api_calls": spend.calls}}
        info = last.trajectory.get("info", {}) | usage
        ended = next((run.ended for run in runs if run.ended != "submitted"), last.ended)
        trajectory = last.trajectory | {"messages": messages, "info": info}
        return AgentRun(ended, sum(run.steps for run in runs), trajectory, last.details)
