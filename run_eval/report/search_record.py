"""What an optimization stores for its reports: `search.json` as it goes, then `result.json`."""

from typing import Any, Literal

from run_eval.records import FORMAT_VERSION, Stored
from run_eval.report.comparison import Comparison

SEARCH = "search.json"
RESULT = "result.json"
SEARCH_BATCH = "search"
"""The batch of the search's rollouts. Each candidate is an arm, named by its id."""
TEST_BATCH = "test"
"""The batch of the final test, with the arms below."""
BASELINE, BEST = "baseline", "best"


class CandidateRecord(Stored):
    id: str
    parent: str | None
    prompts: dict[str, str]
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


class OptimizeResult(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    verdict: Literal["improved", "worse", "no_evidence"]
    sentence: str
    held_out: bool
    baseline_rate: float | None
    best_rate: float | None
    """Both are from fresh rollouts on the test split; None without one."""
    comparison: Comparison | None
    """None when there is no test split, or the best prompt is the baseline."""
    baseline_prompt: str
    best_prompt: str
    best_settings: dict[str, Any] = {}
    """Agent settings that the search changed along with the prompt."""
    strategy: str
    stop_reason: str
    search_rollouts: int
    test_rollouts: int
    reflection_calls: int
    cost_usd: float | None
    settings: dict[str, Any]
