"""Finds a puzzle's missing files and bad keys, and the places that give its answer away."""

import re
from collections.abc import Iterator
from pathlib import Path

from puzzletune.answers.answer import key_problem
from puzzletune.answers.value_matching import appears, as_number, chance_of_match
from puzzletune.core.task import Flaws, Task
from puzzletune.tasks.puzzle.meta import Meta

_LUCK = 0.02
"""A text that is likelier than this to hold the answer by chance does not count as a leak."""
_LABEL = re.compile(r"\b(?:answer|solution)[*_` ]*(?:is\b|[:=]|\n)[\s:*_`]*", re.IGNORECASE)
_CANDIDATES = re.compile(
    r"(?<!\w)(['\"])(?:[a-zA-Z]+ ){3,}[a-zA-Z]+\1|\b(?:\w+, ){2,}\w+(?:,? (?:and|or) \w+)?"
)
"""A quotation or a list, from which a puzzle may well ask for one item."""
_LINKED_ASSET = re.compile(r"\]\((?:\./)?(assets/[^)\s%]+)\)")


def flaws_of(puzzle: Task, meta: Meta) -> Flaws:
    keys = (meta.answer, *meta.accept)
    problems, warnings = list(_mistakes(puzzle, meta)), []
    for path, content in puzzle.files.items():
        text = "" if path in puzzle.images else content.decode(errors="replace")
        if path.startswith("assets/"):
            text += "\n" + Path(path).stem.replace("_", " ")
        announced = any(_is_announced(key, text) for key in keys)
        if path == "PUZZLE.md":
            text = _CANDIDATES.sub(" ", text)
        shown = [key for key in keys if _stands_out(key, text)]
        # A statement has to name the suspects, and one of them is the answer.
        may_be_a_choice = path == "PUZZLE.md" and all(map(_is_short, shown))
        if announced or (shown and not may_be_a_choice):
            problems.append(f"the answer is in {path}, which the agent gets. Take it out.")
        elif shown:
            warnings.append(f"{path} mentions the answer. Is that meant?")
    return Flaws(problems, warnings)


def _mistakes(puzzle: Task, meta: Meta) -> Iterator[str]:
    for path in sorted(set(_LINKED_ASSET.findall(puzzle.statement)) - puzzle.files.keys()):
        yield f"PUZZLE.md links to {path}, which is missing. Add the file."
    for key in (meta.answer, *meta.accept):
        if problem := key_problem(key, decimals=meta.decimals, significant=meta.significant):
            yield f"the key `{key:.80}` fails its own grader: {problem}"


def _is_announced(key: str, text: str) -> bool:
    words = len(key.split())
    following = (text[label.end() : label.end() + len(key) + 80] for label in _LABEL.finditer(text))
    return any(appears(key, " ".join(rest.split()[:words])) for rest in following)


def _stands_out(key: str, text: str) -> bool:
    if len(re.sub(r"[\W_]", "", key).lstrip("0")) < 3 or not appears(key, text):
        return False
    return _is_long(key) or chance_of_match(key, text) <= _LUCK


def _is_long(key: str) -> bool:
    """Whether a key has too many digits to show by luck, even in a large table."""
    return len(re.sub(r"\D", "", key).strip("0")) >= 8


def _is_short(key: str) -> bool:
    """A word, a name or a number of a few digits."""
    digits = len(re.sub(r"\D", "", key).strip("0"))
    return digits <= 3 and (bool(as_number(key)) or len(key.split()) <= 3)
