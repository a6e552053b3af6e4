"""`result.json`: what a finished optimization found."""

from typing import Any, Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.stats.comparison import Comparison
from puzzletune.store.search import CauseRecord, RuleRecord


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
    fractional_scores: bool = False
    """Whether the rates are mean scores, which say more than pass or fail."""
    rules: tuple[RuleRecord, ...] = ()
    unmended: tuple[CauseRecord, ...] = ()
    """Both are as in `search.json`."""
    strategy: str
    stop_reason: str
    search_rollouts: int
    test_rollouts: int
    reflection_calls: int
    cost_usd: float | None
    settings: dict[str, Any]
