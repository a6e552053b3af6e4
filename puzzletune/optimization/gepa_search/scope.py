"""Works out which tasks a rule touches, from the words of the rule, the tasks and their failures.

A rule's scope gives each task a number from 0, for untouched, to 1.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from puzzletune.core.task import Task
from puzzletune.optimization.gepa_search.words import (
    Array,
    WordIndex,
    Words,
    words_in,
    words_of_rule,
)

COVERED = 0.7
"""A rule with this much scope on a task is meant for it."""
_READ_CHARS = 6000
_GROUNDED = 0.3
"""A fact's task holds at least this share of the rule's words, by their weight."""
_NARROW = 0.3
"""A fact touches at most this share of the tasks."""
_PLAUSIBLE = 0.7
_CHANCE = 0.5
"""A task that matches a fact less than half as well as its source does is untouched."""
_TELLING = 0.1
"""A match below this weight rests on words that nearly all texts hold."""


class Origin(NamedTuple):
    """What a new rule is about."""

    is_fact: bool
    sources: dict[str, float]


class Scopes:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._ids = {task.name: number for number, task in enumerate(tasks)}
        self._given = WordIndex([words_in(_given_text(task)) for task in tasks])
        self.key_shown = [_key_shown(task) for task in tasks]
        """For each task: whether its text holds none, some or most of its key's words."""
        self._of_facts: dict[tuple[str, int], Array] = {}

    def origin(
        self, text: str, shown: Sequence[str], named: Sequence[str], narrow: bool | None
    ) -> Origin:
        """The origin of a rule that answers a request about the tasks `shown`.

        The reflection model may have `named` some of them, and said whether the rule is `narrow`.
        """
        words, tasks = words_of_rule(text), named or shown
        matches = self._given.matches(words)
        own = {name: matches[self._ids[name]] for name in tasks}
        best = max(own.values(), default=0)
        grounded = best >= max(_TELLING, _GROUNDED * self._given.weight(words))
        few = (matches >= COVERED * best).sum() <= _NARROW * len(matches)
        # The model's word for it counts only if the rule has some tie to those very tasks.
        plausible = best >= _TELLING and (matches >= best).mean() <= _PLAUSIBLE
        is_fact = bool(grounded and few) if narrow is None else bool(narrow and plausible)
        if named:
            return Origin(is_fact, dict.fromkeys(named, 1.0))
        if is_fact and grounded:
            return Origin(True, {name: 1.0 for name in tasks if own[name] >= 0.9 * best})
        return Origin(is_fact, {name: round(1 / max(len(tasks), 2), 3) for name in tasks})

    def of_fact(self, text: str, sources: Collection[str]) -> Array:
        """A fact touches the tasks that read like its sources."""
        if (key := (text, len(sources))) not in self._of_facts:
            words, ids = words_of_rule(text), [self._ids[name] for name in sources]
            matches = self._given.matches(words)
            full = max(*matches[ids], _GROUNDED * self._given.weight(words), _TELLING)
            self._of_facts[key] = ((matches / full - _CHANCE) / (1 - _CHANCE)).clip(0, 1)
        return self._of_facts[key]


def mentions(topics: Sequence[Words], failures: Sequence[Collection[str]]) -> Array:
    """How far each failure's words speak of each topic, from 0 to 1. A row for each topic."""
    index = WordIndex(failures)
    rows = {each: (index.matches(each) / max(index.weight(each), _TELLING)) ** 2 for each in topics}
    return np.array([rows[each] for each in topics]).reshape(len(topics), len(failures))


def key_of(task: Task) -> str:
    """The task's answer as text; empty if it has none."""
    return task.label or next(iter(task.secrets), "")


def _key_shown(task: Task) -> int:
    key = set(words_in(key_of(task)[:_READ_CHARS]))
    shown = len(key.intersection(words_in(task.statement[:_READ_CHARS])))
    return (shown > 0) + (2 * shown > len(key))


def _given_text(task: Task) -> str:
    parts = task.statement, key_of(task), task.explanation, task.family or ""
    return "\n".join(part[:_READ_CHARS] for part in parts)
