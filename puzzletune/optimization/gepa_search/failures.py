"""Keeps track of which failures are still open."""

from collections import Counter
from collections.abc import Collection

from puzzletune.optimization.gepa_search.evidence import SearchRollout
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.scope import COVERED
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.store.decisions import RolloutId

_MOST_SHOWINGS = 4


def latest_failures(state: SearchState) -> list[SearchRollout]:
    """The last rollout of each task, if it failed. The lowest scores come first."""
    latest = (own[-1] for own in state.by_task.values())
    failures = [seen for seen in latest if seen.failed]
    order = {seen: place for place, seen in enumerate(state.rollouts)}
    return sorted(failures, key=lambda seen: (seen.score, -order[seen]))


def answers_to(state: SearchState, failure: SearchRollout, rules: Collection[int]) -> list[int]:
    """The rules that are meant for the failure's task, and whose advice it did not have."""
    groups = state.book.relations.groups
    scope = state.estimates.scopes[:, state.task_ids[failure.task.name]]
    meant = [rule for rule in (scope >= COVERED).nonzero()[0].tolist() if rule in rules]
    had = {groups[rule] for rule in failure.rules} if meant else set()
    return [
        rule
        for rule in meant
        if rule not in failure.rules and state.book.rules[rule].kind != "example"
        # A habit in other words is the same advice, but a revised fact says something new.
        if groups[rule] not in had or rule in state.estimates.facts
    ]


def open_failures(state: SearchState, rules: RuleSet) -> list[SearchRollout]:
    """The latest failures that none of these rules answers."""
    return [seen for seen in latest_failures(state) if not answers_to(state, seen, rules)]


def unshown_failures(state: SearchState) -> list[SearchRollout]:
    """The latest failures that reflection has yet to see.

    A reply that gave facts for some failures may have passed over the others, so those come again.
    """
    showings, settled = Counter[RolloutId](), set[RolloutId]()
    for reflection in state.reflections:
        showings.update(reflection.failures)
        if reflection.readable and not any(rule.kind == "fact" for rule in reflection.rules):
            settled.update(reflection.failures)
    changes = {number for number, rule in enumerate(state.book.rules) if rule.kind == "change"}
    return [
        seen
        for seen in latest_failures(state)
        if seen.run not in settled
        and showings[seen.run] < _MOST_SHOWINGS
        # A rollout that `--from` brought may have lacked lines that the baseline has now.
        and (seen.run.run > 0 or changes.isdisjoint(seen.rules))
    ]
