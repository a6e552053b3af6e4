"""A path count from a picture. The twist: every second copy of the plan is mirrored."""

from dataclasses import dataclass
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.picture import grid_picture
from puzzletune.tasks.families.transfer import MODULUS, REMAINDER, advance
from puzzletune.tasks.families.wording import listed


@dataclass(frozen=True)
class PondPark(Family):
    name = "pond-park"

    plan: tuple[str, ...]
    """`#` is a pond."""
    copies: int
    modulus: int | None

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        rows = between(rng, level, (4, 5), (6, 7), (9, 10))
        columns = between(rng, level, (4, 5), (6, 8), (11, 13))
        plan = tuple("".join(rng.choice("#...") for _ in range(columns)) for _ in range(rows))
        copies = between(rng, level, (3, 4), (30, 900), (10**17, 10**18))
        return cls(plan, copies, None if level == "easy" else MODULUS)

    def _crossings(self, entry: int) -> list[int]:
        """Routes that enter the plan in this row, by the row in which they leave it."""
        counts = [int(row == entry) for row in range(len(self.plan))]
        for column in zip(*self.plan, strict=True):
            after: list[int] = []
            for lawn in "".join(column).split("#"):
                after += [sum(counts[len(after) : len(after) + len(lawn)])] * len(lawn) + [0]
            counts = after[:-1]
        return counts

    def pose(self) -> Posed | None:
        rows, columns = len(self.plan), len(self.plan[0])
        crossings = [self._crossings(row) for row in range(rows)]
        start = [1] + [0] * (rows - 1)

        def after(copies: int) -> list[int]:
            counts = advance(start, [row[::-1] for row in crossings], copies, self.modulus)
            return counts[::-1] if copies % 2 else counts

        if not after(4 - self.copies % 2)[-1]:
            return None  # Most plans are blocked, and a short park shows it cheaply.
        last = after(self.copies)
        if last[-1] < 100 or last[-1] == advance(start, crossings, self.copies, self.modulus)[-1]:
            return None
        path, png = grid_picture(self.plan)
        ponds = [
            f"({row + 1}, {column + 1})"
            for row in range(rows)
            for column in range(columns)
            if self.plan[row][column] == "#"
        ]
        return Posed(
            statement=f"""
            ![The plan]({path})

            The picture `{path}` is a plan of {rows} rows and {columns} columns, with north at the
            top. White squares are lawn and blue squares are ponds. A long park is made of
            {self.copies} copies of the plan, side by side from west to east. The first copy is as
            drawn. The second, the fourth and every other even-numbered copy is mirrored so that its
            north and south are swapped; its east and west are not.

            A walker starts on the park's north-west corner square and ends on its south-east corner
            square. Each step goes one square north, south or east. She stays in the park, never
            steps on a pond, and never visits a square twice.

            How many different routes can she take? {REMAINDER if self.modulus else ""}
            """,
            answer=last[-1],
            assets={path: png},
            explanation=f"""
            The ponds are at (row, column) {listed(ponds)}. Within a column the walker moves one way
            along an unbroken stretch of lawn, so the count for each square is the sum of the counts
            that enter its stretch from the west. From north to south, the last column of the first
            copy has {listed(after(1))}, and that of the second, mirrored copy has
            {listed(after(2))}. Crossing a copy and then reversing the rows is one matrix. Raise it
            to the power {self.copies}{f" modulo {self.modulus}" if self.modulus else ""}, and undo
            the last reversal if that power is odd. The park's last column has {listed(last)}, and
            its southern square gives {last[-1]}.
            """,
            milestones={
                "The number of ponds in the plan": len(ponds),
                "The routes to each square of the first copy's last column": listed(after(1)),
                "The routes to each square of the second copy's last column": listed(after(2)),
                "The routes to each square of the park's last column": listed(last),
            },
        )
