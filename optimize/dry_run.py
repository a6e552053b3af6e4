"""What `optimize` can still take: the rest of the search's budget, and the final test."""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from optimize.plan import Plan, make_plan
from optimize.split import listed_split, random_split
from run_eval.arms import Arm
from run_eval.dry_run import DryRun, Estimate
from run_eval.errors import InputError
from run_eval.files import read_record
from run_eval.report.search_record import (
    BASELINE,
    BEST,
    SEARCH,
    SEARCH_BATCH,
    TEST_BATCH,
    SearchRecord,
)
from run_eval.settings import Settings
from run_eval.store import Batch
from run_eval.tasks.select import select_tasks


def estimate_search(settings: Settings, arms: Sequence[Arm], out: Path) -> Estimate:
    if len(arms) != 1:
        raise InputError("`optimize` improves one arm. Leave one in the config's `arms`.")
    dry_run = DryRun(settings, arms, out)
    if listed := listed_split(settings):
        split = listed.only(dry_run.usable([*listed.train, *listed.test]))
    else:
        split = random_split(dry_run.usable(select_tasks(settings)), settings)
    plan = make_plan(out, settings, arms[0], split)
    searched = len(Batch.preview(out / SEARCH_BATCH, [], split.train, 0).scored())
    test = Batch.preview(out / TEST_BATCH, [], split.test, settings.test_runs)
    tested = Counter(rollout.arm for rollout in test.scored())

    each = len(split.test) * test.manifest.runs
    search_left, best_left = max(0, settings.max_rollouts - searched), each
    if record := _finished_search(out, plan):
        search_left = 0
        if record.best == record.candidates[0].id:
            best_left = 0
        elif BEST in tested and test.manifest.arms[BEST].folder.endswith(record.best):
            best_left -= tested[BEST]
    return dry_run.estimate(
        tasks=len(split.train) + len(split.test),
        stored=searched + tested.total(),
        phases={"search": search_left, "test": each - tested[BASELINE] + best_left},
        roles=["reflection"],
    )


def _finished_search(out: Path, plan: Plan) -> SearchRecord | None:
    """A record may date from before a budget was raised, and the search then goes on."""
    if not (out / SEARCH).exists():
        return None
    record, last = read_record(out / SEARCH, SearchRecord), plan.stages[-1]
    spent = last.out_of_money_at is not None or record.rollouts >= last.max_rollouts
    return record if record.stop_reason and (spent or len(plan.stages) == 1) else None
