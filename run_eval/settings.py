"""Settings: flags over a config file over `configs/default.yaml`, which explains each key."""

import difflib
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from run_eval.console import warn
from run_eval.errors import InputError
from run_eval.files import bundled, plain_key, read_yaml
from run_eval.tasks.layout import holds_checked_tasks, holds_repositories

_Lower = BeforeValidator(lambda value: value.strip().lower() if isinstance(value, str) else value)
_Listed = BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)
_Dollars = BeforeValidator(lambda value: value.strip("$ ") if isinstance(value, str) else value)
Positive = Annotated[float, Field(gt=0, le=1e7)]
Count = Annotated[int, Field(ge=1, le=1_000_000)]
Money = Annotated[float, Field(ge=0), _Dollars]
Url = Annotated[str, Field(pattern=r"^https?://")]
Choices = Annotated[list[Annotated[int | float, Field(ge=0)]], Field(min_length=1)]
Names = Annotated[list[str], _Listed]

_PATH_KEYS = {
    "puzzles",
    "tasks_from",
    "prompt",
    "train",
    "test",
    "agent_path",
    "jarvis_checkout",
    "loop",
}
_LEVELS = ("easy", "medium", "hard")
_YAML = (".yaml", ".yml")

Parsed = TypeVar("Parsed", bound=BaseModel)


class Strict(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, coerce_numbers_to_str=True, allow_inf_nan=False
    )


class Prices(Strict):
    """Dollars per million tokens."""

    input: Money
    output: Money


class ArmSettings(Strict):
    """The keys that may differ between the arms of one job."""

    model: str | None
    api_base: Url | None
    api_key_env: str | None
    temperature: Annotated[float, Field(ge=0)] | None
    max_tokens: Count | None
    model_options: dict[str, Any]
    prices: Prices | None
    vision: bool | None
    prompt: Path
    actions: Annotated[Literal["auto", "tools", "text", "python"], _Lower]
    timeout: Positive
    command_timeout: Positive
    step_limit: Annotated[int, Field(ge=0)]
    rollout_cost_limit: Money | None
    env: dict[str, str]
    files: dict[str, Path]
    agent: Annotated[Literal["mini-swe-agent", "claude-code", "command"], _Lower]
    agent_command: str | None
    agent_path: Path | None
    journal: str | None
    jarvis: bool
    jarvis_checkout: Path | None


class Settings(ArmSettings):
    puzzles: Path | None
    task: Names
    tasks_from: Path | None
    family: Names
    difficulty: Names
    images: bool | None
    include_unsuitable: bool
    sample: Count | None
    smoke: bool
    seed: int

    arms: list[dict[str, Any]]
    condition: Names
    runs: Annotated[int, Field(ge=1, le=10_000)]
    parallel: Annotated[int, Field(ge=1, le=1024)]
    max_cost: Money | None
    ray: str | None
    request_timeout: Positive
    retries: Annotated[int, Field(ge=0, le=100)]

    sandbox: Annotated[Literal["auto", "docker", "namespace"], _Lower]
    image: str | None
    cpus: Positive
    memory_mb: Annotated[int, Field(ge=64)]
    pids: Annotated[int, Field(ge=8)]
    disk_mb: Count

    grading_image: str
    grading_network: bool
    grading_timeout: Positive
    test_timeout: Positive

    strategy: Annotated[Literal["racing", "stock", "optuna"], _Lower]
    max_rollouts: Count
    test_runs: Annotated[int, Field(ge=1, le=10_000)]
    test_fraction: Annotated[float, Field(ge=0, lt=1)]
    train: Path | None
    test: Path | None
    split_by_family: bool
    reflection_model: str | None
    reflection_api_base: Url | None
    reflection_api_key_env: str | None
    reflection_prices: Prices | None
    reflection_style: Annotated[Literal["auto", "rewrite", "rule"], _Lower]
    max_prompt_chars: Count
    loop: Path | None
    tune: dict[Literal["temperature", "step_limit"], Choices]

    judge: bool
    judge_model: str | None
    judge_api_base: Url | None
    judge_api_key_env: str | None
    judge_prices: Prices | None

    def shared_by_arms(self) -> dict[str, Any]:
        return {key: getattr(self, key) for key in ArmSettings.model_fields}

    def for_storage(self) -> dict[str, Any]:
        """Without the values that may hold a secret."""
        values = self.model_dump(mode="json", exclude={"env", "arms", "condition"})
        return {
            key: re.sub(r"(?<=://)[^/]*@|\?.*", "", value)
            if key.endswith("api_base") and value
            else value
            for key, value in values.items()
        }


def load_settings(
    config: Path | str | None = None, earlier: Mapping[str, Any] | None = None, **overrides: Any
) -> Settings:
    """`earlier` takes the place of defaults. An override of None is one that was not given."""
    defaults, own = _read_config(bundled("configs") / "default.yaml") | dict(earlier or {}), {}
    if config:
        path = find_config(Path(config))
        if not path.exists():
            shipped = sorted(file.stem for file in bundled("configs").glob("*.yaml"))
            raise InputError(
                f"There is no config {path}.{suggestion(str(path), shipped)} "
                f"Name a YAML file, or one of: {', '.join(shipped)}."
            )
        own = _read_config(path)
        validated(Settings, defaults | own, str(path))
    given = {key: value for key, value in overrides.items() if value is not None}
    levels = [level for level in _LEVELS if given.pop(level, False)]
    settings = validated(Settings, defaults | own | given, None)

    implied: dict[str, Any] = {"arms": _under_flags(_arms(settings), given), "condition": []}
    if levels:
        implied["difficulty"] = levels + (settings.difficulty if "difficulty" in given else [])
    if settings.smoke and "runs" not in given:
        implied["runs"] = 1
    if not settings.puzzles and _bundled_conditions().keys() & set(
        map(str.lower, settings.condition)
    ):
        implied["puzzles"] = bundled("configs") / "repositories"
    root = implied.get("puzzles", settings.puzzles)
    if "prompt" not in own | given and root:
        if holds_repositories(root):
            implied["prompt"] = bundled("configs") / "prompts" / "repository.md"
        elif holds_checked_tasks(root):
            implied["prompt"] = bundled("configs") / "prompts" / "task.md"
    return settings.model_copy(update=implied)


def _arms(settings: Settings) -> list[dict[str, Any]]:
    """A condition is an arm of the config, a bundled one, or a YAML file."""
    listed = {str(arm.get("name")).lower(): arm for arm in settings.arms}
    shipped = _bundled_conditions()
    arms = []
    for name in dict.fromkeys(settings.condition):
        if name.lower() in listed:
            arms.append(listed[name.lower()])
            continue
        path = shipped.get(name.lower(), Path(name))
        if not path.is_file():
            raise InputError(
                f"There is no condition `{name}`.{suggestion(name, listed | shipped)} "
                f"Name a YAML file, or one of: {', '.join(listed | shipped)}."
            )
        arm = anchored(read_yaml(path), path.parent)
        label = arm.pop("name", None) or re.sub(r"[^\w.+-]+", "-", path.stem)
        validated(ArmSettings, settings.shared_by_arms() | arm, str(path))
        arms.append({"name": label, **arm})
    return arms or settings.arms


def _bundled_conditions() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("configs").glob("conditions/*.yaml"))}


def _under_flags(arms: list[dict[str, Any]], given: Mapping[str, Any]) -> list[dict[str, Any]]:
    flagged = given.keys() & ArmSettings.model_fields.keys()
    for key in sorted(flagged):
        if any(arm.get(key) != arms[0].get(key) for arm in arms):
            warn(f"--{key.replace('_', '-')} applies to every arm, so they no longer differ in it.")
    return [{key: value for key, value in arm.items() if key not in flagged} for arm in arms]


def find_config(path: Path) -> Path:
    """`demo`, `demo.yaml` and `configs/demo.yaml` name the bundled file, unless you have one."""
    inside = bundled("configs") / str(path).removeprefix("configs/")
    choices = (path, inside, inside.with_name(f"{inside.name}.yaml"))
    return next((choice for choice in choices if choice.is_file()), path)


def _read_config(path: Path) -> dict[str, Any]:
    values = anchored(read_yaml(path), path.parent)
    if isinstance(values.get("arms"), list):
        values["arms"] = [
            anchored(arm, path.parent) if isinstance(arm, dict) else arm for arm in values["arms"]
        ]
    if names := values.get("condition"):
        values["condition"] = [
            str(path.parent / name) if str(name).lower().endswith(_YAML) else name
            for name in (names if isinstance(names, list) else [names])
        ]
    return values


def anchored(values: Mapping[str, Any], folder: Path) -> dict[str, Any]:
    """With plain keys, and relative paths starting at `folder`."""

    def anchor(value: object) -> object:
        return folder / Path(value).expanduser() if isinstance(value, str) else value

    result = {plain_key(key): value for key, value in values.items()}
    result |= {key: anchor(result[key]) for key in _PATH_KEYS & result.keys()}
    if isinstance(result.get("files"), dict):
        result["files"] = {inside: anchor(source) for inside, source in result["files"].items()}
    return result


def validated(kind: type[Parsed], values: Mapping[str, Any], source: str | None) -> Parsed:
    """Validate, naming every bad key of the file `source` (or every bad flag) in one message."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = []
        for problem in error.errors():
            key = ".".join(map(str, problem["loc"]))
            if problem["type"] == "extra_forbidden":
                problems.append(f"unknown key `{key}`.{suggestion(key, kind.model_fields)}")
            elif problem["type"] == "missing":
                problems.append(f"`{key}` is missing. Add it.")
            else:
                name = f"`{key}`" if source else f"--{key.replace('_', '-')}"
                problems.append(f"{name} is {problem['input']!r:.80}. {problem['msg']}.")
        prefix = f"{source}: " if source else ""
        raise InputError("\n".join(prefix + problem for problem in problems)) from None


def suggestion(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f" Did you mean `{close[0]}`?" if close else ""
