"""A tiling count. The twist: a half turn of the tray gives the same design."""

from dataclasses import dataclass
from random import Random
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.transfer import MODULUS, REMAINDER, advance


@dataclass(frozen=True)
class TurningTray(Family):
    name = "turning-tray"

    length: int
    domino_colours: int
    square_colours: int
    modulus: int | None

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        length = between(rng, level, (3, 6), (40, 900), (10**17, 10**18))
        colours = rng.randint(2, 80), rng.randint(2, 60)
        return cls(length, *colours, None if level == "easy" else MODULUS)

    def _tilings(self, columns: int) -> list[int]:
        """The tilings of that many columns, of the same less one corner cell, and of one fewer."""
        a, b = self.domino_colours, self.square_colours
        step = [[a + b * b, b, 1], [2 * a * b, a, 0], [a * a, 0, 0]]
        return advance([1, 0, 0], step, columns, self.modulus)

    def pose(self) -> Posed:
        a, b, half = self.domino_colours, self.square_colours, self.length // 2
        fixed = self._tilings(self.length)[0]
        whole, notched, shorter = self._tilings(half)
        if self.length % 2:
            symmetric = (a + b) * whole + 2 * a * notched
            formula = f"{a + b} T({half}) + {2 * a} P({half})"
        else:
            symmetric = whole + a * shorter
            formula = f"T({half}) + {a} T({half - 1})"
        if self.modulus:
            symmetric %= self.modulus
            designs = (fixed + symmetric) * pow(2, -1, self.modulus) % self.modulus
        else:
            designs = (fixed + symmetric) // 2
        return Posed(
            statement=f"""
            A tray 2 cells wide and {self.length} cells long is to be covered exactly, without
            overlaps, by dominoes (two cells, laid either way) and single-cell squares. Each tile is
            of one plain colour. Dominoes come in {a} colours and squares in {b}, with no shortage
            of any. The joints between tiles stay visible, even between tiles of the same colour.

            The tray's two ends look alike: two coverings are the same design if turning the tray
            through 180 degrees on the table makes one into the other. It is never flipped over.

            How many different designs are there? {REMAINDER if self.modulus else ""}
            """,
            answer=designs,
            explanation=f"""
            Let T(n) count the coverings of n columns held still, and P(n) those with one given
            corner cell missing. Then P(n) = {b} T(n-1) + {a} P(n-1) and
            T(n) = {a + b * b} T(n-1) + {2 * a * b} P(n-1) + {a * a} T(n-2), from T(0) = 1.
            {f"Work modulo {self.modulus}, with powers of the matrix. " if self.modulus else ""}This
            gives T({self.length}) = {fixed}. A covering that a half turn leaves unchanged is fixed
            by its left half and by what lies across the middle: there are {formula} = {symmetric}.
            By Burnside's lemma the number of designs is half the sum of the two, {designs}.
            """,
            milestones={
                "The number of coverings of a tray that is held still": fixed,
                "The number of coverings that a half turn leaves unchanged": symmetric,
            },
        )
