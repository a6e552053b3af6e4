"""`plan.json`: what a search was started with, so that resuming it cannot change it."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from optimize.budget import Stage
from optimize.lab import REFLECTIONS
from optimize.split import Split
from run_eval.arms import Arm
from run_eval.errors import InputError
from run_eval.files import read_record, write_json
from run_eval.records import FORMAT_VERSION, Stored
from run_eval.report.search_record import RESULT, SEARCH_BATCH
from run_eval.settings import Settings
from run_eval.store import MANIFEST, Batch, changed, differences

PLAN = "plan.json"
_STARTED_AT_ONCE = 4
_STEERING_KEYS = {"strategy", "seed", "reflection_style", "max_prompt_chars", "tune", "judge"}


class Plan(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    fixed: dict[str, Any]
    stages: tuple[Stage, ...]

    def with_stages(self, stages: Sequence[Stage]) -> "Plan":
        return self.model_copy(update={"stages": tuple(stages)})


def open_plan(out: Path, settings: Settings, baseline: Arm, split: Split) -> Plan:
    plan = make_plan(out, settings, baseline, split)
    write_json(out / PLAN, plan)
    write_json(out / "split.json", {"format_version": FORMAT_VERSION, **split.names()})
    return plan


def make_plan(out: Path, settings: Settings, baseline: Arm, split: Split) -> Plan:
    """The stored plan, with one more stage if a budget was raised; or a new one."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds the results of `puzzletune run`. Choose a new --out.")
    fixed = baseline.describe() | settings.model_dump(include=_STEERING_KEYS) | split.names()
    fixed["reflection_model"] = settings.reflection_model or baseline.model.name
    if settings.judge:
        fixed["judge_model"] = settings.judge_model or baseline.model.name
    stage = Stage(
        max_rollouts=settings.max_rollouts, max_cost=settings.max_cost, parallel=settings.parallel
    )
    batch = Batch.preview(out / SEARCH_BATCH, [], [], 0)
    tried = {rollout.arm for rollout in batch.scored()}
    if not (tried and (out / PLAN).exists()):
        return Plan(fixed=fixed, stages=(stage,))

    stored = read_record(out / PLAN, Plan)
    before = dict(stored.fixed)
    # A reflection model may be replaced for as long as nothing rests on its replies.
    if not (batch.folder / REFLECTIONS).exists() or not (len(tried) > 1 or (out / RESULT).exists()):
        before.pop("reflection_model", None)
        before.pop("reflection_style", None)
    changes = list(differences(before, fixed))
    *earlier, last = stored.stages
    if stage.max_rollouts < last.max_rollouts:
        changes.append(f"--max-rollouts was {last.max_rollouts}, and can only be raised")
    if changes:
        raise changed(out, changes)
    widths = [last.parallel, *last.parallel_from.values()]
    if stage.parallel != widths[-1]:
        started = sum(1 for _ in batch.scored()) + 2 * max(widths) + _STARTED_AT_ONCE
        start = max([started, *(each + 1 for each in last.parallel_from)])
        last = last.model_copy(
            update={"parallel_from": last.parallel_from | {start: stage.parallel}}
        )
    if last.out_of_money_at is None:
        extended = stage.max_rollouts > last.max_rollouts
        last = last.model_copy(update={"max_cost": stage.max_cost})  # The cap that may now bind.
    else:
        extended = _cap(stage) > _cap(last)
    return Plan(fixed=fixed, stages=(*earlier, last, stage) if extended else (*earlier, last))


def _cap(stage: Stage) -> float:
    return math.inf if stage.max_cost is None else stage.max_cost
