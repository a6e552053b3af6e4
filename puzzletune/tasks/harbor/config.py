"""`task.toml`. As in Harbor, a key that is not known is ignored."""

import re
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from puzzletune.core.settings import Lower, Positive, validated
from puzzletune.errors import InputError
from puzzletune.files.disk import read_text

Seconds = Annotated[float, Field(ge=0, le=1e7)]
NetworkMode = Annotated[Literal["public", "no-network", "allowlist"], Lower]
Variables = dict[Annotated[str, Field(pattern=r"^[^=\x00]+$")], str]
MAIN = "main"
"""In a Compose file, the service that the agent works in."""
_MB = {"G": 1024, "M": 1, "K": 1 / 1024}


def _megabytes(size: Any) -> Any:
    if match := re.fullmatch(r"(\d+(?:\.\d+)?) *([GMK])I?B?", str(size).strip().upper()):
        return int(float(match[1]) * _MB[match[2]])
    return size


Megabytes = Annotated[int, Field(ge=16, le=1 << 30), BeforeValidator(_megabytes)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False)


class Healthcheck(Section):
    command: str
    interval_sec: Seconds = 5
    timeout_sec: Positive = 30
    start_period_sec: Seconds = 0
    start_interval_sec: Seconds = 5
    retries: int = 3


class EnvironmentSection(Section):
    docker_image: str | None = None
    build_timeout_sec: Positive = 600
    network_mode: NetworkMode | None = None
    allow_internet: bool | None = None
    cpus: Positive | None = None
    memory_mb: Megabytes | None = None
    memory: Megabytes | None = None
    workdir: Annotated[str, Field(pattern="^/")] | None = None
    env: Variables = {}
    skills_dir: str | None = None
    healthcheck: Healthcheck | None = None
    os: Annotated[str, Lower] = "linux"
    gpus: int | None = None
    tpu: Any = None
    mcp_servers: list[Any] = []

    @property
    def network(self) -> str | None:
        """The network mode; None if the task does not say, which Harbor takes for `public`."""
        older = {True: "public", False: "no-network", None: None}[self.allow_internet]
        return self.network_mode or older


class AgentSection(Section):
    timeout_sec: Positive | None = None
    user: str | None = None
    network_mode: NetworkMode | None = None


class Hook(Section):
    command: str
    service: str = MAIN
    timeout_sec: Positive = 60
    user: str | None = None


class VerifierSection(Section):
    timeout_sec: Positive = 600
    user: str | None = None
    network_mode: NetworkMode | None = None
    env: Variables = {}
    environment_mode: Annotated[Literal["shared", "separate"], Lower] | None = None
    environment: EnvironmentSection | None = None
    collect: list[Hook] = []

    @property
    def is_separate(self) -> bool:
        return self.environment_mode == "separate" or self.environment is not None


class SolutionSection(Section):
    env: Variables = {}


class Artifact(Section):
    source: str
    exclude: list[str] = []
    service: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: Any) -> Any:
        return {"source": value} if isinstance(value, str) else value


class StepSection(Section):
    name: Annotated[str, Field(pattern=r"^[^./\\\x00][^/\\\x00]*$")]
    agent: AgentSection = AgentSection()
    verifier: VerifierSection = VerifierSection()
    min_reward: float | dict[str, float] | None = None
    healthcheck: Healthcheck | None = None
    artifacts: list[Artifact] = []


class TaskConfig(Section):
    metadata: dict[str, Any] = {}
    environment: EnvironmentSection = EnvironmentSection()
    agent: AgentSection = AgentSection()
    verifier: VerifierSection = VerifierSection()
    solution: SolutionSection = SolutionSection()
    artifacts: list[Artifact] = []
    steps: list[StepSection] = []
    multi_step_reward_strategy: Annotated[Literal["mean", "final"], Lower] = "mean"

    def during(self, step: StepSection) -> "TaskConfig":
        """The config with a step's settings in force. Variables, hooks and artifacts add up."""
        own = {key: getattr(step.verifier, key) for key in step.verifier.model_fields_set}
        if step.verifier.environment_mode == "shared":
            own["environment"] = None
        own["env"] = self.verifier.env | step.verifier.env
        own["collect"] = [*self.verifier.collect, *step.verifier.collect]
        changes = {
            "agent": self.agent.model_copy(update=step.agent.model_dump(exclude_unset=True)),
            "verifier": self.verifier.model_copy(update=own),
            "artifacts": [*self.artifacts, *step.artifacts],
        }
        return self.model_copy(update=changes)

    @property
    def verifier_environment(self) -> EnvironmentSection:
        return self.verifier.environment or self.environment

    @property
    def agent_network(self) -> str | None:
        return self.agent.network_mode or self.environment.network

    @property
    def verifier_network(self) -> str | None:
        return self.verifier.network_mode or self.verifier_environment.network


def read_config(path: Path) -> TaskConfig:
    try:
        values = tomllib.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct it.") from None
    return validated(TaskConfig, values, str(path))
