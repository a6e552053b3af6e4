"""Loads a user's own task, agent or sandbox class, by `module:Class` or by entry point."""

import os
import re
import sys
from collections.abc import Iterable
from importlib.metadata import EntryPoint, entry_points
from typing import Literal, TypeVar

from puzzletune.errors import InputError
from puzzletune.text.wording import suggestion

Kind = Literal["tasks", "agents", "sandboxes"]
Base = TypeVar("Base")

_REFERENCE = re.compile(r"[A-Za-z_][\w.]+:[A-Za-z_][\w.]*")


def is_reference(name: str) -> bool:
    """Whether it has the form `module:Class`."""
    return bool(_REFERENCE.fullmatch(name))


def reference_to(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def installed(kind: Kind) -> dict[str, EntryPoint]:
    """The entry points of the group `puzzletune.<kind>`, by name in lower case."""
    return {entry.name.lower(): entry for entry in entry_points(group=f"puzzletune.{kind}")}


def is_plugin(kind: Kind, name: str) -> bool:
    return is_reference(name) or name.lower() in installed(kind)


def plugin_name(value: object) -> object:
    """A setting that names a kind, in lower case unless it is `module:Class`."""
    if not isinstance(value, str):
        return value
    return value.strip() if is_reference(value.strip()) else value.strip().lower()


def load_plugin(
    kind: Kind, name: str, base: type[Base], flag: str, built_in: Iterable[str] = ()
) -> type[Base]:
    """Loads a plug-in's class. `flag` and `built_in` are for the message if there is none."""
    if not is_plugin(kind, name):
        known = [*built_in, *installed(kind)]
        raise InputError(
            f"{flag} is `{name}`.{suggestion(name, known)} "
            f"Choose one of {', '.join(known)}, or name a class of your own as module:Class."
        )
    entry = EntryPoint(name, name, kind) if is_reference(name) else installed(kind)[name.lower()]
    if is_reference(name) and (here := os.getcwd()) not in sys.path:
        sys.path.append(here)  # Last, so that a file of the user's cannot replace a library.
    try:
        loaded = entry.load()
    except Exception as error:  # Importing runs the user's code, which may raise anything.
        raise InputError(
            f"{flag} {name} cannot be loaded: {type(error).__name__}: {error}. "
            "Check the name, and that its module is installed or in the working folder."
        ) from None
    if not (isinstance(loaded, type) and issubclass(loaded, base)):
        raise InputError(f"{flag} {name} must be a subclass of puzzletune.{base.__name__}.")
    if missing := sorted(getattr(loaded, "__abstractmethods__", ())):
        raise InputError(f"{flag} {name} lacks the methods {', '.join(missing)}. Add them.")
    return loaded
