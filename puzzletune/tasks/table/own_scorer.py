"""A scorer that the user wrote: `function(submission, row)`, in a file or passed from Python."""

import inspect
import math
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, Self

from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext
from puzzletune.errors import InputError, ScorerFault
from puzzletune.files.cache import cache_folder
from puzzletune.files.disk import write_atomically
from puzzletune.tasks.puzzle.assessment import LONGEST_ANSWER
from puzzletune.tasks.puzzle.grader import read_submission
from puzzletune.tasks.table.task import Row
from puzzletune.text.digest import digest
from puzzletune.text.secrets import without_own_keys, without_url_secrets
from puzzletune.text.unicode import well_formed
from puzzletune.text.wording import shorten
from puzzletune.user_code.loading import described, load_named, version_of
from puzzletune.user_code.time_limit import call_within

_LONGEST_FEEDBACK = 20_000
_REMEDY = "Mend it, and run `puzzletune grade`, which calls no model."


@dataclass(frozen=True)
class OwnScorer:
    name: str
    function: Callable[..., Any]
    version: str

    @classmethod
    def of_function(cls, function: Callable[..., Any]) -> Self:
        name = getattr(function, "__name__", type(function).__name__)
        return cls(name, _checked(function, name), version_of(function))

    @classmethod
    def of_file(cls, reference: str) -> Self:
        function, version = load_named(reference, "--scorer")
        name = reference.rpartition(":")[2]
        with suppress(InputError, OSError):
            write_atomically(_mark(reference), "")
        return cls(Path(reference).name, _checked(function, name), version)

    def grade(self, row: Row, attempt: Attempt, context: GradingContext) -> Grade:
        submitted, missing = read_submission(attempt)
        if missing:
            return graded(row, "", 0, missing.reason, status=missing.status)
        seconds = context.grading.scorer_timeout or math.inf
        is_free = getattr(self.function, "metered", False)
        with nullcontext() if is_free else context.watching(self.name, self.version):
            call = call_within(seconds, context.stop, partial(self.function, submitted, row.cells))
        if not call:
            raise ScorerFault(
                f"{self.name} gave no score in {seconds:g} s. Mend it or raise `scorer_timeout`, "
                "and run `puzzletune grade`, which calls no model."
            )
        if isinstance(error := call.exception(), Exception | SystemExit):
            cause = without_url_secrets(without_own_keys(described(error)))
            raise ScorerFault(f"{self.name} raised {cause}. {_REMEDY}")
        result = call.result()
        score, feedback = _score_and_feedback(result)
        if score is None:
            raise ScorerFault(
                f"{self.name} returned {result!r:.80}, and not a bool, a score from 0 to 1 or "
                f"(score, feedback). {_REMEDY}"
            )
        feedback = without_own_keys(feedback)  # It may quote an error that the scorer caught.
        return graded(row, submitted, score, feedback or f"The scorer gave it {score:g}.")


def has_run_here(reference: str) -> bool:
    """Whether this user has named that scorer before. A folder alone must not make it run."""
    return _mark(reference).exists()


def _mark(reference: str) -> Path:
    return cache_folder() / "scorers" / digest(str(Path(reference).expanduser().resolve()))


def graded(row: Row, submitted: str, score: float, feedback: str, **changes: str) -> Grade:
    grade = Grade.of(score, well_formed(shorten(feedback, _LONGEST_FEEDBACK)))
    answer = shorten(submitted.strip(), LONGEST_ANSWER) or None
    return grade.model_copy(update={"answer": answer, "expected": row.answer or None, **changes})


def _checked(function: Callable[..., Any], name: str) -> Callable[..., Any]:
    try:
        with suppress(ValueError):  # A built-in function may have no signature.
            inspect.signature(function).bind("", {})
    except TypeError:
        raise InputError(f"The scorer `{name}` must take (submission, row). Change it.") from None
    if inspect.iscoroutinefunction(function):
        raise InputError(f"The scorer `{name}` is async. Make it a plain function.")
    return function


def _score_and_feedback(result: Any) -> tuple[float | None, str]:
    """A dict or a dspy.Prediction with `score` and `feedback` is read too."""
    score, feedback = result, None
    if isinstance(result, tuple | list) and len(result) == 2:
        score, feedback = result
    elif isinstance(result, Mapping) or hasattr(result, "toDict"):
        score, feedback = result.get("score"), result.get("feedback")
    with suppress(TypeError, ValueError, OverflowError):
        if hasattr(score, "__float__") and 0 <= float(score) <= 1:
            return float(score), "" if feedback is None else str(feedback)
    return None, ""
