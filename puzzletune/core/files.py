"""Reading what users write, and writing what must survive a crash."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from puzzletune.core.errors import InputError
from puzzletune.core.text import plain_key

LARGEST_INPUT = 20 << 20
LARGEST_YAML = 1 << 20
_YAML_DEPTH = 50
_YAML_NODES = 100_000

Record = TypeVar("Record", bound=BaseModel)


def read_bytes(path: Path, limit: int = LARGEST_INPUT) -> bytes:
    try:
        with path.open("rb") as file:
            # `read` allocates all that it is asked for. A pipe has no size.
            content = file.read(min(os.fstat(file.fileno()).st_size or limit, limit) + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if len(content) > limit:
        raise InputError(f"{path} is over the limit of {limit >> 20} MB. Make it smaller.")
    return content


def read_text(path: Path, limit: int = LARGEST_INPUT) -> str:
    try:
        text = read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    return re.sub(r"\r\n?", "\n", text)


def read_json(path: Path) -> Any:
    def unambiguous(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        values = dict(pairs)
        if twice := [
            key for key, value in pairs if values[key] is not value and values[key] != value
        ]:
            raise InputError(f"{path}: `{twice[0]}` is given twice. Keep one.")
        return values

    try:
        return json.loads(read_bytes(path), object_pairs_hook=unambiguous)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Correct it.") from None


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


def read_record(path: Path, kind: type[Record]) -> Record:
    """One of our own JSON files."""
    try:
        return kind.model_validate_json(read_bytes(path, 1 << 30))
    except ValidationError as error:
        first = error.errors()[0]
        raise InputError(
            f"{path} is damaged, or from a newer puzzletune "
            f"({'.'.join(map(str, first['loc'])) or 'file'}: {first['msg']}). "
            "Restore it, delete it, or upgrade."
        ) from None


def write_atomically(path: Path, text: str) -> None:
    """After a crash or a full disk the file is whole, or as it was."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.{uuid.uuid4().hex[:8]}")
    try:
        with partial.open("w", encoding="utf-8", errors="replace") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: BaseModel | dict[str, Any]) -> None:
    data = content.model_dump(mode="json") if isinstance(content, BaseModel) else content
    write_atomically(path, json.dumps(data, indent=2, ensure_ascii=False) + "\n")


def append_line(path: Path, entry: dict[str, Any]) -> None:
    """Add to a JSON-lines file. Leading with the newline seals off a line torn by a crash."""
    with path.open("ab", buffering=0) as file:
        line = b"\n" + json.dumps(entry).encode()
        while line:
            line = line[file.write(line) :]


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The whole entries of a JSON-lines file; none if there is no file."""
    if path.exists():
        with path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError):
                    yield json.loads(line)
