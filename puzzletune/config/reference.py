"""The texts of `configs/default.yaml` and `config/keywords.py`, from the declared settings."""

import json
from collections.abc import Callable
from pathlib import Path
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo

from puzzletune.config.schema import GROUPS
from puzzletune.files.bundled import bundled

_HEADER = """\
# Every setting, with its default. A file given by --config overrides this one, and a flag
# overrides both. Relative paths start at the file that names them.
# `make reference` writes this file from the code.
"""
_KEYWORDS_HEADER = '''\
"""The keywords of the Python API. `make reference` writes this file from the settings."""

from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, TypedDict

from puzzletune.core.arm import Agent
from puzzletune.core.task import Task


class Keywords(TypedDict, total=False):
    """A keyword that is None counts as not given."""

'''
_NAMES = "Path | str | Iterable[str | Task]"
_TAKEN_AS = {
    "puzzles": "Path | str | Iterable[Any]",
    "columns": "str | Mapping[str, str | None]",
    "reflection_model": "str | Callable[..., Any]",
    **dict.fromkeys(("tasks_from", "train", "test"), _NAMES),
}
"""The keywords that take more than the type in which they are kept."""


def keywords_module() -> str:
    lines = [
        f"    {key}: {_TAKEN_AS.get(key) or _type_text(field.annotation)} | None\n"
        for group in GROUPS.values()
        for key, field in group.model_fields.items()
    ]
    levels = [f"    {level}: bool | None\n" for level in ("easy", "medium", "hard")]
    return "".join([_KEYWORDS_HEADER, *lines, *levels])


def _type_text(kind: Any) -> str:
    """The values that a caller may pass, without None."""
    origin, parts = get_origin(kind) or kind, get_args(kind)
    if origin is Annotated:
        return _type_text(parts[0])
    if origin in (Union, UnionType):
        texts = (_type_text(part).split(" | ") for part in parts if part is not NoneType)
        return " | ".join(dict.fromkeys(name for text in texts for name in text))
    if origin is Literal:
        return f"Literal[{', '.join(map(json.dumps, parts))}]"
    if origin is list:
        return "str | Iterable[str]" if parts == (str,) else f"Iterable[{_type_text(parts[0])}]"
    if origin is dict:
        return f"Mapping[str, {_type_text(parts[1])}]"
    if issubclass(origin, BaseModel):
        return "Mapping[str, Any]"
    return {Path: "Path | str", Callable: "Callable[..., Any]"}.get(origin, origin.__name__)


def default_config() -> str:
    lines = [_HEADER]
    for group in GROUPS.values():
        lines.append(f"# --- {group.__doc__} ---\n")
        for key, field in group.model_fields.items():
            lines += [f"# {field.description}", f"{key}: {default_text(field)}"]
        lines.append("")
    return "\n".join(lines)


def default_text(field: FieldInfo) -> str:
    """A setting's default, as a user would type it."""
    default = field.default
    if isinstance(default, Path):
        return default.relative_to(bundled("configs")).as_posix()
    if isinstance(default, float):
        return f"{default:g}"
    return default if isinstance(default, str) else json.dumps(default)
