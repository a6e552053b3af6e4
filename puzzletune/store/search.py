"""The files of an optimization, and `search.json`, the record of its search."""

from pathlib import Path
from typing import Any, Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.errors import InputError
from puzzletune.store.batch import MANIFEST

SEARCH = "search.json"
RESULT = "result.json"
SPLIT = "split.json"
EARLIER = "earlier.json"
BEST_PROMPT, BEST_MESSAGES = "best_prompt.md", "best_messages.json"
BEST_PATCH = "best.patch"
"""The winner's edits to the user's files: those of `--evolve`, or a program's texts."""
SEARCH_BATCH = "search"
"""The batch of the search's rollouts. Each candidate is an arm, named by its id."""
TEST_BATCH = "test"
"""The batch of the final test, with the arms below."""
BASELINE, BEST = "baseline", "best"

RuleKind = Literal["fact", "habit", "example", "change", "setting"]
"""A fact touches a few tasks, and a habit most. A change alters one of the user's own lines."""


class CandidateRecord(Stored):
    id: str
    parent: str | None
    prompts: dict[str, str]
    settings: dict[str, Any] = {}
    """Agent settings that it changes along with the prompts."""
    reflection: str
    """The reflection model's reply that led to it."""
    rollouts: int
    pass_rate: float | None
    estimate: float | None
    """The search's own score for it, partial credit included. It is no pass rate."""
    accepted: bool | None = None
    """Whether it was kept as a possible parent and winner; None if the strategy keeps all."""
    decision: str = ""
    """Why it was kept or dropped, in a sentence that quotes no task or prompt."""


class RejectedProposal(Stored):
    parent: str
    prompts: dict[str, str]
    reflection: str
    reason: str


class Checkpoint(Stored):
    """The search's leader at one moment."""

    rollouts: int
    cost_usd: float | None
    leader: str
    estimate: float


class RuleRecord(Stored):
    """One piece of advice that the search tried. Its figures are the search's own estimates."""

    text: str
    prompt: str
    """The name of the prompt that it belongs to."""
    cause: str
    """The cause of failure that it answers; empty if reflection named none."""
    fate: Literal["kept", "harmful", "idle"]
    """What the search found of the rule. Only a kept rule is in the winner."""
    rollouts: int
    """How many rollouts ran with it."""
    effect: float
    interval: tuple[float, float]
    """Its estimated effect on the search's score, from -1 to 1, and a 90% interval."""
    kind: RuleKind = "habit"
    quotes: tuple[str, ...] = ()
    """The training rows whose words it repeats."""


class CauseRecord(Stored):
    """Failures that were diagnosed alike."""

    cause: str
    failures: int
    example: str
    """Where one of them went wrong: its task, step and reason."""


class SearchRecord(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    strategy: str
    candidates: tuple[CandidateRecord, ...]
    """The first is the baseline."""
    rejected: tuple[RejectedProposal, ...]
    history: tuple[Checkpoint, ...]
    best: str
    rollouts: int
    reflection_calls: int
    stop_reason: str | None
    """Why the search ended; None while it is unfinished."""
    stages: int | None = None
    """How many budgets the plan had when this was written. Release 0.1.0 did not store it."""
    rules: tuple[RuleRecord, ...] = ()
    unmended: tuple[CauseRecord, ...] = ()
    """The causes of the failures that are still open, the commonest first."""
    earlier_tests: int = 0
    """With `--from`: how often the searches before this one have used its test tasks."""
    shortened_to: int | None = None
    """`max_prompt_chars`, if the baseline is longer than that."""
    evolved: tuple[str, ...] = ()
    """The paths that `--evolve` named. The candidates' `prompts` are then files, by path."""


def holds_search(folder: Path) -> bool:
    signs = (SEARCH, RESULT, f"{SEARCH_BATCH}/{MANIFEST}", f"{TEST_BATCH}/{MANIFEST}")
    return any((folder / sign).is_file() for sign in signs)


def refuse_search_folder(out: Path) -> None:
    if holds_search(out):
        raise InputError(f"{out} holds an optimization. Choose a new --out.")
