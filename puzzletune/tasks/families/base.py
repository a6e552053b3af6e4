"""What a family of puzzles provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from random import Random
from typing import ClassVar, Self

LEVELS = ("easy", "medium", "hard")
EXPERT = "expert"
WHOLE_NUMBER = "a whole number, with all of its digits"
TEN_PLACES = "a decimal number, rounded to ten places"


@dataclass(frozen=True)
class Posed:
    """An instance in words. The lines of a paragraph are joined, except in tables and fences."""

    statement: str
    answer: object
    explanation: str
    milestones: Mapping[str, object]
    """Description to value. Those that are tiny, or that the statement shows, are left out."""
    form: str = WHOLE_NUMBER
    """Ends the sentence "It must be ..." of TASK.md."""
    decimals: int | None = None
    significant: int | None = None
    accept: tuple[str, ...] = ()
    assets: Mapping[str, bytes] = field(default_factory=dict)
    wrong_answers: Mapping[str, object] = field(default_factory=dict)
    """What a solver has missed, to the answer that it then gets."""


class Family(ABC):
    """A family of puzzles. An object of a subclass holds the parameters of one instance."""

    name: ClassVar[str]
    levels: ClassVar[tuple[str, ...]] = LEVELS

    @classmethod
    @abstractmethod
    def draw(cls, rng: Random, level: str) -> Self:
        """Random parameters, taken from `rng` alone."""

    @abstractmethod
    def pose(self) -> Posed | None:
        """Solve the instance and word it. None if it makes a poor puzzle: another is drawn."""


class ExpertFamily(Family):
    """A family whose easy instances have the expert rules, at a size that shows the idea."""

    levels = (LEVELS[0], EXPERT)


def between(rng: Random, level: str, *ranges: tuple[int, int]) -> int:
    """A number from the level's range, given one range for each level."""
    return rng.randint(*ranges[LEVELS.index(level)])
