"""An arm is one way to try a task: an agent, a model, a prompt and seeded files."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, NamedTuple

from puzzletune.core.model import ModelSpec, Session
from puzzletune.core.records import Ending, Grade
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Task
from puzzletune.plugins import reference_to
from puzzletune.prompts.instructions import Delivery, briefing, files_under, text_paths
from puzzletune.prompts.keep import without_markers
from puzzletune.prompts.reading import Prompts, as_begun
from puzzletune.prompts.templates import Template
from puzzletune.text.digest import digest


@dataclass(frozen=True)
class Arm:
    """One way to try a task. It holds its files' content and no host path, so it runs anywhere."""

    name: str
    agent: "Agent"
    model: ModelSpec
    prompts: Prompts
    """The prompts by name. A search changes these, unless files are `evolving`."""
    actions: str
    timeout: float
    command_timeout: float
    step_limit: int
    rollout_cost_limit: float | None
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    journal: str | None = None
    """Where in the workspace the prompt asks for a journal."""
    instructions: Mapping[str, Delivery] = field(default_factory=dict)
    """The files and folders among `files` that the agent is to follow."""
    evolving: Sequence[str] = ()
    """The `instructions` that a search changes."""
    fixed: frozenset[str] = frozenset()
    """The files among the `evolving` that a search leaves as they are."""
    imported: Mapping[str, bytes] = field(default_factory=dict)
    """The files that the instructions import. The agent gets each where a task has none."""
    text_files: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    """The path and the exact text of each of a program's prompts that was read from a file."""
    agent_arguments: str | None = None
    """A digest of what an agent that was given as an object was made with."""
    template: Template = field(default_factory=Template)

    @property
    def texts(self) -> Prompts:
        """What a search may change: the prompts, or else the evolving files by their paths."""
        if not self.evolving:
            return self.prompts
        paths = (path for root in self.evolving for path in text_paths(root, self.files))
        return {path: self.files[path].decode() for path in paths if path not in self.fixed}

    def with_texts(self, texts: Prompts) -> "Arm":
        if not self.evolving:
            return replace(self, prompts=dict(texts))
        return replace(self, files={**self.files, **{p: t.encode() for p, t in texts.items()}})

    def as_begun(self, begun: Sequence[Mapping[str, Any]]) -> "Arm":
        """The arm as an earlier release's job has it. `begun` describes that job's arms."""
        texts = {name for arm in begun for name in arm.get("prompts", {})}
        arm = replace(self, prompts=as_begun(self.prompts, begun), fixed=self.fixed - texts)
        files = arm.describe()["files"] if self.imported else None
        unaware = any("imported" not in each and each.get("files") == files for each in begun)
        return replace(arm, imported={}) if unaware else arm

    @property
    def instruction_files(self) -> Mapping[str, bytes]:
        """The files of the `instructions`, which replace a task's own at the same paths."""
        return files_under(self.instructions, self.files)

    def briefed(self) -> "Arm":
        """The arm as its agent gets it: its prompts give the instructions, or point to them."""
        told = briefing(self.instructions, self.files)
        ending = f"\n\n{told}" if told else ""
        prompts = {name: without_markers(text) + ending for name, text in self.prompts.items()}
        return replace(self, prompts=prompts)

    def describe(self) -> dict[str, Any]:
        """All that can change a rollout's result. Rollouts are reused only while it is equal.

        Its hash names ungraded work, so write a new key only if it is not at its default.
        """
        texts = self.texts
        seeded = [path for path in self.files if not (self.evolving and path in texts)]
        newer = {
            "instructions": dict(self.instructions),
            "template_columns": sorted(set(self.template.columns.values())),
            "imported": {path: digest(content) for path, content in self.imported.items()},
            "evolve": list(self.evolving),
            "agent_arguments": self.agent_arguments,
            "fixed_prompts": self.evolving and {n: digest(t) for n, t in self.prompts.items()},
        }
        return {
            **self.model.describe(),
            **self.agent.describe(),
            "prompts": dict(texts),
            "actions": self.actions,
            "timeout": self.timeout,
            "command_timeout": self.command_timeout,
            "step_limit": self.step_limit,
            "rollout_cost_limit": self.rollout_cost_limit,
            "env": {name: digest(value) for name, value in self.env.items()},
            "files": {path: digest(self.files[path]) for path in seeded},
            **{key: value for key, value in newer.items() if value},
        }


@dataclass(frozen=True)
class AgentRun:
    ended: Ending = "submitted"
    steps: int = 0
    """How many model replies it took."""
    trajectory: dict[str, Any] = field(default_factory=dict)
    """The run in mini-swe-agent's format, from which reports and reflection read the steps."""
    details: dict[str, Any] = field(default_factory=dict)
    grade: Grade | None = None
    """The grade, if an agent with no sandbox settles it in the run. The task is then not asked."""


class Introduction(NamedTuple):
    """What reflection is told of an agent."""

    agent: str
    """The end of the sentence "You are improving the instructions of"."""
    told: str
    """Whole sentences on what the agent is given besides those instructions."""


class Agent(ABC):
    """What works on a task. A class of your own needs only `run`.

    One agent serves many rollouts at once, so it must keep no state of any of them.
    """

    needs_sandbox: ClassVar[bool] = True
    """Whether a machine is started for it. If not, `run` gets a sandbox that only holds files."""
    finds_files: ClassVar[bool] = True
    """Whether it comes upon a file that is added to a folder of its instructions."""
    gets_whole_row: ClassVar[bool] = False
    """Whether it reads a task's `inputs`, and so every column of a table but the key's."""
    metered: ClassVar[bool | None] = None
    """Whether all that it pays for goes through `session`. None: its runs are watched to find out.

    If not, its cost is unknown, and a cap on the cost is refused.
    """

    sends_examples: ClassVar[bool] = False
    """Whether it sends a prompt's example lines as turns of the chat, as a search writes them."""

    @abstractmethod
    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        """Work in `sandbox`, which holds the task's files, and call models through `session`."""

    def filled(self, arm: Arm, task: Task) -> Arm:
        """The arm that `run` gets: with the task's cells in place of the prompts' placeholders."""
        prompts = {name: arm.template.filled(text, task.cell) for name, text in arm.prompts.items()}
        return replace(arm, prompts=prompts)

    def run_stage(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        """Like `run`, for one of a task's stages, which all share the sandbox and the session."""
        return self.run(task, arm, sandbox, session)

    def describe(self) -> dict[str, Any]:
        """All that can change a result. `"mode": "mock"` marks an agent with no real model."""
        return {"agent": reference_to(type(self))}

    def introduce(self) -> Introduction:
        if not self.needs_sandbox:
            return Introduction(
                "a model that answers each task in one reply, with no tools",
                "The model is told nothing but these instructions and the task.",
            )
        return Introduction(
            "an agent that solves tasks on a computer with no network",
            "The submission rules and the format of actions are given to the agent separately.",
        )

    @property
    def resumes_by(self) -> Literal["replay", "continuing", "restart"]:
        """How a stopped rollout goes on. In each case `run` is called again.

        `replay`: the calls that it made before, of the model and the sandbox, give what they gave.
        `continuing`: the sandbox has its files back, and the agent finds its conversation there.
        `restart`: the sandbox is new, and only the model's replies are kept.
        """
        return "replay"

    def delivery_of(self, path: str) -> Delivery:
        """What its prompt must give of a file or folder of instructions, for it to follow them."""
        return "text"

    def hides(self, skill: str) -> bool:
        """Whether it keeps a skill with this SKILL.md from its model, if it loads skills itself."""
        return False

    def check(self, task: Task) -> None:  # noqa: B027 - most agents can try any task
        """Raises InputError, before anything is spent, if it cannot do such a task."""

    def models(self, arm: Arm) -> Sequence[ModelSpec]:
        """The models to check before anything is spent."""
        return [arm.model]

    def cost_limit(self, arm: Arm) -> float | None:
        """The cost at which one rollout is ended, if there is one."""
        return arm.rollout_cost_limit or None

    def on_its_own_goal(self) -> "Agent | None":
        """The agent as it works with no task, or None if it has no goal of its own."""
        return None

    def prepare(self, arm: Arm, session: Session) -> AbstractContextManager[dict[str, Any]]:
        """Sets up what must outlive the sandbox, and gives the changes to its SandboxSpec."""
        return nullcontext({"env": arm.env})
