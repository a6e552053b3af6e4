"""`decisions.jsonl`: what a search chose to do, written before it is done.

A resumed search reads these in place of deciding again, so neither a lost rollout nor a changed
algorithm sends it another way.
"""

from pathlib import Path
from typing import Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.files.disk import append_line, read_entries
from puzzletune.store.search import RejectedProposal, RuleKind

DECISIONS = "decisions.jsonl"


class Rule(Stored):
    """One difference from the baseline, which a candidate either holds or lacks."""

    kind: RuleKind
    prompt: str = ""
    """The name of the prompt that it changes."""
    text: str = ""
    """The rule's words; empty if it deletes a line."""
    cause: str = ""
    """The cause of failure that it answers."""
    sources: dict[str, float] = {}
    """The tasks that led to it, each with how surely it is about that task, from 0 to 1."""
    line: int | None = None
    """The baseline's line that it replaces or deletes."""
    after: int | None = None
    """The baseline's line that it follows; None leaves the place to the document."""
    heading: str = ""
    """The title of a new section that it stands in."""
    frame: str | None = None
    """The front matter and title of its file, if the search made that file."""
    quotes: tuple[str, ...] = ()
    """The rows of a table whose words it repeats."""
    rival: int | None = None
    """An earlier rule that it repeats or revises. No candidate holds both."""
    setting: tuple[str, int | float] | None = None
    """A setting of the agent, and its value."""
    barred: bool = False
    """Whether it only explains rollouts that were taken over, so no new candidate may hold it."""


class RolloutId(Stored):
    """The name of one rollout."""

    candidate: str
    task: str
    run: int


class Child(Stored):
    """A candidate, and the rollouts that an iteration gives it."""

    parent: str | None
    prompts: dict[str, str]
    settings: dict[str, int | float] = {}
    rules: tuple[int, ...]
    """The rules that it holds, by their position among all rules of the search."""
    reflection: str
    runs: tuple[RolloutId, ...]


class Diagnosis(Stored):
    """The reflection model's reading of one long trace."""

    of: RolloutId
    step: int | None
    """Where things went wrong; None if the reflection model named no step."""
    cause: str
    reason: str
    refused: bool = False
    """The provider refused to read the trace, so no later request may quote it."""


class Reflection(Stored):
    """One request for edits, and what came of it."""

    failures: tuple[RolloutId, ...] = ()
    """The rollouts that it showed."""
    drafted_from: tuple[str, ...] = ()
    """The tasks that it showed with their keys, and without a rollout."""
    traces: tuple[str, ...] = ()
    """The files of `--traces` that it showed."""
    readable: bool = True
    rules: tuple[Rule, ...] = ()
    """The new rules that it brought."""
    repeated: dict[int, dict[str, float]] = {}
    """Known rules that it proposed again, each with its further sources."""
    doubted: tuple[int, ...] = ()
    """Known rules that it asked to delete."""
    rejected: tuple[RejectedProposal, ...] = ()


class Iteration(Stored):
    """One turn of the search's loop. The first runs the baseline."""

    format_version: Literal[1] = FORMAT_VERSION
    kind: Literal["children"] = "children"
    number: int
    rules: tuple[Rule, ...] = ()
    """New rules that no reflection wrote. They are numbered after those of `reflections`."""
    inherited: dict[str, tuple[int, ...]] = {}
    """The rules of each candidate that `--from` brought."""
    diagnoses: tuple[Diagnosis, ...] = ()
    reflections: tuple[Reflection, ...] = ()
    call_costs: tuple[float | None, ...] = ()
    """One for each call of the reflection model."""
    rejected: tuple[RejectedProposal, ...] = ()
    """The rejected proposals of an earlier release, whose search this one took over."""
    children: tuple[Child, ...] = ()
    reworded: dict[int, str] = {}
    """The rules that a tidying changed in the winner, each with the text that now says it."""
    unread: int = 0
    """How many of the latest rollouts are left running while the next iteration decides."""
    easier_tasks: bool = False
    """Whether easier tasks join the search here."""
    closing: bool = False
    """Whether it ended a search, which a larger budget may then have continued."""
    stop_reason: str | None = None
    budget: tuple[int, float | None] | None = None
    """The rollouts and the cost cap that the search had, if this iteration is closing."""

    @property
    def runs(self) -> list[RolloutId]:
        return [run for child in self.children for run in child.runs]


class Decisions:
    def __init__(self, folder: Path | None = None) -> None:
        """`folder` is the search's batch. Without one, nothing is stored."""
        self._path = folder and folder / DECISIONS
        self.iterations: list[Iteration] = []
        """The iterations up to the first that is lost, since the later ones rest on it."""
        for iteration in read_entries(self._path, Iteration) if self._path else ():
            if iteration.number <= len(self.iterations):
                self.iterations[iteration.number :] = [iteration]

    def add(self, iteration: Iteration) -> None:
        if self._path:
            append_line(self._path, iteration.model_dump(mode="json"))
        self.iterations.append(iteration)

    @property
    def runs(self) -> set[RolloutId]:
        return {run for iteration in self.iterations for run in iteration.runs}


def stored_diagnoses(folder: Path) -> dict[RolloutId, Diagnosis]:
    """The diagnoses in a search's batch, whichever release wrote its decisions."""
    entries = read_entries(folder / DECISIONS, _Diagnosed)
    return {each.of: each for entry in entries for each in entry.diagnoses}


class _Diagnosed(Stored):
    diagnoses: tuple[Diagnosis, ...]
