"""The whole of `puzzletune bench`: run a benchfile's arms, and work out its figures."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Literal

from puzzletune.agents.loop.agent import LoopAgent
from puzzletune.agents.loop.record import Mode
from puzzletune.bench.benchfile import BenchPlan
from puzzletune.bench.metrics import (
    CamelCased,
    Stats,
    reference_of,
    stats_of,
    true_rates_line,
    verdict_line,
)
from puzzletune.commands.estimate import Estimate, estimate_run
from puzzletune.commands.evaluate import evaluate
from puzzletune.core.arm import Arm
from puzzletune.core.files import write_json
from puzzletune.core.records import FORMAT_VERSION
from puzzletune.report.cautions import independence_notes, mock_banner, set_aside_notes
from puzzletune.report.summary import Summary
from puzzletune.report.wording import CRITICS_ONLY
from puzzletune.stats.comparison import Comparison, compare_all
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout

RESULT = "bench.json"
_CRITICS_ONLY_MARK = ".critics-only"


class ConfigResult(CamelCased):
    id: str
    mode: Mode
    stats: Stats


class BenchResult(CamelCased):
    """looprail's keys come first."""

    name: str
    task: str
    repeat: int
    configs: list[ConfigResult]
    verdict: str

    format_version: Literal[1] = FORMAT_VERSION
    tasks: list[str]
    verified_by: Literal["checks", "critics only"]
    banners: list[str]
    paired: list[Comparison]
    """Each real config against the reference, by the tasks' own checks."""
    notes: list[str] = []
    spent_usd: float | None
    """What was really billed. Scripted costs are no part of it."""


class ConfigOutline(CamelCased):
    id: str
    mode: Mode
    models: list[str]
    rollouts: int
    cost_rail_usd: float | None
    """Where the limits of its rollouts add up to; None if they have none."""


class BenchOutline(CamelCased):
    """What `--dry-run` says."""

    name: str
    repeat: int
    tasks: list[str]
    configs: list[ConfigOutline]
    banners: list[str]
    estimate: Estimate


def outline(plan: BenchPlan, out: Path) -> BenchOutline:
    arms, rollouts = _as_stored(plan), len(plan.tasks) * plan.settings.job.runs

    def config(arm: Arm) -> ConfigOutline:
        rail = arm.agent.loop.rails.max_cost_usd if isinstance(arm.agent, LoopAgent) else None
        limit = min(filter(None, (rail, arm.rollout_cost_limit)), default=None)
        models = sorted({model.name for model in arm.agent.models(arm)})
        free = _mode(arm) == "mock" and not models
        return ConfigOutline(
            id=arm.name,
            mode=_mode(arm),
            models=models,
            rollouts=rollouts,
            cost_rail_usd=0.0 if free else limit and limit * rollouts,
        )

    return BenchOutline(
        name=plan.name,
        repeat=plan.settings.job.runs,
        tasks=[task.name for task in plan.tasks],
        configs=[config(arm) for arm in plan.arms],
        banners=_banners(plan),
        estimate=estimate_run(plan.settings, arms, plan.tasks, out, _folders(arms)),
    )


def run_bench(plan: BenchPlan, out: Path, *, verbose: bool = False) -> BenchResult:
    arms = _as_stored(plan)
    summary = evaluate(
        plan.settings, arms, plan.tasks, out, verbose=verbose, arm_folders=_folders(arms)
    )
    mark = "" if plan.checked else _CRITICS_ONLY_MARK
    names, asked = {arm.name for arm in arms}, {task.name for task in plan.tasks}
    asked -= summary.set_aside.keys()
    rollouts = [
        rollout.model_copy(update={"arm": rollout.arm.removesuffix(mark)})
        for rollout in Batch.read(out).rollouts()
        if rollout.arm in names and rollout.task in asked and rollout.run <= plan.settings.job.runs
    ]
    result = _result(plan, rollouts, summary)
    write_json(out / RESULT, result)
    return result


def _as_stored(plan: BenchPlan) -> list[Arm]:
    """The shared report sets the others against the first arm, and shows a name by every rate."""
    reference = reference_of([arm.name for arm in plan.arms])
    arms = sorted(plan.arms, key=lambda arm: arm.name != reference)
    return arms if plan.checked else [replace(a, name=a.name + _CRITICS_ONLY_MARK) for a in arms]


def _folders(arms: Sequence[Arm]) -> dict[str, str]:
    """A lone arm gets one too, so that the rest of the bench can follow an `--only`."""
    return {arm.name: arm.name for arm in arms}


def _result(plan: BenchPlan, rollouts: Sequence[Rollout], summary: Summary) -> BenchResult:
    modes = {arm.name: _mode(arm) for arm in plan.arms}
    stats = [
        stats_of(name, [r for r in rollouts if r.arm == name], checked=plan.checked)
        for name in modes
    ]
    reference = reference_of(list(modes))
    others = [name for name in modes if name != reference and modes[name] == "real"]
    testable = plan.checked and modes[reference] == "real"
    paired = compare_all(rollouts, [reference, *others]) if testable else []
    labels = ["[mock: not a result]"] if "mock" in modes.values() else []
    labels += [] if plan.checked else ["[verified by critics only]"]
    return BenchResult(
        name=plan.name,
        task=plan.label,
        repeat=plan.settings.job.runs,
        configs=[ConfigResult(id=s.id, mode=modes[s.id], stats=s) for s in stats],
        verdict=" ".join([*labels, verdict_line(stats), *true_rates_line(stats)]),
        tasks=sorted({rollout.task for rollout in rollouts}),
        verified_by="checks" if plan.checked else "critics only",
        banners=_banners(plan),
        paired=paired,
        notes=[*set_aside_notes(summary.set_aside), *independence_notes(summary.arms, paired)],
        spent_usd=summary.cost_usd,
    )


def _mode(arm: Arm) -> Mode:
    return "mock" if arm.agent.describe().get("mode") == "mock" else "real"


def _banners(plan: BenchPlan) -> list[str]:
    banners = [] if plan.checked else [CRITICS_ONLY]
    if mocks := [arm.name for arm in plan.arms if _mode(arm) == "mock"]:
        banners.insert(0, f"{mock_banner(mocks)} Pass --model for a real one.")
    return banners
