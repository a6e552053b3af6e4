"""Runs a strategy inside a job, and keeps `search.json` current."""

import time
from contextlib import suppress
from functools import cache
from pathlib import Path

from puzzletune.commands.estimate import say_detectable_gain
from puzzletune.core.task import Task
from puzzletune.files.disk import read_json, write_atomically, write_json
from puzzletune.optimization.budget import Budget
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.judge import JudgedRolloutSource
from puzzletune.optimization.money import SearchFunds
from puzzletune.optimization.plan import PLAN, Plan, with_limit_as_begun
from puzzletune.optimization.replay import ReplayedSource
from puzzletune.optimization.search import MOST_VALIDATION_TASKS, USUAL_ROOM, Search
from puzzletune.optimization.setup import Setup
from puzzletune.optimization.source import JobRolloutSource, RolloutSource
from puzzletune.optimization.strategies import STRATEGIES, check_can_search, warn_of_a_small_budget
from puzzletune.optimization.texts import texts_of
from puzzletune.optimization.traces.selection import chosen_traces
from puzzletune.optimization.undecided import read_undecided
from puzzletune.runner.job import Job
from puzzletune.store.decisions import Decisions
from puzzletune.store.search import RESULT, SEARCH, SearchRecord
from puzzletune.tasks.families.fresh import easier_relatives
from puzzletune.text.console import say

_EASIER_TASKS = 12
_ROOM_IN_A_SMALL_CONTEXT = 8000
_SAVING_SHARE = 0.05
"""The most of the time that may go to rewriting the record, which grows with the search."""


def run_search(job: Job, setup: Setup, plan: Plan) -> SearchRecord:
    settings, baseline, split, earlier = setup
    settings = with_limit_as_begun(settings, plan, baseline)
    check_can_search(settings.search, baseline)
    out, name = job.out, settings.search.strategy
    strategy, seed = STRATEGIES[name], settings.selection.seed
    # Stock GEPA cannot leave a rollout out. It gets a zero for a refused task, for every candidate.
    source = JobRolloutSource(
        job, baseline, settings, lambda traced: name != "stock" or traced.refused
    )
    stored, decisions = len(source.batch.scored()), Decisions(source.batch.folder)
    original, texts, undecided = Candidate(baseline.texts), texts_of(baseline), None
    funds = SearchFunds(job, setup, stored)
    outer: RolloutSource = source
    models = [source.reflection_model]
    if settings.judging.judge and name != "stock":
        outer = JudgedRolloutSource(source, settings.judging.connection)
        models.append(outer.model)
    if name == "stock":
        outer = ReplayedSource(outer, job, source.batch.folder)
    else:
        undecided = read_undecided(out, source.batch, decisions, original, settings.search)
    paths = () if decisions.iterations else settings.search.traces  # They are read only once.
    traces = chosen_traces(paths, split, out) if paths else []
    if not (out / RESULT).exists():
        warn_of_a_small_budget(settings.search, settings.job.parallel, len(split.train))
        if split.test:
            say_detectable_gain(len(split.test), settings.split.test_runs)
        for model in models:
            job.models.check(model)
        job.check(baseline)
        funds.check_beforehand()

    @cache
    def easier_tasks() -> list[Task]:
        held_out = {task.statement for task in split.test}
        relatives = easier_relatives(split.train, _EASIER_TASKS, seed)
        easier: list[Task] = [task for task in relatives if task.statement not in held_out]
        if easier:
            say(f"Every rollout scores the same, so {len(easier)} easier puzzles join the search.")
        return easier

    style, saver = settings.search.reflection_style, _Saver(out, stored)
    # `stock` is `dspy.GEPA` at its defaults, but a plan of version 1 has to replay as it ran.
    as_shipped = name == "stock" and plan.algorithm_version > 1
    search: Search = Search(
        settings=settings.search,
        seed=seed,
        parallel=settings.job.parallel,
        baseline=original,
        agent=baseline.agent.introduce(),
        texts=texts,
        tasks=split.train,
        source=outer,
        budget=Budget(
            plan.stages,
            lambda started: funds.affordable(search, started),
            lambda stages: write_json(out / PLAN, plan.with_stages(stages)),
        ),
        one_rule_at_a_time=style == "rule"
        or (style == "auto" and source.reflection_model.is_local and not as_shipped),
        direct=not baseline.agent.needs_sandbox,
        sends_examples=baseline.agent.sends_examples and texts.hold_examples,
        usual_room=_ROOM_IN_A_SMALL_CONTEXT if baseline.model.is_local else USUAL_ROOM,
        most_validation_tasks=MOST_VALIDATION_TASKS if as_shipped else len(split.train),
        undecided=undecided,
        easier_tasks=easier_tasks,
        spare_money=lambda started: funds.spare(search, started),
        interrupt=job.stop.request,
        on_change=saver.save_now_and_then,
        decisions=decisions,
        past_traces=traces,
        earlier=earlier.pool(baseline, split.train) if earlier else (),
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
