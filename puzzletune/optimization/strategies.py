"""The ways to search, by name."""

from collections.abc import Callable

from puzzletune.config.search import SearchSettings
from puzzletune.core.console import warn
from puzzletune.core.text import count
from puzzletune.optimization.gepa_search import schedule
from puzzletune.optimization.gepa_search.engine import run_gepa
from puzzletune.optimization.racing.hooks import run_racing
from puzzletune.optimization.racing.race import FINAL_SHARE, FIRST_ROLLOUTS, opening_rollouts
from puzzletune.optimization.rule_tuning import RACING_SHARE, run_optuna
from puzzletune.optimization.search import Search
from puzzletune.optimization.stock import ROLLOUTS_PER_PROPOSAL, run_stock, validation_size

STRATEGIES: dict[str, Callable[[Search], object]] = {
    "gepa": run_gepa,
    "racing": run_racing,
    "stock": run_stock,
    "optuna": run_optuna,
}
_FEW_PROPOSALS = 3


def warn_of_a_small_budget(settings: SearchSettings, parallel: int, training_tasks: int) -> None:
    if settings.strategy == "stock":
        opening = validation_size(training_tasks)
        each: float = ROLLOUTS_PER_PROPOSAL + opening
    elif settings.strategy == "gepa":
        opening, each = (
            schedule.opening_rollouts(parallel),
            schedule.SMALLEST_MINIBATCH / schedule.PROPOSING_SHARE,
        )
    else:
        share = (RACING_SHARE if settings.strategy == "optuna" else 1) - FINAL_SHARE
        opening, each = round(opening_rollouts(parallel) / share), FIRST_ROLLOUTS / share
    proposals = max(0, int((settings.max_rollouts - opening) / each))
    if proposals < _FEW_PROPOSALS:
        warn(
            f"--max-rollouts {settings.max_rollouts} leaves room to try only about "
            f"{count(proposals, 'proposal')} in full. "
            f"About {round(opening + 10 * each)} would allow 10."
        )
