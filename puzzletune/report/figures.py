"""The figures of a group of rollouts: of one task, one arm or a whole batch."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from statistics import fmean
from typing import Any, TypeVar

from puzzletune.core.records import Stored, total_cost
from puzzletune.report.loops import LoopFigures, loop_figures
from puzzletune.report.unread import Unread, unread_of
from puzzletune.report.wording import BY_CRITICS
from puzzletune.stats.inference import Interval, pass_all_k, pass_at_k
from puzzletune.stats.similar_tasks import rate_interval
from puzzletune.store.rollout import Rollout

MARKS = ("overall", "architectural_coherence", "code_quality", "completeness")
_USUAL_K = (1, 2, 3, 5, 10)

Grouped = TypeVar("Grouped")


class Spread(Stored):
    mean: float
    deviation: float
    """The population standard deviation over rollouts."""
    rollouts: int


class Figures(Stored):
    rollouts: int
    """Scored ones only."""
    unscored: int
    passed: int
    pass_rate: float | None
    """The mean over tasks of each task's own rate; None if nothing was scored."""
    mean_score: float | None
    score_deviation: float | None = None
    tasks_scored: int
    solved_at_least_once: int
    mean_seconds: float | None
    mean_cost_usd: float | None
    cost_usd: float | None
    quality: dict[str, Spread] = {}
    """A model judge's marks from 0 to 10. They are part of no other figure."""


class ArmFigures(Figures):
    pass_interval: Interval | None = None
    score_interval: Interval | None = None
    pass_at_k: dict[int, float] = {}
    pass_all_k: dict[int, float] = {}
    """pass^k. Both go up to the fewest runs that any task has."""
    cost_per_solve_usd: float | None = None
    mean_steps: float | None = None
    mean_input_tokens: float | None = None
    mean_output_tokens: float | None = None
    kept_journal: float | None = None
    """The share of the rollouts that say whether they did."""
    critics_only: bool = False
    """No check graded the work: a pass means that a loop's own critics approved it."""
    loop: LoopFigures | None = None
    failures: dict[str, int] = {}
    unread: Unread | None = None
    tasks: dict[str, Figures]


def grouped(records: Iterable[Grouped], field: str) -> defaultdict[str, list[Grouped]]:
    groups = defaultdict(list)
    for record in records:
        groups[getattr(record, field)].append(record)
    return groups


def per_task(rollouts: Iterable[Rollout]) -> dict[str, Figures]:
    return {task: figures_of(group) for task, group in grouped(rollouts, "task").items()}


def figures_of(rollouts: Sequence[Rollout]) -> Figures:
    scored = [rollout for rollout in rollouts if rollout.correct is not None]
    tasks = grouped(scored, "task").values()
    cost = total_cost([rollout.cost_usd for rollout in rollouts])
    judged = [marks for rollout in scored if (marks := marks_of(rollout))]
    return Figures(
        rollouts=len(scored),
        unscored=len(rollouts) - len(scored),
        passed=sum(bool(rollout.correct) for rollout in scored),
        pass_rate=_mean([fmean([bool(r.correct) for r in runs]) for runs in tasks]),
        mean_score=_mean([fmean([r.score or 0 for r in runs]) for runs in tasks]),
        score_deviation=_deviation([r.score or 0 for r in scored]) if scored else None,
        tasks_scored=len(tasks),
        solved_at_least_once=sum(any(r.correct for r in runs) for runs in tasks),
        mean_seconds=_mean([rollout.seconds for rollout in scored]),
        mean_cost_usd=cost / len(rollouts) if rollouts and cost is not None else None,
        cost_usd=cost,
        quality={
            name: Spread(mean=fmean(values), deviation=_deviation(values), rollouts=len(values))
            for name in MARKS
            if (values := [marks[name] for marks in judged if name in marks])
        },
    )


def arm_figures(rollouts: Sequence[Rollout]) -> ArmFigures:
    total, tasks = figures_of(rollouts), per_task(rollouts)
    scored = [rollout for rollout in rollouts if rollout.correct is not None]
    tried = [task for task in tasks.values() if task.rollouts]
    passes = {name: task.pass_rate or 0 for name, task in tasks.items() if task.rollouts}
    scores = {name: task.mean_score or 0 for name, task in tasks.items() if task.rollouts}
    groups = {rollout.task: rollout.group for rollout in scored if rollout.group}
    fewest = min((task.rollouts for task in tried), default=0)
    sizes = sorted(k for k in {*_USUAL_K, fewest} if 0 < k <= fewest)
    journals = [rollout.agent_details.get("kept_journal") for rollout in scored]
    cost = total.cost_usd
    return ArmFigures(
        **dict(total),
        pass_interval=rate_interval(passes, groups) if tried else None,
        score_interval=rate_interval(scores, groups) if tried else None,
        pass_at_k={k: fmean(pass_at_k(t.rollouts, t.passed, k) for t in tried) for k in sizes},
        pass_all_k={k: fmean(pass_all_k(t.rollouts, t.passed, k) for t in tried) for k in sizes},
        cost_per_solve_usd=cost / total.passed if total.passed and cost is not None else None,
        mean_steps=_mean([rollout.steps for rollout in scored]),
        mean_input_tokens=_mean([rollout.input_tokens for rollout in scored]),
        mean_output_tokens=_mean([rollout.output_tokens for rollout in scored]),
        kept_journal=_mean([kept for kept in journals if isinstance(kept, bool)]),
        critics_only=any(r.details.get("verified_by") == BY_CRITICS for r in scored),
        loop=loop_figures(scored),
        failures=dict(Counter(outcome(r) for r in scored if not r.correct).most_common()),
        unread=unread_of(scored),
        tasks=tasks,
    )


def outcome(rollout: Rollout) -> str:
    if rollout.correct is None:
        return "unscored"
    return "passed" if rollout.correct else rollout.failure or rollout.status


def marks_of(rollout: Rollout) -> dict[str, float]:
    quality: Any = rollout.details.get("quality")
    if not isinstance(quality, dict):
        return {}
    return {name: quality[name] for name in MARKS if isinstance(quality.get(name), int | float)}


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _deviation(values: Sequence[float]) -> float:
    mean = fmean(values)
    return math.sqrt(fmean([(value - mean) ** 2 for value in values]))
