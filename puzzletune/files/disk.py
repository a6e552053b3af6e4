"""Reading what users write, and writing what must survive a crash."""

import json
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_json

from puzzletune.errors import InputError
from puzzletune.text.console import warn_once
from puzzletune.text.unicode import decoded

LARGEST_INPUT = 20 << 20
WORTH_A_SYNC = 1.0
"""The seconds of work that earn a sync. Quicker work is cheap to redo, and syncs would slow it."""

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
        text = decoded(read_bytes(path, limit))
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


class DamagedFile(InputError):
    """One of our own files is not as we wrote it."""


def read_record(
    path: Path, kind: type[Record], remedy: str = "Restore it from a copy, or choose a new --out."
) -> Record:
    """Reads one of our own JSON files."""
    try:
        return kind.model_validate_json(read_bytes(path, 1 << 30))
    except ValidationError as error:
        problems = error.errors()
    if any(p["loc"] == ("format_version",) and isinstance(p["input"], int) for p in problems):
        raise InputError(f"{path} is from a newer puzzletune. Upgrade to read it.")
    where = ".".join(map(str, problems[0]["loc"])) or "file"
    raise DamagedFile(f"{path} is damaged ({where}: {problems[0]['msg']}). {remedy}")


def read_if_intact(path: Path, kind: type[Record]) -> Record | None:
    """Reads a record that a job can make again. None if missing or, with a warning, damaged."""
    try:
        return read_record(path, kind, "It counts as missing.") if path.is_file() else None
    except DamagedFile as damage:
        warn_once(str(damage))
    except InputError:
        if path.exists():  # Otherwise a running job has just removed it.
            raise
    return None


def write_atomically(path: Path, content: str | bytes, *, sync: bool = True) -> None:
    """Writes a file whole or not at all, despite a crash, full disk or (with `sync`) power cut."""
    folder, name = os.path.split(path)
    partial = os.path.join(folder, f".{name}.{secrets.token_hex(4)}")
    try:
        file = open(partial, "wb", buffering=0)  # noqa: SIM115
    except FileNotFoundError:
        os.makedirs(folder, exist_ok=True)
        file = open(partial, "wb", buffering=0)  # noqa: SIM115
    try:
        with file:
            _write_all(
                file, content.encode(errors="replace") if isinstance(content, str) else content
            )
            if sync:
                os.fsync(file.fileno())
        os.replace(partial, path)
    except BaseException:
        with suppress(FileNotFoundError):
            os.unlink(partial)
        raise


def write_json(
    path: Path, content: BaseModel | dict[str, Any] | list[Any], *, sync: bool = True
) -> None:
    data = content.model_dump(mode="json") if isinstance(content, BaseModel) else content
    try:
        text = to_json(data, indent=2)  # With an indent, `json` is ten times as slow.
    except (PydanticSerializationError, ValueError):  # It takes no lone surrogate or deep nesting.
        text = json.dumps(data, indent=2, ensure_ascii=False).encode(errors="replace")
    write_atomically(path, text + b"\n", sync=sync)


def append_line(path: Path, entry: dict[str, Any]) -> None:
    """Add to a JSON-lines file. Leading with the newline seals off a line torn by a crash."""
    with path.open("ab", buffering=0) as file:
        _write_all(file, b"\n" + json.dumps(entry).encode())


def _write_all(file: FileIO, content: bytes) -> None:
    rest = memoryview(content)
    while rest:
        rest = rest[file.write(rest) :]


def read_lines(path: Path) -> Iterator[dict[str, Any]]:
    """The whole entries of a JSON-lines file; none if there is no file."""
    if path.exists():
        with path.open("rb") as lines:
            for line in lines:
                with suppress(ValueError, RecursionError):
                    if isinstance(entry := json.loads(line), dict):
                        yield entry


def read_entries(path: Path, kind: type[Record]) -> Iterator[Record]:
    """The records of that kind in a JSON-lines file. Any other line is passed over."""
    for line in read_lines(path):
        with suppress(ValidationError):
            yield kind.model_validate(line)
