"""A zero-sum equilibrium. The twist: an interception does not leave the smuggler with nothing."""

from dataclasses import dataclass
from fractions import Fraction
from math import gcd, isqrt
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed, table, to_digits


@dataclass(frozen=True)
class SmugglersCoves(Family):
    name = "smugglers-coves"

    coves: tuple[tuple[int, int], ...]
    """How many coves pay each price, dearest first."""
    boats: int
    insurance: int | None
    """Paid on an interception, which ends the game. With None, the game goes on."""
    kept: Fraction
    """The share of the cargo that is left for the next night."""

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        kinds = between(rng, level, (2, 3), (3, 3), (5, 6))
        prices = sorted(rng.sample(range(20, 400 if level == "hard" else 100), kinds), reverse=True)
        coves = tuple((between(rng, level, (1, 1), (1, 3), (20, 90)), price) for price in prices)
        boats = between(rng, level, (1, 1), (1, 2), (12, 40))
        if level == "easy":
            return cls(coves, boats, rng.randint(3, 19), Fraction(0))
        return cls(coves, boats, None, Fraction(rng.randint(2, 9), 10))

    def pose(self) -> Posed | None:
        return self._pose_many_nights() if self.insurance is None else self._pose(self.insurance)

    def _statement(self, on_interception: str) -> str:
        patrol = "one cove" if self.boats == 1 else f"{self.boats} different coves"
        return f"""
        A smuggler has one cargo to land. The table shows the coves on the coast, and what the buyer
        in each would pay for the full cargo.

        {table(("Number of coves", "Price in each, in crowns"), self.coves)}

        At night the smuggler picks one cove and the coastguard picks {patrol} to watch, neither
        seeing the other's choice. If his cove is not watched, he sells there and the game ends. If
        it is watched, {on_interception}

        Both know all this and may choose at random. The smuggler maximises the expected number of
        crowns that he receives, and the coastguard minimises it. What is that expected number when
        both play optimally? Give it exactly.
        """

    def _watch_milestones(self, value: Fraction, fallback: Fraction) -> dict[str, str]:
        return {
            f"The chance that a given cove at the {rank} price is watched": to_digits(
                (price - value) / (price - fallback)
            )
            for rank, (_, price) in zip(("highest", "next"), self.coves, strict=False)
        }

    def _pose(self, insurance: int) -> Posed:
        def guarantee(used: int) -> Fraction:
            weight = sum(Fraction(count, price - insurance) for count, price in self.coves[:used])
            return insurance + Fraction(sum(n for n, _ in self.coves[:used]) - self.boats) / weight

        used = max(range(1, len(self.coves) + 1), key=guarantee)
        value = guarantee(used)
        watch = self._watch_milestones(value, Fraction(insurance))
        return Posed(
            statement=self._statement(
                f"he loses the cargo and the game ends, but an insurer pays him {insurance} crowns."
            ),
            answer=value,
            form="exact: a fraction such as a/b, or a whole number",
            explanation=f"""
            To hold the smuggler to V, a cove of price p > V must be watched with chance
            (p - V)/(p - {insurance}), and a cheaper one not at all. The chances add up to
            {self.boats}. Only the prices {listed(p for _, p in self.coves[:used])} need watching,
            the two highest with chances {listed(watch.values())}, and V = {value}. The smuggler
            secures as much by weighting those coves by 1/(p - {insurance}).
            """,
            milestones=watch,
        )

    def _pose_many_nights(self) -> Posed | None:
        (top_count, top), (next_count, second), (_, third) = self.coves[:3]
        kept, boats, both = self.kept, self.boats, top_count + next_count
        linear = top_count * (second + kept * top) + next_count * (top + kept * second)
        terms = (
            kept * (both - boats * kept),
            linear - boats * kept * (top + second),
            Fraction((both - boats) * top * second),
        )
        scaled = [int(term * kept.denominator**2) for term in terms]
        a, b, c = (term // gcd(*scaled) for term in scaled)
        square = b * b - 4 * a * c
        if both <= boats or isqrt(square) ** 2 == square:
            return None
        value = (b - Fraction(isqrt(square * 10**60), 10**30)) / (2 * a)
        if not third < value < second:
            return None  # With more prices in play, the equation is no longer a quadratic.
        answer, watch = _surd(b, square, 2 * a), self._watch_milestones(value, kept * value)
        return Posed(
            statement=self._statement(
                f"""he escapes by throwing {100 - 100 * kept}% of the cargo that he still has
                overboard, and the game is played again the next night with what is left, for as
                many nights as it takes. Buyers pay in proportion to the cargo delivered."""
            ),
            answer=answer,
            form="an exact closed form in plain text, such as (a - b*sqrt(c))/d",
            explanation=f"""
            Let V be the value with a full cargo. An interception is then worth {kept} V. To hold
            the smuggler to V, a cove of price p > V must be watched with chance
            (p - V)/(p - {kept} V), a cheaper one not at all, and the chances add up to {boats}.
            Solving numerically gives V = {to_digits(value)}, so only the prices {top} and {second}
            are in play, watched with chances {listed(watch.values())}. Clearing the two
            denominators gives {a} V^2 - {b} V + {c} = 0, whose smaller root is {answer}.
            """,
            milestones={**watch, "The value of the game as a decimal": to_digits(value)},
        )


def _surd(whole: int, square: int, divisor: int) -> str:
    """(whole - sqrt(square))/divisor, with small square factors taken out of the root."""
    factor = 1
    for root in range(2, 1000):
        while square % root**2 == 0:
            square, factor = square // root**2, factor * root
    common = gcd(whole, factor, divisor)
    times = "" if factor == common else f"{factor // common}*"
    top = f"{whole // common} - {times}sqrt({square})"
    return top if divisor == common else f"({top})/{divisor // common}"
