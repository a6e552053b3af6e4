"""`plan.json`: what a search was started with, so that resuming it cannot change it."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, Literal

from optimize.budget import Stage
from optimize.split import Split
from run_eval.arms import Arm
from run_eval.errors import InputError
from run_eval.files import read_record, write_json
from run_eval.records import FORMAT_VERSION, Stored
from run_eval.report.search_record import SEARCH_BATCH
from run_eval.settings import Settings
from run_eval.store import GRADE, MANIFEST, changed, differences

PLAN = "plan.json"
_STEERING_KEYS = {"strategy", "seed", "reflection_style", "max_prompt_chars"}


class Plan(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    fixed: dict[str, Any]
    stages: tuple[Stage, ...]

    def with_stages(self, stages: Sequence[Stage]) -> "Plan":
        return self.model_copy(update={"stages": tuple(stages)})


def open_plan(out: Path, settings: Settings, baseline: Arm, split: Split) -> Plan:
    """The stored plan, with one more stage if a budget was raised; or a new one."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds the results of `puzzletune run`. Choose a new --out.")
    fixed = baseline.describe() | settings.model_dump(include=_STEERING_KEYS) | split.names()
    stage = Stage(
        max_rollouts=settings.max_rollouts, max_cost=settings.max_cost, parallel=settings.parallel
    )
    stages = [stage]
    if (out / PLAN).exists() and any((out / SEARCH_BATCH).glob(f"*/*/*/{GRADE}")):
        stored = read_record(out / PLAN, Plan)
        changes = list(differences(stored.fixed, fixed))
        *earlier, last = stored.stages
        if stage.max_rollouts < last.max_rollouts:
            changes.append(f"--max-rollouts was {last.max_rollouts}, and can only be raised")
        if changes:
            raise changed(out, changes)
        more_money = last.max_cost is not None and (stage.max_cost or float("inf")) > last.max_cost
        extended = (
            stage.max_rollouts > last.max_rollouts if last.out_of_money_at is None else more_money
        )
        stages = [*earlier, last, stage] if extended else [*earlier, last]
    plan = Plan(fixed=fixed, stages=tuple(stages))
    write_json(out / PLAN, plan)
    write_json(out / "split.json", {"format_version": FORMAT_VERSION, **split.names()})
    return plan
