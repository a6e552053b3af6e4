"""The whole of `puzzletune optimize`: split, search, then best against baseline on fresh tasks."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean

from optimize.budget import Budget
from optimize.candidate import Candidate
from optimize.judge import JudgedLab
from optimize.lab import JobLab
from optimize.plan import PLAN, open_plan
from optimize.search import Search
from optimize.split import Split, listed_split, random_split
from optimize.strategies import STRATEGIES, warn_of_a_small_budget
from run_eval.arms import Arm
from run_eval.console import say, warn
from run_eval.errors import InputError, JobStopped
from run_eval.families import easier_relatives
from run_eval.files import read_json, write_atomically, write_json
from run_eval.job import Job
from run_eval.records import Rollout
from run_eval.report.build import write_reports
from run_eval.report.comparison import compare_all
from run_eval.report.search_record import (
    BASELINE,
    BEST,
    RESULT,
    SEARCH,
    TEST_BATCH,
    OptimizeResult,
)
from run_eval.report.summary import MOCK
from run_eval.settings import Settings
from run_eval.store import Batch
from run_eval.tasks.base import Task
from run_eval.tasks.select import select_tasks

_TEST_COST_MARGIN = 1.3
_EASIER_TASKS = 12


def optimize(
    settings: Settings, arms: Sequence[Arm], out: Path, *, verbose: bool = False
) -> OptimizeResult:
    if len(arms) != 1:
        raise InputError("`optimize` improves one arm. Leave one in the config's `arms`.")
    if settings.tune and settings.strategy != "optuna":
        raise InputError("`tune` is for --strategy optuna. Choose that, or remove `tune`.")
    baseline = arms[0]
    listed = listed_split(settings)
    tasks = [*listed.train, *listed.test] if listed else select_tasks(settings)
    with Job(settings, out, verbose=verbose) as job:
        usable = job.usable_tasks(tasks, arms)
        split = listed.only(usable) if listed else random_split(usable, settings)
        say(f"{len(split.train)} tasks to train on, {len(split.test)} held out for the test.")
        if not split.test:
            warn("There is no test split, so the result will not be held out.")
        search = _search(job, baseline, split)
        rollouts = _test(job, baseline, search.best, split)
    result = _result(job, baseline, search, rollouts)
    write_json(out / RESULT, result)
    write_reports(out)
    return result


def _search(job: Job, baseline: Arm, split: Split) -> Search:
    settings, out = job.settings, job.out
    plan = open_plan(out, settings, baseline, split)
    lab = JobLab(job, baseline)
    lab.batch.extend([], split.train, 0, {})  # Refuses changed tasks before anything is spent.
    Batch.open(out / TEST_BATCH, [], split.test, 0)
    judged = JudgedLab(lab) if settings.judge and settings.strategy != "stock" else None
    if not (out / RESULT).exists():
        warn_of_a_small_budget(settings, len(split.train))
        job.models.check(lab.reflection_model)
        if judged:
            job.models.check(judged.model)
        job.check(baseline)
    stored = sum(rollout.correct is not None for rollout in lab.batch.rollouts())
    test_rollouts = 2 * len(split.test) * settings.test_runs

    def affordable(started: int) -> bool:
        spend = search.trials.spend
        if settings.max_cost is None or started < stored or not spend.calls:
            return True
        still_to_pay = started - spend.calls + 1 + _TEST_COST_MARGIN * test_rollouts
        kept_back = still_to_pay * spend.known_usd / spend.calls
        return job.ledger.total.known_usd + kept_back <= settings.max_cost

    def easier_tasks() -> list[Task]:
        held_out = {task.statement for task in split.test}
        relatives = easier_relatives(split.train, _EASIER_TASKS, settings.seed)
        easier: list[Task] = [task for task in relatives if task.statement not in held_out]
        if easier:
            say(f"Every rollout scores the same, so {len(easier)} easier puzzles join the search.")
        return easier

    style = settings.reflection_style
    search = Search(
        settings=settings,
        baseline=Candidate(baseline.prompts),
        tasks=split.train,
        lab=judged or lab,
        budget=Budget(
            plan.stages, affordable, lambda stages: write_json(out / PLAN, plan.with_stages(stages))
        ),
        one_rule_at_a_time=style == "rule" or (style == "auto" and lab.reflection_model.is_local),
        easier_tasks=easier_tasks,
        interrupt=job.stop.request,
        on_change=lambda search: _save(search, out) if search.budget.used >= stored else None,
    )
    job.progress.begin("Search", settings.max_rollouts)
    try:
        STRATEGIES[settings.strategy](search)
    except BaseException:
        with suppress(OSError):
            search.on_change(search)
        raise
    _save(search, out)
    if (out / RESULT).exists() and read_json(out / RESULT).get("best_prompt") != search.best.text:
        for stale in (out / RESULT, *out.glob("report.*")):  # They speak of another prompt.
            stale.unlink()
    write_atomically(out / "best_prompt.md", f"{search.best.text}\n")
    say(f"The search is over. {search.stop_reason}")
    return search


def _save(search: Search, out: Path) -> None:
    for entry in search.entries.values():
        path = out / "candidates" / f"{entry.candidate.id}.md"
        if not path.exists():
            write_atomically(path, f"{entry.candidate.text}\n")
    write_json(out / SEARCH, search.record())


def _test(job: Job, baseline: Arm, best: Candidate, split: Split) -> list[Rollout]:
    """If the search found nothing, there is one prompt to test, and it is not paid for twice."""
    original = Candidate(baseline.prompts)
    arms = [original.as_arm(baseline, BASELINE)]
    if best.id != original.id:
        arms.append(best.as_arm(baseline, BEST))
    runs = job.settings.test_runs
    folders = {BASELINE: BASELINE, BEST: f"{BEST}-{best.id}"}
    batch = Batch.open(job.out / TEST_BATCH, arms, split.test, runs, folders)
    current = {arm.name: batch.manifest.arms[arm.name] for arm in arms}
    batch.save(batch.manifest.model_copy(update={"arms": current}))
    rollouts = job.run_batch(batch, arms, split.test, batch.manifest.runs, "Test")
    if unscored := [rollout for rollout in rollouts if rollout.correct is None]:
        raise JobStopped(f"{len(unscored)} test rollouts got no score. {unscored[0].feedback}")
    return rollouts


def _result(job: Job, baseline: Arm, search: Search, rollouts: Sequence[Rollout]) -> OptimizeResult:
    unchanged = search.best.id == search.baseline.id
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
        baseline_prompt=search.baseline.text,
        best_prompt=search.best.text,
        best_settings=dict(search.best.settings),
        strategy=job.settings.strategy,
        stop_reason=search.stop_reason or "",
        search_rollouts=search.budget.used,
        test_rollouts=len(rollouts),
        reflection_calls=search.reflections.calls,
        cost_usd=job.ledger.total.cost_usd,
        settings=job.settings.for_storage(),
    )
