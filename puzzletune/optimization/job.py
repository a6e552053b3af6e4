"""The whole of `puzzletune optimize`: split, search, then best against baseline on fresh tasks."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from statistics import fmean

from puzzletune.commands.jobs import open_job
from puzzletune.config.schema import Settings
from puzzletune.config.search import SearchSettings
from puzzletune.core.arm import Arm
from puzzletune.core.console import say, warn
from puzzletune.core.errors import InputError, JobStopped
from puzzletune.core.files import read_json, write_atomically, write_json
from puzzletune.core.task import Task
from puzzletune.optimization.budget import Budget
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.judge import JudgedRolloutSource
from puzzletune.optimization.plan import (
    PLAN,
    Plan,
    check_replayable,
    finished_search,
    make_plan,
    write_plan,
)
from puzzletune.optimization.search import Search
from puzzletune.optimization.source import JobRolloutSource
from puzzletune.optimization.split import Split, choose_split
from puzzletune.optimization.strategies import STRATEGIES, warn_of_a_small_budget
from puzzletune.report.build import write_reports
from puzzletune.report.comparison import compare_all
from puzzletune.report.result import OptimizeResult
from puzzletune.report.summary import MOCK
from puzzletune.runner.job import Job, usable_tasks
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import (
    BASELINE,
    BEST,
    BEST_PROMPT,
    RESULT,
    SEARCH,
    SEARCH_BATCH,
    TEST_BATCH,
    SearchRecord,
)
from puzzletune.tasks.families.fresh import easier_relatives

_TEST_COST_MARGIN = 1.3
_EASIER_TASKS = 12


def optimize(
    settings: Settings, arms: Sequence[Arm], out: Path, *, verbose: bool = False
) -> OptimizeResult:
    if len(arms) != 1:
        raise InputError("`optimize` improves one arm. Leave one in the config's `arms`.")
    if settings.search.tune and settings.search.strategy != "optuna":
        raise InputError("`tune` is for --strategy optuna. Choose that, or remove `tune`.")
    baseline = arms[0]
    split = choose_split(settings, lambda tasks: usable_tasks(tasks, arms))
    with open_job(settings, out, verbose=verbose) as job:
        say(f"{len(split.train)} tasks to train on, {len(split.test)} held out for the test.")
        if not split.test:
            warn("There is no test split, so the result will not be held out.")
        plan = make_plan(out, settings, baseline, split)
        record = finished_search(out, plan)
        if not record:
            check_replayable(out, plan)
        write_plan(out, plan, split)
        # Opening the batches refuses changed tasks before anything is spent.
        Batch.open(out / SEARCH_BATCH, [], split.train, 0)
        Batch.open(out / TEST_BATCH, [], split.test, 0)
        record = record or _search(job, settings, plan, baseline, split)
        best = _stored_best(record, settings.search)
        write_atomically(out / BEST_PROMPT, f"{best.text}\n")
        say(f"The search is over. {record.stop_reason}")
        rollouts = _test(job, baseline, best, split, settings.split.test_runs)
    result = _result(job, settings, baseline, record, best, rollouts)
    write_json(out / RESULT, result)
    write_reports(out)
    return result


def _stored_best(record: SearchRecord, settings: SearchSettings) -> Candidate:
    """An older record lacks a candidate's tuned settings, but its id is a hash of them."""
    stored = next(each for each in record.candidates if each.id == record.best)
    keys = list(map(str, settings.tune))
    tuned = (dict(zip(keys, values, strict=True)) for values in product(*settings.tune.values()))
    choices = (Candidate(stored.prompts, each) for each in (stored.settings, *tuned))
    return next(candidate for candidate in choices if candidate.id == record.best)


def _search(job: Job, settings: Settings, plan: Plan, baseline: Arm, split: Split) -> SearchRecord:
    out, seed, cap = job.out, settings.selection.seed, settings.job.max_cost
    source = JobRolloutSource(job, baseline, settings)
    judged = None
    if settings.judging.judge and settings.search.strategy != "stock":
        judged = JudgedRolloutSource(source, settings.judging.connection)
    if not (out / RESULT).exists():
        warn_of_a_small_budget(settings.search, settings.job.parallel, len(split.train))
        job.models.check(source.reflection_model)
        if judged:
            job.models.check(judged.model)
        job.check(baseline)
    stored = sum(rollout.correct is not None for rollout in source.batch.rollouts())
    test_rollouts = 2 * len(split.test) * settings.split.test_runs

    def affordable(started: int) -> bool:
        spend = search.trials.spend
        if cap is None or started < stored or not spend.calls:
            return True
        still_to_pay = started - spend.calls + 1 + _TEST_COST_MARGIN * test_rollouts
        kept_back = still_to_pay * spend.known_usd / spend.calls
        return job.ledger.total.known_usd + kept_back <= cap

    def easier_tasks() -> list[Task]:
        held_out = {task.statement for task in split.test}
        relatives = easier_relatives(split.train, _EASIER_TASKS, seed)
        easier: list[Task] = [task for task in relatives if task.statement not in held_out]
        if easier:
            say(f"Every rollout scores the same, so {len(easier)} easier puzzles join the search.")
        return easier

    style = settings.search.reflection_style
    search = Search(
        settings=settings.search,
        seed=seed,
        parallel=settings.job.parallel,
        baseline=Candidate(baseline.prompts),
        tasks=split.train,
        source=judged or source,
        budget=Budget(
            plan.stages, affordable, lambda stages: write_json(out / PLAN, plan.with_stages(stages))
        ),
        one_rule_at_a_time=style == "rule"
        or (style == "auto" and source.reflection_model.is_local),
        easier_tasks=easier_tasks,
        interrupt=job.stop.request,
        on_change=lambda search: _save(search, out) if search.budget.used >= stored else None,
    )
    job.progress.begin("Search", settings.search.max_rollouts)
    try:
        STRATEGIES[settings.search.strategy](search)
    except BaseException:
        with suppress(OSError):
            search.on_change(search)
        raise
    _save(search, out)
    if (out / RESULT).exists() and read_json(out / RESULT).get("best_prompt") != search.best.text:
        for stale in (out / RESULT, *out.glob("report.*")):  # They speak of another prompt.
            stale.unlink()
    return search.record()


def _save(search: Search, out: Path) -> None:
    for entry in search.entries.values():
        path = out / "candidates" / f"{entry.candidate.id}.md"
        if not path.exists():
            write_atomically(path, f"{entry.candidate.text}\n")
    write_json(out / SEARCH, search.record())


def _test(job: Job, baseline: Arm, best: Candidate, split: Split, runs: int) -> list[Rollout]:
    """If the search found nothing, there is one prompt to test, and it is not paid for twice."""
    original = Candidate(baseline.prompts)
    arms = [original.as_arm(baseline, BASELINE)]
    if best.id != original.id:
        arms.append(best.as_arm(baseline, BEST))
    folders = {BASELINE: BASELINE, BEST: f"{BEST}-{best.id}"}
    batch = Batch.open(job.out / TEST_BATCH, arms, split.test, runs, folders)
    current = {arm.name: batch.manifest.arms[arm.name] for arm in arms}
    batch.save(batch.manifest.model_copy(update={"arms": current}))
    rollouts = job.run_batch(batch, arms, split.test, batch.manifest.runs, "Test")
    if unscored := [rollout for rollout in rollouts if rollout.correct is None]:
        raise JobStopped(f"{len(unscored)} test rollouts got no score. {unscored[0].feedback}")
    return rollouts


def _result(
    job: Job,
    settings: Settings,
    baseline: Arm,
    record: SearchRecord,
    best: Candidate,
    rollouts: Sequence[Rollout],
) -> OptimizeResult:
    original = Candidate(baseline.prompts)
    unchanged = best.id == original.id
    mocks = [BASELINE, BEST] if baseline.describe().get("mode") == MOCK else []
    tested = rollouts and not unchanged
    comparison = compare_all(rollouts, [BASELINE, BEST], mocks)[0] if tested else None
    if comparison:
        rates = comparison.baseline_rate, comparison.challenger_rate
        sentence = comparison.sentence
    else:
        rate = fmean(rollout.score or 0 for rollout in rollouts) if rollouts else None
        rates = rate, rate
        sentence = "No evidence: " + (
            "the search found no prompt better than the baseline."
            if unchanged
            else "the best prompt was tried only on the tasks that it was tuned on."
        )
        sentence += "" if rollouts else " The result is not held out."
    return OptimizeResult(
        verdict=comparison.verdict if comparison else "no_evidence",
        sentence=sentence,
        held_out=bool(rollouts),
        baseline_rate=rates[0],
        best_rate=rates[1],
        comparison=comparison,
        baseline_prompt=original.text,
        best_prompt=best.text,
        best_settings=dict(best.settings),
        fractional_scores=any(rollout.score not in (0, 1) for rollout in rollouts),
        strategy=record.strategy,
        stop_reason=record.stop_reason or "",
        search_rollouts=record.rollouts,
        test_rollouts=len(rollouts),
        reflection_calls=record.reflection_calls,
        cost_usd=job.ledger.total.cost_usd,
        settings=settings.for_storage(),
    )
