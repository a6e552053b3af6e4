"""Turns a failed training task into a rule that shows it with its label.

An example often teaches a classifier more than advice does. It is measured like any other rule, on
other tasks than its own.
"""

from collections.abc import Collection, Sequence

from puzzletune.optimization.gepa_search.state import Observation, SearchState
from puzzletune.store.decisions import Rule

_LONGEST_EXAMPLE = 500
_FEWEST_TASKS = 20
"""An example's task leaves the search, which a small training set cannot afford."""


def example_from(
    state: SearchState, prompt: str, failures: Sequence[Observation], planned: Collection[str]
) -> Rule | None:
    """`planned` names the tasks that are about to run, which the prompt must not answer."""
    search, shown = state.search, state.shown_as_examples
    if not search.direct or search.evolving or len(state.tasks) - len(shown) < _FEWEST_TASKS:
        return None
    for seen in failures:
        task = seen.task
        fits = task.label and len(task.statement) <= _LONGEST_EXAMPLE and not task.images
        if fits and task.name not in shown and task.name not in planned:
            text = f'Example: "{" ".join(task.statement.split())}" Answer: {task.label}'
            if not state.guard.objection(text):
                return Rule(prompt=prompt, text=text, cause=seen.lesson, example_of=task.name)
    return None
