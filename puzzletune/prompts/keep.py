"""The markers `<!-- keep -->` and `<!-- /keep -->`, between which a search changes nothing."""

import re

KEEP_MARKER = re.compile(r"(?i)<!--\s*(/|end[ -]?)?\s*keep\s*-->")
"""Matches either marker. Its group is empty in one that opens a section."""
_WITH_ITS_LINE = re.compile(
    rf"(?im)^[ \t]*{KEEP_MARKER.pattern[4:]}[ \t]*(?:\r?\n|\Z)|{KEEP_MARKER.pattern[4:]}"
)


def without_markers(prompt: str) -> str:
    """The prompt as a model gets it."""
    bare, markers = _WITH_ITS_LINE.subn("", prompt)
    return bare.rstrip("\r\n") if markers else prompt
