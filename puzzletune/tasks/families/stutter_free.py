"""A word puzzle. The twist: the dictionary leaves out every word with a doubled letter."""

from collections import Counter
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from string import ascii_uppercase
from typing import Self

from puzzletune.tasks.families.base import Family, Posed, between
from puzzletune.tasks.families.wording import listed


@dataclass(frozen=True)
class StutterFree(Family):
    name = "stutter-free"

    tiles: str
    entry: int

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        letters = rng.sample(ascii_uppercase, between(rng, level, (5, 5), (6, 7), (8, 9)))
        repeats = between(rng, level, (2, 3), (7, 9), (20, 24))
        tiles = letters + rng.sample(letters * 4, repeats)
        rng.shuffle(tiles)
        return cls("".join(tiles), rng.randint(1, max(1, _words(Counter(tiles), ""))))

    def pose(self) -> Posed | None:
        left, word, rank = Counter(self.tiles), "", self.entry
        total, steps = _words(left, ""), []
        if not total:
            return None
        while left:
            for letter in sorted(left.keys() - {word[-1:]}):
                block = _words(left - Counter(letter), letter)
                if rank <= block:
                    break
                rank -= block
            left, word = left - Counter(letter), word + letter
            steps.append((word, block, rank))
        places = [f"number {at} of the {size} that start {start}" for start, size, at in steps[:3]]
        return Posed(
            statement=f"""
            The people of a small island own these {len(self.tiles)} letter tiles:

            ```
            {" ".join(self.tiles)}
            ```

            Any row that uses all the tiles is a word of their language, unless it stutters, by
            having the same letter twice in succession. Tiles with the same letter cannot be told
            apart. Their dictionary lists every word once, in alphabetical order, with the entries
            numbered from 1.

            Which word is entry number {self.entry}?
            """,
            answer=word,
            form="the word, as one run of letters",
            explanation=f"""
            The number of ways to finish a word depends only on how many tiles of each letter are
            left and on which letter came last, so it can be memoised on the sorted counts. There
            are {total} words. Choose each letter in turn, skipping whole blocks of earlier words:
            the entry is {listed(places)}, and so on, to {word}.
            """,
            milestones={
                "The number of words in the dictionary": total,
                "The number of words with the right first letter": steps[0][1],
                "The number of words with the right first two letters": steps[1][1],
            },
        )


def _words(tiles: Counter[str], last: str) -> int:
    others = sorted(count for letter, count in tiles.items() if letter != last)
    return _endings(tuple(others), tiles[last])


@lru_cache(maxsize=100_000)
def _endings(free: tuple[int, ...], barred: int) -> int:
    """`barred` tiles bear the letter just used, and `free` counts those of each other letter."""
    if not free:
        return int(not barred)
    total = 0
    for count in set(free):
        rest = [*free, barred] if barred else [*free]
        rest.remove(count)
        total += free.count(count) * _endings(tuple(sorted(rest)), count - 1)
    return total
