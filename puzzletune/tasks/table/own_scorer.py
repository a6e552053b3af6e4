"""A scorer that the user wrote: `function(submission, row)`, in a file or passed from Python."""

import dis
import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any, Self

from puzzletune.core.cache import cache_folder
from puzzletune.core.digest import digest
from puzzletune.core.errors import InputError, ScorerFault
from puzzletune.core.files import read_text, write_atomically
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext
from puzzletune.core.text import shorten, suggestion
from puzzletune.core.unicode import well_formed
from puzzletune.tasks.puzzle.diagnosis import LONGEST_ANSWER
from puzzletune.tasks.puzzle.grader import read_submission
from puzzletune.tasks.table.task import Row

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
        return cls(name, _checked(function, name), digest(repr(_fingerprint(function, set()))))

    @classmethod
    def of_file(cls, reference: str) -> Self:
        file, _, name = reference.rpartition(":")
        if not (file.lower().endswith(".py") and name.isidentifier()):
            raise InputError(f"--scorer {reference} lacks a function. Write FILE.py:FUNCTION.")
        path = Path(file).expanduser().resolve()
        text = read_text(path)
        module = sys.modules[f"scorer_{digest(text)}"] = ModuleType(f"scorer_{digest(text)}")
        module.__file__ = str(path)
        if str(path.parent) not in sys.path:
            sys.path.append(str(path.parent))  # It may import its neighbours.
        try:
            exec(compile(text, path, "exec"), vars(module))
        except (Exception, SystemExit) as error:  # The user's code may raise anything.
            raise InputError(f"{file} cannot be loaded: {_described(error)}. Mend it.") from None
        if not callable(function := getattr(module, name, None)):
            hint = suggestion(name, vars(module))
            raise InputError(f"{file} has no function `{name}`.{hint} Check --scorer.")
        with suppress(InputError, OSError):
            write_atomically(_mark(reference), "")
        return cls(f"{path.name}:{name}", _checked(function, name), digest(f"{name}\n{text}"))

    def grade(self, row: Row, attempt: Attempt, context: GradingContext) -> Grade:
        submitted, missing = read_submission(attempt)
        if missing:
            return graded(row, "", 0, missing.reason, status=missing.status)
        try:
            result = self.function(submitted, row.cells)
        except (Exception, SystemExit) as error:
            raise ScorerFault(f"{self.name} raised {_described(error)}. {_REMEDY}") from None
        score, feedback = _score_and_feedback(result)
        if score is None:
            raise ScorerFault(
                f"{self.name} returned {result!r:.80}, and not a bool, a score from 0 to 1 or "
                f"(score, feedback). {_REMEDY}"
            )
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


def _described(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)[1:]
    where = f" ({Path(frames[0].filename).name}, line {frames[0].lineno})" if frames else ""
    return well_formed(f"{type(error).__name__}: {error!s:.300}{where}")


def _fingerprint(value: Any, seen: set[int]) -> Any:
    """A function's code, with the constants and the functions of its module that it uses.

    Mutable values are left out, since a scorer may count or cache in them.
    """
    if isinstance(value, str | bytes | int | float | None):
        return value
    if isinstance(value, re.Pattern):
        return value.pattern, value.flags
    if isinstance(value, tuple):
        return [_fingerprint(each, seen) for each in value]
    if isinstance(value, frozenset):
        return sorted(repr(_fingerprint(each, seen)) for each in value)
    if isinstance(value, CodeType):
        return value.co_code, value.co_names, _fingerprint(value.co_consts, seen)
    if isinstance(value, partial):
        return _fingerprint((value.func, value.args, tuple(value.keywords.items())), seen)
    if not isinstance(value, FunctionType) and hasattr(value, "cache_info"):
        return _fingerprint(inspect.unwrap(value), seen)
    function = value if isinstance(value, FunctionType) else _method_of(value)
    if function is None or id(function) in seen:
        return type(value).__name__
    seen.add(id(function))
    steps = _instructions(function.__code__)
    names = [step.argval for step in steps if step.opname == "LOAD_GLOBAL"]
    owner = type(getattr(value, "__self__", value))
    methods = [getattr(owner, name, None) for name in function.__code__.co_names]
    used = [
        each
        for each in (
            *inspect.getclosurevars(function).nonlocals.values(),
            *(function.__globals__[name] for name in names if name in function.__globals__),
            *filter(inspect.isfunction, methods),
        )
        if isinstance(each, re.Pattern)
        or getattr(each, "__module__", function.__module__) == function.__module__
    ]
    defaults = function.__defaults__, tuple((function.__kwdefaults__ or {}).items())
    return _fingerprint((function.__code__, defaults, *used), seen)


def _instructions(code: CodeType) -> Iterator[dis.Instruction]:
    """A generator or an inner function has code of its own."""
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _instructions(constant)


def _method_of(value: Any) -> FunctionType | None:
    method = getattr(value, "__func__", None) or (callable(value) and type(value).__call__)
    return method if isinstance(method, FunctionType) else None
