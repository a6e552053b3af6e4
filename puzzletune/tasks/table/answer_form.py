"""What the default prompt tells the agent about the form of a table's answers."""

import json
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from puzzletune.tasks.table.keys import labels_among

_TYPES = {bool: "true or false", int: "number", float: "number", list: "list", str: "text"}
_DEEPEST = 5
FORM_OF_CHOICES = "Give the letter of one choice, on a last line such as `Answer: LETTER`."


def form_of_labels(labels: Sequence[str]) -> str:
    lines = "".join(f"\n- {label}" for label in labels)
    return f"Give exactly one of these labels, on a last line such as `Answer: LABEL`:{lines}"


def form_of_objects(keys: Sequence[Any]) -> str:
    if not all(isinstance(key, dict) for key in keys):
        return "Give your final answer as JSON."
    return f"Give your final answer as one JSON object of this form:\n{_outline(keys, 0)}"


def _outline(values: Sequence[Any], depth: int) -> str:
    """The type of a field. Its values are named only if many rows share each, as labels."""
    given = [value for value in values if value is not None] or [""]
    if all(isinstance(value, dict) for value in given) and depth < _DEEPEST:
        fields: dict[str, list[Any]] = defaultdict(list)
        for name, value in (item for each in given for item in each.items()):
            fields[name].append(value)
        # A name that few keys have is itself part of the answer.
        shared = sorted(n for n, each in fields.items() if len(each) >= min(3, len(given)))
        parts = (
            f"{json.dumps(n, ensure_ascii=False)}: {_outline(fields[n], depth + 1)}" for n in shared
        )
        return f"{{{', '.join(parts)}}}"
    if all(isinstance(value, list) for value in given) and depth < _DEEPEST:
        return f"[{_outline([item for each in given for item in each], depth + 1)}, ...]"
    if all(isinstance(value, str) for value in given) and (labels := labels_among(given)):
        return " or ".join(json.dumps(label, ensure_ascii=False) for label in labels)
    return f"<{' or '.join(sorted({_TYPES.get(type(value), 'object') for value in given}))}>"
