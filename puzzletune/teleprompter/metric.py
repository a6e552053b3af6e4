"""A DSPy program with its metric, which runs in the same rollout since it needs live objects."""

import inspect
import math
from collections.abc import Callable, Mapping
from typing import Any

import dspy

from puzzletune.agents.program.dspy_module import ModuleProgram, module_version
from puzzletune.agents.program.execution import Execution
from puzzletune.agents.program.failures import MetricError
from puzzletune.agents.program.program import submission_of
from puzzletune.core.records import Grade
from puzzletune.core.task import Task
from puzzletune.errors import InputError
from puzzletune.prompts.reading import Prompts
from puzzletune.teleprompter.examples import ExampleTask
from puzzletune.text.console import warn_once
from puzzletune.text.json_values import as_json
from puzzletune.text.unicode import well_formed
from puzzletune.text.wording import shorten
from puzzletune.user_code.loading import version_of

_LONGEST_FEEDBACK = 20_000
_LONGEST_ANSWER = 2000
_ROUNDING = 1e-9


class Metric:
    def __init__(self, function: Callable[..., Any], lowest: float, highest: float) -> None:
        self._function, self._lowest, self._highest = function, lowest, highest
        if not -math.inf < lowest < highest < math.inf:
            raise ValueError("`perfect_score` must be above `failure_score`.")
        if not (arguments := next((n for n in (5, 3) if _takes(function, n)), 0)):
            raise TypeError(
                "The metric must take (gold, pred, trace, pred_name, pred_trace), or at least "
                "(gold, pred, trace). Add `trace=None` to its parameters."
            )
        self._arguments = arguments

    @property
    def version(self) -> str:
        is_module = isinstance(self._function, dspy.Module)
        return module_version(self._function) if is_module else version_of(self._function)

    def describe(self, version: str = "") -> dict[str, Any]:
        return {"metric": version or self.version, "metric_range": [self._lowest, self._highest]}

    def unscaled(self, score: float) -> float:
        return self._lowest + score * (self._highest - self._lowest)

    def grade(self, example: Any, prediction: Any, module: Any, execution: Execution) -> Grade:
        """The score is asked for with no `trace`, with which many metrics only pass or fail."""
        trace = list(dspy.settings.trace)
        execution.calls.begin_judging()
        unused = [None] * (self._arguments - 2)
        score, overall = _parts(execution.awaited(self._function(example, prediction, *unused)))
        scaled, lines = self._scaled(score), [overall]
        if scaled < 1 and self._arguments == 5:
            execution.calls.reuse_judgments()
            for name, predictor in module.named_predictors():
                if own := [step for step in trace if step[0] is predictor][-1:]:
                    feedback = self._feedback(execution, example, prediction, trace, name, own)
                    lines.append(f"[{name}] {feedback}" if feedback not in ("", overall) else "")
        feedback = "\n".join(shorten(line, _LONGEST_FEEDBACK) for line in lines if line)
        return Grade.of(scaled, well_formed(feedback or f"The metric gave it {float(score):g}."))

    def _feedback(self, execution: Execution, *arguments: Any) -> str:
        """For one predictor. The rollout has its score already, which an error must not take."""
        try:
            return _parts(execution.awaited(self._function(*arguments)))[1]
        except Exception as error:
            warn_once(
                f"Asked for feedback on {arguments[3]}, the metric raised {type(error).__name__}."
            )
            return ""

    def _scaled(self, score: Any) -> float:
        try:
            scaled = (float(score) - self._lowest) / (self._highest - self._lowest)
        except (TypeError, ValueError):
            raise MetricError(
                f"The metric returned {score!r:.80}. Return a bool, a number, or "
                "dspy.Prediction(score=..., feedback=...)."
            ) from None
        if not -_ROUNDING <= scaled <= 1 + _ROUNDING:
            raise InputError(
                f"The metric returned {float(score):g}, which is not from {self._lowest:g} to "
                f"{self._highest:g}. Pass its lowest score as `failure_score`, and its highest "
                "as `perfect_score`."
            )
        return 1.0 if scaled > 1 - _ROUNDING else max(0.0, scaled)


class ScoredModule(ModuleProgram):
    def __init__(self, module: Any, metric: Metric, metric_version: str = "") -> None:
        """`metric_version` is what the stored rollouts call the metric, if it was mended since."""
        super().__init__(module)
        self._metric = metric
        self._description |= metric.describe(metric_version)

    def inputs_of(self, task: Task) -> dict[str, Any]:
        return task.inputs

    def __call__(self, texts: Prompts, task: Task, execution: Execution) -> Grade:
        assert isinstance(task, ExampleTask)
        with self.recording(texts, execution) as module:
            prediction = self.predict(module, task, execution)
            outputs = well_formed(as_json(prediction))
            answer = well_formed(shorten(submission_of(prediction), _LONGEST_ANSWER))
            grade = self._metric.grade(task.example, prediction, module, execution)
        labels = task.labels
        expected = next(iter(labels.values())) if len(labels) == 1 else as_json(labels)
        shown = {
            "answer": answer,
            "expected": shorten(expected, _LONGEST_ANSWER) if labels else None,
        }
        return grade.model_copy(update={**shown, "details": {"outputs": outputs}})


def _takes(function: Callable[..., Any], arguments: int) -> bool:
    """A metric that is a module, such as SemanticF1, hands its arguments on to `forward`."""
    is_module = isinstance(function, dspy.Module)
    try:
        signature = inspect.signature(type(function).forward if is_module else function)  # type: ignore[attr-defined]
        signature.bind(*[None] * (arguments + is_module))
    except TypeError:
        return False
    return True


def _parts(result: Any) -> tuple[Any, str]:
    """The score and the feedback."""
    if isinstance(result, Mapping | dspy.Example):
        return result.get("score"), str(result.get("feedback") or "")
    if isinstance(result, tuple) and len(result) == 2:
        return result[0], str(result[1] or "")
    return getattr(result, "score", result), str(getattr(result, "feedback", None) or "")
