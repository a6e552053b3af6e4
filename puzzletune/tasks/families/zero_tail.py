"""Number theory. The twist: factorials are multiplied, and the largest prime is plentiful."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed


@dataclass(frozen=True)
class ZeroTail(Family):
    name = "zero-tail"

    factors: tuple[tuple[int, int], ...]
    """The base's primes, rising, with their exponents."""
    zeros: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        count = between(rng, level, (2, 2), (3, 3), (4, 4))
        primes = sorted(rng.sample((2, 3, 5, 7, 11, 13)[: count + 2], count))
        factors = tuple((p, between(rng, level, (1, 5), (1, 7), (1, 9))) for p in primes)
        return cls(factors, between(rng, level, (500, 9999), (10**11, 10**13), (10**40, 10**42)))

    def _enough(self, prime: int, power: int) -> int:
        return _first(lambda n: _exponent(prime, n) >= power * self.zeros)

    def pose(self) -> Posed | None:
        needs = {prime: self._enough(prime, power) for prime, power in self.factors}
        scarce, largest = max(needs, key=needs.__getitem__), max(needs)
        answer = needs[scarce]
        if needs[largest] == answer:
            return None
        base, power = prod(p**e for p, e in self.factors), dict(self.factors)[scarce]
        held = _exponent(scarce, answer)
        return Posed(
            statement=f"""
            On day 1 a clerk's ledger holds the number 1. On each later day n, she multiplies the
            number in the ledger by n! (that is, by 1 × 2 × ... × n) and keeps the product in its
            place. Her office writes every number in base {base}, with one symbol for each digit.

            On which day does the number in the ledger first end in at least {self.zeros} zeros?
            The figures in this statement are in base ten, and so must your answer be.
            """,
            answer=answer,
            explanation=f"""
            On day n the ledger holds 1! 2! ... n!, and the base is
            {" * ".join(f"{p}^{e}" for p, e in self.factors)}. The exponent of a prime p in the
            ledger is the sum, over the powers q of p, of floor(1/q) + ... + floor(n/q), which is
            m (n + 1) - q m (m + 1)/2 with m = floor(n/q). Bisection finds the first day with enough
            of each prime: {listed(f"day {day} for {p}" for p, day in needs.items())}. The scarce
            prime is {scarce}, not the largest. On day {answer} its exponent is {held}, which makes
            {held // power} zeros, against {_exponent(scarce, answer - 1) // power} the day before.
            """,
            milestones={
                "The first day with enough of the base's largest prime": needs[largest],
                "The exponent of the scarce prime on the day sought": held,
                "The number of zeros on the day sought": held // power,
                "The number of zeros on the day before": _exponent(scarce, answer - 1) // power,
            },
        )


def _exponent(prime: int, day: int) -> int:
    total, power = 0, prime
    while power <= day:
        multiples = day // power
        total += multiples * (day + 1) - power * multiples * (multiples + 1) // 2
        power *= prime
    return total


def _first(holds: Callable[[int], bool]) -> int:
    """Written out, since `bisect` stops at the machine's word size."""
    low, high = 0, 1
    while not holds(high):
        low, high = high, 2 * high
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high
