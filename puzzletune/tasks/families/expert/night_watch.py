"""A game of simultaneous moves. The idea: risks can be made ever smaller, each beside the next."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from puzzletune.tasks.families.base import EXPERT, TEN_PLACES, ExpertFamily, Posed
from puzzletune.tasks.families.wording import csv_file

_CAUGHT, _FREE = -2, -1
_DISTRICT = 6

Square = tuple[int, int, int, int]
"""Where the thief goes, row by row: she picks the row, and the watchman the column."""


@dataclass(frozen=True)
class NightWatch(ExpertFamily):
    name = "night-watch"

    squares: tuple[Square, ...]
    """The start is the last."""
    labels: tuple[int, ...]
    fork: int
    """Where the thief may enter the gauntlet, and where it sends her back to."""
    gauntlet: int
    """The number of squares in the gauntlet."""
    beyond: int
    """Where the gauntlet ends."""

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        districts, gauntlet = (rng.randint(18, 22), rng.randint(11, 14))
        if level != EXPERT:
            districts, gauntlet = 2, 1
        squares: list[Square] = []

        def add(a: int, b: int, c: int, d: int) -> None:
            if rng.random() < 0.5:
                a, b, c, d = c, d, a, b
            squares.append((a, b, c, d) if rng.random() < 0.5 else (b, a, d, c))

        def ordinary(places: Sequence[int], others: Sequence[int]) -> None:
            """An end on a diagonal makes both players mix, so that the game soon stops."""
            first, second, third = rng.choice(places), *rng.choices(others, k=2)
            end = rng.choice((_CAUGHT, _FREE))
            add(end, first, second, end if rng.random() < 0.7 else third)

        while (district := len(squares) // _DISTRICT) < districts:
            own = range(len(squares), len(squares) + _DISTRICT)
            for square in own:
                if square < 2:
                    add(_FREE, _CAUGHT, _CAUGHT, square - 1)
                elif district % 5 == 1 and square < own.start + 2:
                    # The watchman can keep her between these two squares for ever.
                    add(square ^ 1, _FREE, square ^ 1, rng.randrange(square))
                else:
                    ordinary(range(square), range(own.stop))
            # Only the gauntlet may be slow to settle.
            if (found := _values(squares, 0.0)) is None:
                del squares[own.start :]
            else:
                values = found
        town = range(len(squares))
        by_value = np.argsort(values.round(6), kind="stable").tolist()
        middle = len(town) // 2
        beyond, retreat = rng.choice(by_value[middle:]), rng.choice(by_value[:middle])
        fork, onward = len(squares) + gauntlet, beyond
        for _ in range(gauntlet):
            add(onward, fork, _CAUGHT, onward)
            onward = len(squares) - 1
        add(onward, onward, retreat, rng.choice(town))
        for _ in range(3 * _DISTRICT if level == EXPERT else 2):
            ordinary(
                range(max(fork, len(squares) - 12), len(squares)), range(fork, len(squares) + 1)
            )
        labels = tuple(rng.sample(range(1000, 10_000), len(squares)))
        return cls(tuple(squares), labels, fork, gauntlet, beyond)

    def _iterated(self, guess: float, *, through: bool) -> NDArray[np.float64] | None:
        """With `through`, the gauntlet is free of risk."""
        squares = np.array(self.squares)
        if through:
            squares[self.fork - self.gauntlet : self.fork] = self.beyond
        return _values(squares, guess)

    def pose(self) -> Posed | None:
        right = self._iterated(0.0, through=True)
        if right is None or not 0.1 < right[-1] < 0.9 or not 0.1 < right[self.beyond] < 0.95:
            return None
        retreat = min(right[square] for square in self._retreats())
        if not 0.1 < retreat < right[self.beyond] - 0.1:
            return None
        hasty, endless = self._iterated(0.0, through=False), self._iterated(1.0, through=True)
        if self.gauntlet > 1 and (hasty is None or hasty[-1] > right[-1] - 0.001):
            return None
        # A short decimal could be guessed.
        if self.gauntlet > 1 and abs(right[-1] - round(right[-1], 6)) < 1e-9:
            return None
        mistakes = {
            """Value iteration stalled. Where a failed try costs nothing, the thief can take a
            risk so seldom that it all but vanishes, and still get through in the end.""": hasty,
            "A game that goes on for ever was counted for the thief, who loses it.": endless,
        }
        answer, beyond = f"{right[-1]:.10f}", f"{right[self.beyond]:.10f}"
        names = [*self.labels, "CAUGHT", "FREE"]
        rows = [(names[at], *(names[p] for p in square)) for at, square in enumerate(self.squares)]
        header = ("square", "run/look", "run/listen", "creep/look", "creep/listen")
        return Posed(
            statement=f"""
            A thief is crossing a town of {len(self.squares)} squares, and a watchman is after her.
            In each round she chooses to run or to creep, and at the same moment he chooses to look
            or to listen. For her square and their two choices, `assets/town.csv` gives the result:
            the square where she starts the next round, FREE or CAUGHT. Both know the file, her
            square and all earlier choices, and both may choose at random, with any probabilities.

            She wins if she gets FREE. He wins if she is CAUGHT, or if the game goes on for ever.
            She starts in square {self.labels[-1]}.

            What is the value of the game to her? That is the least upper bound on the probability
            of winning that she can guarantee, whatever he does.
            """,
            answer=answer,
            explanation=f"""
            The values are the least solution of one two-by-two matrix game for each square. Value
            iteration finds most of them, but can stall far below the truth. At square
            {names[self.fork]} she may retreat, which is worth {retreat:.10f}, or enter a gauntlet
            of length {self.gauntlet}. In each of its squares the right guess moves her on. One
            wrong guess only sends her back, and the other gets her caught. She takes the risky
            choice with a tiny probability, and a far tinier one in each earlier square. To stop
            her for good he must then risk letting her on, so she gets through with a probability
            as near to one as she likes. The whole gauntlet is therefore worth as much as its end,
            square {names[self.beyond]}: {beyond}. Iterating from there gives {answer}.
            """,
            milestones={
                "The value of the square beyond the gauntlet": beyond,
                "The value of retreating from the gauntlet": f"{retreat:.10f}",
            },
            wrong_answers={why: f"{v[-1]:.10f}" for why, v in mistakes.items() if v is not None},
            form=TEN_PLACES,
            decimals=10,
            assets={"assets/town.csv": csv_file(header, rows)},
        )

    def _retreats(self) -> list[int]:
        return [square for square in self.squares[self.fork] if square != self.fork - 1]


def _values(squares: ArrayLike, guess: float) -> NDArray[np.float64] | None:
    """Value iteration from the same guess in every square, or None if it does not settle."""
    table = np.array(squares).T
    values = np.array([guess] * table.shape[1] + [0, 1])
    for _ in range(400):
        before = values.copy()
        a, b, c, d = before[table]
        low = np.maximum(np.minimum(a, b), np.minimum(c, d))
        high = np.minimum(np.maximum(a, c), np.maximum(b, d))
        mixed = high > low
        # Measured from the lower bound, so that nearly equal entries lose no digits.
        gain = (a - low) * (d - low) - (b - low) * (c - low)
        values[:_CAUGHT] = low + mixed * gain / np.where(mixed, a + d - b - c, 1)
        if abs(values - before).max() < 1e-15:
            return values[:_CAUGHT]
    return None
