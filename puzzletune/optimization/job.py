"""The whole of `puzzletune optimize`: split, search, then best against baseline on fresh tasks."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from puzzletune.commands.jobs import open_job
from puzzletune.config.schema import Settings
from puzzletune.config.search import SearchSettings
from puzzletune.core.arm import Arm
from puzzletune.errors import InputError, JobStopped
from puzzletune.files.disk import read_if_intact, read_record, write_json
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.plan import (
    Plan,
    check_replayable,
    finished_search,
    make_plan,
    write_plan,
)
from puzzletune.optimization.search_job import run_search
from puzzletune.optimization.setup import Setup, set_up
from puzzletune.optimization.split import Split
from puzzletune.optimization.texts import texts_of
from puzzletune.report.build import write_reports
from puzzletune.report.result import OptimizeResult, outcome_of, tests_so_far, write_result
from puzzletune.report.summary import MOCK
from puzzletune.runner.job import Job
from puzzletune.store.batch import Batch
from puzzletune.store.handover import restore_winner
from puzzletune.store.redaction import is_marked_redacted, mark_redacted
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import (
    BASELINE,
    BEST,
    EARLIER,
    RESULT,
    SEARCH,
    SEARCH_BATCH,
    TEST_BATCH,
    SearchRecord,
)
from puzzletune.store.stopped import clear_stop, note_stop
from puzzletune.tasks.quoted import quoted_tasks, without_quoted
from puzzletune.text.console import say, warn
from puzzletune.text.wording import count, first_problems


def optimize(
    settings: Settings, arms: Sequence[Arm], out: Path, *, verbose: bool = False
) -> OptimizeResult:
    """The reports are written even if it stops early."""
    setup = set_up(settings, arms, out)
    settings, baseline, split, _ = setup
    begun = False
    try:
        with open_job(settings, out, verbose=verbose) as job:
            training = count(len(split.train), "task")
            say(f"{training} to train on, {len(split.test)} held out for the test.")
            if not split.test:
                warn("There is no test split, so the result will not be held out.")
            elif unseen := split.untested_labels:
                labels = ", ".join(first_problems(unseen, "`{}`".format))
                warn(f"No held-out row has these labels, so the verdict ignores them: {labels}")
            plan, record = _open(out, setup)
            begun = True
            clear_stop(out)
            if (out / SEARCH).exists():
                job.unusable.keep_aside()
            if not record:
                job.unusable.prepare([*split.train, *split.test])
                train = job.unusable.others(split.train, "training task")
                test = job.unusable.others(split.test, "test task")
                setup = setup._replace(split=replace(split, train=train, test=test))
            record = record or run_search(job, setup, plan)
            best = _stored_best(record, settings.search)
            if not _has_failed(out, best):
                restore_winner(out)
                texts_of(baseline).write_winner(out, baseline, best.as_arm(baseline))
            say(f"The search is over. {record.stop_reason}")
            rollouts = _test(job, baseline, best, split, settings.split.test_runs)
    except BaseException as error:
        if begun:
            with suppress(OSError, InputError):
                note_stop(out, error)
                write_reports(out)
        raise
    result = _result(job, settings, baseline, record, best, rollouts)
    write_result(out, result)
    write_reports(out)
    return result


def _open(out: Path, setup: Setup) -> tuple[Plan, SearchRecord | None]:
    """The plan, and the record of the search if it is finished. Refuses whatever has changed."""
    plan = make_plan(out, setup.settings, setup.baseline, setup.split)
    record = finished_search(out, plan)
    if not record:
        check_replayable(out, plan)
    Batch.open(out / SEARCH_BATCH, [], setup.split.train, 0)
    Batch.open(out / TEST_BATCH, [], setup.split.test, 0)
    if setup.earlier and not (out / EARLIER).exists():
        if (source := setup.settings.search.from_result) and is_marked_redacted(source):
            mark_redacted(out)
        write_json(out / EARLIER, setup.earlier)
    write_plan(out, plan, setup.split)
    if not record and (out / SEARCH).exists():
        with suppress(InputError):  # A damaged record is written anew by the search.
            unfinished = read_record(out / SEARCH, SearchRecord).model_copy(
                update={"stop_reason": None}
            )
            write_json(out / SEARCH, unfinished)
    return plan, record


def _stored_best(record: SearchRecord, settings: SearchSettings) -> Candidate:
    """An older record lacks a candidate's tuned settings, but its id is a hash of them."""
    stored = next(each for each in record.candidates if each.id == record.best)
    return Candidate.named(record.best, stored.prompts, settings.tune)


def _has_failed(out: Path, best: Candidate) -> bool:
    """Whether this winner has failed a test before, so that the baseline is in its place."""
    earlier = read_if_intact(out / RESULT, OptimizeResult)
    return bool(
        earlier and Candidate(earlier.challenger_texts, earlier.challenger_settings) == best
    )


def _test(job: Job, baseline: Arm, best: Candidate, split: Split, runs: int) -> list[Rollout]:
    """Runs the test. If the search found nothing, the baseline is the only arm."""
    original = Candidate(baseline.texts)
    arms = [original.as_arm(baseline, BASELINE)]
    if best.id != original.id:
        arms.append(best.as_arm(baseline, BEST))
    folders = {BASELINE: BASELINE, BEST: f"{BEST}-{best.id}"}
    batch = Batch.open(job.out / TEST_BATCH, arms, split.test, runs, folders)
    current = {arm.name: batch.manifest.arms[arm.name] for arm in arms}
    batch.save(batch.manifest.model_copy(update={"arms": current}))
    tasks = without_quoted(batch, split.test, quoted_tasks([*split.train, *split.test], arms))
    rollouts = job.run_batch(batch, arms, tasks, batch.manifest.runs, "Test")
    if unscored := [rollout for rollout in rollouts if rollout.correct is None]:
        raise JobStopped(
            f"{count(len(unscored), 'test rollout')} got no score. {unscored[0].feedback}"
        )
    return rollouts


def _result(
    job: Job,
    settings: Settings,
    baseline: Arm,
    record: SearchRecord,
    best: Candidate,
    rollouts: Sequence[Rollout],
) -> OptimizeResult:
    mock, tests = baseline.describe().get("mode") == MOCK, tests_so_far(job.out, record)
    outcome = outcome_of(
        baseline.texts, best.prompts, best.settings, rollouts, mock=mock, tests=tests, search=record
    )
    return OptimizeResult(
        **dict(outcome),
        rules=record.rules,
        unmended=record.unmended,
        strategy=record.strategy,
        stop_reason=record.stop_reason or "",
        search_rollouts=record.rollouts,
        reflection_calls=record.reflection_calls,
        cost_usd=job.ledger.total.cost_usd,
        settings=settings.for_storage(),
    )
