"""`plan.json`: what a search was started with, so that resuming it cannot change it."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal

from puzzletune.config.schema import Settings
from puzzletune.config.search import SearchSettings
from puzzletune.core.arm import Arm
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.errors import InputError
from puzzletune.files.disk import read_record, write_json
from puzzletune.optimization.budget import Stage
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.replay import SEEN
from puzzletune.optimization.source import REFLECTIONS
from puzzletune.optimization.split import Split, StoredSplit
from puzzletune.optimization.texts import texts_of
from puzzletune.store.batch import MANIFEST, Batch, changed, differences
from puzzletune.store.decisions import DECISIONS
from puzzletune.store.search import BEST_PROMPT, RESULT, SEARCH, SEARCH_BATCH, SPLIT, SearchRecord
from puzzletune.text.console import say

PLAN = "plan.json"
_ALGORITHM_VERSION = 2
_FIRST_PROMPT_LIMIT = 6000
"""The default of `max_prompt_chars` in plans of version 1."""
_STEERING_KEYS = ("strategy", "seed", "reflection_style", "max_prompt_chars", "tune", "judge")


class Plan(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    algorithm_version: int = 1
    """The version that began the search. `stock` resumes by replay, so it goes on as that did."""
    fixed: dict[str, Any]
    stages: tuple[Stage, ...]
    drawn_from: str | None = None
    """A digest of the tasks and settings that the split in `fixed` was made from."""

    def with_stages(self, stages: Sequence[Stage]) -> "Plan":
        return self.model_copy(update={"stages": tuple(stages)})


def _stored_plan(out: Path, wanted: Mapping[str, Any]) -> Plan:
    """The plan in today's terms: `racing` goes on as `gepa`, and the old default limit is unset."""
    plan = read_record(out / PLAN, Plan)
    fixed = dict(plan.fixed)
    if fixed["strategy"] == "racing":
        fixed["strategy"] = "gepa"
    limits = {fixed["max_prompt_chars"], wanted["max_prompt_chars"]}
    if plan.algorithm_version == 1 and limits <= {_FIRST_PROMPT_LIMIT, None}:
        fixed["max_prompt_chars"] = wanted["max_prompt_chars"]
    return plan.model_copy(update={"fixed": fixed})


def with_limit_as_begun(settings: Settings, plan: Plan, baseline: Arm) -> Settings:
    """The settings, with the length limit that a plan of version 1 meant."""
    given = settings.search.max_prompt_chars
    if plan.algorithm_version > 1 or not given:
        return settings
    limit = texts_of(baseline).limit_in_version_1(given, Candidate(baseline.texts).size)
    if limit != given:
        say(f"As an earlier release began this search, its length limit is {limit:,} characters.")
    return settings.replace(max_prompt_chars=limit)


def stored_split(out: Path) -> StoredSplit | None:
    """The plan's split, or None until a rollout rests on it."""
    if not ((out / PLAN).exists() and Batch.preview(out / SEARCH_BATCH, [], [], 0).scored()):
        return None
    plan = read_record(out / PLAN, Plan)
    return StoredSplit(plan.fixed["train"], plan.fixed["test"], plan.drawn_from)


def write_plan(out: Path, plan: Plan, split: Split) -> None:
    if (out / PLAN).exists() and _steering(_stored_plan(out, plan.fixed)) != _steering(plan):
        # Only a plan with no scored rollout can change so. Its first decisions no longer apply.
        for name in (DECISIONS, SEEN):
            (out / SEARCH_BATCH / name).unlink(missing_ok=True)
    write_json(out / PLAN, plan.model_copy(update={"drawn_from": split.drawn_from}))
    write_json(out / SPLIT, {"format_version": FORMAT_VERSION, **split.names()})


def _steering(plan: Plan) -> tuple[dict[str, Any], int]:
    fixed = {key: value for key, value in plan.fixed.items() if not key.startswith("reflection_")}
    return fixed, plan.stages[0].max_rollouts


def finished_search(out: Path, plan: Plan) -> SearchRecord | None:
    """The stored record, if the search ran to its end under this plan. It is then never redone."""
    if not ((out / SEARCH).exists() and (out / PLAN).exists()):
        return None
    try:
        record, last = read_record(out / SEARCH, SearchRecord), plan.stages[-1]
    except InputError:
        return None  # The search finds its way again from its rollouts, at no cost.
    if not record.stop_reason or _stored_plan(out, plan.fixed).fixed != plan.fixed:
        return None
    if record.stages is not None:
        return record if record.stages == len(plan.stages) else None
    # An older record may date from before the budget was raised, or from Optuna's first half.
    spent = last.out_of_money_at is not None or record.rollouts >= last.max_rollouts
    return record if (out / BEST_PROMPT).exists() and (spent or len(plan.stages) == 1) else None


def check_replayable(out: Path, plan: Plan) -> None:
    """Replaying a later release's `stock` search would decide otherwise, and so pay again."""
    if plan.fixed["strategy"] == "stock" and plan.algorithm_version > _ALGORITHM_VERSION:
        raise InputError(
            f"{out} was begun by a newer puzzletune. Go on with that, or choose a new --out."
        )


def make_plan(out: Path, settings: Settings, baseline: Arm, split: Split) -> Plan:
    """The stored plan, with one more stage if a budget was raised; or a new one."""
    if (out / MANIFEST).exists():
        raise InputError(f"{out} holds the results of `puzzletune run`. Choose a new --out.")
    flat, job = settings.flat(), settings.job
    fixed = baseline.describe() | {key: flat[key] for key in _STEERING_KEYS} | split.names()
    fixed["reflection_model"] = settings.reflection.reflection_model or baseline.model.name
    if settings.search.examples != SearchSettings().examples:
        fixed["examples"] = settings.search.examples
    if settings.search.traces:
        fixed["traces"] = settings.search.traces
    if settings.judging.judge:
        fixed["judge_model"] = settings.judging.judge_model or baseline.model.name
    stage = Stage(max_rollouts=settings.search.max_rollouts, max_cost=job.max_cost)
    batch = Batch.preview(out / SEARCH_BATCH, [], [], 0)
    tried = {rollout.arm for rollout in batch.scored()}
    if not (tried and (out / PLAN).exists()):
        return Plan(fixed=fixed, stages=(stage,), algorithm_version=_ALGORITHM_VERSION)

    stored = _stored_plan(out, fixed)
    before = dict(stored.fixed)
    # A reflection model may be replaced for as long as nothing rests on its replies.
    if not (batch.folder / REFLECTIONS).exists() or not (len(tried) > 1 or (out / RESULT).exists()):
        before |= {key: fixed[key] for key in ("reflection_model", "reflection_style")}
    changes = list(differences(before, fixed))
    *earlier, last = stored.stages
    if stage.max_rollouts < last.max_rollouts:
        changes.append(f"--max-rollouts was {last.max_rollouts}, and can only be raised")
    if changes:
        raise changed(out, changes)
    if last.out_of_money_at is None:
        extended = stage.max_rollouts > last.max_rollouts
        last = last.model_copy(update={"max_cost": stage.max_cost})  # The cap that may now bind.
    else:
        extended = _cap(stage) > _cap(last)
    stages = (*earlier, last, stage) if extended else (*earlier, last)
    return stored.model_copy(update={"fixed": fixed, "stages": stages})


def _cap(stage: Stage) -> float:
    return math.inf if stage.max_cost is None else stage.max_cost
