"""Recognises a trajectory of a held-out task, by the task's name or by its words."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

from puzzletune.core.task import Task
from puzzletune.optimization.gepa_search.words import Words, phrases, words_in
from puzzletune.optimization.traces.formats import Trace

_PHRASE = 5
_READ_CHARS = 20_000
_FIRST_STEPS = 5
"""An agent may have to read its task from a file."""
_SHARE = 0.4
"""A trajectory with this share of a task's own phrases is of that task, or of a near copy."""


class HeldOut:
    def __init__(self, train: Sequence[Task], test: Sequence[Task]) -> None:
        self._names = {task.name.rpartition("/")[2] for task in test}
        self._owners = defaultdict[Words, list[int]](list)
        statements = [words_in(task.statement[:_READ_CHARS]) for task in test]
        for number, words in enumerate(statements):
            for phrase in phrases(words, _PHRASE):
                self._owners[phrase].append(number)
        for task in train:  # What training tasks say too tells nothing.
            for phrase in phrases(words_in(task.statement[:_READ_CHARS]), _PHRASE):
                self._owners.pop(phrase, None)
        self._sizes = Counter(number for owners in self._owners.values() for number in owners)
        self._plain = [f" {' '.join(x)} " for n, x in enumerate(statements) if not self._sizes[n]]
        """The statements that have no phrase of their own, and so are looked for whole."""

    def holds(self, path: Path, trace: Trace, shown: str) -> bool:
        """`shown` is what reflection would read of the trace."""
        places = [path.name.partition(".")[0], *(folder.name for folder in path.parents[:3])]
        names = [name.rpartition("/")[2] for name in trace.names]
        if self._names.intersection([*names, *places, *(p.rpartition("__")[0] for p in places)]):
            return True
        asked = [words_in(text[: 5 * _READ_CHARS]) for text in trace.asked]
        said = "".join(f" {' '.join(words)} " for words in asked)
        if any(statement in said for statement in self._plain):
            return True
        read = (step.output[:_READ_CHARS] for step in trace.steps[:_FIRST_STEPS])
        texts = [*asked, *map(words_in, [shown, *read])]
        found = {p for words in texts for p in phrases(words, _PHRASE) if p in self._owners}
        hits = Counter(number for phrase in found for number in self._owners[phrase])
        return any(times >= _SHARE * self._sizes[number] for number, times in hits.items())
