"""Finds what is wrong with a loop before it costs anything. L001 to L008 are looprail's codes."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from graphlib import CycleError, TopologicalSorter

from puzzletune.agents.loop.loopfile import COMMAND_LINES, Loopfile, Node, Policy
from puzzletune.agents.loop.prompts import prompt_name
from puzzletune.text.wording import suggestion

_WARNINGS = ("L003", "L004", "P001", "P002")
_MOST_ITERATIONS = 10_000
_SPEAKING = ("planner", "executor", "critic", "judge", "synthesizer")
_ROLES_BY_KEY = {
    "run": ("tester",),
    "timeout_ms": ("tester",),
    "prompt": _SPEAKING,
    "rubric": _SPEAKING,
    "blind": ("critic", "judge"),
    "probe": ("critic", "judge"),
    "context": ("executor",),
    "adjudicate": ("synthesizer",),
}
_ADAPTERS_BY_KEY = {
    "permissions": ((), "the sandbox is what limits an agent"),
    "fallback": ((), "a failing provider leaves the rollout unscored, to be resumed"),
    "agent_path": (COMMAND_LINES, "only a command-line adapter runs a program"),
    "agent_command": (COMMAND_LINES, "only a command-line adapter runs a program"),
}


@dataclass(frozen=True)
class LintMessage:
    code: str
    message: str

    @property
    def blocks(self) -> bool:
        return self.code not in _WARNINGS

    def __str__(self) -> str:
        return f"{self.code} {self.message}"


def lint(loop: Loopfile, models: Mapping[str, str]) -> list[LintMessage]:
    """`models` names the model of each agent that has a real one."""
    checks = {
        "L001": _no_verifier(loop),
        "L002": _bad_rails(loop),
        "L003": _own_work(loop, models),
        "L004": _loose_panels(loop),
        "L005": _broken_graph(loop),
        "L006": _bad_weights(loop),
        "L007": _bad_concurrency(loop),
        "L008": _quorum_out_of_reach(loop),
        "P001": _without_effect(loop),
        "P002": _unattended_gates(loop),
    }
    return [LintMessage(code, message) for code, messages in checks.items() for message in messages]


def _no_verifier(loop: Loopfile) -> Iterator[str]:
    if not loop.verifiers:
        yield "Nothing can verify the work. Add a tester, a judge, or a critic of an executor."


def _bad_rails(loop: Loopfile) -> Iterator[str]:
    rails = loop.rails
    if not 0 < rails.max_iterations <= _MOST_ITERATIONS:
        yield f"Set `rails.max_iterations` to a number from 1 to {_MOST_ITERATIONS}."
    if rails.max_cost_usd <= 0:
        yield "Set `rails.max_cost_usd` above zero."
    if rails.stall_after is not None and rails.stall_after < 2:
        yield "Set `rails.stall_after` to 2 or more: a stall is a failure that repeats."
    if rails.replan_limit < 0:
        yield "Set `rails.replan_limit` to zero or more."
    if rails.max_wall_minutes is not None and rails.max_wall_minutes <= 0:
        yield "Set `rails.max_wall_minutes` above zero."


def _own_work(loop: Loopfile, models: Mapping[str, str]) -> Iterator[str]:
    def minds(node: Node) -> set[str]:
        return {models.get(agent, f"the agent `{agent}`") for agent in node.members if agent}

    executors = [node for node in loop.graph.values() if node.role == "executor"]
    working = {mind for node in executors for mind in minds(node)}
    for name, node in loop.verifiers.items():
        if node.role != "tester" and (shared := sorted(minds(node) & working)):
            yield f"`{name}` grades its own work: {shared[0]} also executes. Give it another model."


def _loose_panels(loop: Loopfile) -> Iterator[str]:
    aggregators = [node for node in loop.graph.values() if node.role in ("judge", "synthesizer")]
    for name, node in loop.graph.items():
        if node.panel and not any(name in other.after for other in aggregators):
            yield f"Nothing aggregates the panel `{name}`. Put a synthesizer or judge `after` it."


def _broken_graph(loop: Loopfile) -> Iterator[str]:
    prompt_owners: dict[str, str] = {}
    for name, node in loop.graph.items():
        owner = prompt_owners.setdefault(prompt_name(name), name)
        if owner != name:
            yield f"The names `{owner}` and `{name}` are too alike. Rename one."
        if "@" in name:
            yield f"`{name}`: `@` marks the members of a panel. Rename the node."
        for need in node.needs:
            if need not in loop.graph:
                yield f"`{name}` names `{need}`, which is no node.{suggestion(need, loop.graph)}"
        if node.of in loop.graph and loop.graph[node.of].panel:
            yield f"`{name}`: `of` cannot name the panel `{node.of}`. Use `after`."
        if node.of in loop.graph and loop.graph[node.of].role == "gate":
            yield f"`{name}`: `of` cannot name the gate `{node.of}`. Use `after`."
        if node.role == "tester" and not (node.run or "").strip():
            yield f"The tester `{name}` has no command. Add `run`."
        for agent in dict.fromkeys(node.members if node.has_agent else ()):
            if agent is None:
                yield f"`{name}` has no agent. Add `agent`, or a list of them as `panel`."
            elif agent not in loop.agents:
                hint = suggestion(agent, loop.agents)
                yield f"`{name}` names the agent `{agent}`, which is not in `agents`.{hint}"
    try:
        TopologicalSorter({name: node.needs for name, node in loop.graph.items()}).prepare()
    except CycleError as cycle:
        yield f"Nodes wait for each other: {' -> '.join(cycle.args[1])}. Remove one link."


def _bad_weights(loop: Loopfile) -> Iterator[str]:
    for name, node in loop.graph.items():
        if node.weight <= 0:
            yield f"Set the `weight` of `{name}` above zero."


def _bad_concurrency(loop: Loopfile) -> Iterator[str]:
    if loop.concurrency < 1:
        yield "Set `concurrency` to 1 or more."


def _quorum_out_of_reach(loop: Loopfile) -> Iterator[str]:
    votes = sum(len(node.members) for node in loop.verifiers.values())
    if (quorum := loop.verdict.policy.quorum) and quorum > votes:
        yield f"The quorum is {quorum}, but the most votes there can be is {votes}. Lower it."


def _without_effect(loop: Loopfile) -> Iterator[str]:
    for name, node in loop.graph.items():
        for key, roles in _ROLES_BY_KEY.items():
            if getattr(node, key) and node.role not in roles:
                yield f"`{key}` has no effect on the {node.role} `{name}`."
        if node.probe and (not node.panel or loop.verdict.policy != Policy()):
            yield f"`probe` has no effect on `{name}`. It needs a panel, and the policy all-pass."
        for need in node.needs:
            if loop.plans(name) and need in loop.graph and not loop.plans(need):
                yield f"`{name}` cannot wait for `{need}`: planning comes before all other nodes."
    if loop.ledger:
        yield "`ledger` has no effect: every verdict is stored in the rollout's grade.json."
    for key, (adapters, why) in _ADAPTERS_BY_KEY.items():
        agents = loop.used_agents.items()
        if names := [n for n, a in agents if getattr(a, key) and a.adapter not in adapters]:
            yield f"`{key}` has no effect on `{'`, `'.join(names)}`: {why}."


def _unattended_gates(loop: Loopfile) -> Iterator[str]:
    for name, node in loop.graph.items():
        if node.role == "gate":
            yield (
                f"Nobody attends the gate `{name}`, so it opens at once and casts no vote. "
                "Make it a critic to have a model decide."
            )
