"""Finds an arm that scores by giving one answer to everything, as a table's commonest label."""

from collections import Counter
from collections.abc import Sequence

from puzzletune.store.rollout import Rollout

_NEARLY_ALL = 0.95
_FEW = 0.25


def gives_one_answer(runs: Sequence[Rollout]) -> bool:
    """Whether nearly all runs give one answer, and few of the tasks that need another get it."""
    answers = [(run.answer or "").strip().casefold() for run in runs]
    usual, times = Counter(answers).most_common(1)[0] if runs else ("", 0)
    if not usual or times < _NEARLY_ALL * len(runs):
        return False
    fits = {run.task for run, a in zip(runs, answers, strict=True) if run.correct and a == usual}
    others = [bool(run.correct) for run in runs if run.task not in fits]
    return bool(fits) and sum(others) < _FEW * len(others)
