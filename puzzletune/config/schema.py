"""All settings, gathered from the packages that declare them. Users write them as flat keys."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, get_type_hints

from pydantic import create_model

from puzzletune.agents.settings import AgentSettings
from puzzletune.config.search import SearchSettings, SplitSettings
from puzzletune.core.job_settings import GradingSettings, JobSettings
from puzzletune.core.settings import Names, Strict, setting, validated
from puzzletune.models.settings import JudgeSettings, ModelSettings, ReflectionSettings
from puzzletune.sandbox.settings import SandboxSettings
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.text.secrets import without_url_secrets


class ArmSettings(AgentSettings, ModelSettings):
    """The arm: a model, an agent and a prompt. An entry of `arms` may override any of these."""


class ConditionSettings(Strict):
    """Several arms."""

    arms: list[dict[str, Any]] = setting(
        [], "Each has a name and its own settings: [{name: terse, prompt: terse.md}, ...]."
    )
    condition: Names = setting(
        [],
        "An arm to run: one of `arms`, baseline, journaling or a YAML file; repeat for more.",
        flag="NAME",
    )


@dataclass(frozen=True)
class Settings:
    """All settings, in groups. A command hands each part of the product only what it uses."""

    selection: SelectionSettings
    arm: ArmSettings
    conditions: ConditionSettings
    job: JobSettings
    sandboxes: SandboxSettings
    grading: GradingSettings
    search: SearchSettings
    split: SplitSettings
    reflection: ReflectionSettings
    judging: JudgeSettings
    given: frozenset[str] = frozenset()
    """The keys that the user set, in a flag or a config."""

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str | None) -> "Settings":
        """Parses flat keys. One message names every bad key of the file `source`, or bad flag."""
        return cls._grouped(dict(validated(FlatSettings, values, source)))

    @classmethod
    def _grouped(cls, values: Mapping[str, Any]) -> "Settings":
        groups: dict[str, Any] = {
            name: group.model_construct(**{key: values[key] for key in group.model_fields})
            for name, group in GROUPS.items()
        }
        return cls(**groups)

    def flat(self) -> dict[str, Any]:
        return {key: value for name in GROUPS for key, value in getattr(self, name)}

    def replace(self, **changes: Any) -> "Settings":
        """A copy with other values, already of the right types, for some flat keys."""
        return replace(self._grouped(self.flat() | changes), given=self.given)

    def for_storage(self) -> dict[str, Any]:
        """The settings as flat JSON, without the values that may hold a secret."""
        flat = FlatSettings.model_construct(**self.flat())
        values = flat.model_dump(mode="json", exclude={"env", "arms", "condition"})
        return {
            key: without_url_secrets(value) if key.endswith("api_base") and value else value
            for key, value in values.items()
        }


GROUPS: dict[str, type[Strict]] = {
    name: group for name, group in get_type_hints(Settings).items() if name != "given"
}
FlatSettings: type[Strict] = create_model("FlatSettings", __base__=tuple(GROUPS.values())[::-1])
