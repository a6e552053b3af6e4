"""What of the host a task may have: a network, and variables."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass

from puzzletune.core.errors import InputError
from puzzletune.core.text import with_names_for_values
from puzzletune.tasks.settings import SelectionSettings

_FROM_HOST = re.compile(r"\$\{([^}:]+)(?::-(.*))?\}")
_DOWNLOAD = re.compile(
    r"\b(?:apt(?:-get)?|apk|dnf|yum|pip3?|npm|yarn|cargo|conda|gem|go|uv) (?:[\w=:.-]+ ){0,4}?"
    r"(?:install|add|update|sync|ci|get)\b|\b(?:uvx|npx|git clone)\b"
    r"|\b(?:curl|wget)\b.{0,200}?https?://(?!localhost|127\.)"
)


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
            if not (match := _FROM_HOST.fullmatch(value)):
                continue
            name, default = match.groups()
            if name in self.variables and name in os.environ:
                resolved[key] = os.environ[name]
            elif default is not None:
                resolved[key] = default
            elif name in self.variables:
                raise InputError(f"{task} needs the variable {name}, which is not set. Set it.")
            else:
                raise InputError(
                    f"{task} needs your variable {name}. If you trust it with that, pass "
                    f"--allow-env {name}."
                )
        return resolved

    @property
    def secrets(self) -> dict[str, str]:
        """The allowed variables that are long enough to be a key."""
        return {name: value for name in self.variables if len(value := os.getenv(name, "")) >= 8}

    def hide_values(self, text: str) -> str:
        """A verifier's output is stored, and shown to a model."""
        return with_names_for_values(text, self.secrets)


def first_download(script: str) -> str | None:
    """The first line of a shell script that looks as if it needs a network."""
    lines = (line.strip() for line in script.replace("\\\n", " ").splitlines())
    return next((x[:80] for x in lines if not x.startswith("#") and _DOWNLOAD.search(x)), None)
