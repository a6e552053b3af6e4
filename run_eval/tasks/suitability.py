"""JaneBench's `llm_suitability.json`, which says which puzzles run by default."""

from pathlib import Path

from run_eval.errors import InputError
from run_eval.files import read_json

SUITABILITY = "llm_suitability.json"
_NAME_KEYS = ("name", "folder", "puzzle", "id")


def read_suitability(path: Path) -> dict[str, bool]:
    """From a mapping of folder names to entries, or a list of entries that carry the name."""
    content = read_json(path)
    try:
        if isinstance(content, list):
            content = {next(e[key] for key in _NAME_KEYS if key in e): e for e in content}
        return {name: entry["suitable"] is True for name, entry in content.items()}
    except (AttributeError, KeyError, TypeError, StopIteration):
        raise InputError(
            f'{path}: write each entry as "<folder name>": {{"suitable": true}}.'
        ) from None
