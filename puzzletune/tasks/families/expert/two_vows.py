"""Survival under chance. The idea: a purse with no limit can outgrow the need for rescue."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Self

import numpy as np
from numpy.typing import NDArray

from puzzletune.tasks.families.base import EXPERT, ExpertFamily, Posed
from puzzletune.tasks.families.wording import csv_file

_DRIFTS = {"sinking": -1, "steady": 0, "toll": -1, "rising": 1, "fair": 0, "stuck": 1, "leaning": 0}
"""By kind of district, the sign of the mean profit of an honest round trip. In a `steady` one it
is always zero. A `toll` one has a dear way to a steady one. Smuggling gains nothing in a `stuck`
one, nor in the `annex` that would make a `leaning` one profitable."""
_FAINT_DRIFTS = {"faintly rising": 1, "faintly sinking": -1}
"""These are fair but for one trip, which only a long run of the same toss reaches."""
_RISING = ("rising", "faintly rising")
_BOUNDED = ("road", "steady", "toll")

Leg = tuple[int, int]
"""The town where a trip ends, and the profit."""
Trip = tuple[bool, Leg, Leg]
"""Whether it is smuggling, and its two equally likely results."""


class _Map:
    """Collects towns. No trip leads to a later district, so each is won or lost by its kind."""

    def __init__(self, rng: Random) -> None:
        self.rng = rng
        self.kinds: list[str] = []
        self.trips: list[list[Trip]] = []

    def towns(self, kind: str, count: int) -> range:
        self.kinds += [kind] * count
        self.trips += [[] for _ in range(count)]
        return range(len(self.kinds) - count, len(self.kinds))

    def of(self, *kinds: str) -> list[int]:
        return [town for town, kind in enumerate(self.kinds) if kind in kinds]

    def leg(self, towns: Sequence[int], least: int, most: int) -> Leg:
        return self.rng.choice(towns), self.rng.randint(least, most)

    def district(self, kind: str, size: int) -> None:
        rng, leg, own = self.rng, self.leg, self.towns(kind, size)
        back = own[:5] if kind in _FAINT_DRIFTS else own
        # The third trip is a lure: half of the time it ends in a district with no way out.
        sinks = self.of("sinking")
        elsewhere = sinks if kind == "sinking" else range(own.stop)
        for town in own:
            onward = own[(town + 1 - own.start) % size]
            drift = _DRIFTS.get(kind, _FAINT_DRIFTS.get(kind, 0) * (town == own[-1]))
            risk = 0 if kind == "steady" else rng.randint(3, 7)
            profit = risk + drift * rng.randint(1, 2)
            loot = (0, 0) if kind == "stuck" else (2, 6)
            self.trips[town] += [
                (False, (onward, -risk), leg(back, profit, profit)),
                (True, (onward, 0), leg(own, *loot)),
                (False, leg(sinks, -9, -5), leg(elsewhere, -4, 4)),
            ]
        door = self.trips[rng.choice(own)]
        if kind == "toll":
            door[-1] = (False, leg(self.of("steady"), -40, -20), leg(self.of("steady"), -40, -20))
        if kind == "leaning":
            annex = self.towns("annex", 3)
            door[-1] = (False, leg(own, -4, -2), leg(annex, 4, 6))
            for town in annex:
                self.trips[town] += [
                    (False, leg(annex, -3, -1), leg(own, 5, 9)),
                    (True, leg(annex, 0, 0), leg(annex, 0, 0)),
                    (False, leg(annex, -3, -1), leg(own, 5, 9)),
                ]

    def road(self) -> None:
        earlier, good = range(len(self.kinds)), self.of("steady", "toll", "rising")
        [town] = self.towns("road", 1)
        for ends in (earlier, earlier, good):
            legs = self.leg(ends, -12, 6), self.leg(ends, -12, 6)
            self.trips[town].append((self.rng.random() < 1 / 3, *legs))


@dataclass(frozen=True)
class TwoVows(ExpertFamily):
    name = "two-vows"

    trips: tuple[tuple[Trip, ...], ...]
    kinds: tuple[str, ...]
    labels: tuple[int, ...]

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        land, kinds = _Map(rng), ["sinking", "steady", "rising", "fair"]
        if level == EXPERT:
            kinds += [*_DRIFTS, *_DRIFTS, *rng.choices(("steady", "toll"), k=12)]
        for kind in kinds:
            land.district(kind, rng.randint(5, 9) if level == EXPERT else 3)
        for kind in _FAINT_DRIFTS if level == EXPERT else ():
            land.district(kind, rng.randint(60, 66))
        for _ in range(rng.randint(90, 120) if level == EXPERT else 4):
            land.road()
        # A fee paid on entering a town and returned on leaving changes no round trip's profit.
        fees = [rng.randint(0, 25) for _ in land.kinds]

        def charged(town: int, smuggling: bool, *legs: Leg) -> Trip:
            heads, tails = rng.sample([(to, gain + fees[town] - fees[to]) for to, gain in legs], 2)
            return smuggling, heads, tails

        trips = [tuple(charged(town, *t) for t in own) for town, own in enumerate(land.trips)]
        labels = rng.sample(range(10_000, 100_000), len(trips))
        return cls(tuple(trips), tuple(land.kinds), tuple(labels))

    def _purses(self, *kinds: str) -> NDArray[np.float64]:
        """For each town, the least purse that surely lasts for ever within these kinds of town."""
        to, gain = np.array([[legs for _, *legs in trips] for trips in self.trips]).T
        purses = np.where(np.isin(self.kinds, kinds), 0, np.inf)
        while True:
            needed = np.maximum(purses, (purses[to] - gain).max(axis=0).min(axis=0))
            if (needed == purses).all():
                return purses
            purses = needed

    def _total(self, *kinds: str) -> int:
        purses = self._purses(*_BOUNDED, *kinds)
        return int(purses[np.isfinite(purses)].sum())

    def pose(self) -> Posed | None:
        answer, capped = self._total(*_RISING), self._total()
        fair = self._total(*_RISING, "fair", "leaning")
        if len({answer, capped, fair}) < 3:
            return None
        hopeful = np.isfinite(self._purses(*_BOUNDED, *_RISING)).sum()
        rows = [
            (label, "smuggling" if smuggling else "honest", self.labels[a], x, self.labels[b], y)
            for label, trips in zip(self.labels, self.trips, strict=True)
            for smuggling, (a, x), (b, y) in trips
        ]
        header = ("town", "trip", "heads_town", "heads_profit", "tails_town", "tails_profit")
        return Posed(
            statement=f"""
            A pedlar travels for ever among {len(self.trips)} towns, such as town
            {self.labels[-1]}. Every day she must make one of the trips that `assets/trips.csv`
            lists for the town where she is. Once she has chosen, a fair coin decides where the trip
            ends and what profit, in ducats, is added to her purse. A profit may be negative. She
            knows the file, remembers all that has happened, and can carry any sum.

            She has made two vows: her purse will never go below zero, and she will make only
            finitely many smuggling trips in all. A starting purse is enough for a town if, starting
            there, she has a strategy that keeps both vows with probability one.

            For some towns no purse is enough. For each of the others, take the least whole number
            of ducats, zero or more, that is enough. What is the sum of these numbers?
            """,
            answer=answer,
            explanation=f"""
            With a limit on the purse, however high, she must end where honest trips are free of
            risk, and the sum is {capped}. With no limit she can also end where honest trips may
            lose but gain on average: she smuggles only when the purse is low, and a rising purse
            is low only finitely often. An average of exactly zero is not enough, since a fair walk
            keeps coming back down, but any average above zero is, so its sign must be found
            exactly. Smuggling must also be able to refill the purse, from every town that the
            honest trips may visit. So drop the towns where she can be stranded, find the best
            average over the trips that are left, and repeat until nothing changes.
            {hopeful} towns remain. The least purses that surely last among them sum to {answer}.
            """,
            milestones={
                "The sum when the purse has a limit": capped,
                "The number of towns for which some purse is enough": hopeful,
            },
            wrong_answers={
                """The purse has no limit. One that rises on average needs rescue by smuggling only
                finitely often, which no model with a capped purse shows.""": capped,
                """The vows must be kept with probability one. A purse with no drift runs low again
                and again.""": fair,
                """A profit on average is not enough: after bad luck she must be able to refill the
                purse, and not just to hold it level by smuggling for ever.""": self._total(
                    *_RISING, "stuck", "leaning", "annex"
                ),
                """The average profit counted on towns where she can be stranded. It must be found
                again after those towns are dropped.""": self._total(*_RISING, "leaning"),
                """An average profit below floating point's tolerance was taken as zero. Any
                average above zero is enough.""": self._total("rising"),
            },
            assets={"assets/trips.csv": csv_file(header, rows)},
        )
