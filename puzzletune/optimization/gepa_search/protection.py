"""The parts of a user's text that no search may change, whatever the scores say."""

import re
from collections.abc import Sequence

_KEEP = re.compile(r"(?i)<!--\s*(/?)\s*keep\s*-->")
_PLACEHOLDER = re.compile(r"\{[^{}]*\}|\$\w+|%\(\w+\)\w|<<[^<>]+>>|\[\[[^\[\]]+\]\]")
_CODE_BLOCK = re.compile(r"```|~~~")


def protected_parts(parts: Sequence[str]) -> frozenset[int]:
    """Keep sections, lines with a placeholder, and code blocks with the line that opens them."""
    protected, keeping = set(), False
    for number, part in enumerate(parts):
        marks = _KEEP.findall(part)
        following = next((each for each in parts[number + 1 : number + 3] if each.strip()), "")
        introduces = part.rstrip().endswith(":") and _CODE_BLOCK.search(following)
        if keeping or marks or introduces or _PLACEHOLDER.search(part) or _CODE_BLOCK.search(part):
            protected.add(number)
        keeping = not marks[-1] if marks else keeping
    return frozenset(protected)
