"""An expected hitting time. The twist: the lamp just visited is never the next."""

from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import to_digits

_MOST_LAMPS_FOR_A_FRACTION = 20


@dataclass(frozen=True)
class Lamplighter(Family):
    name = "lamplighter"

    lamps: int
    to_light: int
    to_snuff: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        return cls(between(rng, level, (4, 6), (10, 16), (60, 120)), *rng.sample(range(11, 200), 2))

    def _climbs(self, light: int, snuff: int) -> list[Fraction]:
        """The expected cost from first having k lamps lit to first having k + 1."""
        n, after_snuffing = self.lamps, Fraction(light)
        climbs = [Fraction(light)]
        for lit in range(1, n):
            setback = snuff + after_snuffing
            climbs.append(light + (lit - 1) * setback / (n - lit))
            after_snuffing = ((n - lit - 1) * light + lit * (setback + climbs[-1])) / (n - 1)
        return climbs

    def pose(self) -> Posed:
        n, climbs = self.lamps, self._climbs(self.to_light, self.to_snuff)
        total, visits = sum(climbs, Fraction(0)), sum(self._climbs(1, 1), Fraction(0))
        exact = n <= _MOST_LAMPS_FOR_A_FRACTION
        answer = total if exact else to_digits(total, 12)
        return Posed(
            statement=f"""
            A village has {n} lamps, all dark. An absent-minded lamplighter visits one lamp after
            another. If the lamp is dark he lights it, which takes {self.to_light} seconds; if it is
            lit he snuffs it, which takes {self.to_snuff} seconds. Walking takes no time.

            He picks his first lamp uniformly at random. He remembers just enough never to visit
            the same lamp twice in a row, and picks each later lamp uniformly at random from the
            others. He goes home as soon as all the lamps are lit.

            What is the expected number of seconds that he works?
            Give it {"exactly" if exact else "to 12 significant digits"}.
            """,
            answer=answer,
            form="exact: a fraction such as a/b, or a whole number"
            if exact
            else "a number in scientific notation, rounded to 12 significant digits",
            significant=None if exact else 12,
            explanation=f"""
            Only the number k of lit lamps matters, and whether the last visit lit or snuffed. Let
            U(k) and D(k) be the expected times to reach k + 1 in those two cases, with
            U(0) = D(0) = {self.to_light}, and let B = {self.to_snuff} + D(k - 1) + U(k) be the cost
            of a setback. Then {n - 1} U(k) = {self.to_light} ({n} - k) + (k - 1) B and
            {n - 1} D(k) = {self.to_light} ({n - 1} - k) + k B. Working upwards in exact fractions
            ends at U({n - 1}) = {to_digits(climbs[-1])}, and U(0) + ... + U({n - 1}) = {answer}.
            That is {to_digits(visits)} visits on average.
            """,
            milestones={
                "The expected number of visits": to_digits(visits),
                "The expected time left on first having all lamps but one lit": to_digits(
                    climbs[-1]
                ),
            },
        )
