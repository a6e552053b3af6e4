"""What of the host a task may have: a network, and variables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from puzzletune.errors import InputError
from puzzletune.tasks.settings import SelectionSettings
from puzzletune.text.secrets import with_names_for_values

_FROM_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")


@dataclass(frozen=True)
class Permissions:
    network: bool = False
    variables: frozenset[str] = frozenset()
    pause_background: bool = True

    @classmethod
    def of(cls, settings: SelectionSettings) -> "Permissions":
        return cls(settings.allow_network, frozenset(settings.allow_env), settings.pause_background)

    def resolve(self, env: Mapping[str, str], task: str) -> dict[str, str]:
        """Fills in `${NAME}` and `${NAME:-default}`. What is not allowed counts as unset."""
        resolved = dict(env)
        for key, value in env.items():
            if match := _FROM_HOST.fullmatch(value):
                name, default = match.groups()
                found = self.value_of(name, task, required=default is None)
                resolved[key] = default if found is None else found
        return resolved

    def value_of(self, name: str, task: str, *, required: bool) -> str | None:
        if name in self.variables and name in os.environ:
            return os.environ[name]
        if not required:
            return None
        if name in self.variables:
            raise InputError(f"{task} needs the variable {name}, which is not set. Set it.")
        raise InputError(
            f"{task} needs your variable {name}. If you trust it with that, pass "
            f"--allow-env {name}."
        )

    @property
    def secrets(self) -> dict[str, str]:
        """The allowed variables that are long enough to be a key."""
        return {name: value for name in self.variables if len(value := os.getenv(name, "")) >= 8}

    def hide_values(self, text: str) -> str:
        """The text with names for the allowed variables' values, since it is stored and shown."""
        return with_names_for_values(text, self.secrets)
