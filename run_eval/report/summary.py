"""`summary.json`: a batch's settings, and its figures per task and in total."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, Literal

from run_eval.records import FORMAT_VERSION, Rollout, Stored
from run_eval.store import Batch

SUMMARY = "summary.json"


class Figures(Stored):
    rollouts: int
    """Scored ones only."""
    unscored: int
    passed: int
    pass_rate: float | None
    """The mean over tasks of each task's own rate; None if nothing was scored."""
    mean_score: float | None
    tasks_scored: int
    solved_at_least_once: int
    mean_seconds: float | None
    mean_cost_usd: float | None
    cost_usd: float | None


class ArmSummary(Figures):
    settings: dict[str, Any]
    tasks: dict[str, Figures]


class Summary(Figures):
    """The figures at the top are over all arms."""

    format_version: Literal[1] = FORMAT_VERSION
    complete: bool
    settings: dict[str, Any]
    tasks: dict[str, Figures]
    arms: dict[str, ArmSummary]


def summarize(batch: Batch, settings: dict[str, Any], spent: float | None) -> Summary:
    """`spent` is the ledger's total, which also holds what interrupted rollouts cost."""
    rollouts = list(batch.rollouts())
    manifest = batch.manifest
    by_arm = _grouped(rollouts, "arm")
    total = _figures(rollouts)
    return Summary(
        **dict(total.model_copy(update={"cost_usd": spent})),
        complete=total.rollouts >= len(manifest.arms) * len(manifest.tasks) * manifest.runs,
        settings=settings,
        tasks=_per_task(rollouts),
        arms={
            name: ArmSummary(
                **dict(_figures(by_arm[name])), settings=arm.settings, tasks=_per_task(by_arm[name])
            )
            for name, arm in manifest.arms.items()
        },
    )


def _per_task(rollouts: Sequence[Rollout]) -> dict[str, Figures]:
    return {task: _figures(group) for task, group in _grouped(rollouts, "task").items()}


def _grouped(rollouts: Iterable[Rollout], field: str) -> defaultdict[str, list[Rollout]]:
    groups = defaultdict(list)
    for rollout in rollouts:
        groups[getattr(rollout, field)].append(rollout)
    return groups


def _figures(rollouts: Sequence[Rollout]) -> Figures:
    scored = [rollout for rollout in rollouts if rollout.correct is not None]
    tasks = _grouped(scored, "task").values()
    costs = [rollout.cost_usd for rollout in rollouts if rollout.cost_usd is not None]
    cost = round(sum(costs), 10) if len(costs) == len(rollouts) else None
    return Figures(
        rollouts=len(scored),
        unscored=len(rollouts) - len(scored),
        passed=sum(bool(rollout.correct) for rollout in scored),
        pass_rate=_mean([fmean(bool(r.correct) for r in runs) for runs in tasks]),
        mean_score=_mean([fmean(r.score or 0 for r in runs) for runs in tasks]),
        tasks_scored=len(tasks),
        solved_at_least_once=sum(any(r.correct for r in runs) for runs in tasks),
        mean_seconds=_mean([rollout.seconds for rollout in scored]),
        mean_cost_usd=None if cost is None else _mean(costs),
        cost_usd=cost,
    )


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None
