"""JaneBench's `llm_suitability.json`, which says which puzzles run by default."""

from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from puzzletune.errors import InputError
from puzzletune.files.disk import read_json
from puzzletune.tasks.names import folder_name
from puzzletune.text.wording import plain_key

SUITABILITY = "llm_suitability.json"
_NAME_KEYS = (
    *("folder", "folder_name", "dir", "directory", "path", "slug"),
    *("puzzle", "puzzle_id", "puzzle_name", "name", "task", "id"),
)
"""Those that surely mean the folder come first: beside one of them, `name` is a title."""
_WRAPPER_KEYS = {"puzzles", "tasks", "entries", "results", "items", "data", "suitability"}
_SHAPE = 'Write each entry as "<folder name>": {"suitable": true}.'
_FLAG = TypeAdapter(bool)


def read_suitability(path: Path) -> dict[str, bool]:
    """Reads a mapping of folder names to entries, or a list of entries that carry the name."""
    content = unwrapped(read_json(path))
    if not isinstance(content, dict | list):
        raise InputError(f"{path} holds no entries. {_SHAPE}")
    pairs = content.items() if isinstance(content, dict) else ((_name(e), e) for e in content)
    suitable: dict[str, bool] = {}
    problems = []
    for number, (written, entry) in enumerate(pairs, 1):
        name, flag = folder_name(written), _flag(entry)
        if not name:
            problems.append(f'entry {number} names no folder. Add "name": "<folder name>".')
        elif flag is None:
            problems.append(f'`{name}` does not say whether it is "suitable". {_SHAPE}')
        elif suitable.setdefault(name, flag) != flag:
            problems.append(f"`{name}` is listed as both suitable and not. Keep one entry.")
    if problems:
        raise InputError("\n".join(f"{path}: {problem}" for problem in problems))
    return suitable


def unwrapped(content: Any) -> Any:
    """The entries of `{"version": 1, "puzzles": ...}`."""
    for key, inner in content.items() if isinstance(content, dict) else ():
        named = plain_key(key) in _WRAPPER_KEYS or len(content) == 1
        if named and isinstance(inner, dict | list) and "suitable" not in _fields(inner):
            values = inner.values() if isinstance(inner, dict) else inner
            if plain_key(key) in _WRAPPER_KEYS or all(isinstance(v, dict) for v in values):
                return inner
    return content


def _fields(entry: Any) -> dict[str, Any]:
    return {plain_key(key): entry[key] for key in entry} if isinstance(entry, dict) else {}


def _name(entry: Any) -> str:
    fields = _fields(entry)
    return next((fields[key] for key in _NAME_KEYS if isinstance(fields.get(key), str)), "")


def _flag(entry: Any) -> bool | None:
    value = _fields(entry).get("suitable", entry)
    if value is None:  # Not yet judged, so it does not run.
        return False
    try:
        return _FLAG.validate_python(value.strip() if isinstance(value, str) else value)
    except ValidationError:
        return None
