"""`decisions.jsonl`: what a search chose to do, written before it is done.

A resumed search reads these in place of deciding again, so it pays for nothing twice even if a
rollout's result or the algorithm has changed since.
"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from puzzletune.core.files import append_line, read_lines
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.store.search import RejectedProposal

DECISIONS = "decisions.jsonl"


class Rule(Stored):
    """One change to the baseline: a piece of advice to add, or one of its lines to alter."""

    prompt: str
    """The name of the prompt that it changes."""
    text: str
    """Empty if it deletes a line."""
    cause: str = ""
    """The cause of failure that it answers."""
    line: int | None = None
    """The baseline's line that it replaces or deletes."""
    after: int | None = None
    """The baseline's line that it follows; None is the end."""
    replaces: int | None = None
    """The earlier rule that it sharpens. No prompt holds both."""


class Run(Stored):
    """Names one rollout."""

    candidate: str
    task: str
    run: int


class Child(Stored):
    parent: str
    prompts: dict[str, str]
    rules: tuple[int, ...]
    """By their position among all rules of the search."""
    reflection: str
    runs: tuple[Run, ...]


class Diagnosis(Stored):
    of: Run
    step: int | None
    """Where things went wrong; None if the reflection model named no step."""
    cause: str
    reason: str


class Reflection(Stored):
    """One request for edits."""

    outcome: Literal["new", "nothing_new", "unreadable"]
    objection: str = ""


class Iteration(Stored):
    """The first has no children, and its validation runs are the baseline's first rollouts."""

    format_version: Literal[1] = FORMAT_VERSION
    kind: Literal["iteration"] = "iteration"
    number: int
    rules: tuple[Rule, ...] = ()
    """Those that are new in it."""
    children: tuple[Child, ...] = ()
    validation: tuple[Run, ...] = ()
    """Further rollouts of candidates that were accepted earlier."""
    diagnoses: tuple[Diagnosis, ...] = ()
    reflections: tuple[Reflection, ...] = ()
    call_costs: tuple[float | None, ...] = ()
    """One for each call of the reflection model."""
    rejected: tuple[RejectedProposal, ...] = ()
    easier_tasks: bool = False
    """Whether easier tasks join the search here."""
    closing: bool = False
    """Whether it ended a search, which a larger budget may then have continued."""


class Acceptance(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    kind: Literal["acceptance"] = "acceptance"
    iteration: int
    candidate: str
    accepted: bool
    reason: str


_RECORD: TypeAdapter[Iteration | Acceptance] = TypeAdapter(
    Annotated[Iteration | Acceptance, Field(discriminator="kind")]
)


class Decisions:
    def __init__(self, path: Path | None = None) -> None:
        """Without a path nothing is stored. What follows a damaged line is decided again."""
        self._path = path
        self.iterations: list[Iteration] = []
        self.acceptances: dict[tuple[int, str], Acceptance] = {}
        for entry in read_lines(path) if path else ():
            with suppress(ValidationError):
                self._take(_RECORD.validate_python(entry))

    def add(self, record: Iteration | Acceptance) -> None:
        if self._path:
            append_line(self._path, record.model_dump(mode="json"))
        self._take(record)

    def _take(self, record: Iteration | Acceptance) -> None:
        if isinstance(record, Acceptance):
            if record.iteration < len(self.iterations):
                self.acceptances[record.iteration, record.candidate] = record
        elif record.number == len(self.iterations):
            self.iterations.append(record)
