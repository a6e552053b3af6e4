"""What still counts of a reply that ended at the limit of tokens."""

import re

from puzzletune.answers.choice_cues import CORRECTION

_FINISHED = re.compile(
    r"(?s).*(?:\n|[.!?]\s|(?<!\d)\.\Z|\}|</\w+>|(?<=\w)(?=,? (?:because|since|which) ))"
)


def finished_part(reply: str) -> str:
    """A reply less its last sentence, which may stop within an answer; empty if that corrects."""
    finished = _FINISHED.match(reply)
    return finished[0] if finished and not CORRECTION.search(reply[finished.end() :]) else ""
