"""An arm is one way to try a task: an agent, a model, a prompt and seeded files."""

import hashlib
import inspect
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from run_eval.agents.base import Agent, MiniAgent
from run_eval.agents.jarvis import jarvis_files
from run_eval.errors import InputError
from run_eval.files import read_text
from run_eval.models.spec import ModelSpec
from run_eval.settings import ArmSettings, Settings, find_config, validated
from run_eval.workspace import read_tree

PROMPT = "prompt"
"""The name of the task prompt among an arm's prompts."""

Prompts = Mapping[str, str]


@dataclass(frozen=True)
class Arm:
    """Holds its files' content and no host path, so that it can be tried anywhere."""

    name: str
    model: ModelSpec
    prompts: Prompts
    """The texts that a search may change, by name."""
    actions: str
    timeout: float
    command_timeout: float
    step_limit: int
    rollout_cost_limit: float | None
    env: Mapping[str, str] = field(default_factory=dict)
    files: Mapping[str, bytes] = field(default_factory=dict)
    agent: Agent = field(default_factory=MiniAgent)
    journal: str | None = None
    """Where in the workspace the prompt asks for a journal."""

    def describe(self) -> dict[str, Any]:
        """All that can change a rollout's result. Rollouts are reused only while it is equal."""
        return {
            **self.model.describe(),
            **self.agent.describe(),
            "prompts": dict(self.prompts),
            "actions": self.actions,
            "timeout": self.timeout,
            "command_timeout": self.command_timeout,
            "step_limit": self.step_limit,
            "rollout_cost_limit": self.rollout_cost_limit,
            "env": {name: digest(value) for name, value in self.env.items()},
            "files": {path: digest(content) for path, content in self.files.items()},
        }


def digest(content: bytes | str | Mapping[str, Any]) -> str:
    if isinstance(content, Mapping):
        content = json.dumps(content, sort_keys=True)
    if isinstance(content, str):
        content = content.encode(errors="replace")
    return hashlib.sha256(content).hexdigest()[:12]


def load_arms(settings: Settings) -> list[Arm]:
    """The arms that the config lists, or the one that its top-level keys describe."""
    shared = settings.shared_by_arms()
    arms: list[Arm] = []
    for number, entry in enumerate(settings.arms or [{"name": "baseline"}], 1):
        own = dict(entry)
        name = str(own.pop("name", ""))
        if not re.fullmatch(r"\w[\w.+-]{0,80}", name):
            raise InputError(f"Arm {number} needs a `name` of letters, digits, - and _.")
        if name.lower() in (arm.name.lower() for arm in arms):
            raise InputError(f"Two arms are named `{name}`. Rename one.")
        arms.append(make_arm(name, validated(ArmSettings, shared | own, f"Arm `{name}`")))
    return arms


def make_arm(name: str, settings: ArmSettings) -> Arm:
    return Arm(
        name=name,
        model=model_of(settings),
        prompts={PROMPT: read_prompt(settings.prompt)},
        actions=settings.actions,
        timeout=settings.timeout,
        command_timeout=settings.command_timeout,
        step_limit=settings.step_limit,
        rollout_cost_limit=settings.rollout_cost_limit,
        env=settings.env,
        files=(jarvis_files(settings.jarvis_checkout) if settings.jarvis else {})
        | _seeded_files(settings.files),
        agent=_agent(settings),
        journal=settings.journal and str(_inside("journal", settings.journal)),
    )


def model_of(settings: ArmSettings) -> ModelSpec:
    model = ModelSpec.for_agent(settings)
    if settings.agent == "claude-code" and "/" not in model.name:
        return model.model_copy(update={"name": f"anthropic/{model.name}"})
    return model


def _agent(settings: ArmSettings) -> Agent:
    if settings.agent == "mini-swe-agent":
        return MiniAgent()
    from run_eval.agents.claude_code import ClaudeCode
    from run_eval.agents.command import CommandAgent

    return (ClaudeCode if settings.agent == "claude-code" else CommandAgent).of(settings)


def read_prompt(path: Path) -> str:
    prompt = clean_prompt(read_text(find_config(path), 1 << 20))
    if not prompt:
        raise InputError(f"The prompt {path} is empty. Write at least a sentence in it.")
    return prompt


def clean_prompt(text: str) -> str:
    """As DSPy would hand it back, so that a prompt is the same before and after a search."""
    return inspect.cleandoc(text.strip())


def _seeded_files(sources: Mapping[str, Path]) -> dict[str, bytes]:
    return {
        str(_inside("files", inside) / path): content
        for inside, source in sources.items()
        for path, content in read_tree(source).items()
    }


def _inside(key: str, path: str) -> PurePosixPath:
    target = PurePosixPath(path)
    if target.is_absolute() or ".." in target.parts:
        raise InputError(f"`{key}`: {path} must be a relative path inside the workspace.")
    return target
