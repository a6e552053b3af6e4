"""`decisions.jsonl`: what a search chose to do, written before it is done.

A resumed search reads these in place of deciding again, so neither a lost rollout nor a changed
algorithm sends it another way. Later decisions rest on each line, so it is written to two files.
"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, TypeAdapter, ValidationError

from puzzletune.core.files import append_line, read_lines
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.store.search import RejectedProposal

DECISIONS, SPARE_DECISIONS = "decisions.jsonl", "decisions-copy.jsonl"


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
    refused: bool = False
    """The provider refused to read the trace, so no later request may quote it."""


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

    @property
    def runs(self) -> list[Run]:
        return [*(run for child in self.children for run in child.runs), *self.validation]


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
    def __init__(self, folder: Path | None = None) -> None:
        """`folder` is the search's batch. Without one, nothing is stored."""
        self._paths = [folder / name for name in (DECISIONS, SPARE_DECISIONS)] if folder else []
        self.iterations: list[Iteration] = []
        self.acceptances: dict[tuple[int, str], Acceptance] = {}
        found: dict[int, Iteration] = {}
        for entry in (entry for path in self._paths for entry in read_lines(path)):
            with suppress(ValidationError):
                record = _RECORD.validate_python(entry)
                if isinstance(record, Iteration):
                    found.setdefault(record.number, record)
                else:
                    self.acceptances.setdefault((record.iteration, record.candidate), record)
        while len(self.iterations) in found:
            self.iterations.append(found[len(self.iterations)])

    def add(self, record: Iteration | Acceptance) -> None:
        for path in self._paths:
            append_line(path, record.model_dump(mode="json"))
        if isinstance(record, Iteration):
            self.iterations.append(record)
        else:
            self.acceptances[record.iteration, record.candidate] = record

    @property
    def runs(self) -> set[Run]:
        return {run for iteration in self.iterations for run in iteration.runs}
