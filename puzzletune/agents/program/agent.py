"""The agent that runs a user's program. The program is trusted, and runs in this process."""

import json
from collections.abc import Mapping, Sequence
from contextvars import copy_context
from typing import Any

from puzzletune.agents.program.calls import Calls, cannot_keep
from puzzletune.agents.program.execution import Execution
from puzzletune.agents.program.failures import (
    MetricError,
    error_line,
    is_outage,
    is_unreadable_reply,
    traceback_of,
)
from puzzletune.agents.program.program import Program
from puzzletune.agents.program.steps import Steps
from puzzletune.agents.trajectory import trajectory_of
from puzzletune.core.arm import Agent, AgentRun, Arm, Introduction
from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.records import Ending, Grade
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task
from puzzletune.errors import InputError, JobStopped, RolloutFault
from puzzletune.models.client import MeteredSession
from puzzletune.models.login import without_secrets
from puzzletune.prompts.instructions import Delivery, text_of, text_paths
from puzzletune.prompts.reading import Prompts
from puzzletune.store.rollout import NO_SUBMISSION
from puzzletune.text.console import warn
from puzzletune.text.secrets import without_own_keys
from puzzletune.text.unicode import well_formed

PROGRAM = "program"
_NO_CALL = "made no model call that could be seen"
_IDLE_ROLLOUTS = 3
"""Under a cap, so many rollouts may show no model call before any has shown one."""
_LIMITS = {
    "timeout": "The program ran out of time (`timeout`).",
    "step_limit": "The program made too many model calls (`step_limit`).",
    "cost_limit": "The program spent more than a rollout may (`rollout_cost_limit`).",
    "context_limit": "The program's request did not fit the model's context.",
}


class ProgramAgent(Agent):
    needs_sandbox = False
    finds_files = False
    gets_whole_row = True
    metered = True  # It books the calls that it could not see by itself.

    def __init__(self, program: Program, *, texts_are_files: bool = False) -> None:
        """With `texts_are_files`, the program gets only the arm's files, and not its prompts."""
        self.program, self._texts_are_files = program, texts_are_files
        self._context = copy_context()  # It holds the caller's `dspy.context`.
        self._idle_rollouts, self._made_calls = 0, False

    def describe(self) -> dict[str, Any]:
        return {"agent": PROGRAM, "model": self.program.name} | {
            key: value for key, value in self.program.describe().items() if value
        }

    def introduce(self) -> Introduction:
        return Introduction(
            "a program that calls language models",
            "Each text instructs one part of the program, which sees only its own text and its own "
            "inputs. The program's code cannot be changed, and it must still be able to read each "
            "reply, so keep every placeholder and format of output that a text names.",
        )

    def delivery_of(self, path: str) -> Delivery:
        return "nothing"

    def models(self, arm: Arm) -> Sequence[ModelSpec]:
        return []

    def check(self, task: Task) -> None:
        if task.verification != "files" or len(task.deliverables) != 1:
            raise InputError(
                f"A program returns its answer, and `{task.name}` takes work in a sandbox. "
                "Drop --program, and choose an --agent."
            )
        self.program.check(task)

    def texts_of(self, arm: Arm) -> Prompts:
        paths = (path for root in arm.instructions for path in text_paths(root, arm.files))
        files = {path: text_of(arm.files[path]) for path in paths}
        return files if files and self._texts_are_files else {**arm.prompts, **files}

    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        assert isinstance(session, MeteredSession)
        self.program.check_names(texts := self.texts_of(arm))
        calls = Calls(arm, session, Steps(texts))
        execution = Execution(calls)
        try:
            result = execution.run(lambda: self.program(texts, task, execution), self._context)
        finally:
            if calls.unseen:
                _book_unseen(calls, calls.unseen)
        if isinstance(calls.ending, str):
            if calls.judging:
                raise MetricError(f"The metric ran out of time (`timeout`).\n{execution.hung_at}")
            details = {"hung_at": execution.hung_at} if execution.hung_at else {}
            return _failed(calls, calls.ending, _LIMITS[calls.ending], details)
        if error := result.exception():
            return _crashed(calls, error, task)
        self._made_calls |= calls.count > 0
        if not (session.spend.calls or calls.unseen):
            self._book_idle(calls)
        if isinstance(output := result.result(), Grade):
            return _agent_run(calls, "submitted", output, {})
        sandbox.put({task.deliverables[0]: output.encode(errors="replace")})
        return _agent_run(calls, "submitted", None, {})

    def _book_idle(self, calls: Calls) -> None:
        """Books an unknown cost for a run with no call, since no hook sees a child's calls."""
        _book_unseen(calls, _NO_CALL)
        self._idle_rollouts += 1
        ever_seen = self._made_calls or calls.session.models.ledger.by_role["agent"].known_usd
        if (cap := calls.session.cap) and self._idle_rollouts >= _IDLE_ROLLOUTS and not ever_seen:
            raise cannot_keep(cap, _NO_CALL)


def _book_unseen(calls: Calls, sign: str) -> None:
    if PROGRAM not in calls.session.models.ledger.unseen:
        cap = calls.session.cap
        beyond = f" {cap} covers only the calls that it sees." if cap else ""
        warn(f"The program {sign}, so puzzletune does not know its cost.{beyond}")
    calls.session.book_unseen(PROGRAM, sign)


def _crashed(calls: Calls, error: BaseException, task: Task) -> AgentRun:
    if isinstance(error, JobStopped | InputError):
        raise error
    line, trace = (_safe(text, calls) for text in (error_line(error), traceback_of(error)))
    who = "The metric" if calls.judging else "The program"
    if is_outage(error):
        raise RolloutFault(f"{who} could not reach a service. {line}")
    if calls.judging:
        raise MetricError(f"The metric failed on {task.name}.\n{trace}")
    unreadable = calls.session.spend.calls and is_unreadable_reply(error)
    details = {} if unreadable else {"traceback": trace}
    return _failed(calls, "crashed", f"The program raised {line}", details)


def _failed(calls: Calls, ended: Ending, feedback: str, details: Mapping[str, str]) -> AgentRun:
    failure = {"crashed": "crash", "timeout": "timeout"}.get(ended, "limit")
    changes = {"status": "no_answer", "failure": failure}
    grade = Grade.of(0, feedback).model_copy(update=changes)
    return _agent_run(calls, ended, grade, {**details, NO_SUBMISSION: True})


def _agent_run(
    calls: Calls, ended: Ending, grade: Grade | None, details: Mapping[str, Any]
) -> AgentRun:
    spend, model = calls.session.spend, ", ".join(sorted(calls.models))
    messages, told = _without_keys([calls.steps.messages(), grade and grade.model_dump()])
    grade = told and Grade(**told)
    trajectory = trajectory_of(messages, ended, model, spend.known_usd, spend.calls)
    return AgentRun(ended, calls.count, trajectory, dict(details), grade)


def _without_keys(value: Any) -> Any:
    """A JSON value that can be stored and shown to reflection. A tool or metric may quote a key."""
    text = json.dumps(value := well_formed(value))
    return value if (hidden := without_own_keys(text)) == text else json.loads(hidden)


def _safe(text: str, calls: Calls) -> str:
    return without_secrets(well_formed(text), calls.arm.model)
