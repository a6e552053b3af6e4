"""DSPy's examples as tasks, and which of them are held out."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any

from puzzletune.agents.program.steps import readable
from puzzletune.core.records import Grade
from puzzletune.core.task import Attempt, GradingContext, Task
from puzzletune.errors import InputError
from puzzletune.text.console import warn
from puzzletune.text.digest import digest
from puzzletune.text.json_values import as_json
from puzzletune.text.unicode import well_formed
from puzzletune.text.wording import count

_LONGEST_ANSWER = 200
"""A longer label is a worked solution or a reference text."""
_ROWS_PER_CLASS = 3


class ExampleTask(Task):
    """Its statement is only for people and reflection: the program gets the example's inputs."""

    kind = "example"
    deliverables = ("output.json",)

    def __init__(self, example: Any, *, where: str) -> None:
        try:
            inputs = _as_texts(example.inputs())
        except (AttributeError, ValueError):
            raise InputError(
                f"{where} must hold dspy.Examples that name their inputs, as in "
                'dspy.Example(question=..., answer=...).with_inputs("question").'
            ) from None
        self.example, self.labels = example, _as_texts(example.labels())
        self.statement = "\n".join(f"{k}: {readable(v)}" for k, v in inputs.items())
        self.duplicate_key = digest("".join(as_json(sorted(inputs.items())).casefold().split()))
        self.name = f"row-{digest({**self.labels, **inputs})}"
        self.hidden_texts = [text for text in self.labels.values() if len(text) > _LONGEST_ANSWER]

    @property
    def inputs(self) -> dict[str, Any]:
        return {name: _fresh(value) for name, value in self.example.inputs().items()}

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        raise InputError("A DSPy metric grades a prediction as it is made. Run `compile` again.")


def tasks_of(
    trainset: Iterable[Any], valset: Iterable[Any] | None
) -> tuple[list[ExampleTask], list[ExampleTask]]:
    """The tasks to train on, and those to hold out. With none of the latter, the job splits."""
    train = [ExampleTask(example, where="`trainset`") for example in trainset]
    test = [ExampleTask(example, where="`valset`") for example in valset or ()]
    if not train:
        raise InputError("`trainset` is empty. Give it some examples.")
    held_out = {task.duplicate_key for task in test}
    unseen = [task for task in train if task.duplicate_key not in held_out]
    if not unseen:
        warn("`valset` holds all of `trainset`, so it would test nothing. It is split in two.")
        train, test = test, []
    elif len(unseen) < len(train):
        shared = count(len(train) - len(unseen), "example")
        warn(f"`valset` shares {shared} with `trainset`. The search does without them.")
        train = unseen
    _name_copies_apart([*train, *test])
    _note_secrets(train)
    return train, test


def _fresh(value: Any) -> Any:
    """A copy of its lists and dicts, since a program that adds to one would change later runs."""
    if type(value) is dict:
        return {key: _fresh(each) for key, each in value.items()}
    return list(map(_fresh, value)) if type(value) is list else value


def _as_texts(fields: Any) -> dict[str, str]:
    return {k: well_formed(v if isinstance(v, str) else as_json(v)) for k, v in fields.items()}


def _name_copies_apart(tasks: Sequence[ExampleTask]) -> None:
    copies = Counter[str]()
    for task in tasks:
        copies[task.name] += 1
        task.name += f"-{copies[task.name]}" if copies[task.name] > 1 else ""


def _note_secrets(tasks: Sequence[ExampleTask]) -> None:
    """An instruction may name a class that many examples share, but no one example's answer."""
    values: dict[str, set[str]] = {}
    for task in tasks:
        for field, text in task.labels.items():
            values.setdefault(field, set()).add(text)
    varied = {field for field in values if len(values[field]) * _ROWS_PER_CLASS > len(tasks)}
    for task in tasks:
        answers = (text for field, text in task.labels.items() if field in varied)
        task.secrets = [text for text in answers if 0 < len(text) <= _LONGEST_ANSWER]
