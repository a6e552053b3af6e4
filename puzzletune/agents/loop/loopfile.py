"""A loopfile as it is written. `lint` says whether it makes a loop that can run."""

import re
from collections.abc import Mapping
from graphlib import TopologicalSorter
from pathlib import Path
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, BeforeValidator, Field, model_validator
from pydantic_core import PydanticCustomError

from puzzletune.agents.loop.record import Role
from puzzletune.core.model import Prices
from puzzletune.core.settings import Count, Money, Names, Positive, Strict, Url, validated
from puzzletune.files.disk import read_text
from puzzletune.files.yaml_files import read_yaml
from puzzletune.text.wording import plain_key, suggestion

MOCK = "mock"
LITELLM = "litellm"
CLAUDE_CODE = "claude-code"
COMMAND_LINES = (
    *(CLAUDE_CODE, "command", "codex", "copilot-cli", "gemini"),
    *("aider", "opencode", "antigravity", "ollama"),
)
ADAPTERS = (MOCK, LITELLM, *COMMAND_LINES)
TEST_GLOBS = (
    *("test/**", "tests/**", "**/*.test.*", "**/*.spec.*", "**/test_*.py", "**/*_test.*"),
    *("**/conftest.py", "pytest.ini", "jest.config.*", "vitest.config.*"),
)
LARGEST_PANEL = 50

Fraction = Annotated[float, Field(ge=0, le=1)]
# YAML reads the commands `true` and `false` as booleans.
_Command = BeforeValidator(lambda value: str(value).lower() if isinstance(value, bool) else value)


def _refusal(reason: str) -> PydanticCustomError:
    return PydanticCustomError("refused", "{reason}", {"reason": reason.rstrip(".")})


def _one_of(what: str, known: tuple[str, ...]) -> BeforeValidator:
    def check(value: object) -> str:
        if (name := plain_key(value).replace("_", "-")) not in known:
            raise _refusal(f"The {what} `{value}` is not supported. Use one of: {', '.join(known)}")
        return name

    return BeforeValidator(check)


def _unsupported(reason: str) -> AfterValidator:
    def check(value: object) -> object:
        if value:
            raise _refusal(f"That is not supported: {reason}")
        return value

    return AfterValidator(check)


def _plain_keys(values: Mapping[Any, Any]) -> dict[str, Any]:
    """The keys in snake case, since looprail has some in camel case. Empty ones are dropped."""
    return {
        plain_key(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(key))): value
        for key, value in values.items()
        if value is not None
    }


class _Section(Strict):
    @model_validator(mode="before")
    @classmethod
    def _read_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        values = _plain_keys(values)
        # An unsupported adapter brings keys of its own, and is the thing to name.
        if plain_key(values.get("adapter", MOCK)) in map(plain_key, ADAPTERS):
            for key in values:
                if key not in cls.model_fields:
                    hint = suggestion(key, cls.model_fields)
                    raise _refusal(f"The key `{key}` is not supported.{hint}")
        return {key: value for key, value in values.items() if key in cls.model_fields}


class MockStep(_Section):
    role: Annotated[Role, _one_of("role", get_args(Role))] | None = None
    match: str = ""
    """Text that the request must hold."""
    output: str = ""
    run: str | None = None
    """A command that an executor runs in the sandbox."""
    cost_usd: Money = 0.0


class Script(Strict):
    steps: list[MockStep]


class AgentEntry(_Section):
    adapter: Annotated[str, _one_of("adapter", ADAPTERS)]
    model: str | None = None
    api_base: Url | None = None
    api_key_env: str | None = None
    prices: Prices | None = None
    temperature: Annotated[float, Field(ge=0)] | None = None
    max_tokens: Count | None = None
    script: list[MockStep] = []
    agent_path: Path | None = None
    agent_command: str | None = None
    permissions: Any = None
    fallback: str | None = None


def _check_panel(panel: object) -> object:
    size = len(panel) if isinstance(panel, list) else panel
    if type(size) is not int or not 1 <= size <= LARGEST_PANEL:
        raise _refusal(f"Give a list of agents, or a count, from 1 to {LARGEST_PANEL}")
    return panel


def _check_expect(expect: str) -> str:
    if plain_key(expect) != "exit_0":
        raise _refusal("Only `exit 0` is supported")
    return expect


class Node(_Section):
    role: Annotated[Role | Literal["gate"], _one_of("role", (*get_args(Role), "gate"))]
    agent: str | None = None
    after: Names = []
    of: str | None = None
    panel: Annotated[int | list[str], BeforeValidator(_check_panel)] | None = None
    rounds: Annotated[int, Field(ge=1, le=100)] = 1
    prompt: str | None = None
    rubric: str | None = None
    threshold: Fraction = 0.7
    weight: float = 1.0
    run: Annotated[str, _Command] | None = None
    expect: Annotated[str, AfterValidator(_check_expect)] = "exit 0"
    timeout_ms: Annotated[int, Field(gt=0)] | None = None
    blind: bool = False
    probe: bool = False
    context: Annotated[str, _one_of("context", ("fresh",))] | None = None
    adjudicate: bool = False
    generates: Annotated[
        str | None, _unsupported("the graph is fixed before the run. Write its nodes out")
    ] = None

    @property
    def has_agent(self) -> bool:
        return self.role not in ("tester", "gate")

    @property
    def members(self) -> list[str | None]:
        """The agent of each copy of the node."""
        if isinstance(self.panel, list):
            return list(self.panel)
        return [self.agent] * (self.panel or 1)

    @property
    def needs(self) -> list[str]:
        return list(dict.fromkeys([*self.after, *([self.of] if self.of else [])]))


class Rails(_Section):
    """A loop's limits. They are not validated here, so that the lint can give each fault's code."""

    max_iterations: int = 0
    max_cost_usd: Annotated[float, BeforeValidator(lambda value: str(value).strip("$ "))] = 0
    stall_after: int | None = None
    replan_limit: int = 1
    max_wall_minutes: float | None = None
    gate_timeout: Annotated[float | None, Field(exclude=True)] = None


class Policy(_Section):
    """How many verdicts must pass. With neither key, all must."""

    quorum: Count | None = None
    weighted: Annotated[Positive, Field(le=1)] | None = None


def _read_policy(policy: object) -> object:
    if plain_key(policy) == "all_pass":
        return {}
    if not isinstance(policy, dict) or len(policy) != 1:
        raise _refusal("Write all-pass, {quorum: N} or {weighted: fraction}")
    return policy


class VerdictSection(_Section):
    policy: Annotated[Policy, BeforeValidator(_read_policy)] = Policy()


def _read_protect(globs: object) -> object:
    return list(TEST_GLOBS) if plain_key(globs) == "tests" and isinstance(globs, str) else globs


class Loopfile(Strict):
    name: str
    goal: Annotated[str, Field(min_length=1)]
    agents: dict[str, AgentEntry]
    graph: Annotated[dict[str, Node], Field(max_length=200)]
    rails: Rails = Rails()
    verdict: VerdictSection = VerdictSection()
    concurrency: int = 4
    prompts: Path | None = None
    """A `best_prompt.md`, whose sections replace the prompts of the nodes."""
    protect: Annotated[Names, BeforeValidator(_read_protect)] = []
    scope: Names = []
    no_weaker_tests: bool = False
    verify_deps: Annotated[bool, _unsupported("it needs a network. Drop it")] = False
    ledger: bool | str = False

    @property
    def guards(self) -> dict[str, object]:
        """The rules on files that are set."""
        keys = ("protect", "scope", "no_weaker_tests")
        return {key: getattr(self, key) for key in keys if getattr(self, key)}

    def without_gates(self) -> "Loopfile":
        """The loop with its gates open: what waited for a gate waits for what the gate did."""
        waits_for: dict[str, list[str]] = {}
        needs = {name: node.needs for name, node in self.graph.items()}

        def through(names: list[str]) -> list[str]:
            return list(dict.fromkeys(each for name in names for each in waits_for[name]))

        for name in TopologicalSorter(needs).static_order():
            waits_for[name] = through(needs[name]) if self.graph[name].role == "gate" else [name]
        graph = {
            name: node.model_copy(update={"after": through(node.after)})
            if any(self.graph[need].role == "gate" for need in node.after)
            else node
            for name, node in self.graph.items()
            if node.role != "gate"
        }
        return self.model_copy(update={"graph": graph})

    @property
    def used_agents(self) -> dict[str, AgentEntry]:
        nodes = [node for node in self.graph.values() if node.has_agent]
        used = {member for node in nodes for member in node.members}
        return {name: entry for name, entry in self.agents.items() if name in used}

    def plans(self, name: str) -> bool:
        """Whether the node runs before the first iteration: a planner, or a planner's critic."""
        node = self.graph[name]
        reviewed = self.graph.get(node.of or "") if node.role == "critic" else node
        return reviewed is not None and reviewed.role == "planner"

    @property
    def verifiers(self) -> dict[str, Node]:
        """The nodes whose verdicts decide whether the work is verified."""
        return {
            name: node
            for name, node in self.graph.items()
            if node.role in ("critic", "judge", "tester") and not self.plans(name)
        }


def read_loopfile(path: Path) -> Loopfile:
    """Reads a loopfile, and the scripts and rubrics that it names."""
    values = _plain_keys(read_yaml(path))
    for agent in _entries(values.get("agents")):
        if isinstance(agent.get("script"), str):
            source = path.parent / agent["script"]
            agent["script"] = validated(Script, _plain_keys(read_yaml(source)), str(source)).steps
        if isinstance(agent.get("agent_path"), str):
            agent["agent_path"] = path.parent / Path(agent["agent_path"]).expanduser()
    for node in _entries(values.get("graph")):
        if re.fullmatch(r"\S{1,200}\.(md|txt)", str(node.get("rubric"))):
            node["rubric"] = read_text(path.parent / node["rubric"], 1 << 20)
    if isinstance(values.get("prompts"), str):
        values["prompts"] = path.parent / Path(values["prompts"]).expanduser()
    return validated(Loopfile, values, str(path))


def _entries(section: object) -> list[dict[str, Any]]:
    """The mappings in a section, their keys made plain in place."""
    if not isinstance(section, dict):
        return []
    section.update({k: _plain_keys(v) for k, v in section.items() if isinstance(v, dict)})
    return [entry for entry in section.values() if isinstance(entry, dict)]
