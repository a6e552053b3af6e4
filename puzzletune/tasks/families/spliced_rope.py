"""Geometric probability. The twist: the two end pieces become one before anything is measured."""

from dataclasses import dataclass
from fractions import Fraction
from math import comb
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import to_digits, to_places


@dataclass(frozen=True)
class SplicedRope(Family):
    name = "spliced-rope"

    length: int
    cuts: int
    inner_limit: int
    spliced_limit: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        length = between(rng, level, (50, 400), (200, 999), (2000, 9999))
        cuts = between(rng, level, (2, 2), (4, 7), (30, 60))
        mean = length // cuts
        percents = (60, 170), (130, 240), (330, 520)
        inner, spliced = (mean * between(rng, level, *percents) // 100 for _ in range(2))
        return cls(length, cuts, inner, spliced)

    def _inner_fit_and_spliced_over(self, least: int) -> Fraction:
        n, total = self.cuts, 0
        for too_long in range(n):
            slack = max(0, self.length - least - too_long * self.inner_limit)
            total += (
                (-1) ** too_long * comb(n - 1, too_long) * slack ** (n - 1) * (slack + n * least)
            )
        return Fraction(total, self.length**n)

    def pose(self) -> Posed | None:
        inner_fit = self._inner_fit_and_spliced_over(0)
        spoilt = self._inner_fit_and_spliced_over(self.spliced_limit)
        chance = inner_fit - spoilt
        if min(chance, spoilt, 1 - inner_fit) < Fraction(1, 50):
            return None
        n, answer = self.cuts, to_places(chance, 10)
        return Posed(
            statement=f"""
            A rope {self.length} metres long is marked at {n} points, each chosen independently and
            uniformly at random along its whole length, and is then cut at every mark. Before
            anything is measured, a sailor splices the two pieces that hold the rope's original ends
            into a single piece, losing no length.

            The chandler buys the lot if the spliced piece is at most {self.spliced_limit} metres
            long and no other piece is longer than {self.inner_limit} metres.

            What is the probability that the chandler buys the lot? Give it to 10 decimal places.
            """,
            answer=answer,
            form="a decimal, rounded to 10 places",
            decimals=10,
            explanation=f"""
            The {n + 1} gaps are uniform on a simplex, and the spliced piece is the sum of two of
            them. The chance that it exceeds s while k chosen inner pieces each exceed
            {self.inner_limit} is t^{n - 1} (t + {n}s) / {self.length}^{n}, where
            t = max(0, {self.length} - s - {self.inner_limit}k). Inclusion and exclusion over the
            inner pieces, with weights (-1)^k C({n - 1}, k), gives {to_digits(inner_fit, 12)} at
            s = 0 (all inner pieces fit) and {to_digits(spoilt, 12)} at s = {self.spliced_limit}
            (they fit, but the spliced piece is too long). The difference is {answer}.
            """,
            milestones={
                "The chance that every inner piece fits": to_digits(inner_fit),
                "The chance that they fit but the spliced piece is too long": to_digits(spoilt),
            },
        )
