"""A subtraction game. The twist: nobody may repeat the move that was just made."""

from dataclasses import dataclass
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed

_LONGEST_SEARCH = 3000


@dataclass(frozen=True)
class NoEcho(Family):
    name = "no-echo"

    moves: tuple[int, ...]
    largest: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        reach = between(rng, level, (9, 12), (15, 25), (40, 70))
        moves = rng.sample(range(1, reach + 1), between(rng, level, (3, 4), (4, 5), (5, 6)))
        largest = between(rng, level, (100, 999), (10**6, 10**7), (10**17, 10**18))
        return cls(tuple(sorted(moves)), largest)

    def _cycle(self) -> tuple[list[bool], int] | None:
        """Which piles are lost, to the end of the first cycle, and where that cycle starts."""
        winning: list[tuple[int, ...]] = []
        seen: dict[tuple[tuple[int, ...], ...], int] = {}
        for pile in range(_LONGEST_SEARCH):
            start = seen.setdefault(tuple(winning[-self.moves[-1] :]), pile)
            if start < pile:
                return [not moves for moves in winning], start
            winning.append(
                tuple(m for m in self.moves if m <= pile and winning[pile - m] in ((), (m,)))
            )
        return None

    def _lost_with_echoes(self, piles: int) -> list[bool]:
        lost: list[bool] = []
        for pile in range(piles):
            lost.append(not any(lost[pile - move] for move in self.moves if move <= pile))
        return lost

    def pose(self) -> Posed | None:
        cycle = self._cycle()
        if not cycle or len(cycle[0]) > self.largest:
            return None
        lost, start = cycle
        period = len(lost) - start
        early = [pile for pile in range(1, start) if lost[pile]]
        runs = [range(p, self.largest + 1, period) for p in range(start, len(lost)) if lost[p]]
        count = len(early) + sum(map(len, runs))
        total = sum(early) + sum((run[0] + run[-1]) * len(run) // 2 for run in runs)
        first = sorted([*early, *(pile for run in runs for pile in run[:8])])[:8]
        if not runs or len(first) < 8 or lost == self._lost_with_echoes(len(lost)):
            return None
        return Posed(
            statement=f"""
            Two players take turns removing stones from one pile. A move removes exactly
            {listed(self.moves[:-1])} or {self.moves[-1]} stones, and never more than the pile
            holds. Echoes are bad manners: a player may not remove the same number that the
            opponent removed on the turn just before. The opening move is free of this rule. A
            player who has no legal move loses.

            Call a starting size *cursed* if the player who moves first loses against perfect play.
            What is the sum of all cursed sizes from 1 to {self.largest} inclusive?
            """,
            answer=total,
            explanation=f"""
            Let W(n) be the set of winning moves from n stones. A move m wins when W(n - m) holds
            nothing but m, the one reply that is forbidden, and n is cursed when W(n) is empty. The
            cursed sizes begin {listed(first)}. W(n) depends only on the {self.moves[-1]} sets
            before it, and those at n = {len(lost)} are the same as at n = {start}, so from there
            the pattern repeats every {period}. The cursed sizes below {start} add up to
            {sum(early)}, and the rest form arithmetic series of step {period}, starting at
            {listed(run[0] for run in runs)}. In all, {count} sizes are cursed and their sum is
            {total}.
            """,
            milestones={
                "The first few cursed sizes": listed(first),
                "The period with which the winning moves repeat": period,
                "The number of cursed sizes in the range": count,
            },
        )
