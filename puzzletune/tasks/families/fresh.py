"""Puzzles that repeat neither each other nor any that exist."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import cycle, islice
from pathlib import Path

from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.files.bundled import bundled
from puzzletune.files.disk import read_text
from puzzletune.tasks.families.base import EXPERT, LEVELS
from puzzletune.tasks.families.catalogue import FAMILIES
from puzzletune.tasks.families.instances import instances
from puzzletune.tasks.puzzle.task import Puzzle

_MOST_REPEATS = 2000


def easier_relatives(tasks: Sequence[Task], count: int, seed: int) -> list[Puzzle]:
    """New easy instances, in memory, of the families in which `tasks` has a harder puzzle."""
    harder = [task for task in tasks if (task.difficulty or "").lower() in (*LEVELS[1:], EXPERT)]
    families = sorted({(task.family or "").lower() for task in harder} & FAMILIES.keys())
    taken = [task.statement for task in tasks]
    return list(islice(fresh_puzzles(families, LEVELS[:1], seed, taken), count))


def fresh_puzzles(
    families: Sequence[str], levels: Sequence[str], seed: int, taken: Iterable[str]
) -> Iterator[Puzzle]:
    """New puzzles, by families and levels in turn. No statement is bundled or `taken`."""
    seen = {*taken, *statements_in(bundled("puzzles"))}
    rungs = [
        (family, levels[(turn + place) % len(levels)])
        for turn in range(len(levels))
        for place, family in enumerate(families)
    ]
    rungs = [(family, level) for family, level in rungs if level in FAMILIES[family].levels]
    streams = {rung: instances(*rung, seed) for rung in rungs}
    for family, level in cycle(rungs):
        for _, puzzle in islice(streams[family, level], _MOST_REPEATS):
            if puzzle.statement not in seen:
                seen.add(puzzle.statement)
                yield puzzle
                break
        else:
            raise InputError(f"`{family}` has no more new {level} puzzles. Choose another level.")


def statements_in(root: Path) -> list[str]:
    return [read_text(path).strip() for path in root.glob("*/PUZZLE.md")]
