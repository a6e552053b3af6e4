"""Reading the YAML files that users write."""

import re
from pathlib import Path
from typing import Any

import yaml

from puzzletune.core.errors import InputError
from puzzletune.core.files import read_text
from puzzletune.core.text import plain_key

LARGEST_YAML = 1 << 20
_YAML_DEPTH = 50
_YAML_NODES = 100_000


class _ConfigLoader(yaml.SafeLoader):
    """Leaves `010`, `12:30` and `2025-12-01` as text, for the key's own type to read."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> Any:
        if kind is yaml.ScalarNode and re.match(r"0\d|\d+[:-]\d", value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


def read_yaml(path: Path, *, as_typed: bool = False) -> dict[str, Any]:
    """A YAML mapping. With `as_typed`, every value stays the text that was typed."""
    return parse_yaml(read_text(path, LARGEST_YAML), path, as_typed=as_typed)


def parse_yaml(text: str, path: Path, *, as_typed: bool = False) -> dict[str, Any]:
    try:
        _check_shape(path, yaml.compose(text, yaml.BaseLoader), [_YAML_NODES], 0)
        content = yaml.load(text, yaml.BaseLoader if as_typed else _ConfigLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise InputError(
            f"{path}{f', line {mark.line + 1}' if mark else ''} is not valid YAML: "
            f"{getattr(error, 'problem', error)}. Write `key: value` lines, indent with spaces, "
            "and put quotes around a value that holds punctuation."
        ) from None
    if not isinstance(content, dict | None):
        raise InputError(f"{path} must hold `key: value` lines, with a space after each colon.")
    return content or {}


def _check_shape(path: Path, node: yaml.Node | None, nodes_left: list[int], depth: int) -> None:
    """Refuse repeated keys, which YAML would drop in silence, and aliases that blow up."""
    nodes_left[0] -= 1
    if nodes_left[0] < 0 or depth > _YAML_DEPTH:
        raise InputError(f"{path} is over {_YAML_NODES} values or {_YAML_DEPTH} levels. Shrink it.")
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _check_shape(path, child, nodes_left, depth + 1)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, child in node.value:
            _check_shape(path, key, nodes_left, depth + 1)
            # Further down, case matters: `env` may hold both http_proxy and HTTP_PROXY.
            if (name := str(key.value) if depth else plain_key(key.value)) in seen:
                line = key.start_mark.line + 1
                raise InputError(f"{path}, line {line}: `{key.value}` is given twice. Keep one.")
            seen.add(name)
            _check_shape(path, child, nodes_left, depth + 1)
