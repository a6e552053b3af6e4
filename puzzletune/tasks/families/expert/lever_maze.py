"""Optimal play with chance. The idea: with no limit on time, a remote chance can be waited for."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, localcontext
from random import Random
from typing import Self

import numpy as np

from puzzletune.tasks.families.base import EXPERT, TEN_PLACES, ExpertFamily, Posed
from puzzletune.tasks.families.wording import csv_file

_PIT, _EXIT = -2, -1
_FACES = 6
_WING = 6
"""Ordinary rooms lead only to their own wing and to earlier ones, which keeps solving quick."""
_DIGITS = 150
_EASY_DEPTH = 3

Lever = tuple[int, ...]


@dataclass(frozen=True)
class LeverMaze(ExpertFamily):
    name = "lever-maze"

    rooms: tuple[tuple[Lever, Lever], ...]
    """The start is the last. Pulling the first lever everywhere surely ends the game."""
    labels: tuple[int, ...]
    swapped: tuple[bool, ...]
    hub: int
    """One of the rooms that both chains fall back to."""
    top: int
    """The end of the better chain."""
    depth: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        wings = rng.randint(70, 80) if level == EXPERT else 2
        depth = rng.randint(66, 72) if level == EXPERT else _EASY_DEPTH

        def lever(fixed: Sequence[int], others: Sequence[int]) -> Lever:
            faces = [*fixed, *rng.choices(others, k=_FACES - len(fixed))]
            return tuple(rng.sample(faces, _FACES))

        def ends() -> list[int]:
            return rng.choices((_PIT, _EXIT), (3, 2), k=rng.randint(1, 3))

        rooms = []
        for wing in range(wings):
            own = range(wing * _WING, (wing + 1) * _WING)
            for _ in own:
                second = lever(ends(), range(own.stop)) if wing % 9 != 1 else lever([], own)
                rooms.append((lever([*ends(), rng.choice(own)], range(own.stop)), second))
        ordinary = range(len(rooms))
        hubs = range(len(rooms) + 2 * depth, len(rooms) + 2 * depth + _WING)
        for ending in (_PIT, _EXIT):
            # A chain is stored from its top down, so that elimination fills in little.
            rooms.append((lever([ending] * 4, ordinary), lever([_PIT] * 3, ordinary)))
            foot = len(rooms) + depth - 2
            while len(rooms) <= foot:
                back = [*hubs, *range(foot, foot - (foot - len(rooms)) // 3, -1)]
                rooms.append((lever([len(rooms) - 1], back), lever([_PIT] * 3, ordinary)))
        for hub in hubs:
            onward = [hubs[(hub + 1) % _WING], hubs.start - 1 - depth * (hub % 3 == 0)]
            rooms.append((lever(onward, hubs), lever([_PIT, _PIT, _EXIT], ordinary)))
        for _ in range(_WING):
            near = range(hubs.start, len(rooms) + 1)
            first, second = (lever([*ends(), *rng.sample(near, 3)], ordinary) for _ in range(2))
            rooms.append((first, second))
        labels = tuple(rng.sample(range(1000, 10_000), len(rooms)))
        swapped = tuple(rng.random() < 0.5 for _ in rooms)
        return cls(tuple(rooms), labels, swapped, hubs.start, ordinary.stop + depth, depth)

    def pose(self) -> Posed | None:
        hasty, change = self._iterated(0.0)
        plateau, deep = change < 1e-14, self.depth > _EASY_DEPTH
        if deep and not plateau:
            return None
        best = self._best_chances()
        if best[-1] < hasty + (0.005 if deep else 1e-6):
            return None
        answer, hub, top = (f"{best[room]:.10f}" for room in (-1, self.hub, self.top))
        wrong = {
            """Value iteration was run downwards from certainty, which counts wandering for ever
            as an escape.""": f"{self._iterated(1.0)[0]:.10f}"
        }
        if plateau:
            wrong[
                """Pulls are free and unlimited, so a run of luck too rare for floating point can
                be waited for. The iteration had stalled, not converged."""
            ] = f"{hasty:.10f}"
        return Posed(
            statement=f"""
            A maze has {len(self.rooms)} rooms, each with a left and a right lever. Pulling a lever
            rolls a fair die and sends you to the place that the lever lists for that face: a room
            (perhaps the same one), the EXIT or the PIT. The file `assets/levers.csv` lists the six
            places of every lever. You have this list, and you always know which room you are in.

            You start in room {self.labels[-1]}. In each room that you come to you pull one lever
            of your choice, and you go on until you reach the EXIT, which wins, or the PIT, which
            loses. To wander for ever is not to win.

            With the best play, what is the probability that you win?
            """,
            answer=answer,
            explanation=f"""
            The chances are the least solution of the Bellman equations. Value iteration creeps
            towards it, and a small change per round proves nothing. From room
            {self.labels[self.hub]} and its neighbours, two chains of {self.depth} rooms lead away.
            In a chain, one lever moves on with one face and falls back at no risk with the other
            five. However rare a full climb is, pulls are free, so one of the chains is climbed in
            the end. The better one ends in room {self.labels[self.top]}, worth {top}. Policy
            iteration in exact or very long arithmetic, switching a lever for any gain however
            small, weighs the race between the chains: room {self.labels[self.hub]} is worth {hub},
            and the start {answer}.
            """,
            milestones={
                "The chance of winning from the end of the better chain": top,
                "The chance of winning from a room that the chains fall back to": hub,
            },
            wrong_answers=wrong,
            form=TEN_PLACES,
            decimals=10,
            assets={"assets/levers.csv": self._file()},
        )

    def _file(self) -> bytes:
        names = [*self.labels, "PIT", "EXIT"]
        rows = [
            (label, side, *(names[place] for place in lever))
            for label, levers, swapped in zip(self.labels, self.rooms, self.swapped, strict=True)
            for side, lever in zip(("left", "right"), levers[:: -1 if swapped else 1], strict=True)
        ]
        return csv_file(("room", "lever", *(f"face{n + 1}" for n in range(_FACES))), rows)

    def _iterated(self, guess: float) -> tuple[float, float]:
        """The start's chance after value iteration in floats, and the last round's change."""
        places, chances = np.array(self.rooms), np.array([guess] * len(self.rooms) + [0, 1])
        for _ in range(800):
            before = chances.copy()
            chances[:_PIT] = before[places].mean(axis=2).max(axis=1)
        return float(chances[_PIT - 1]), float(abs(chances - before).max())

    def _best_chances(self) -> list[Decimal]:
        """Policy iteration. A switch needs a real gain, so no policy wanders for ever."""
        policy = [levers[0] for levers in self.rooms]
        with localcontext(prec=_DIGITS):
            noise = Decimal(10) ** (10 - _DIGITS)
            while True:
                chances, before = _chances(policy), policy.copy()
                for room, levers in enumerate(self.rooms):
                    for lever in levers:
                        if sum(chances[p] for p in lever) / _FACES > chances[room] + noise:
                            policy[room] = lever
                if policy == before:
                    return chances[:_PIT]


def _chances(policy: Sequence[Lever]) -> list[Decimal]:
    """Eliminates the rooms in turn. Nothing is subtracted, so tiny chances keep their digits."""
    rows: list[dict[int, Decimal]] = []
    for room, lever in enumerate(policy):
        row: dict[int, Decimal] = defaultdict(Decimal)
        for place in lever:
            row[place] += 1
        while earlier := [place for place in row if 0 <= place < room]:
            weight = row.pop(first := min(earlier))
            for place, share in rows[first].items():
                row[place] += weight * share
        row.pop(room, None)
        total = sum(row.values())
        rows.append({place: weight / total for place, weight in row.items()})
    chances = [Decimal(0)] * (len(policy) + 1) + [Decimal(1)]
    for room in reversed(range(len(policy))):
        chances[room] = sum((share * chances[p] for p, share in rows[room].items()), Decimal(0))
    return chances
