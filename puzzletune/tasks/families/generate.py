"""Writes fresh puzzles into a folder."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from puzzletune.errors import InputError
from puzzletune.tasks.families.base import EXPERT, LEVELS
from puzzletune.tasks.families.catalogue import FAMILIES
from puzzletune.tasks.families.fresh import fresh_puzzles, statements_in
from puzzletune.tasks.listing import list_as_suitable, suitability_files
from puzzletune.tasks.puzzle.scaffold import write_folder
from puzzletune.tasks.puzzle.task import Puzzle
from puzzletune.text.wording import suggestion


def generate(
    root: Path, families: Sequence[str], levels: Sequence[str], count: int | None, seed: int
) -> list[Puzzle]:
    """Writes `count` puzzles into `root`, or else one for each pairing of a family and a level."""
    families, levels = _selection(families, levels)
    pairings = sum(level in FAMILIES[family].levels for family in families for level in levels)
    suitability_files(root)  # A damaged one is reported before anything is written.
    fresh = fresh_puzzles(families, levels, seed, statements_in(root))
    unused = (puzzle for puzzle in fresh if not (root / puzzle.name).exists())
    written = []
    try:
        for puzzle in islice(unused, count or pairings):
            write_folder(
                root / puzzle.name, dict(puzzle.files) | {"meta.yaml": puzzle.meta_text.encode()}
            )
            written.append(puzzle)
    finally:
        if written:
            list_as_suitable(root, written)
    return written


def _selection(families: Sequence[str], levels: Sequence[str]) -> tuple[list[str], list[str]]:
    """The families and levels to use. Experts must be asked for, so a seed keeps its puzzles."""
    named = _chosen("--family", families, FAMILIES)
    asked = _chosen("--difficulty", levels, (*LEVELS, EXPERT))
    for family in named:
        if asked and not set(asked) & set(FAMILIES[family].levels):
            raise InputError(
                f"`{family}` has no {' or '.join(asked)} level. "
                f"Its levels are {', '.join(FAMILIES[family].levels)}."
            )
    # A family's top level tells the two kinds of family apart.
    tops = {EXPERT if level == EXPERT else LEVELS[-1] for level in asked or LEVELS}
    named = named or [name for name, family in FAMILIES.items() if family.levels[-1] in tops]
    offered = {level for family in named for level in FAMILIES[family].levels}
    return named, [level for level in asked or (*LEVELS, EXPERT) if level in offered]


def _chosen(flag: str, asked: Sequence[str], known: Collection[str]) -> list[str]:
    wanted = [name.strip().lower() for name in asked]
    for name in wanted:
        if name not in known:
            raise InputError(
                f"{flag} `{name}` has no generator.{suggestion(name, known)} "
                f"The choices are {', '.join(known)}."
            )
    return [name for name in known if name in wanted]
