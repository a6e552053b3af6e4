"""The files of an optimization, and `search.json`, the record of its search."""

from pathlib import Path
from typing import Any, Literal

from puzzletune.core.errors import InputError
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.store.batch import MANIFEST

SEARCH = "search.json"
RESULT = "result.json"
BEST_PROMPT = "best_prompt.md"
SEARCH_BATCH = "search"
"""The batch of the search's rollouts. Each candidate is an arm, named by its id."""
TEST_BATCH = "test"
"""The batch of the final test, with the arms below."""
BASELINE, BEST = "baseline", "best"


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
    """None while the search is unfinished."""
    stages: int | None = None
    """How many budgets the plan had when this was written. Release 0.1.0 did not store it."""


def holds_search(folder: Path) -> bool:
    signs = (SEARCH, RESULT, f"{SEARCH_BATCH}/{MANIFEST}", f"{TEST_BATCH}/{MANIFEST}")
    return any((folder / sign).is_file() for sign in signs)


def refuse_search_folder(out: Path) -> None:
    if holds_search(out):
        raise InputError(f"{out} holds an optimization. Choose a new --out.")
