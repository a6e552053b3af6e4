"""Optimisation. The twist: a mule carries two crates, so their number must be even."""

import heapq
from dataclasses import dataclass
from fractions import Fraction
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed, table, to_digits


@dataclass(frozen=True)
class MuleTrain(Family):
    name = "mule-train"

    crates: tuple[tuple[int, int], ...]
    """Size and price."""
    order: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        least = between(rng, level, (4, 8), (30, 60), (400, 700))
        kinds = between(rng, level, (3, 3), (4, 5), (6, 7))
        sizes = sorted(rng.sample(range(least, 3 * least), kinds))
        crates = tuple((size, rng.randint(20 * size, 26 * size)) for size in sizes)
        return cls(crates, between(rng, level, (150, 999), (10**5, 10**6), (10**17, 10**18)))

    def _cheapest(self, bulk: int, bulk_price: int) -> list[dict[int, int]]:
        """Crates by size, for an even and an odd number of them; fewer if either has no plan."""
        # A state is (load + bulk * crates) modulo 2 * bulk, which a bulk crate leaves as it is.
        last_crate: dict[int, int] = {}
        queue = [(0, 0, 0)]
        while queue:
            extra, state, crate = heapq.heappop(queue)
            if state not in last_crate:
                last_crate[state] = crate
                for size, price in self.crates:
                    if (after := (state + size + bulk) % (2 * bulk)) not in last_crate:
                        heapq.heappush(
                            queue, (extra + price * bulk - bulk_price * size, after, size)
                        )
        plans = []
        for parity in (0, 1):
            state, plan = (
                (self.order + parity * bulk) % (2 * bulk),
                dict.fromkeys(dict(self.crates), 0),
            )
            while last_crate.get(state):
                plan[last_crate[state]] += 1
                state = (state - last_crate[state] - bulk) % (2 * bulk)
            plan[bulk] = (self.order - sum(size * count for size, count in plan.items())) // bulk
            if state == 0 and plan[bulk] >= 0:
                plans.append(plan)
        return plans

    def pose(self) -> Posed | None:
        bulk, bulk_price = min(self.crates, key=lambda crate: Fraction(crate[1], crate[0]))
        plans = self._cheapest(bulk, bulk_price)
        costs = [sum(plan[size] * price for size, price in self.crates) for plan in plans]
        if len(costs) < 2 or costs[0] <= costs[1]:
            return None
        rate, plan = to_digits(Fraction(bulk_price, bulk)), plans[0]
        return Posed(
            statement=f"""
            A merchant must send exactly {self.order} candles over a mountain pass. The carrier
            offers these crates, as many of each as she likes, at prices that include the carriage:

            {table(("Candles in the crate", "Price in pennies"), self.crates)}

            Every crate must be completely full. The crates travel by mule, and there are mules to
            spare, but a mule will only walk with exactly one crate on each of its two flanks. The
            two need not be of the same size.

            What is the least number of pennies that the merchant can pay?
            """,
            answer=costs[0],
            explanation=f"""
            The number of crates must be even. The crate of {bulk} is the best value, at {rate} a
            candle, so charge every other crate only its excess over that rate. What matters about
            the other crates is then their load modulo {bulk} and the parity of the final count: a
            shortest path over {2 * bulk} states, after which crates of {bulk} make up the rest. An
            odd number of crates would cost {costs[1]}, but is not allowed. A cheapest even plan
            takes {listed(f"{count} of size {size}" for size, count in plan.items() if count)},
            which is {sum(plan.values())} crates and costs {costs[0]}.
            """,
            milestones={
                "The lowest price per candle": rate,
                "The least cost with an odd number of crates, which is not allowed": costs[1],
                "The number of best-value crates in a cheapest plan": plan[bulk],
                "The number of crates in a cheapest plan": sum(plan.values()),
            },
        )
