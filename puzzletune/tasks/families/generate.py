"""Writes fresh puzzles into a folder."""

from collections.abc import Collection, Sequence
from itertools import islice
from pathlib import Path

from puzzletune.core.errors import InputError
from puzzletune.core.text import suggestion
from puzzletune.tasks.families.base import LEVELS
from puzzletune.tasks.families.catalogue import FAMILIES
from puzzletune.tasks.families.fresh import fresh_puzzles, statements_in
from puzzletune.tasks.listing import list_as_suitable, suitability_files
from puzzletune.tasks.puzzle.scaffold import write_folder
from puzzletune.tasks.puzzle.task import Puzzle


def generate(
    root: Path, families: Sequence[str], levels: Sequence[str], count: int | None, seed: int
) -> list[Puzzle]:
    """No families or levels means all of them, and no count means one of each pairing."""
    families = _chosen("--family", families, FAMILIES)
    levels = _chosen("--difficulty", levels, LEVELS)
    suitability_files(root)  # A damaged one is reported before anything is written.
    fresh = fresh_puzzles(families, levels, seed, statements_in(root))
    unused = (puzzle for puzzle in fresh if not (root / puzzle.name).exists())
    written = []
    try:
        for puzzle in islice(unused, count or len(families) * len(levels)):
            write_folder(
                root / puzzle.name, dict(puzzle.files) | {"meta.yaml": puzzle.meta_text.encode()}
            )
            written.append(puzzle)
    finally:
        if written:
            list_as_suitable(root, written)
    return written


def _chosen(flag: str, asked: Sequence[str], known: Collection[str]) -> list[str]:
    wanted = [name.strip().lower() for name in asked]
    for name in wanted:
        if name not in known:
            raise InputError(
                f"{flag} `{name}` has no generator.{suggestion(name, known)} "
                f"The choices are {', '.join(known)}."
            )
    return [name for name in known if name in wanted or not wanted]
