"""The whole of `puzzletune bench`: run a benchfile's arms, and work out its figures."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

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
from puzzletune.core.records import FORMAT_VERSION
from puzzletune.files.disk import read_if_intact, read_record, write_json
from puzzletune.report.cautions import counting_notes, mock_banner, set_aside_notes
from puzzletune.report.summary import SUMMARY, Summary
from puzzletune.report.wording import CRITICS_ONLY
from puzzletune.stats.comparison import Comparison, compare_all
from puzzletune.store.batch import Batch
from puzzletune.store.set_aside import count_refusals, read_set_aside

RESULT = "bench.json"
_CRITICS_ONLY_MARK = ".critics-only"


class ConfigResult(CamelCased):
    id: str
    mode: Mode
    stats: Stats


class BenchResult(CamelCased):
    """What `bench.json` holds. The keys that looprail writes too come first."""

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
        limit = arm.agent.cost_limit(arm)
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
    modes = {arm.name: _mode(arm) for arm in plan.arms}
    tasks, runs = {task.name for task in plan.tasks}, plan.settings.job.runs
    result = BenchResult(
        name=plan.name,
        task=plan.label,
        repeat=runs,
        verified_by="checks" if plan.checked else "critics only",
        banners=_banners(plan),
        **_findings(out, summary, modes, tasks, runs, checked=plan.checked),
    )
    write_json(out / RESULT, result)
    return result


def refresh_bench(out: Path) -> None:
    """Works out a finished bench's figures again, after its rollouts have been regraded."""
    if stored := read_if_intact(out / RESULT, BenchResult):
        summary = read_record(out / SUMMARY, Summary)
        modes = {config.id: config.mode for config in stored.configs}
        checked = stored.verified_by == "checks"
        findings = _findings(out, summary, modes, set(stored.tasks), stored.repeat, checked=checked)
        write_json(out / RESULT, stored.model_copy(update=findings))


def _as_stored(plan: BenchPlan) -> list[Arm]:
    """The arms as the report takes them: the reference first, and marked if nothing checks them."""
    reference = reference_of([arm.name for arm in plan.arms])
    arms = sorted(plan.arms, key=lambda arm: arm.name != reference)
    return arms if plan.checked else [replace(a, name=a.name + _CRITICS_ONLY_MARK) for a in arms]


def _folders(arms: Sequence[Arm]) -> dict[str, str]:
    """Each arm's folder. A lone arm gets one too, so that the others can follow an `--only`."""
    return {arm.name: arm.name for arm in arms}


def _findings(
    out: Path,
    summary: Summary,
    modes: Mapping[str, Mode],
    tasks: Collection[str],
    runs: int,
    *,
    checked: bool,
) -> dict[str, Any]:
    """The fields of a BenchResult that come from the rollouts of these configs, tasks and runs."""
    names = {name + ("" if checked else _CRITICS_ONLY_MARK): name for name in modes}
    rollouts = [
        rollout.model_copy(update={"arm": names[rollout.arm]})
        for rollout in count_refusals(list(Batch.read(out).rollouts()), read_set_aside(out))[0]
        if rollout.arm in names and rollout.task in tasks and rollout.run <= runs
    ]
    stats = [stats_of(n, [r for r in rollouts if r.arm == n], checked=checked) for n in modes]
    reference = reference_of(list(modes))
    others = [name for name in modes if name != reference and modes[name] == "real"]
    testable = checked and modes[reference] == "real"
    paired = compare_all(rollouts, [reference, *others]) if testable else []
    labels = ["[mock: not a result]"] if "mock" in modes.values() else []
    labels += [] if checked else ["[verified by critics only]"]
    return {
        "configs": [ConfigResult(id=s.id, mode=modes[s.id], stats=s) for s in stats],
        "verdict": " ".join([*labels, verdict_line(stats), *true_rates_line(stats)]),
        "tasks": sorted({rollout.task for rollout in rollouts}),
        "paired": paired,
        "notes": [*set_aside_notes(summary.set_aside), *counting_notes(summary.arms, paired)],
        "spent_usd": summary.cost_usd,
    }


def _mode(arm: Arm) -> Mode:
    return "mock" if arm.agent.describe().get("mode") == "mock" else "real"


def _banners(plan: BenchPlan) -> list[str]:
    banners = [] if plan.checked else [CRITICS_ONLY]
    if mocks := [arm.name for arm in plan.arms if _mode(arm) == "mock"]:
        banners.insert(0, f"{mock_banner(mocks)} Pass --model for a real one.")
    return banners
