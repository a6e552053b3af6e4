"""Finds the model and the sampling that a function's objects and variables name.

A function's version leaves mutable values out, since it may count or cache in them. These few
settings change its results, so a resume has to notice them wherever they are kept.
"""

import inspect
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import partial
from typing import Any

_SETTING = re.compile(
    r"(?i)_?((\w+_)?model(_name|_id)?|temperature|top_[pk]|max_(\w+_)?tokens|reasoning_effort)"
)
_OF_A_PAST_CALL = re.compile(r"(?i)_?(last|latest|prev|current)")
_DEPTH = 4
_MOST_PARTS = 200


def model_settings(function: Any) -> str:
    """The settings that a function names, such as `model=gpt-5, temperature=0`."""
    found = _settings_in(function, getattr(function, "__module__", None), _DEPTH)
    return ", ".join(sorted(set(found)))


def _settings_in(holder: Any, home: str | None, depth: int) -> Iterator[str]:
    parts = _parts(holder, home)
    is_a_call = depth < _DEPTH and ("usage" in parts or "messages" in parts)
    if is_a_call or len(parts) > _MOST_PARTS:  # A log or a cache grows as the program runs.
        return
    for name, value in parts.items():
        if not (isinstance(name, str) and name.isidentifier()) or _OF_A_PAST_CALL.match(name):
            continue
        if isinstance(value, str | int | float):
            yield from [f"{name}={value}"] if _SETTING.fullmatch(name) else []
        elif depth > 1:
            yield from _settings_in(value, home, depth - 1)


def _parts(holder: Any, home: str | None) -> Mapping[Any, Any]:
    """The values that an object holds, by name. Functions count only in the module `home`."""
    if isinstance(holder, dict):
        return holder
    if isinstance(holder, partial):
        return {
            **{f"_{n}": x for n, x in enumerate((holder.func, *holder.args))},
            **holder.keywords,
        }
    if inspect.ismethod(holder):
        return {"self": holder.__self__}
    if inspect.isfunction(holder):
        with suppress(ValueError):  # A variable of its closure has no value yet.
            used = inspect.getclosurevars(holder)
            return {**used.globals, **used.nonlocals} if holder.__module__ == home else {}
    if inspect.ismodule(holder) or inspect.isclass(holder):
        return {}
    return dict(getattr(holder, "__dict__", {}))
