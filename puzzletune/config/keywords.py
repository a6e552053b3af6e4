"""The keywords of the Python API. `make reference` writes this file from the settings."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

from puzzletune.core.arm import Agent
from puzzletune.core.task import Task


class Keywords(TypedDict, total=False):
    """A keyword that is None counts as not given."""

    puzzles: Path | str | Iterable[Any] | None
    columns: str | Mapping[str, str | None] | None
    scorer: str | Callable[..., Any] | None
    rubric: Path | str | None
    task: str | Iterable[str] | None
    tasks_from: Path | str | Iterable[str | Task] | None
    family: str | Iterable[str] | None
    difficulty: str | Iterable[str] | None
    images: bool | None
    include_unsuitable: bool | None
    sample: int | None
    smoke: bool | None
    seed: int | None
    allow_network: bool | None
    allow_env: str | Iterable[str] | None
    reward: str | None
    pause_background: bool | None
    model: str | None
    api_base: str | None
    api_key_env: str | None
    temperature: float | None
    max_tokens: int | None
    model_options: Mapping[str, Any] | None
    prices: Mapping[str, Any] | None
    vision: bool | None
    prompt: Path | str | None
    agent: str | Agent | None
    program: str | Callable[..., Any] | None
    texts: Mapping[str, str | Path] | None
    actions: Literal["auto", "tools", "text", "python"] | None
    timeout: float | None
    command_timeout: float | None
    step_limit: int | None
    rollout_cost_limit: float | None
    env: Mapping[str, str] | None
    files: Mapping[str, Path | str] | None
    instructions: str | Iterable[str] | None
    agent_command: str | None
    agent_path: Path | str | None
    journal: str | None
    jarvis: bool | None
    jarvis_checkout: Path | str | None
    arms: Iterable[Mapping[str, Any]] | None
    condition: str | Iterable[str] | None
    runs: int | None
    parallel: int | None
    max_cost: float | None
    request_timeout: float | None
    retries: int | None
    sandbox: str | None
    image: str | None
    ray: str | None
    cpus: float | None
    memory_mb: int | None
    pids: int | None
    disk_mb: int | None
    grading_image: str | None
    grading_network: bool | None
    grading_timeout: float | None
    test_timeout: float | None
    scorer_timeout: float | None
    strategy: Literal["gepa", "optuna", "stock"] | None
    max_rollouts: int | None
    from_result: Path | str | None
    traces: str | Iterable[str] | None
    evolve: str | Iterable[str] | None
    loop: Path | str | None
    reflection_style: Literal["auto", "rewrite", "rule"] | None
    max_prompt_chars: int | None
    examples: int | None
    tune: Mapping[str, Iterable[int | float]] | None
    test_runs: int | None
    test_fraction: float | None
    train: Path | str | Iterable[str | Task] | None
    test: Path | str | Iterable[str | Task] | None
    split_by_family: bool | None
    split_by_date: bool | None
    reflection_model: str | Callable[..., Any] | None
    reflection_api_base: str | None
    reflection_api_key_env: str | None
    reflection_prices: Mapping[str, Any] | None
    judge: bool | None
    judge_model: str | None
    judge_api_base: str | None
    judge_api_key_env: str | None
    judge_prices: Mapping[str, Any] | None
    easy: bool | None
    medium: bool | None
    hard: bool | None
