"""Makes a step of each call of a DSPy predictor or tool.

DSPy's callbacks could do it, but any callback makes its adapters build each prompt anew.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from inspect import iscoroutinefunction
from typing import Any

import dspy

from puzzletune.agents.program.calls import current
from puzzletune.agents.program.steps import OpenStep, Steps, as_call, in_predictor
from puzzletune.text.json_values import as_json
from puzzletune.text.secrets import without_url_secrets


def recorded(original: Callable[..., Any]) -> Callable[..., Any]:
    """Wraps `__call__` or `acall` of `dspy.Predict` or `dspy.Tool`, so that it notes a step."""

    @wraps(original)
    def call(part: Any, /, *arguments: Any, **inputs: Any) -> Any:
        with _step(part, inputs) as note:
            return note(original(part, *arguments, **inputs))

    @wraps(original)
    async def acall(part: Any, /, *arguments: Any, **inputs: Any) -> Any:
        with _step(part, inputs) as note:
            return note(await original(part, *arguments, **inputs))

    return acall if iscoroutinefunction(original) else call


@contextmanager
def _step(part: Any, inputs: dict[str, Any]) -> Iterator[Callable[[Any], Any]]:
    """Gives a function that notes the output, and returns it."""
    if not (calls := current.get()) or calls.judging:
        yield lambda output: output
        return
    steps, is_tool = calls.steps, isinstance(part, dspy.Tool)
    if is_tool:
        entry = steps.add(steps.last_component, as_call(part.name, inputs))
    else:
        entry = _predictor_step(steps, part, inputs)

    def note(output: Any) -> Any:
        entry.output = output if isinstance(output, str) else as_json(output)
        return output

    token = in_predictor.set(not is_tool)
    try:
        yield note
    except BaseException as error:
        entry.failed, entry.output = True, without_url_secrets(f"{type(error).__name__}: {error}")
        raise
    finally:
        in_predictor.reset(token)


def _predictor_step(steps: Steps, predictor: Any, inputs: dict[str, Any]) -> OpenStep:
    signature = predictor.signature
    # `dspy.Refine` and its like call copies of a predictor.
    name = steps.predictors.get(id(predictor)) or steps.component_in(signature.instructions)
    shown = set(signature.input_fields)
    if "tool_calls" in signature.output_fields:
        shown -= {"tools", "history"}  # ReAct's earlier steps show them.
    given = {key: value for key, value in inputs.items() if key in shown}
    return steps.add(name, as_call(name or "predictor", given))
