"""Drafts a puzzle's milestones from its explanation, for the user to check."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import yaml
from pydantic import TypeAdapter, ValidationError

from puzzletune.answers.value_matching import appears
from puzzletune.commands.jobs import open_job
from puzzletune.config.schema import Settings
from puzzletune.errors import ContextFull, InputError
from puzzletune.files.disk import write_atomically
from puzzletune.tasks.puzzle.meta import Milestone
from puzzletune.tasks.puzzle.task import Puzzle
from puzzletune.tasks.select import select_tasks
from puzzletune.text.json_values import json_values

_MOST_MILESTONES = 6
_REQUEST = """\
Here are a puzzle and its worked solution.

The puzzle:
{statement}

The worked solution:
{explanation}

List two to five intermediate results that a solver would print on the way, in order. Take each \
value from the worked solution. Leave out the final answer and what the puzzle itself gives, and \
keep values out of the descriptions. Reply with JSON only, in this shape:
[{{"description": "the number of valid first rows", "value": "1440"}}]"""


def draft_milestones(settings: Settings, out: Path) -> Iterator[tuple[Puzzle, list[Milestone]]]:
    """Adds them to each `meta.yaml` that has an explanation and no milestones."""
    if not settings.selection.puzzles:
        raise InputError("Name the folder of your puzzles with --puzzles: its files are edited.")
    model = settings.arm.spec()
    wanting = [
        task
        for task in select_tasks(settings.selection)
        if isinstance(task, Puzzle) and task.explanation and not task.meta.milestones
    ]
    with open_job(settings, out) as job:
        session = job.models.session(out / "milestones.jsonl")
        for puzzle in wanting:
            job.models.check(model)
            request = _REQUEST.format(statement=puzzle.statement, explanation=puzzle.explanation)
            try:
                reply = session.complete(
                    "milestones", model, [{"role": "user", "content": request}]
                )
                drafts = _usable(reply.text, puzzle)
            except ContextFull:
                drafts = []
            if drafts:
                _append(puzzle, drafts, model.name)
            yield puzzle, drafts


def _usable(reply: str, puzzle: Puzzle) -> list[Milestone]:
    """A value that the explanation does not hold was made up, and would reward the wrong thing."""
    drafts: list[Milestone] = []
    for listed in json_values(reply, numbers_as_text=True):
        with suppress(ValidationError):
            drafts = drafts or TypeAdapter(list[Milestone]).validate_python(listed)
    return [
        draft
        for draft in drafts
        if draft.value
        and appears(draft.value, puzzle.explanation)
        and not appears(draft.value, f"{puzzle.statement}\n{puzzle.meta.answer}")
    ][:_MOST_MILESTONES]


def _append(puzzle: Puzzle, drafts: list[Milestone], model: str) -> None:
    """Adds milestones to `meta.yaml` as text, so that the rest stays as it was typed."""
    path = next(p for p in puzzle.source.iterdir() if p.name.lower() in ("meta.yaml", "meta.yml"))
    kept = re.sub(r"(?im)^milestones\s*:\s*(\[\s*\]|null|~)?[ \t]*(\n|\Z)", "", puzzle.meta_text)
    added = {
        "drafted_by": f"{model} (model-written milestones: check them, then delete this line)",
        "milestones": [draft.model_dump() for draft in drafts],
    }
    text = yaml.safe_dump(added, sort_keys=False, allow_unicode=True, width=1000)
    write_atomically(path, f"{kept.rstrip()}\n{text}")
