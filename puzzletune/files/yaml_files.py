"""Reading the YAML files that users write."""

import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.text.wording import plain_key

LARGEST_YAML = 1 << 20
_YAML_DEPTH = 50
_YAML_NODES = 100_000
_YAML_CHARACTERS = 10_000_000


@dataclass
class _Size:
    """Adds up a file's values, and refuses the file as soon as they pass a limit."""

    path: Path
    nodes: int = 0
    characters: int = 0

    def add(self, depth: int, characters: int = 0) -> None:
        self.nodes += 1
        self.characters += characters
        if self.nodes > _YAML_NODES or depth > _YAML_DEPTH:
            raise InputError(
                f"{self.path} is over {_YAML_NODES} values or {_YAML_DEPTH} levels. Shrink it."
            )
        if self.characters > _YAML_CHARACTERS:
            raise InputError(
                f"{self.path} is over {_YAML_CHARACTERS:,} characters once its aliases are "
                "written out. Use fewer aliases."
            )


class _Scanner(yaml.scanner.Scanner):
    """Reads `{prompt: Is it done?}` as YAML 1.2 does. PyYAML's own ends the text at the `?`."""

    def scan_plain(self) -> Any:
        def peek(index: int = 0) -> str:
            return str(yaml.reader.Reader.peek(self, index)).replace("?", "x")  # type: ignore

        self.peek = peek  # It only finds where the text ends: the text is read with `prefix`.
        try:
            return super().scan_plain()
        finally:
            del self.peek


class _TextLoader(_Scanner, yaml.BaseLoader):
    """Leaves every value as text."""


class _ConfigLoader(_Scanner, yaml.SafeLoader):
    """Leaves `010`, `12:30` and `2025-12-01` as text, for the key's own type to read."""

    def resolve(self, kind: type[yaml.Node], value: str, implicit: tuple[bool, bool]) -> Any:
        if kind is yaml.ScalarNode and re.match(r"0\d|\d+[:-]\d", value):
            return self.DEFAULT_SCALAR_TAG
        return super().resolve(kind, value, implicit)  # type: ignore[no-untyped-call]


def read_yaml(path: Path) -> dict[str, Any]:
    return parse_yaml(read_text(path, LARGEST_YAML), path)


def parse_yaml(text: str, path: Path, *, as_typed: bool = False) -> dict[str, Any]:
    """A YAML mapping. With `as_typed`, every value stays the text that was typed."""
    _check_written_size(text, _Size(path))
    try:
        _check_shape(yaml.compose(text, _TextLoader), _Size(path), 0)
        content = yaml.load(text, _TextLoader if as_typed else _ConfigLoader)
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


def _check_written_size(text: str, size: _Size) -> None:
    """A first pass with the fast C parser, since Python's takes seconds to reach the limits."""
    depth = 0
    with suppress(yaml.YAMLError):  # The Python parser decides what is valid, and says why not.
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.NodeEvent):
                size.add(depth)
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)


def _check_shape(node: yaml.Node | None, size: _Size, depth: int) -> None:
    """Refuses repeated keys, which YAML would drop in silence. An alias counts at each use."""
    size.add(depth, len(node.value) if isinstance(node, yaml.ScalarNode) else 0)
    if isinstance(node, yaml.SequenceNode):
        for child in node.value:
            _check_shape(child, size, depth + 1)
    elif isinstance(node, yaml.MappingNode):
        seen = set()
        for key, child in node.value:
            _check_shape(key, size, depth + 1)
            # Further down, case matters: `env` may hold both http_proxy and HTTP_PROXY.
            if (name := str(key.value) if depth else plain_key(key.value)) in seen:
                line = key.start_mark.line + 1
                raise InputError(
                    f"{size.path}, line {line}: `{key.value}` is given twice. Keep one."
                )
            seen.add(name)
            _check_shape(child, size, depth + 1)
