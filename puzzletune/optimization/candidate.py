"""A candidate is what a search varies: the prompts, and sometimes the agent's settings."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Any

from puzzletune.core.arm import Arm
from puzzletune.core.records import Step
from puzzletune.errors import ProviderRefusal
from puzzletune.prompts.reading import Prompts
from puzzletune.store.rollout import Rollout
from puzzletune.text.digest import digest


@dataclass(frozen=True)
class Candidate:
    prompts: Prompts
    """The texts by name. With `--evolve` they are files, and the names are their paths."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    """Changes to `temperature` or `step_limit`."""

    @classmethod
    def named(cls, name: str, prompts: Prompts, tune: Mapping[Any, Sequence[Any]]) -> "Candidate":
        """The one with this id. An arm does not say which of its settings were tuned."""
        choices = product(*([(), *([(key, value)] for value in tune[key])] for key in tune))
        tuned = (cls(prompts, dict(pair for part in each for pair in part)) for each in choices)
        return next((each for each in tuned if each.id == name), cls(prompts))

    @cached_property
    def id(self) -> str:
        return digest({"prompts": dict(self.prompts), "settings": dict(self.settings)})[:8]

    @property
    def text(self) -> str:
        if len(self.prompts) == 1:
            return next(iter(self.prompts.values()))
        return "\n\n".join(f"## {name}\n\n{text}" for name, text in self.prompts.items())

    @cached_property
    def lines(self) -> list[str]:
        return [line.strip() for line in self.text.splitlines() if line.strip()]

    @property
    def size(self) -> int:
        """The characters of all its texts."""
        return sum(map(len, self.prompts.values()))

    def as_arm(self, baseline: Arm, name: str | None = None) -> Arm:
        temperature = self.settings.get("temperature", baseline.model.temperature)
        return replace(
            baseline.with_texts(self.prompts),
            name=name or self.id,
            model=baseline.model.model_copy(update={"temperature": temperature}),
            step_limit=self.settings.get("step_limit", baseline.step_limit),
        )


@dataclass(frozen=True)
class TracedRollout:
    """A rollout of a candidate. Its steps are read only when someone looks at them."""

    rollout: Rollout
    steps: Callable[[], Sequence[Step]]

    digest: str | None = None
    """What reflection was told of it, if that is on record."""

    @property
    def unscored(self) -> bool:
        return self.rollout.correct is None

    @property
    def refused(self) -> bool:
        return self.rollout.status == ProviderRefusal.status

    @property
    def credit(self) -> float:
        rollout = self.rollout
        return (rollout.score or 0.0) if rollout.credit is None else rollout.credit
