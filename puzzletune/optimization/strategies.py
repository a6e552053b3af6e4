"""The ways to search, by name."""

from collections.abc import Callable

from puzzletune.config.search import SearchSettings
from puzzletune.core.arm import Arm
from puzzletune.errors import InputError
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search import schedule
from puzzletune.optimization.gepa_search.cuts import check_can_shorten
from puzzletune.optimization.gepa_search.engine import run_gepa
from puzzletune.optimization.search import Search
from puzzletune.optimization.stock import ROLLOUTS_PER_PROPOSAL, run_stock, validation_size
from puzzletune.optimization.tuning import run_optuna
from puzzletune.text.console import say, warn

STRATEGIES: dict[str, Callable[[Search], object]] = {
    "gepa": run_gepa,
    "optuna": run_optuna,
    "stock": run_stock,
}
_FEW_PROPOSALS = 3


def check_can_search(settings: SearchSettings, baseline: Arm) -> None:
    """Refuses what the strategy cannot do, before anything is spent."""
    original, limit = Candidate(baseline.texts), settings.max_prompt_chars
    too_long = limit is not None and limit < original.size
    if settings.strategy == "stock" and (too_long or settings.traces):
        raise InputError(
            "--strategy stock can neither shorten a prompt nor read --traces. Use --strategy gepa."
        )
    if limit and too_long:
        check_can_shorten(original, limit)
        say(f"The search shortens {original.size:,} characters to `max_prompt_chars`, {limit:,}.")


def warn_of_a_small_budget(settings: SearchSettings, parallel: int, training_tasks: int) -> None:
    if settings.strategy == "stock":
        opening = validation_size(training_tasks)
        each = ROLLOUTS_PER_PROPOSAL + opening
    else:
        opening, each = schedule.opening_rollouts(parallel), schedule.SMALLEST_BATCH
    proposals = max(0, (settings.max_rollouts - opening) // each)
    if proposals < _FEW_PROPOSALS:
        warn(
            f"--max-rollouts {settings.max_rollouts} leaves room to measure fewer than "
            f"{_FEW_PROPOSALS} proposals. About {opening + 10 * each} would allow 10."
        )
