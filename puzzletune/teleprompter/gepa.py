"""The teleprompter: `dspy.GEPA`'s arguments, turned into one call of `optimize`."""

import inspect
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Unpack

import dspy
from dspy.teleprompt import Teleprompter
from dspy.teleprompt.gepa import gepa as original
from dspy.teleprompt.gepa.gepa_flex_utils import enumerate_flex_submodules

from puzzletune import api
from puzzletune.config.keywords import Keywords
from puzzletune.config.schema import FlatSettings
from puzzletune.errors import InputError
from puzzletune.report.result import OptimizeResult
from puzzletune.store.batch import new_out_folder
from puzzletune.teleprompter.examples import tasks_of
from puzzletune.teleprompter.mending import mendable
from puzzletune.teleprompter.metric import Metric, ScoredModule
from puzzletune.teleprompter.stats import detailed_results
from puzzletune.text.console import say
from puzzletune.text.wording import suggestion

_OWN_SEARCH = "the search decides that by itself"
_NO_TRACKING = "nothing is sent to a tracker; `log_dir` gets report.html and every rollout"
_REFUSED = {
    "reflection_minibatch_size": _OWN_SEARCH,
    "candidate_selection_strategy": _OWN_SEARCH,
    "skip_perfect_score": "reflection reads failures",
    "component_selector": "each edit goes to the predictor that reflection blames",
    "instruction_proposer": "the search makes its own proposals",
    "code_proposer": "only instructions are tuned",
    **dict.fromkeys(
        ("use_wandb", "wandb_api_key", "wandb_init_kwargs", "use_mlflow"), _NO_TRACKING
    ),
}
"""Why each of these arguments of `dspy.GEPA` can only be at its default."""
_SET_HERE = {
    **dict.fromkeys(("puzzles", "train", "test", "program", "texts", "agent"), "`compile`"),
    **dict.fromkeys(("scorer", "rubric"), "`metric`"),
    "max_rollouts": "`max_metric_calls`",
    "parallel": "`num_threads`",
    "reflection_model": "`reflection_lm`",
    "model": "dspy.configure(lm=...)",
    "out": "`log_dir`",
}


class _OtherKeywords(Keywords, total=False):
    """puzzletune's settings, and those arguments of `dspy.GEPA` that have no effect.

    No two candidates are merged, a parse error is always feedback, and a predictor's own score is
    never used.
    """

    verbose: bool
    use_merge: bool
    max_merge_invocations: int | None
    add_format_failure_as_feedback: bool
    warn_on_score_mismatch: bool


class UnsupportedArgument(InputError, ValueError):
    """`dspy.GEPA` raises ValueError for what it does not support."""


class GEPA(Teleprompter):  # type: ignore[misc]
    """Tunes the instructions of a `dspy.Module`, and tests the result on examples that it held out.

    The arguments are those of `dspy.GEPA`. `settings` are puzzletune's, such as `test_runs`.
    The budget is for the search; the test then runs the old and the new program on `valset`.
    """

    result: OptimizeResult
    """After `compile`: the verdict, the rules that were found, and the cost."""

    def __init__(  # type: ignore[misc]  # `seed` and `max_cost` are among the keywords too.
        self,
        metric: Callable[..., Any],
        *,
        auto: Literal["light", "medium", "heavy"] | None = None,
        max_full_evals: int | None = None,
        max_metric_calls: int | None = None,
        reflection_lm: "dspy.BaseLM | str | None" = None,
        num_threads: int | None = None,
        failure_score: float = 0.0,
        perfect_score: float = 1.0,
        log_dir: Path | str | None = None,
        track_stats: bool = False,
        track_best_outputs: bool = False,
        seed: int | None = 0,
        max_cost: float | None = None,
        **settings: Unpack[_OtherKeywords],
    ) -> None:
        self._metric = Metric(metric, failure_score, perfect_score)
        self._settings = _own_settings(settings)
        if sum(budget is not None for budget in (auto, max_full_evals, max_metric_calls)) != 1:
            raise UnsupportedArgument("Set one of `auto`, `max_full_evals` and `max_metric_calls`.")
        if auto and auto not in original.AUTO_RUN_SETTINGS:
            raise UnsupportedArgument(f"`auto` is {auto!r}. Choose light, medium or heavy.")
        if reflection_lm is None:
            raise UnsupportedArgument("`reflection_lm` is missing. Pass a strong dspy.LM.")
        self.auto, self.max_full_evals = auto, max_full_evals
        self.max_metric_calls, self.max_cost = max_metric_calls, max_cost
        self.reflection_lm, self.num_threads, self.seed = reflection_lm, num_threads, seed
        self.track_stats, self.track_best_outputs = track_stats, track_best_outputs
        self.log_dir = log_dir

    def compile(
        self,
        student: Any,
        *,
        trainset: Iterable[Any],
        teacher: Any = None,
        valset: Iterable[Any] | None = None,
    ) -> Any:
        """A tuned copy of `student`; with its own instructions, if the test found those better."""
        if teacher is not None:
            raise UnsupportedArgument("`teacher` is not supported. Drop it.")
        if not isinstance(student, dspy.Module):
            raise InputError("`student` must be a dspy.Module. For a function, call `optimize`.")
        if flexible := enumerate_flex_submodules(student):
            raise UnsupportedArgument(
                f"`{next(iter(flexible))}` is a dspy.Flex, and only instructions are tuned. "
                "Use dspy.GEPA for it."
            )
        trainset, valset = list(trainset), list(valset or ())
        train, test = tasks_of(trainset, valset)
        out = Path(self.log_dir or new_out_folder())
        with mendable(out, self._metric.version) as metric_version:
            program = ScoredModule(student, self._metric, metric_version)
            budget = self._budget(len(program.own_texts), len(trainset), len(valset))
            say(f"Up to {budget} metric calls for the search, and then the test. Results: {out}")
            self.result = api.optimize(
                program=program,
                puzzles=[*train, *test],
                test=test or None,
                reflection_model=self.reflection_lm,
                max_rollouts=budget,
                max_cost=self.max_cost,
                parallel=self.num_threads or dspy.settings.num_threads,
                seed=self.seed,
                out=out,
                **self._settings,
            )
        say(self.result.sentence)
        tuned = program.with_texts(self.result.best_texts)
        if self.track_stats or self.track_best_outputs:
            tuned.detailed_results = detailed_results(
                out,
                self.result,
                program,
                self._metric,
                test or train,
                outputs=self.track_best_outputs,
            )
        return tuned

    def _budget(self, predictors: int, train: int, held_out: int) -> int:
        """As many metric calls as `dspy.GEPA` would take."""
        if self.auto:
            candidates = original.AUTO_RUN_SETTINGS[self.auto]["n"]
            return int(original.GEPA.auto_budget(self, predictors, candidates, held_out or train))
        if self.max_full_evals is not None:
            return int(self.max_full_evals * (train + held_out))
        return self.max_metric_calls or 0


def _own_settings(given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments that are puzzletune's. Refuses by name what cannot be honoured."""
    theirs = inspect.signature(original.GEPA.__init__).parameters
    for name, value in (given.get("gepa_kwargs") or {}).items():
        if value is not None:
            raise UnsupportedArgument(
                f"`gepa_kwargs` has `{name}`, which steers GEPA's own search. Drop it."
            )
    for name, value in given.items():
        if name in _REFUSED and value != theirs[name].default:
            raise UnsupportedArgument(f"`{name}` cannot be honoured: {_REFUSED[name]}. Drop it.")
        if name in _SET_HERE:
            raise UnsupportedArgument(f"`{name}` is not for GEPA. Use {_SET_HERE[name]}.")
        known = [
            *_REFUSED,
            "gepa_kwargs",
            *_OtherKeywords.__annotations__,
            *FlatSettings.model_fields,
        ]
        if name not in known:
            raise TypeError(f"GEPA has no argument `{name}`.{suggestion(name, [*theirs, *known])}")
    own = {name: value for name, value in given.items() if name not in theirs}
    return {"test_runs": 1, "step_limit": 0} | own
