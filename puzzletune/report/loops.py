"""The figures of an arm that is a loop: what its critics verified, and what that took."""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from statistics import fmean

from pydantic import ValidationError

from puzzletune.agents.loop.record import LoopRecord
from puzzletune.core.records import Stored
from puzzletune.report.wording import BY_CRITICS
from puzzletune.store.rollout import Rollout


class LoopFigures(Stored):
    """A loop's figures over scored rollouts. A cost is None if any part of it is unknown."""

    rollouts: int
    verified: int
    false_approvals: int | None
    """Verified rollouts that failed the task's checks; None if the tasks have no checks."""
    mean_iterations: float
    mean_iterations_to_verified: float | None
    mean_cost_usd: float | None
    mean_wasted_usd: float | None
    mean_wasted_fraction: float | None


def loop_of(rollout: Rollout) -> LoopRecord | None:
    with suppress(ValidationError):  # A plug-in agent may use the same key for something else.
        return LoopRecord.of(rollout)
    return None


def loop_figures(scored: Sequence[Rollout]) -> LoopFigures | None:
    pairs = [(rollout, loop) for rollout in scored if (loop := loop_of(rollout))]
    if not pairs:
        return None
    loops = [loop for _, loop in pairs]
    checked = all(rollout.details.get("verified_by") != BY_CRITICS for rollout in scored)
    return LoopFigures(
        rollouts=len(scored),  # A refused rollout has no record, and was not verified.
        verified=sum(loop.verified for loop in loops),
        false_approvals=sum(x.verified and not r.correct for r, x in pairs) if checked else None,
        mean_iterations=fmean(loop.iterations for loop in loops),
        mean_iterations_to_verified=over([loop.iterations for loop in loops if loop.verified]),
        mean_cost_usd=over([loop.cost_usd for loop in loops]),
        mean_wasted_usd=over([wasted_usd(loop) for loop in loops]),
        mean_wasted_fraction=over([wasted_fraction(loop) for loop in loops]),
    )


def without_texts(loop: LoopRecord) -> LoopRecord:
    """The record with only what the figures need. A critic's evidence may quote the task."""
    turns = tuple(turn.model_copy(update={"verdict": None}) for turn in loop.turns)
    return loop.model_copy(update={"reason": "", "turns": turns})


def executor_spend(record: LoopRecord, iteration: int | None = None) -> float | None:
    costs = [
        turn.cost_usd
        for turn in record.turns
        if turn.role == "executor" and iteration in (None, turn.iteration)
    ]
    return over(costs, math.fsum) if costs else 0.0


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


def over(
    values: Sequence[float | None], reduce: Callable[[list[float]], float] = fmean
) -> float | None:
    """Reduces values to a figure; None if any is unknown, as the rest would pass for all."""
    known = [value for value in values if value is not None]
    return round(reduce(known), 10) if known and len(known) == len(values) else None
