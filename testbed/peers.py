"""The simplest rivals of our search. They get its request for edits, its guard and its limit."""

import itertools
import random
from collections.abc import Sequence

from puzzletune.optimization.gepa_search.evidence import SearchRollout
from puzzletune.optimization.gepa_search.proposal import ask_about_failures
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.view import View
from puzzletune.optimization.search import Search
from puzzletune.store.decisions import RolloutId, Rule


class _Appender:
    """A prompt that keeps every rule that reflection adds to it."""

    def __init__(self, search: Search) -> None:
        self._search, self._state = search, SearchState(search)
        tasks = random.Random(search.seed).sample(list(search.tasks), len(search.tasks))
        self.tasks = list(itertools.islice(itertools.cycle(tasks), search.settings.max_rollouts))

    @property
    def _rules(self) -> frozenset[int]:
        return frozenset(range(len(self._state.book.rules)))

    def failure_on(self, task) -> list[SearchRollout]:
        best, pool = self._search.best, self._search.pool
        number = pool.start_next(best, task)
        run = RolloutId(candidate=best.id, task=task.name, run=number)
        seen = SearchRollout(run, task, self._rules, pool.get(best, task, number).result())
        return [] if seen.passed else [seen]

    def learn_from(self, failures: Sequence[SearchRollout]) -> None:
        search, state = self._search, self._state
        view = View(state.book, self._rules)

        def ask(request):
            return search.reflect([{"role": "user", "content": request}], search.reflections.calls)

        for edit in (
            view.read(ask_about_failures(state, view, self._rules, failures, ask).text) or ()
        ):
            rule = Rule(kind="habit", prompt=view.default, text=edit.text)
            fits = search.best.size + len(edit.text) < search.baseline.size + search.room
            allowed = edit.text and fits and not state.guard.objection(edit.text)
            if allowed and state.book.find(rule) is None:
                state.book.add([rule])
                search.best = state.book.candidate(self._rules)


def append_all(search: Search) -> None:
    """Goes through the tasks, and after each failure adds what reflection writes for it."""
    appender = _Appender(search)
    for task in appender.tasks:
        if failures := appender.failure_on(task):
            appender.learn_from(failures)


def draft_once(search: Search) -> None:
    """Runs the baseline on each task that the budget allows, and reflects once on all failures."""
    appender = _Appender(search)
    tasks = dict.fromkeys(appender.tasks)
    if failures := [seen for task in tasks for seen in appender.failure_on(task)]:
        appender.learn_from(failures)


PEERS = {"append-all": append_all, "draft-once": draft_once}
