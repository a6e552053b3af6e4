"""`result.json`: what a finished optimization found."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.files.disk import write_json
from puzzletune.report.notebook import notebook_html
from puzzletune.report.unread import Unread, unread_notes, unread_of
from puzzletune.stats.comparison import Comparison, compare_all
from puzzletune.store.handover import keep_baseline, restore_winner, whole
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import (
    BASELINE,
    BEST,
    RESULT,
    TEST_BATCH,
    CauseRecord,
    RuleRecord,
    SearchRecord,
)


class Conclusion(Stored):
    """The part of a result that the held-out test decides."""

    format_version: Literal[1] = FORMAT_VERSION
    verdict: Literal["improved", "worse", "no_evidence"]
    sentence: str
    held_out: bool
    baseline_rate: float | None
    best_rate: float | None
    """The baseline's and the search's winner's, on the test split; None without one."""
    comparison: Comparison | None
    """None when there is no test split, or the search's winner is the baseline."""
    baseline_prompt: str
    baseline_texts: dict[str, str] = {}
    best_prompt: str
    """The one to use: the search's winner, or the baseline if the winner failed its test."""
    best_texts: dict[str, str] = {}
    """The same, by the name of each prompt or the path of each evolved file."""
    best_settings: dict[str, Any] = {}
    """Agent settings that the search changed along with the prompt."""
    challenger_prompt: str | None = None
    challenger_texts: dict[str, str] = {}
    challenger_settings: dict[str, Any] = {}
    """The three are those of a winner that failed its test, and else empty."""
    fractional_scores: bool = False
    """Whether the rates are mean scores, which say more than pass or fail."""
    test_rollouts: int
    unread: dict[str, Unread] = {}
    """By arm of the test, if many of its replies were cut off or had no clear answer."""

    @property
    def kept_baseline(self) -> bool:
        return self.challenger_prompt is not None


class OptimizeResult(Conclusion):
    rules: tuple[RuleRecord, ...] = ()
    unmended: tuple[CauseRecord, ...] = ()
    """As in `search.json`, and so are the `rules`."""
    strategy: str
    stop_reason: str
    search_rollouts: int
    reflection_calls: int
    cost_usd: float | None
    settings: dict[str, Any]

    def _repr_html_(self) -> str:
        scores = {"baseline": self.baseline_rate, "the search's winner": self.best_rate}
        said = " ".join([*unread_notes(self.unread), self.sentence])
        return notebook_html(said, scores, self.cost_usd, self.baseline_texts, self.best_texts)


def outcome_of(
    baseline: Mapping[str, str],
    winner: Mapping[str, str],
    settings: Mapping[str, Any],
    rollouts: Sequence[Rollout],
    *,
    mock: bool,
    tests: int,
    search: SearchRecord | None,
) -> Conclusion:
    """Concludes from the tested texts, the winner's tuned `settings`, and the test's rollouts."""
    unchanged, arms = winner == baseline and not settings, [BASELINE, BEST]
    scores = [rollout.score for rollout in rollouts if rollout.score is not None]
    tested = rollouts and not unchanged
    comparison = compare_all(rollouts, arms, arms * mock, tests)[0] if tested else None
    if comparison:
        rates = comparison.baseline_rate, comparison.challenger_rate
        sentence = comparison.sentence
    else:
        rate = fmean(scores) if scores else None
        rates = rate, rate
        sentence = "No evidence: " + (
            "the search found no prompt better than the baseline."
            if unchanged
            else "the best prompt was tried only on the tasks that it was tuned on."
        )
        sentence += "" if rollouts else " The result is not held out."
    too_long = bool(search and search.shortened_to)  # Such a baseline cannot stay.
    failed = bool(comparison and fails_its_test(comparison)) and not too_long
    scored = [rollout for rollout in rollouts if rollout.correct is not None]
    unread = {arm: unread_of([each for each in scored if each.arm == arm]) for arm in arms}
    return Conclusion(
        verdict=comparison.verdict if comparison else "no_evidence",
        sentence=sentence,
        held_out=bool(rollouts),
        baseline_rate=rates[0],
        best_rate=rates[1],
        comparison=comparison,
        baseline_prompt=whole(baseline),
        baseline_texts=dict(baseline),
        best_prompt=whole(baseline if failed else winner),
        best_texts=dict(baseline if failed else winner),
        best_settings={} if failed else dict(settings),
        challenger_prompt=whole(winner) if failed else None,
        challenger_texts=dict(winner) if failed else {},
        challenger_settings=dict(settings) if failed else {},
        fractional_scores=any(score not in (0, 1) for score in scores),
        test_rollouts=len(rollouts),
        unread={arm: each for arm, each in unread.items() if each},
    )


def fails_its_test(winner: Comparison) -> bool:
    """Whether the baseline stays. Keeping it claims nothing, so a lower score is enough."""
    return not winner.mock and (winner.one_answer or (winner.difference or 0) < 0)


def write_result(out: Path, result: OptimizeResult) -> None:
    """Writes `result.json`, and leaves the prompt that it names in the folder's `best` files."""
    if result.kept_baseline:
        keep_baseline(out, result.best_texts, result.challenger_texts)
    else:
        restore_winner(out)
    write_json(out / RESULT, result)


def tests_so_far(out: Path, search: SearchRecord | None) -> int:
    """How many winners have met an optimization's test tasks, with those of `--from`."""
    own = sum(path.is_dir() for path in (out / TEST_BATCH).glob(f"{BEST}-*"))
    return max(1, own + (search.earlier_tests if search else 0))
