"""The text of `configs/default.yaml`, from the declared settings."""

import json
from pathlib import Path

from pydantic.fields import FieldInfo

from puzzletune.config.schema import GROUPS
from puzzletune.core.bundled import bundled

_HEADER = """\
# Every setting, with its default. A file given by --config overrides this one, and a flag
# overrides both. Relative paths start at the file that names them.
# `make reference` writes this file from the code.
"""


def default_config() -> str:
    lines = [_HEADER]
    for group in GROUPS.values():
        lines.append(f"# --- {group.__doc__} ---\n")
        for key, field in group.model_fields.items():
            lines += [f"# {field.description}", f"{key}: {default_text(field)}"]
        lines.append("")
    return "\n".join(lines)


def default_text(field: FieldInfo) -> str:
    """As a user would type it."""
    default = field.default
    if isinstance(default, Path):
        return default.relative_to(bundled("configs")).as_posix()
    if isinstance(default, float):
        return f"{default:g}"
    return default if isinstance(default, str) else json.dumps(default)
