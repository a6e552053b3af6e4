"""One rollout of a loop: plan, then work and review until it is verified or a rail halts it."""

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from typing import Any

from puzzletune.agents.command.agent import CommandAgent
from puzzletune.agents.loop import verdicts
from puzzletune.agents.loop.adapters import Adapter, ModelAdapter, NodeBrief, run_command
from puzzletune.agents.loop.excerpts import last_steps
from puzzletune.agents.loop.graph import Graph, Layers, NodeInstance
from puzzletune.agents.loop.guards import Guards
from puzzletune.agents.loop.loopfile import Loopfile, Policy
from puzzletune.agents.loop.mock import MockAdapter
from puzzletune.agents.loop.programs import ProgramAdapter
from puzzletune.agents.loop.record import DETAILS_KEY, LoopRecord, Mode, Turn, Verdict
from puzzletune.agents.loop.state import LOCAL_ROOM, ROOM, LoopState
from puzzletune.agents.trajectory import exit_fields, trajectory_of
from puzzletune.core.arm import AgentRun, Arm
from puzzletune.core.model import Message, ModelSpec, Session
from puzzletune.core.records import Ending, total_cost
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task
from puzzletune.errors import OutOfMoney, OutOfTime
from puzzletune.store.trace import steps_of
from puzzletune.text.wording import shorten

_SAME_FAILURES_IN_A_ROW = 3
"""So many equal failures in a row halt a loop that has no `stall_after`."""
_ASK_AGAIN = "Your last reply had no line that starts with VERDICT. Give one."


@dataclass(frozen=True)
class LoopSetup:
    loop: Loopfile
    mode: Mode
    models: Mapping[str, ModelSpec]
    """The model of each agent that has a real one, by the agent's name."""
    goal_only: bool
    programs: Mapping[str, CommandAgent]
    """The program of each command-line agent, by the agent's name."""


class _Halt(Exception):
    def __init__(self, reason: str, ending: Ending) -> None:
        self.reason, self.ending = reason, ending


@dataclass(frozen=True)
class _NodeOutput:
    output: str
    cost_usd: float | None
    messages: Sequence[Message] = field(default_factory=list)
    verdict: Verdict | None = None
    cached: bool = False


class LoopRun:
    def __init__(
        self, setup: LoopSetup, task: Task, arm: Arm, sandbox: Sandbox, session: Session
    ) -> None:
        self._loop, self._mode = setup.loop, setup.mode
        self._arm, self._sandbox, self._session = arm, sandbox, session
        models = setup.models
        self._mocks = {
            name: MockAdapter(entry.script, sandbox, session, arm.command_timeout)
            for name, entry in self._loop.used_agents.items()
            if name not in models
        }
        self._programs = setup.programs
        self._adapters: Mapping[str, Adapter] = {
            name: self._real_adapter(name, replace(arm, model=model))
            for name, model in models.items()
        } | self._mocks
        local = any(model.is_local for model in models.values())
        # A script is used up in order, and an embedded model is no faster for being asked twice.
        # Programs share the sandbox.
        self._at_once = 1 if self._mocks or local or self._programs else self._loop.concurrency
        self._graph = Graph(self._loop)
        room = LOCAL_ROOM if local else ROOM
        self._state = LoopState(
            self._loop, self._graph, task, arm, sandbox, room, setup.goal_only, self._programs
        )
        self._cache: dict[tuple[str, str], _NodeOutput] = {}
        self._turns: list[Turn] = []
        self._messages: list[Message] = []
        self._iteration = self._replans = self._replies = self._executions = 0

    def _real_adapter(self, name: str, arm: Arm) -> Adapter:
        if program := self._programs.get(name):
            return ProgramAdapter(program, arm, self._sandbox, lambda: self._budget - self._spent)
        return ModelAdapter(arm, self._sandbox, self._session)

    def run(self) -> AgentRun:
        ending: Ending = "submitted"
        reason = "the verdict policy is satisfied"
        self._session.require_prices("The loop's `max_cost_usd`")
        try:
            self._until_verified()
        except _Halt as halt:
            reason, ending = halt.reason, halt.ending
        except OutOfTime:
            reason, ending = "the time limit is reached", "timeout"
        except OutOfMoney:
            reason, ending = "the cost limit is reached", "cost_limit"
        billed = self._session.spend.cost_usd
        record = LoopRecord(
            mode=self._mode,
            status="verified" if ending == "submitted" else "halted",
            reason=reason,
            iterations=self._iteration,
            replans=self._replans,
            cost_usd=None if billed is None else round(self._spent, 10),
            turns=tuple(self._turns),
        )
        details = {DETAILS_KEY: record.model_dump(mode="json")}
        return AgentRun(ending, self._replies, self._trajectory(record, ending), details)

    def _until_verified(self) -> None:
        rails, guards = self._loop.rails, Guards(self._loop, self._sandbox)
        self._plan()
        last_failures, repeats = None, 0
        while True:
            self._check_rails()
            self._iteration += 1
            cast = self._run_layers(self._graph.working)
            votes = [(verdict.passed, instance.node.weight) for instance, verdict in cast.items()]
            broken = self._broken(guards)
            if verdicts.satisfied(self._loop.verdict.policy, votes) and not broken:
                return
            if again := [guard.id for guard in broken if guard in self._state.failures]:
                raise _Halt(f"the guard {again[0]} is broken twice in a row", "step_limit")
            if self._iteration == rails.max_iterations:
                raise _Halt("max_iterations is reached", "step_limit")
            self._state.failures = _failed(cast) | broken
            failures = _fingerprint(self._state.failures, with_evidence=not rails.stall_after)
            last_failures, repeats = failures, repeats + 1 if failures == last_failures else 1
            if repeats == (rails.stall_after or _SAME_FAILURES_IN_A_ROW):
                if not rails.stall_after or self._replans == rails.replan_limit:
                    raise _Halt(f"stalled: the same failures {repeats} times", "step_limit")
                self._replans, repeats = self._replans + 1, 0
                self._plan()

    def _broken(self, guards: Guards) -> dict[NodeInstance, Verdict]:
        """The guards that are broken. They are no votes, so no policy can outweigh them."""
        checked = guards.check()
        for guard, verdict in checked.items():
            self._note(guard, _NodeOutput(verdict.evidence, 0.0, verdict=verdict))
        return _failed(checked)

    def _plan(self) -> None:
        """Runs the planners. A plan that fails its last round goes ahead, with the objections."""
        layers = self._graph.planning
        for _ in range(
            max((instance.node.rounds for layer in layers for instance in layer), default=0)
        ):
            self._state.objections = _failed(self._run_layers(layers))
            if not self._state.objections:
                return

    def _run_layers(self, layers: Layers) -> dict[NodeInstance, Verdict]:
        """Runs the nodes and gives their verdicts. Those that use the sandbox take turns."""
        outcomes: dict[NodeInstance, _NodeOutput] = {}
        for layer in layers:
            for role, act in (("executor", self._execute), ("tester", self._test)):
                for instance in (instance for instance in layer if instance.node.role == role):
                    self._check_rails()
                    outcomes[instance] = self._note(instance, act(instance))
                    self._state.workspace_touched()
            requests = [
                self._state.request(instance) for instance in layer if instance not in outcomes
            ]
            first = [request for request in requests if not self._probe_of(request.instance)]
            outcomes |= self._ask_all(first)
            rest = []
            for request in requests:
                if probe := self._probe_of(request.instance):
                    verdict = outcomes[probe].verdict
                    if verdict and not verdict.passed:  # What it said of older work must go.
                        self._state.outputs.pop(request.instance, None)
                    else:
                        rest.append(request)
            outcomes |= self._ask_all(rest)
        return {
            instance: outcome.verdict for instance, outcome in outcomes.items() if outcome.verdict
        }

    def _probe_of(self, instance: NodeInstance) -> NodeInstance | None:
        """The member of its panel that is asked first, since one failure settles all-pass."""
        first = self._graph.instances[instance.name][0]
        probes = instance.node.probe and self._loop.verdict.policy == Policy()
        return first if probes and first is not instance else None

    def _ask_all(self, requests: Sequence[NodeBrief]) -> dict[NodeInstance, _NodeOutput]:
        outcomes: dict[NodeInstance, _NodeOutput] = {}
        for start in range(0, len(requests), self._at_once):
            self._check_rails()
            outcomes |= self._ask_together(requests[start : start + self._at_once])
        return outcomes

    def _ask_together(self, requests: Sequence[NodeBrief]) -> dict[NodeInstance, _NodeOutput]:
        if self._programs:  # One at a time, and in the thread that owns the sandbox.
            return {r.instance: self._note(r.instance, self._ask(r)) for r in requests}
        with ThreadPoolExecutor(len(requests), "node") as pool:
            calls = {request.instance: pool.submit(self._ask, request) for request in requests}
        # If one call fails, the others are still paid for, and belong in the record.
        for instance, call in calls.items():
            if not call.exception():
                self._note(instance, call.result())
        return {instance: call.result() for instance, call in calls.items()}

    def _ask(self, request: NodeBrief) -> _NodeOutput:
        instance = request.instance
        key = instance.id, request.text
        if instance.agent in self._programs:  # It reads files, of which the request shows a part.
            key = instance.id, f"{self._executions} {request.text}"
        if key in self._cache:
            return _again(self._cache[key])
        costs, messages, verdict = [], [], None
        for asked in (request, replace(request, rules=f"{request.rules}\n{_ASK_AGAIN}")):
            answer = self._adapters[instance.agent].answer(asked)
            costs.append(answer.cost_usd)
            said = f"({instance.node.role} `{instance.id}`, which answers in words)\n{answer.text}"
            messages += [*asked.messages, *answer.steps, {"role": "assistant", "content": said}]
            if not request.wants_verdict:
                break
            if verdict := verdicts.parse_verdict(answer.text, instance.node.threshold):
                break
        else:
            verdict = Verdict(passed=False, evidence=f"No verdict: {shorten(answer.text, 300)}")
        self._cache[key] = _NodeOutput(answer.text, total_cost(costs), messages, verdict)
        return self._cache[key]

    def _execute(self, instance: NodeInstance) -> _NodeOutput:
        """Runs an executor, if it has failures to mend or what it builds on has changed."""
        request = self._state.request(instance)
        key = instance.id, request.text
        if key in self._cache and not self._state.failures_for(instance):
            return _again(replace(self._cache[key], output=self._state.outputs[instance]))
        self._executions += 1
        work = self._adapters[instance.agent].work(request, self._budget - self._spent)
        output = last_steps(steps_of({"messages": work.messages}), self._state.room)
        self._cache[key] = _NodeOutput(output, work.cost_usd, work.messages)
        return self._cache[key]

    def _test(self, instance: NodeInstance) -> _NodeOutput:
        node = instance.node
        timeout = node.timeout_ms / 1000 if node.timeout_ms else self._arm.command_timeout
        result, messages = run_command(
            self._sandbox, self._session, f"(tester `{instance.id}`)", node.run or "", timeout
        )
        printed = shorten(f"{result.output}{result.note}".strip(), verdicts.EVIDENCE_CHARS)
        evidence = f"`{shorten(node.run or '', 200)}` exited {result.returncode}. {printed}".strip()
        verdict = Verdict(passed=result.returncode == 0, evidence=evidence)
        return _NodeOutput(evidence, 0.0, messages, verdict)

    def _note(self, instance: NodeInstance, outcome: _NodeOutput) -> _NodeOutput:
        role = instance.node.role
        assert role != "gate"
        self._state.outputs[instance] = outcome.output
        if instance.agent in self._programs:
            self._state.workspace_touched()
        self._turns.append(
            Turn(
                iteration=self._iteration,
                node=instance.id,
                role=role,
                cost_usd=outcome.cost_usd,
                cached=outcome.cached,
                verdict=outcome.verdict,
            )
        )
        for message in outcome.messages:
            extra = message.get("extra", {}) | {"node": instance.id, "iteration": self._iteration}
            self._messages.append(message | {"extra": extra})
            self._replies += message["role"] == "assistant" and role != "tester"
        return outcome

    @property
    def _spent(self) -> float:
        return self._session.spend.known_usd + sum(m.scripted_usd for m in self._mocks.values())

    @property
    def _budget(self) -> float:
        rail = self._loop.rails.max_cost_usd
        return min(rail, self._arm.rollout_cost_limit or rail)

    def _check_rails(self) -> None:
        self._session.check_time()
        if self._spent >= self._budget - 1e-9:
            raise _Halt("the cost limit is reached", "cost_limit")

    def _trajectory(self, record: LoopRecord, ending: Ending) -> dict[str, Any]:
        said, spend = f"{record.status}: {record.reason}", self._session.spend
        messages = [
            *self._messages,
            {"role": "exit", "content": said, "extra": exit_fields(ending)},
        ]
        return trajectory_of(
            messages, ending, self._arm.model.name, spend.known_usd, spend.calls, mode=record.mode
        )


def _again(outcome: _NodeOutput) -> _NodeOutput:
    return replace(outcome, cost_usd=0.0, messages=[], cached=True)


def _failed(cast: Mapping[NodeInstance, Verdict]) -> dict[NodeInstance, Verdict]:
    return {instance: verdict for instance, verdict in cast.items() if not verdict.passed}


def _fingerprint(failures: Mapping[NodeInstance, Verdict], *, with_evidence: bool) -> set[object]:
    return {
        (instance.id, verdict.score and round(verdict.score, 1), with_evidence and verdict.evidence)
        for instance, verdict in failures.items()
    }
