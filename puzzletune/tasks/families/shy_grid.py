"""A constraint grid. The twist: a clue speaks of a cell's neighbours, never of the cell."""

from dataclasses import dataclass
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed


@dataclass(frozen=True)
class ShyGrid(Family):
    name = "shy-grid"

    digits: tuple[tuple[int, ...], ...]

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        # The adjacency matrix of an n by n + 1 grid has determinant 1 or -1, so any clues have
        # exactly one solution modulo 10.
        rows = between(rng, level, (2, 2), (4, 5), (12, 15))
        return cls(tuple(tuple(rng.randrange(10) for _ in range(rows + 1)) for _ in range(rows)))

    def _clue(self, row: int, column: int) -> int:
        around = ((row - 1, column), (row + 1, column), (row, column - 1), (row, column + 1))
        rows, columns = range(len(self.digits)), range(len(self.digits[0]))
        return sum(self.digits[r][c] for r, c in around if r in rows and c in columns) % 10

    def pose(self) -> Posed:
        rows, columns = len(self.digits), len(self.digits[0])
        clues = "\n".join(
            " ".join(str(self._clue(row, column)) for column in range(columns))
            for row in range(rows)
        )
        numbers = [int("".join(map(str, row))) for row in self.digits]
        return Posed(
            statement=f"""
            Each cell of a grid with {rows} rows and {columns} columns hides one digit from 0 to 9.
            Digits may repeat. The cells are too shy to speak of themselves: each shows only the
            last digit of the sum of the digits hidden in the cells that share a side with it. The
            grid does not wrap around. This is what they show:

            ```
            {clues}
            ```

            Read each row of hidden digits from left to right as one number, ignoring leading zeros.
            What is the sum of these {rows} numbers?
            """,
            answer=sum(numbers),
            explanation=f"""
            Each clue is a linear equation modulo 10 that leaves out its own cell. Take the
            {columns} digits of the top row as unknowns. Each clue then fixes the digit below it,
            and the clues of the bottom row are left as {columns} equations in the unknowns. Solving
            them modulo 2 and modulo 5 gives one top row, {listed(self.digits[0])}. Filling in
            downwards, the rows read {listed(numbers)}, which add up to {sum(numbers)}.
            """,
            milestones={
                "The hidden digits of the top row": listed(self.digits[0]),
                "The hidden digits of the bottom row": listed(self.digits[-1]),
            },
        )
