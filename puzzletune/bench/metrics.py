"""A config's figures, under looprail's names and definitions, and ours beside them."""

import math
from collections.abc import Mapping, Sequence
from statistics import median

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from puzzletune.core.records import Stored
from puzzletune.report.loops import loop_figures, loop_of, over
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import BASELINE


class CamelCased(Stored):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True
    )


class Stats(CamelCased):
    """A config's figures. None is a figure that does not apply, or a cost that is unknown."""

    id: str
    n: int
    """Scored rollouts only."""
    pass_rate: float | None
    """The share that the loop itself verified."""
    mean_iterations: float | None
    mean_iterations_to_verified: float | None
    median_iterations: float | None
    cost_mean_usd: float | None
    cost_median_usd: float | None
    cost_p90_usd: float | None
    wall_ms_mean: float | None
    mean_wasted_executor_cost_usd: float | None
    wasted_fraction_mean: float | None
    mean_redo_iterations: float | None

    true_pass_rate: float | None
    """The share that passed the task's own checks."""
    mean_score: float | None
    false_approval_rate: float | None
    """The share of the verified rollouts that failed the checks."""
    unscored: int


def p90(values: Sequence[float]) -> float:
    """The 90th percentile by nearest rank, so it is one of the values."""
    return sorted(values)[math.ceil(len(values) * 9 / 10) - 1]


def stats_of(name: str, rollouts: Sequence[Rollout], *, checked: bool) -> Stats:
    """A config's figures. If the tasks are not `checked`, a grade only repeats the critics."""
    scored = [rollout for rollout in rollouts if rollout.correct is not None]
    records = [loop_of(rollout) for rollout in scored]
    iterations = [record.iterations for record in records if record]
    costs = [(record or rollout).cost_usd for rollout, record in zip(scored, records, strict=True)]
    graded, loop = scored if checked else [], loop_figures(scored)
    approved = [r for r, record in zip(graded, records, strict=False) if record and record.verified]
    return Stats(
        id=name,
        n=len(scored),
        pass_rate=round(loop.verified / loop.rollouts, 10) if loop else None,
        mean_iterations=over(iterations),
        mean_iterations_to_verified=loop.mean_iterations_to_verified if loop else None,
        median_iterations=over(iterations, median),
        cost_mean_usd=over(costs),
        cost_median_usd=over(costs, median),
        cost_p90_usd=over(costs, p90),
        wall_ms_mean=over([rollout.seconds * 1000 for rollout in scored]),
        mean_wasted_executor_cost_usd=loop.mean_wasted_usd if loop else None,
        wasted_fraction_mean=loop.mean_wasted_fraction if loop else None,
        mean_redo_iterations=over([max(0, count - 1) for count in iterations]),
        true_pass_rate=over([rollout.correct for rollout in graded]),
        mean_score=over([rollout.score for rollout in graded]),
        false_approval_rate=over([not rollout.correct for rollout in approved]),
        unscored=len(rollouts) - len(scored),
    )


def reference_of(names: Sequence[str]) -> str:
    return next((name for name in names if name.lower() == BASELINE), names[0])


def verdict_line(configs: Sequence[Stats]) -> str:
    """A ranking of the configs in one line, as looprail words it. It tests nothing."""
    if empty := [stats.id for stats in configs if not stats.n]:
        return f'No verdict: "{empty[0]}" has no scored rollout.'
    # An arm with no critics has no rate of its own to set against a loop's.
    loops_only = all(stats.pass_rate is not None for stats in configs)
    measure = "verified rate" if loops_only else "true pass rate"
    rates = {s.id: (s.pass_rate if loops_only else s.true_pass_rate) or 0.0 for s in configs}
    listed = _listed(rates)
    if len(configs) == 1:
        return f"One config, so nothing to compare ({measure}: {listed})."

    def rank(stats: Stats) -> tuple[float, float]:
        iterations = stats.mean_iterations_to_verified if loops_only else None
        return -rates[stats.id], iterations or math.inf

    reference = next(stats for stats in configs if stats.id == reference_of(list(rates)))
    best = min(reference, *configs, key=rank)  # A tie is no win, wherever the reference stands.
    if best is reference:
        return f'Nothing beat "{reference.id}" ({measure}: {listed}).'
    changes = [_change(measure, rates[best.id] - rates[reference.id])]
    if best.wasted_fraction_mean is not None and reference.wasted_fraction_mean is not None:
        waste = best.wasted_fraction_mean - reference.wasted_fraction_mean
        changes.append(_change("wasted fraction", waste))
    return f'"{best.id}" beat "{reference.id}": {", ".join(changes)}.'


def true_rates_line(configs: Sequence[Stats]) -> list[str]:
    """A sentence for after the verdict line, if the checks disagree with the critics."""
    if not any(stats.pass_rate is None for stats in configs):
        rates = {s.id: s.true_pass_rate for s in configs if s.true_pass_rate is not None}
        if any(rates.get(stats.id, stats.pass_rate) != stats.pass_rate for stats in configs):
            return [f"But the true pass rate is: {_listed(rates)}."]
    return []


def _listed(rates: Mapping[str, float]) -> str:
    return ", ".join(f'"{name}" {rate:.0%}' for name, rate in rates.items())


def _change(measure: str, change: float) -> str:
    return f"{measure} {round(change * 100):+d} points" if change else f"the same {measure}"
