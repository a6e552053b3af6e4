"""Turns a family, a level and a seed into puzzles."""

from collections.abc import Iterator
from pathlib import Path
from random import Random
from typing import Any

import yaml

from puzzletune.answers.value_matching import appears
from puzzletune.tasks.families.base import Family, Posed
from puzzletune.tasks.families.catalogue import FAMILIES
from puzzletune.tasks.families.wording import reflowed
from puzzletune.tasks.puzzle.meta import Meta
from puzzletune.tasks.puzzle.task import DEFAULT_RULES, Puzzle
from puzzletune.text.digest import digest


def instances(family: str, level: str, seed: int) -> Iterator[tuple[Family, Puzzle]]:
    """An endless stream of the parameters of each instance, with its puzzle."""
    rng = Random(f"{family}/{level}/{seed}")  # A text seed is hashed, with SHA-512.
    while True:
        drawn = FAMILIES[family].draw(rng, level)
        posed = drawn.pose()
        if posed and (puzzle := _as_puzzle(posed, family, level, seed)):
            yield drawn, puzzle


def _as_puzzle(posed: Posed, family: str, level: str, seed: int) -> Puzzle | None:
    """The puzzle; None if it would show the answer, or too few milestones are any evidence."""
    statement, answer = reflowed(posed.statement), str(posed.answer)
    instructions = f"{DEFAULT_RULES} It must be {posed.form}."
    given = f"{statement}\n{instructions}"
    descriptions: dict[str, str] = {}
    for description, value in posed.milestones.items():
        if len(text := str(value)) > 1 and text != answer and not appears(text, given):
            descriptions.setdefault(text, description)
    if len(descriptions) < 2 or appears(answer, given):
        return None
    mistakes = {str(value): missed for missed, value in reversed([*posed.wrong_answers.items()])}
    mistakes.pop(answer, None)
    fields: dict[str, Any] = {
        "answer": answer,
        "accept": list(posed.accept),
        "decimals": posed.decimals,
        "significant": posed.significant,
        "family": family,
        "difficulty": level,
        "seed": str(seed),
        "explanation": reflowed(posed.explanation),
        "milestones": [{"description": d, "value": value} for value, d in descriptions.items()],
        "wrong_answers": [{"value": v, "description": reflowed(d)} for v, d in mistakes.items()],
    }
    fields = {key: value for key, value in fields.items() if value}
    name = f"{family}-{level}-{digest(statement)[:8]}"
    return Puzzle(
        name=name,
        source=Path(name),
        statement=statement,
        instructions=instructions,
        assets=posed.assets,
        meta=Meta.model_validate(fields),
        meta_text=yaml.safe_dump(fields, sort_keys=False, allow_unicode=True, width=96),
    )
