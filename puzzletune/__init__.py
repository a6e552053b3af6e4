"""Evaluate agents on puzzles, evolve their prompt with GEPA, and test the gain on unseen puzzles.

`__all__` is the public API. Everything else, `run_eval` and `optimize` included, is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from optimize.program import AgentProgram, examples, metric, partial_credit_metric
    from puzzletune.api import compare, evaluate, load_tasks, optimize
    from run_eval.errors import InputError, JobStopped
    from run_eval.grading.answer import check_answer

__version__ = "0.1.0"
__all__ = [
    "AgentProgram",
    "InputError",
    "JobStopped",
    "check_answer",
    "compare",
    "evaluate",
    "examples",
    "load_tasks",
    "metric",
    "optimize",
    "partial_credit_metric",
]

# DSPy and LiteLLM take seconds to import, so each name is loaded on first use.
_HOMES = {
    "optimize.program": ("AgentProgram", "examples", "metric", "partial_credit_metric"),
    "puzzletune.api": ("compare", "evaluate", "load_tasks", "optimize"),
    "run_eval.errors": ("InputError", "JobStopped"),
    "run_eval.grading.answer": ("check_answer",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(module), name)
    raise AttributeError(f"module 'puzzletune' has no attribute {name!r}")
