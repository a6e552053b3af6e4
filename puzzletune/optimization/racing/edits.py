"""Keeps track of which edits a prompt is made of, and moves them between prompts."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass

from puzzletune.core.prompts import clean_prompt
from puzzletune.optimization.candidate import Candidate


@dataclass(frozen=True)
class Addition:
    """Lines that one reflection added to one prompt. They can be put in or taken out alone."""

    prompt: str
    lines: tuple[str, ...]


@dataclass(frozen=True)
class Draft:
    candidate: Candidate
    parts: tuple[Hashable, ...]
    """Additions; and for any other edit, which cannot be taken apart, a token."""


def edited(parent: Draft, name: str, text: str) -> Draft:
    """The parent with `text` as its prompt `name`."""
    child = Candidate({**parent.candidate.prompts, name: text})
    before, after = _lines(parent.candidate.prompts[name]), _lines(text)
    added = tuple(line for line in after if line not in before)
    removed = [line for line in before if line not in after]
    undone = [
        part
        for part in parent.parts
        if isinstance(part, Addition) and part.prompt == name and set(part.lines) <= set(removed)
    ]
    only_adds_and_undoes = set(removed) == {line for part in undone for line in part.lines}
    rewords = any(_alike(old, new) for old in removed for new in added)
    if not only_adds_and_undoes or rewords or "```" in text or len(removed) > len(before) / 2:
        return Draft(child, (*parent.parts, child.id))
    kept = [part for part in parent.parts if part not in undone]
    return Draft(child, (*kept, *([Addition(name, added)] if added else [])))


def merged(draft: Draft, effects: Mapping[Hashable, float]) -> Draft:
    """With the additions that help, from whichever candidate, and without those that harm."""
    prompts = {name: text.splitlines() for name, text in draft.candidate.prompts.items()}
    parts = list(draft.parts)
    for part, effect in effects.items():
        if not isinstance(part, Addition):
            continue
        lines = prompts[part.prompt]
        present = set(part.lines) & {line.rstrip() for line in lines}
        if effect > 0 and part not in parts and not present:
            lines += part.lines
            parts.append(part)
        elif effect < 0 and part in parts and present == set(part.lines):
            lines[:] = [line for line in lines if line.rstrip() not in present]
            parts.remove(part)
    texts = {name: clean_prompt("\n".join(lines)) for name, lines in prompts.items()}
    return Draft(Candidate(texts), tuple(parts))


def _lines(text: str) -> Sequence[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def _alike(one: str, other: str) -> bool:
    first, second = set(one.lower().split()), set(other.lower().split())
    return len(first & second) > len(first | second) / 2
