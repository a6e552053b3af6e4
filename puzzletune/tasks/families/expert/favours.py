"""A random tree of requests. The idea: branching lifts any chance above zero to a large one."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Self

import numpy as np
from numpy.typing import NDArray

from puzzletune.tasks.families.base import EXPERT, TEN_PLACES, ExpertFamily, Posed
from puzzletune.tasks.families.wording import csv_file

_NO, _YES = -2, -1
_FACES = 4
_GROUP = 6
_FLOOR = 1e-25
"""Stands in for any smaller chance above zero. What branching lifts from one, it lifts from all."""

Reply = tuple[bool, int, int]
"""Whether both are needed, and the two ranks asked. A plain reply asks `_YES` or `_NO` twice."""
Chances = NDArray[np.float64]


@dataclass(frozen=True)
class Favours(ExpertFamily):
    name = "favours"

    ranks: tuple[tuple[Reply, ...], ...]
    """The first clerk is of the last rank."""
    labels: tuple[int, ...]
    lifted: int
    """A rank of the group that branches and is fed a tiny chance."""
    ordinary: int
    depth: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        plain, depth = (rng.randint(50, 70), rng.randint(30, 36)) if level == EXPERT else (3, 3)
        no, yes = (True, _NO, _NO), (True, _YES, _YES)
        ranks: list[tuple[Reply, ...]] = []

        def ask(both: bool | None, first: Sequence[int], second: Sequence[int]) -> Reply:
            one, other = rng.sample([rng.choice(first), rng.choice(second)], 2)
            return rng.random() < 0.5 if both is None else both, one, other

        def add(*replies: Reply) -> None:
            ranks.append(tuple(rng.sample(replies, _FACES)))

        def group(fed_by: Sequence[int]) -> range:
            """Ranks that never say yes themselves, and whose requests multiply."""
            own = range(len(ranks), len(ranks) + _GROUP)
            for rank in own:
                onward = [own[(rank + 1 - own.start) % _GROUP]]
                fed = ask(True, fed_by or own, common)
                last = ask(False, own, own) if rank % 2 else no
                add(fed, ask(False, onward, own), ask(False, own, own), last)
            return own

        common = range(plain)
        for _ in common:
            add(yes, no, ask(None, common, common), ask(None, common, common))
        barren = group([])
        last = [rng.choice(common)]
        for _ in range(depth):
            add(no, ask(True, last, last), ask(True, last, last), ask(True, barren, common))
            last = [len(ranks) - 1]
        lifted = group(last)
        office = range(len(ranks), len(ranks) + plain)
        for _ in office:
            hidden = [ask(None, office, part) for part in (barren, lifted, common)]
            add(rng.choice([yes, yes, no]), *hidden)
        labels = tuple(rng.sample(range(1000, 10_000), len(ranks)))
        return cls(tuple(ranks), labels, lifted.start, common.start, depth)

    def pose(self) -> Posed | None:
        possible = np.zeros(len(self.ranks))
        for _ in self.ranks:
            possible = np.sign(self._step(possible))
        right, hasty, endless = map(self._limit, (possible * _FLOOR, 0 * possible, None))
        if right is None or hasty is None or endless is None or right[self.lifted] < 0.1:
            return None
        if not 0.1 < right[-1] < endless[-1] - 0.01:
            return None
        answer, lifted, ordinary = (f"{right[r]:.10f}" for r in (-1, self.lifted, self.ordinary))
        return Posed(
            statement=f"""
            A ministry has clerks of {len(self.ranks)} ranks, and no end of clerks of each rank. A
            clerk who is asked for a permit rolls a fair four-sided die, once, and does what
            `assets/replies.csv` lists for that rank and face:

            | Reply | The clerk |
            | --- | --- |
            | `yes` | signs at once |
            | `no` | never signs |
            | `both A B` | asks a clerk of rank A and a clerk of rank B, and signs once both have |
            | `either A B` | asks a clerk of rank A and a clerk of rank B, and signs once one has |

            Every request goes to a clerk who has never been asked before, and takes a day to
            arrive. The two requests of a reply go out together. All rolls are independent, and
            nobody signs for any other reason.

            You ask a clerk of rank {self.labels[-1]}. What is the probability that this clerk
            signs, sooner or later?
            """,
            answer=answer,
            explanation=f"""
            The chances are the least solution of one equation for each rank, with a b for `both`
            and a + b - a b for `either`. Ordinary ranks settle quickly: rank
            {self.labels[self.ordinary]} has {ordinary}. Two groups of ranks never say yes
            themselves, and their `either` requests multiply. One group has no way to a signature,
            so its chance is exactly zero. The other is fed by a chain of {self.depth} ranks, each
            of which squares the chance. However small the result, it is above zero, and among ever
            more requests one succeeds. So first find by logic alone which ranks can sign, keep
            their chances above zero, and then iterate. Rank {self.labels[self.lifted]} rises to
            {lifted}, and the first clerk signs with probability {answer}.
            """,
            milestones={
                "The chance for an ordinary rank": ordinary,
                "The chance for a rank whose requests multiply and can succeed": lifted,
            },
            wrong_answers={
                """A chance too small for floating point was taken as zero. Requests multiply
                without end, which lifts any chance above zero to a large one.""": (
                    f"{hasty[-1]:.10f}"
                ),
                """The greatest solution was taken, in which an endless chain of requests counts
                as a signature. Nobody signs without a reason.""": f"{endless[-1]:.10f}",
            },
            form=TEN_PLACES,
            decimals=10,
            assets={"assets/replies.csv": self._file()},
        )

    def _file(self) -> bytes:
        def worded(both: bool, one: int, other: int) -> str:
            if one < 0:
                return "yes" if one == _YES else "no"
            return f"{'both' if both else 'either'} {self.labels[one]} {self.labels[other]}"

        rows = [
            (label, *(worded(*reply) for reply in replies))
            for label, replies in zip(self.labels, self.ranks, strict=True)
        ]
        return csv_file(("rank", *(f"face{n + 1}" for n in range(_FACES))), rows)

    @cached_property
    def _table(self) -> NDArray[np.int64]:
        return np.array(self.ranks).T

    def _step(self, chances: Chances) -> Chances:
        both, one, other = self._table
        known = np.append(chances, [0, 1])
        a, b = known[one], known[other]
        return np.asarray(np.where(both, a * b, a + b - a * b).mean(axis=0))

    def _limit(self, floor: Chances | None) -> Chances | None:
        """Upwards from the floor or, with none, down from one. None if it is slow to settle."""
        chances = np.ones(len(self.ranks)) if floor is None else floor
        for _ in range(1200):
            before, chances = (
                chances,
                np.maximum(self._step(chances), 0 if floor is None else floor),
            )
        return chances if np.allclose(chances, before, rtol=1e-14, atol=1e-200) else None
