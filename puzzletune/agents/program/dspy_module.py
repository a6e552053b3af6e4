"""A `dspy.Module` as a program. Its texts are the instructions of its predictors."""

import copy
import inspect
import re
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import PurePosixPath
from typing import Any

import dspy
from dspy.clients.backend_selection import CLIENT_KEYS

from puzzletune.agents.program.execution import Execution
from puzzletune.agents.program.program import Program, submission_of
from puzzletune.core.model import is_login_option
from puzzletune.core.records import Grade
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.prompts.reading import Prompts
from puzzletune.text.digest import digest
from puzzletune.text.json_values import as_json
from puzzletune.text.wording import suggestion
from puzzletune.user_code.loading import version_of

_KEPT_COPIES = 64


class ModuleProgram(Program):
    def __init__(self, module: Any, name: str = "", file_version: str = "") -> None:
        self.module, self.name = module, name or type(module).__name__
        self._predictors = dict(module.named_predictors())
        if not self._predictors:
            raise InputError(
                f"{self.name} has no predictor to tune. DSPy leaves out the parts that are "
                "compiled already; to tune one again, set its `_compiled = False`."
            )
        self._description = {
            "model": ", ".join(sorted({lm.model for lm in _lms(module)})) or None,
            "program_code": digest(file_version + _code_version(module)),
            "program_settings": digest(as_json(_settings(module))),
        }
        self._copy_with = lru_cache(_KEPT_COPIES)(self._copy_and_names)
        self._copying = threading.Lock()

    @property
    def own_texts(self) -> Prompts:
        return {name: each.signature.instructions for name, each in self._predictors.items()}

    def describe(self) -> dict[str, Any]:
        return self._description

    def check(self, task: Task) -> None:
        self.inputs_of(task)

    def check_names(self, texts: Prompts) -> None:
        places = [self._predictor_for(name, texts) for name in texts]
        if twice := next((place for place in places if places.count(place) > 1), None):
            raise InputError(f"Two texts are for the predictor `{twice}`. Keep one.")

    def with_texts(self, texts: Prompts) -> Any:
        """A copy of the module, which holds nothing of puzzletune.

        It shares the module's LMs, whose histories may hold thousands of calls.
        """
        try:
            module = copy.deepcopy(self.module, {id(lm): lm for lm in _lms(self.module)})
        except Exception:  # DSPy's own way shares whatever cannot be copied.
            module = self.module.deepcopy()
        predictors = dict(module.named_predictors())
        for name, text in texts.items():
            predictor = predictors[self._predictor_for(name, texts)]
            if text != predictor.signature.instructions:
                predictor.signature = predictor.signature.with_instructions(text)
        return module

    def inputs_of(self, task: Task) -> dict[str, Any]:
        """The row's cells that the module asks for. A lone input may have any name."""
        row, (needed, optional) = task.inputs, self._input_names
        if len(needed) == 1 and needed[0] not in row:
            row[needed[0]] = task.statement
        if missing := [name for name in needed if name not in row]:
            raise InputError(
                f"{self.name} takes `{missing[0]}`, which `{task.name}` lacks."
                f"{suggestion(missing[0], row)} Rename the column or the input."
            )
        return {name: row[name] for name in (*needed, *optional) if name in row}

    def __call__(self, texts: Prompts, task: Task, execution: Execution) -> str | Grade:
        with self.recording(texts, execution) as module:
            return submission_of(self.predict(module, task, execution))

    @contextmanager
    def recording(self, texts: Prompts, execution: Execution) -> Iterator[Any]:
        """The module with these texts, whose calls are then steps, and in `dspy.settings.trace`."""
        with self._copying:
            module, execution.calls.steps.predictors = self._copy_with(tuple(texts.items()))
        with dspy.context(trace=[]):
            yield module

    def predict(self, module: Any, task: Task, execution: Execution) -> Any:
        call = module if hasattr(type(module), "forward") else module.acall
        return execution.awaited(call(**self.inputs_of(task)))

    def _copy_and_names(self, pairs: Iterable[tuple[str, str]]) -> tuple[Any, dict[int, str]]:
        """The copy that serves all rollouts of these texts, and their names by predictor id."""
        texts = dict(pairs)
        module = self.with_texts(texts)
        predictors = dict(module.named_predictors())
        return module, {id(predictors[self._predictor_for(name, texts)]): name for name in texts}

    def _predictor_for(self, name: str, texts: Prompts) -> str:
        """The predictor of a text. A file goes by its stem: `draft.md` is for `draft.predict`."""
        if name in self._predictors:
            return name
        stem = PurePosixPath(name).stem
        for choice in (f"{name}.predict", stem, f"{stem}.predict"):
            if choice in self._predictors:
                return choice
        if len(texts) == len(self._predictors) == 1:
            return str(next(iter(self._predictors)))
        raise InputError(
            f"{self.name} has no predictor for the text `{name}`. Name the text or its file "
            f"after one of: {', '.join(self._predictors)}."
        )

    @cached_property
    def _input_names(self) -> tuple[list[str], list[str]]:
        """The names of the module's required inputs, and of its optional ones."""
        kind = type(self.module)
        _, *parameters = inspect.signature(
            getattr(kind, "forward", None) or kind.aforward
        ).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        needed = {each.name: each.default is each.empty for each in named}
        if not any(needed.values()) and len(named) < len(parameters):
            first = next(iter(self._predictors.values()))
            fields = getattr(self.module, "signature", first.signature).input_fields
            needed |= {name: field.is_required() for name, field in fields.items()}
        return [name for name in needed if needed[name]], [n for n in needed if not needed[n]]


def module_version(module: Any) -> str:
    """The version of a module that is not tuned, such as a metric."""
    texts = [each.signature.instructions for each in module.predictors()]
    return digest(
        type(module).__name__ + _code_version(module) + as_json([_settings(module), texts])
    )


def _parts(module: Any) -> list[Any]:
    """A module and the modules in it. DSPy's own walk also reads the history of every call."""
    parts = [module]
    for part in parts:
        parts += [
            each
            for each in _held(part)
            if isinstance(each, dspy.Module) and all(each is not known for known in parts)
        ]
    return parts


def _held(part: Any) -> Iterator[Any]:
    for name, value in vars(part).items():
        if name not in ("history", "callbacks"):
            items = value.values() if isinstance(value, dict) else value
            yield from items if isinstance(value, dict | list | tuple) else [value]


def _lms(module: Any) -> list[Any]:
    held = [each for part in _parts(module) for each in _held(part)]
    predictors = [part for part in _parts(module) if isinstance(part, dspy.Predict)]
    default = [] if all(each.lm for each in predictors) else [dspy.settings.lm]
    return [each for each in (*held, *default) if isinstance(each, dspy.BaseLM)]


def _code_version(module: Any) -> str:
    """The version of the user's own classes, tools and functions in a module."""
    found = []
    for part in _parts(module):
        held = [each.func if isinstance(each, dspy.Tool) else each for each in _held(part)]
        found += [type(part), *filter(inspect.isroutine, held)]
    own = (each for each in found if not re.match(r"dspy\b", each.__module__ or ""))
    return "".join(map(version_of, own))


def _settings(module: Any) -> list[Any]:
    """A module's plain attributes, its predictors' fields and demos, and its models' settings."""
    found: list[Any] = [type(dspy.settings.adapter).__name__]
    for part in _parts(module):
        held = vars(part).items()
        plain = {k: v for k, v in held if isinstance(v, str | int | float) and k != "stage"}
        found.append({name: value for name, value in plain.items() if not is_login_option(name)})
        if isinstance(part, dspy.Predict):
            fields = part.signature.fields.items()
            found += [part.config, part.demos]
            found += [(name, str(each.annotation), each.json_schema_extra) for name, each in fields]
    tuned = {id(each) for each in module.predictors()}
    frozen = [p for p in _parts(module) if isinstance(p, dspy.Predict) and id(p) not in tuned]
    found += [each.signature.instructions for each in frozen]
    for lm in _lms(module):
        found.append({key: value for key, value in lm.kwargs.items() if key not in CLIENT_KEYS})
    return found
