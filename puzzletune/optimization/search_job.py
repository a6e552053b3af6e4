"""Runs a strategy inside a job, and keeps `search.json` current."""

import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from puzzletune.commands.estimate import say_detectable_gain
from puzzletune.core.console import say
from puzzletune.core.errors import InputError
from puzzletune.core.files import read_json, write_atomically, write_json
from puzzletune.core.task import Task
from puzzletune.optimization.budget import Budget
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.judge import JudgedRolloutSource
from puzzletune.optimization.money import SearchFunds
from puzzletune.optimization.plan import ALGORITHM_VERSIONS, PLAN, Plan
from puzzletune.optimization.replay import ReplayedSource
from puzzletune.optimization.search import Search
from puzzletune.optimization.setup import Setup
from puzzletune.optimization.source import JobRolloutSource, RolloutSource
from puzzletune.optimization.strategies import STRATEGIES, warn_of_a_small_budget
from puzzletune.runner.job import Job
from puzzletune.store.decisions import DECISIONS, Decisions
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import RESULT, SEARCH, SearchRecord
from puzzletune.tasks.families.fresh import easier_relatives

_EASIER_TASKS = 12
_SAVING_SHARE = 0.05
"""The most of the time that may go to rewriting the record, which grows with the search."""


def run_search(job: Job, setup: Setup, plan: Plan) -> SearchRecord:
    settings, baseline, split, earlier = setup
    out, name = job.out, settings.search.strategy
    strategy, seed = STRATEGIES[name], settings.selection.seed
    # Stock GEPA cannot leave a rollout out. It gets a zero for a refused task, for every candidate.
    source = JobRolloutSource(
        job, baseline, settings, lambda trial: name != "stock" or trial.refused
    )
    scored, decisions = source.batch.scored(), Decisions(source.batch.folder)
    stored = len(scored)
    if name not in ALGORITHM_VERSIONS:
        _check_decided(scored, decisions, source.batch.folder)
    funds = SearchFunds(job, setup, stored)
    outer: RolloutSource = source
    models = [source.reflection_model]
    if settings.judging.judge and name != "stock":
        outer = JudgedRolloutSource(source, settings.judging.connection)
        models.append(outer.model)
    if name in ALGORITHM_VERSIONS:
        outer = ReplayedSource(outer, job, source.batch.folder)
    if not (out / RESULT).exists():
        warn_of_a_small_budget(settings.search, settings.job.parallel, len(split.train))
        if split.test:
            say_detectable_gain(len(split.test), settings.split.test_runs)
        for model in models:
            job.models.check(model)
        job.check(baseline)
        funds.check_beforehand()

    def easier_tasks() -> list[Task]:
        held_out = {task.statement for task in split.test}
        relatives = easier_relatives(split.train, _EASIER_TASKS, seed)
        easier: list[Task] = [task for task in relatives if task.statement not in held_out]
        if easier:
            say(f"Every rollout scores the same, so {len(easier)} easier puzzles join the search.")
        return easier

    style, saver = settings.search.reflection_style, _Saver(out, stored)
    search: Search = Search(
        settings=settings.search,
        seed=seed,
        parallel=settings.job.parallel,
        baseline=Candidate(baseline.texts),
        evolving=baseline.evolving,
        tasks=split.train,
        source=outer,
        budget=Budget(
            plan.stages,
            lambda started: funds.affordable(search, started),
            lambda stages: write_json(out / PLAN, plan.with_stages(stages)),
        ),
        one_rule_at_a_time=style == "rule"
        or (style == "auto" and source.reflection_model.is_local),
        direct=not baseline.agent.needs_sandbox,
        easier_tasks=easier_tasks,
        interrupt=job.stop.request,
        on_change=saver.save_now_and_then,
        decisions=decisions,
        earlier=earlier.trials(baseline, split.train) if earlier else (),
        earlier_rules=earlier.rules if earlier else (),
        earlier_tests=earlier.tests if earlier else 0,
    )
    job.progress.begin("Search", settings.search.max_rollouts)
    try:
        with job.refusals.during_search():
            strategy(search)
    except BaseException:
        search.stop_reason = None
        if search.budget.used >= stored:
            with suppress(OSError):
                saver.save(search)
        raise
    if (out / RESULT).exists() and read_json(out / RESULT).get("best_prompt") != search.best.text:
        (out / RESULT).unlink()  # It speaks of another prompt.
    saver.save(search)
    return search.record()


def _check_decided(scored: Sequence[Rollout], decisions: Decisions, folder: Path) -> None:
    decided = {(run.candidate, run.task, run.run) for run in decisions.runs}
    if lost := sum((each.arm, each.task, each.run) not in decided for each in scored):
        raise InputError(
            f"{folder / DECISIONS} and its copy lack the decisions behind {lost} rollouts, so "
            "going on would pay for them again. Restore either file, or choose a new --out."
        )


class _Saver:
    def __init__(self, out: Path, stored: int) -> None:
        self._out, self._stored = out, stored
        self._written: set[str] = set()
        self._due = 0.0

    def save_now_and_then(self, search: Search) -> None:
        """A resumed search saves nothing until it has caught up with the rollouts on disk."""
        if search.budget.used >= self._stored and (began := time.monotonic()) >= self._due:
            self.save(search)
            self._due = began + (time.monotonic() - began) / _SAVING_SHARE

    def save(self, search: Search) -> None:
        for name in search.entries.keys() - self._written:
            if not (path := self._out / "candidates" / f"{name}.md").exists():
                write_atomically(path, f"{search.entries[name].candidate.text}\n")
            self._written.add(name)
        write_json(self._out / SEARCH, search.record())
