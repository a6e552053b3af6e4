"""A config's figures, under looprail's names and definitions, and ours beside them."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean, median

from pydantic import ConfigDict
from pydantic.alias_generators import to_camel

from puzzletune.agents.loop.record import LoopRecord
from puzzletune.core.records import Stored
from puzzletune.store.rollout import Rollout

BASELINE = "baseline"


class CamelCased(Stored):
    model_config = ConfigDict(
        alias_generator=to_camel, validate_by_name=True, serialize_by_alias=True
    )


class Stats(CamelCased):
    """None is a figure that does not apply, or a cost that is unknown."""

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
    """Of the verified rollouts, the share that failed the checks."""
    unscored: int


def executor_spend(record: LoopRecord, iteration: int | None = None) -> float | None:
    costs = [
        turn.cost_usd
        for turn in record.turns
        if turn.role == "executor" and iteration in (None, turn.iteration)
    ]
    return _over(costs, math.fsum) if costs else 0.0


def wasted_usd(record: LoopRecord) -> float | None:
    """What executors spent outside the verified iteration; all of it, if the loop halted."""
    total = executor_spend(record)
    kept = executor_spend(record, record.iterations) if record.verified else 0.0
    return None if total is None or kept is None else total - kept


def wasted_fraction(record: LoopRecord) -> float | None:
    total, wasted = executor_spend(record), wasted_usd(record)
    if total is None or wasted is None:
        return None
    return wasted / total if total else 0.0


def p90(values: Sequence[float]) -> float:
    """By nearest rank, so it is one of the values."""
    return sorted(values)[math.ceil(len(values) * 9 / 10) - 1]


def stats_of(name: str, rollouts: Sequence[Rollout], *, checked: bool) -> Stats:
    """`checked` is False if the tasks have no checks, so that a grade only repeats the critics."""
    scored = [rollout for rollout in rollouts if rollout.correct is not None]
    pairs = [(rollout, LoopRecord.of(rollout)) for rollout in scored]
    loops = [loop for _, loop in pairs if loop]
    iterations = [loop.iterations for loop in loops]
    costs = [(loop or rollout).cost_usd for rollout, loop in pairs]
    graded = scored if checked else []
    approved = [rollout for rollout, loop in pairs if checked and loop and loop.verified]
    return Stats(
        id=name,
        n=len(scored),
        pass_rate=_over([loop.verified for loop in loops]),
        mean_iterations=_over(iterations),
        mean_iterations_to_verified=_over([loop.iterations for loop in loops if loop.verified]),
        median_iterations=_over(iterations, median),
        cost_mean_usd=_over(costs),
        cost_median_usd=_over(costs, median),
        cost_p90_usd=_over(costs, p90),
        wall_ms_mean=_over([rollout.seconds * 1000 for rollout in scored]),
        mean_wasted_executor_cost_usd=_over([wasted_usd(loop) for loop in loops]),
        wasted_fraction_mean=_over([wasted_fraction(loop) for loop in loops]),
        mean_redo_iterations=_over([max(0, count - 1) for count in iterations]),
        true_pass_rate=_over([rollout.correct for rollout in graded]),
        mean_score=_over([rollout.score for rollout in graded]),
        false_approval_rate=_over([not rollout.correct for rollout in approved]),
        unscored=len(rollouts) - len(scored),
    )


def _over(
    values: Sequence[float | None], reduce: Callable[[list[float]], float] = fmean
) -> float | None:
    """None if any value is unknown: a figure over the rest would pass for the whole."""
    known = [value for value in values if value is not None]
    return round(reduce(known), 10) if known and len(known) == len(values) else None


def reference_of(names: Sequence[str]) -> str:
    return next((name for name in names if name.lower() == BASELINE), names[0])


def verdict_line(configs: Sequence[Stats]) -> str:
    """looprail's one line. It ranks what was seen, and tests nothing."""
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
    changes = [f"{measure} {_points(rates[best.id] - rates[reference.id])}"]
    if best.wasted_fraction_mean is not None and reference.wasted_fraction_mean is not None:
        waste = best.wasted_fraction_mean - reference.wasted_fraction_mean
        changes.append(f"wasted fraction {_points(waste)}")
    return f'"{best.id}" beat "{reference.id}": {", ".join(changes)}.'


def true_rates_line(configs: Sequence[Stats]) -> list[str]:
    """Goes after the verdict if the checks disagree with the critics, whom that line believes."""
    if not any(stats.pass_rate is None for stats in configs):
        rates = {s.id: s.true_pass_rate for s in configs if s.true_pass_rate is not None}
        if any(rates.get(stats.id, stats.pass_rate) != stats.pass_rate for stats in configs):
            return [f"But the true pass rate is: {_listed(rates)}."]
    return []


def _listed(rates: Mapping[str, float]) -> str:
    return ", ".join(f'"{name}" {rate:.0%}' for name, rate in rates.items())


def _points(change: float) -> str:
    return f"{round(change * 100):+d} points"
