"""What an agent needs of a user's program, and the plainest kind: a function."""

import inspect
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

from puzzletune.agents.program.execution import Execution
from puzzletune.agents.program.model_settings import model_settings
from puzzletune.core.records import Grade
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.prompts.reading import Prompts
from puzzletune.text.json_values import as_json


class Program(ABC):
    name: str

    @property
    def own_texts(self) -> Prompts:
        """The texts that it holds itself, which are tuned unless the user gives others."""
        return {}

    @abstractmethod
    def describe(self) -> dict[str, Any]:
        """Everything that can change the program's results, apart from its texts."""

    def check(self, task: Task) -> None:  # noqa: B027 - a function can take any row
        """Raises InputError if it cannot be called with this task."""

    def check_names(self, texts: Prompts) -> None:  # noqa: B027 - a function can take any texts
        """Raises InputError if it has no place for one of these texts."""

    @abstractmethod
    def __call__(self, texts: Prompts, task: Task, execution: Execution) -> str | Grade:
        """Runs the program, and gives its submission, or its grade if it comes with a metric."""


class Function(Program):
    def __init__(self, function: Callable[..., Any], name: str, version: str) -> None:
        try:
            with suppress(ValueError):  # A built-in function may have no signature.
                inspect.signature(function).bind({}, {})
        except TypeError:
            raise InputError(f"The program `{name}` must take (texts, row). Change it.") from None
        self._function, self.name, self._version = function, name, version
        self._settings = model_settings(function)

    def describe(self) -> dict[str, Any]:
        return {"program_code": self._version, "program_settings": self._settings}

    def __call__(self, texts: Prompts, task: Task, execution: Execution) -> str:
        output = execution.awaited(self._function(dict(texts), task.inputs))
        if output is None or inspect.isgenerator(output) or inspect.isasyncgen(output):
            raise TypeError(f"{self.name} returned {output!r}, and not a str or a dict.")
        return submission_of(output)


def submission_of(output: Any) -> str:
    """A program's output as text or JSON. A DSPy prediction gives only the fields that answer."""
    if hasattr(output, "completions") and hasattr(output, "items"):
        fields: Mapping[str, Any] = dict(output.items())
        answers = {name: value for name, value in fields.items() if name not in _WORKINGS}
        output = next(iter(answers.values())) if len(answers) == 1 else answers or fields
    return output if isinstance(output, str) else as_json(output)


_WORKINGS = ("reasoning", "trajectory", "history", "termination_reason")
