"""The yardstick: `dspy.GEPA` at its defaults, on pass/fail scores.

Only what keeps it safe is added: our model client, the hard ceiling, and a stop when the
reflection model fails.
"""

import inspect
import logging
import random
from collections.abc import Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, wait
from contextlib import suppress
from typing import Any

import dspy
from dspy import lm15
from dspy.teleprompt.gepa.instruction_proposal import InstructionProposer
from dspy.utils.callback import BaseCallback
from gepa.core.state import GEPAState
from gepa.strategies.eval_policy import FullEvaluationPolicy

from puzzletune.errors import ContextFull, never_a_score
from puzzletune.optimization.budget import BudgetSpent
from puzzletune.optimization.candidate import TracedRollout
from puzzletune.optimization.program import PoolProgram, as_typed, examples, metric
from puzzletune.optimization.reflection import ReflectionExample, add_rule, context_too_small
from puzzletune.optimization.search import MOST_VALIDATION_TASKS, Search
from puzzletune.text.console import only_our_output

ROLLOUTS_PER_PROPOSAL = 6
"""Parent and child on a minibatch of three, before any validation."""
_KEPT = "Kept: it beat its parent on a minibatch of three tasks."
_DROPPED = "Dropped: it did not beat its parent on a minibatch of three tasks."
_SMALLEST_VALIDATION_SET = 3
_NO_CEILING_OF_ITS_OWN = 10**9


def validation_size(tasks: int, most: int = MOST_VALIDATION_TASKS) -> int:
    """GEPA asks for a validation set of its own, and a smaller one leaves it more proposals."""
    return min(tasks // 2, most) if tasks // 2 >= _SMALLEST_VALIDATION_SET else tasks


def run_stock(search: Search) -> None:
    tasks = list(search.tasks)
    random.Random(search.seed).shuffle(tasks)
    val = tasks[: validation_size(len(tasks), search.most_validation_tasks)]
    train = tasks[len(val) :] or tasks
    engine = _ReflectionEngine(search)
    watcher = _Watcher(search)
    optimizer = dspy.GEPA(
        metric=metric,
        max_metric_calls=_NO_CEILING_OF_ITS_OWN,
        reflection_lm=dspy.BaseLM("reflection", engine=engine, cache=False, num_retries=0),
        instruction_proposer=_RecordingProposer(search, engine),
        num_threads=search.parallel,
        seed=search.seed,
        gepa_kwargs={"stop_callbacks": [watcher]},
    )
    logging.getLogger("dspy").setLevel(logging.ERROR)
    program = PoolProgram(search.baseline, search.pool)
    callbacks = [*dspy.settings.callbacks, _InOrder(search.parallel)]
    with only_our_output(), suppress(BudgetSpent), dspy.context(callbacks=callbacks):
        optimizer.compile(program, trainset=examples(train), valset=examples(val))
    search.pool.wait()
    for entry in search.entries.values():
        if entry.parent and entry.accepted is None:
            entry.accepted, entry.decision = (
                False,
                "Dropped: the budget ran out before it was judged.",
            )
    search.stop_reason = search.reflection_failure or search.budget.why_spent


class _InOrder(BaseCallback):  # type: ignore[misc]
    """Starts an evaluation's rollouts in order, before DSPy's threads ask for them.

    The threads would race for the end of the budget, and a resumed search would pay for others.
    """

    def __init__(self, workers: int) -> None:
        self._workers = workers

    @never_a_score()
    def on_evaluate_start(self, call_id: str, instance: Any, inputs: dict[str, Any]) -> None:
        running: set[Future[TracedRollout]] = set()
        for example in instance.devset:
            if len(running) >= self._workers:
                done, running = wait(running, return_when=FIRST_COMPLETED)
                for traced in done:
                    traced.result()
            running.add(inputs["program"].start(example.task))


class _Watcher:
    """GEPA shows its state to a stopper between iterations. The budget stops it from within."""

    def __init__(self, search: Search) -> None:
        self._search = search

    def __call__(self, state: GEPAState[Any, Any]) -> bool:
        search = self._search
        policy: FullEvaluationPolicy[Any, Any] = FullEvaluationPolicy()
        candidates = [as_typed(prompts, search.baseline) for prompts in state.program_candidates]
        for index, candidate in enumerate(candidates):
            if candidate.id in search.entries:  # A merge of two parents has no entry yet.
                search.entries[candidate.id].estimate = policy.get_valset_score(index, state)
            else:
                parent = state.parent_program_for_candidate[index][0] or 0
                search.admit(candidate, candidates[parent], "Merged from two candidates.")
        pool = {candidate.id for candidate in candidates}
        for name, entry in search.entries.items():
            if entry.parent:
                entry.accepted = name in pool
                entry.decision = _KEPT if entry.accepted else _DROPPED
        best = policy.get_best_program(state)
        if search.settings.max_prompt_chars and not search.fits(candidates[best]):
            fitting = (n for n, candidate in enumerate(candidates) if search.fits(candidate))
            best = max(fitting, key=lambda n: policy.get_valset_score(n, state))
        search.lead(candidates[best], policy.get_valset_score(best, state))
        return search.reflection_failure is not None


class _ReflectionEngine:
    """Our model client, in the shape that DSPy wants."""

    def __init__(self, search: Search) -> None:
        self._search = search
        self.last_reply = ""

    @never_a_score()
    def complete(self, request: lm15.Request) -> lm15.Response:
        messages = [{"role": "system", "content": request.system}] if request.system else []
        for message in request.messages:
            text = "".join(getattr(part, "text", "") for part in message.parts)
            messages.append({"role": message.role, "content": text})
        try:
            reply = self._search.reflect(messages, self._search.reflections.calls)
        except ContextFull:
            raise context_too_small() from None
        self.last_reply = reply.text
        return lm15.Response(
            id=None,
            model="reflection",
            message=lm15.Message.assistant([lm15.TextPart(reply.text)]),
            finish_reason="stop",
            usage=lm15.Usage(input_tokens=reply.input_tokens, output_tokens=reply.output_tokens),
        )


class _RecordingProposer(InstructionProposer):  # type: ignore[misc]
    """DSPy's own proposer, unless `reflection_style: rule` asks for one rule at a time."""

    def __init__(self, search: Search, engine: _ReflectionEngine) -> None:
        super().__init__()
        self._search, self._engine = search, engine

    @never_a_score()
    def __call__(
        self,
        candidate: dict[str, str],
        reflective_dataset: Mapping[str, Sequence[Mapping[str, Any]]],
        components_to_update: list[str],
    ) -> dict[str, str]:
        search, name = self._search, components_to_update[0]
        parent = as_typed(candidate, search.baseline)
        if search.one_rule_at_a_time:
            failures = [
                ReflectionExample("", record["Feedback"]) for record in reflective_dataset[name]
            ]
            text, reply = add_rule(search, candidate[name], failures, draw=search.reflections.calls)
        else:
            try:
                text = super().__call__(candidate, reflective_dataset, [name])[name]
            except (dspy.utils.exceptions.AdapterParseError, ValueError):
                text = ""
            reply = self._engine.last_reply
        child = as_typed(candidate | {name: inspect.cleandoc(text.strip())}, search.baseline)
        if not text:
            reason = "The reply was not the JSON that DSPy's proposer asks for."
            search.reject(child, parent, reply, reason, read=False)
            return {}
        search.admit(child, parent, reply)
        return {name: child.prompts[name]}
