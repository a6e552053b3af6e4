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
from run_eval.errors import InputError
from run_eval.files import read_bytes, read_text
from run_eval.models.spec import ModelSpec
from run_eval.settings import ArmSettings, Settings, find_config, validated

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
    shared = {key: getattr(settings, key) for key in ArmSettings.model_fields}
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
        model=ModelSpec.for_agent(settings),
        prompts={PROMPT: read_prompt(settings.prompt)},
        actions=settings.actions,
        timeout=settings.timeout,
        command_timeout=settings.command_timeout,
        step_limit=settings.step_limit,
        rollout_cost_limit=settings.rollout_cost_limit,
        env=settings.env,
        files=_seeded_files(settings.files),
    )


def read_prompt(path: Path) -> str:
    prompt = clean_prompt(read_text(find_config(path), 1 << 20))
    if not prompt:
        raise InputError(f"The prompt {path} is empty. Write at least a sentence in it.")
    return prompt


def clean_prompt(text: str) -> str:
    """As DSPy would hand it back, so that a prompt is the same before and after a search."""
    return inspect.cleandoc(text.strip())


def _seeded_files(sources: Mapping[str, Path]) -> dict[str, bytes]:
    files = {}
    for inside, source in sources.items():
        target = PurePosixPath(inside)
        if target.is_absolute() or ".." in target.parts:
            raise InputError(f"`files`: {inside} must be a relative path inside the workspace.")
        for file in sorted(source.rglob("*")) if source.is_dir() else [source]:
            if not file.is_dir():
                files[str(target / file.relative_to(source))] = read_bytes(file)
    return files
