"""Loads the settings: flags override a config file, which overrides `configs/default.yaml`."""

import re
from collections.abc import Mapping
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from puzzletune.config.schema import ArmSettings, FlatSettings, Settings
from puzzletune.config.templates import with_template_columns
from puzzletune.core.settings import validated
from puzzletune.errors import InputError
from puzzletune.files.bundled import bundled, find_config
from puzzletune.files.yaml_files import read_yaml
from puzzletune.plugins import is_plugin
from puzzletune.tasks.layout import default_prompt
from puzzletune.tasks.settings import JUDGE
from puzzletune.text.console import warn
from puzzletune.text.wording import plain_key, suggestion

_PATH_KEYS = {
    key
    for key, field in FlatSettings.model_fields.items()
    if Path in (field.annotation, *get_args(field.annotation)[:1])
}
_LEVELS = ("easy", "medium", "hard")
SHORT_NAMES = {"from": "from_result"}
"""What users write for a key whose short name is a keyword of Python."""
_YAML = (".yaml", ".yml")


def load_settings(
    config: Path | str | Mapping[str, Any] | None = None,
    earlier: Mapping[str, Any] | None = None,
    **overrides: Any,
) -> Settings:
    """Loads the settings. `earlier` replaces defaults, and an override of None is not given."""
    defaults, own = _defaults() | dict(earlier or {}), {}
    if isinstance(config, Mapping):
        own = dict(config)
    elif config:
        path = find_config(Path(config))
        if not path.exists():
            shipped = sorted(file.stem for file in bundled("configs").glob("*.yaml"))
            raise InputError(
                f"There is no config {path}.{suggestion(str(path), shipped)} "
                f"Name a YAML file, or one of: {', '.join(shipped)}."
            )
        own = _read_config(path)
        Settings.parse(defaults | own, str(path))
    given = {key: value for key, value in overrides.items() if value is not None}
    levels = [level for level in _LEVELS if given.pop(level, False)]
    settings = Settings.parse(defaults | own | given, None)
    selection = settings.selection

    implied: dict[str, Any] = {"arms": _under_flags(_arms(settings), given), "condition": []}
    if levels:
        implied["difficulty"] = levels + (selection.difficulty if "difficulty" in given else [])
    if selection.smoke and "runs" not in given:
        implied["runs"] = 1
    if not selection.puzzles and _bundled_conditions().keys() & set(
        map(str.lower, settings.conditions.condition)
    ):
        implied["puzzles"] = bundled("configs") / "repositories"
    root = implied.get("puzzles", selection.puzzles and selection.root)
    if "prompt" not in own | given and root:
        table = bundled("configs") / "prompts" / "table.md"
        if prompt := table if selection.is_table else default_prompt(root):
            implied["prompt"] = prompt
    if selection.is_judged:  # The model is part of the scorer's name, so that a change is noticed.
        named = str(selection.scorer).partition(":")[2]
        if not (judge := settings.judging.judge_model or named or settings.arm.model):
            raise InputError("--scorer judge needs a model. Pass --judge-model.")
        implied |= {"scorer": f"{JUDGE}:{judge}", "judge_model": judge}
    return with_template_columns(replace(settings, given=frozenset(own | given)).replace(**implied))


@cache
def _defaults() -> dict[str, Any]:
    return _read_config(bundled("configs") / "default.yaml")


def _arms(settings: Settings) -> list[dict[str, Any]]:
    """The arms to run. A condition is an arm of the config, a bundled one, or a YAML file."""
    listed = {str(arm.get("name")).lower(): arm for arm in settings.conditions.arms}
    shipped = _bundled_conditions()
    arms = []
    for name in dict.fromkeys(settings.conditions.condition):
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
        validated(ArmSettings, dict(settings.arm) | arm, str(path))
        arms.append({"name": label, **arm})
    return arms or settings.conditions.arms


def _bundled_conditions() -> dict[str, Path]:
    return {path.stem: path for path in sorted(bundled("configs").glob("conditions/*.yaml"))}


def _under_flags(arms: list[dict[str, Any]], given: Mapping[str, Any]) -> list[dict[str, Any]]:
    flagged = given.keys() & ArmSettings.model_fields.keys()
    for key in sorted(flagged):
        if any(arm.get(key) != arms[0].get(key) for arm in arms):
            warn(f"--{key.replace('_', '-')} applies to every arm, so they no longer differ in it.")
    return [{key: value for key, value in arm.items() if key not in flagged} for arm in arms]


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
    """A config's values with plain keys, and with relative paths starting at `folder`."""

    def anchor(value: object) -> object:
        return folder / Path(value).expanduser() if isinstance(value, str) else value

    result = {
        SHORT_NAMES.get(plain_key(key), plain_key(key)): value for key, value in values.items()
    }
    paths = _PATH_KEYS & result.keys()
    if "puzzles" in paths and not (folder / (name := str(result["puzzles"]))).exists():
        paths -= {"puzzles"} if is_plugin("tasks", name) else set()
    result |= {key: anchor(result[key]) for key in paths}
    for key in ("scorer", "program"):
        if ".py:" in str(result.get(key)).lower():
            result[key] = str(anchor(result[key]))
    if isinstance(result.get("files"), dict):
        result["files"] = {inside: anchor(source) for inside, source in result["files"].items()}
    return result
