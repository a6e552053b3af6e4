"""Rules that show a training task with its label.

An example costs no model call, and often teaches a classifier more than advice does. It is measured
like any other rule, on other tasks than its own.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from puzzletune.core.task import Task
from puzzletune.optimization.gepa_search.words import phrases, words_in, words_of_rule
from puzzletune.prompts.examples import example_in, example_line
from puzzletune.store.decisions import Rule

_LONGEST_EXAMPLE = 500
_FEWEST_TASKS = 20
"""An example's task leaves the search, which a small training set cannot afford."""
_QUOTED_WORDS, _SHORTEST_ROW = 8, 4
"""So many words in a row are a quotation, and so is all of a row that has at least so many."""
_ROWS_COMPARED = 50


def quoted_by(rules: Iterable[Rule]) -> set[str]:
    return {name for rule in rules for name in rule.quotes}


class Quotations:
    """Finds rows in a rule. Words of the baseline, or that many rows share, quote none."""

    def __init__(self, tasks: Sequence[Task], baseline: str) -> None:
        sample = {task.statement for task in tasks[:_ROWS_COMPARED] if task.kind == "row"}
        seen = Counter(p for text in sample for p in phrases(words_in(text), _QUOTED_WORDS))
        self._common = {phrase for phrase, rows in seen.items() if rows > 2}
        self._baseline = words_in(baseline)

    def in_text(self, text: str, tasks: Iterable[Task]) -> tuple[str, ...]:
        return tuple(t.name for t in tasks if t.kind == "row" and self._quotes(text, t.statement))

    def _quotes(self, text: str, statement: str) -> bool:
        rule, row = words_of_rule(text), words_in(statement)
        if (example := example_in(text)) and words_in(example.user) == row:
            return True
        length = min(max(len(row), _SHORTEST_ROW), _QUOTED_WORDS)
        shared = (phrases(rule, length) & phrases(row, length)) - self._common
        return bool(shared and shared - phrases(self._baseline, length))


class Examples:
    def __init__(self, tasks: Sequence[Task]) -> None:
        self._spare = len(tasks) - _FEWEST_TASKS
        by_key = defaultdict[str, set[str]](set)
        for task in tasks:
            by_key[task.duplicate_key or task.statement].add(task.name)
        self._copies = {t.statement: by_key[t.duplicate_key or t.statement] for t in tasks}

    def answered_by(self, lines: Iterable[str]) -> set[str]:
        """The tasks that these lines show, and their copies."""
        examples = filter(None, map(example_in, lines))
        return set[str]().union(*(self._copies.get(example.user, ()) for example in examples))

    def of(self, task: Task, shown: set[str], planned: Iterable[str]) -> str | None:
        """The task as an example line. None if it is `shown`, `planned` or cannot be spared."""
        copies = self._copies.get(task.statement, set())
        if not (copies and task.label) or task.images or len(task.statement) > _LONGEST_EXAMPLE:
            return None
        if (
            task.name in shown
            or not copies.isdisjoint(planned)
            or len(shown | copies) > self._spare
        ):
            return None
        return example_line(task.statement, task.label)
