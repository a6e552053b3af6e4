"""Asks the reflection model for edits that answer the commonest causes of failure."""

from collections.abc import Mapping, Sequence
from contextlib import suppress

from puzzletune.core.errors import ContextFull
from puzzletune.core.model import Reply
from puzzletune.core.text import count
from puzzletune.optimization.feedback import excerpt
from puzzletune.optimization.gepa_search.diagnosis import Ask, by_cause, step_text, trace_text
from puzzletune.optimization.gepa_search.edits import fenced
from puzzletune.optimization.gepa_search.file_rules import FilesView
from puzzletune.optimization.gepa_search.recombination import fate
from puzzletune.optimization.gepa_search.state import Observation, SearchState
from puzzletune.optimization.reflection import about_the_agent, context_too_small
from puzzletune.optimization.search import Search
from puzzletune.store.decisions import Diagnosis

_FAILURES_CHARS = (160_000, 40_000, 10_000, 3_000)
"""The room for the failures, tried in turn until the request fits the model's context."""
_WHOLE_TRACES = 3
_MOST_TRIED = 30
_FATES = {"helps": "it helps", "harms": "it does harm", "unclear": "no clear effect yet"}
_REQUEST = """\
You are improving the instructions of {agent}. \
They will be judged on other tasks, which you will never see.{role}

The current instructions, with their rules numbered:
{instructions}

Some attempts failed. Here they are by cause, the commonest first:

{failures}
{tried}
Propose one to four edits that answer the commonest causes. Each is measured by itself, so give \
each one piece of general advice, on one line, that the instructions lack. Do not mention any \
answer, any intermediate value or any one task, and do not copy from a worked solution: such an \
edit is thrown away. {told}

Reply with JSON in this shape:
{{"edits": [{{"op": "add", "text": "...", "cause": "..."}}, \
{{"op": "replace", "rule": 3, "text": "...", "cause": "..."}}, {{"op": "delete", "rule": 2}}]}}
Copy `cause` from the heading that the edit answers. An addition goes to the end, unless you give \
"after": <a rule's number>. If an edit repeats a rule that was tried, add "same_as": "T<n>"."""
_FILES = (
    " The instructions are files in the agent's workspace, which people maintain too: keep to their"
    " style, and copy no line from a task's patch or tests. An addition may give its place as"
    ' "file": "<path>" and "under": "<heading>".'
)


def ask_for_edits(
    search: Search,
    lines: Sequence[str] | FilesView,
    role: str | None,
    failures: Mapping[Diagnosis, Observation],
    tried: Sequence[str],
    ask: Ask,
) -> Reply:
    """`role` names the prompt, if the agent has several."""
    if isinstance(lines, FilesView):
        instructions, remark = lines.block, _FILES
    else:
        instructions = fenced(lines)
        remark = f" The agent has several prompts, of which this is `{role}`." if role else ""
    for room in _FAILURES_CHARS:
        listed = excerpt("\n".join(tried), room // 2)
        request = _REQUEST.format(
            role=remark,
            instructions=instructions,
            failures=_by_cause(failures, room, with_tasks=search.direct),
            **about_the_agent(search),
            tried=f"\nRules that were tried, and what became of them:\n{listed}\n" if tried else "",
        )
        with suppress(ContextFull):
            return ask(request)
    raise context_too_small()


def tried_rules(state: SearchState, prompt: str) -> list[str]:
    """The rules of this prompt, or of all files, whose effects are clearest, each with its fate."""
    estimates = state.estimates
    own = [
        number
        for number, rule in enumerate(state.book.rules)
        if rule.prompt == prompt or state.search.evolving
    ]
    own = estimates.advice(set(own) - state.refused_rules)  # Quoting one may be refused too.
    own.sort(key=lambda number: -abs(estimates.effects[number] / estimates.deviations[number]))
    return [
        f"T{rule + 1} ({_FATES[fate(state, rule)]}): {excerpt(state.book.describe(rule), 300)}"
        for rule in sorted(own[:_MOST_TRIED])
    ]


def _by_cause(failures: Mapping[Diagnosis, Observation], room: int, *, with_tasks: bool) -> str:
    """Each comes with the step that was blamed. Of those with none, a few come whole."""
    unlocated = [each for each in failures if not (each.step or each.refused)][:_WHOLE_TRACES]
    share = min(room, 64_000) // len(failures)

    def describe(diagnosis: Diagnosis) -> str:
        failure, shown = failures[diagnosis], ""
        steps, number = failure.trial.steps(), diagnosis.step
        if number and number <= len(steps):
            shown = excerpt(step_text(number, steps[number - 1]), share // 4)
        elif diagnosis in unlocated:
            shown = excerpt(trace_text(steps), room * 3 // 4 // len(unlocated))
        outcome = excerpt("\n".join(failure.feedback.splitlines()[:3]), share // 8)
        if with_tasks:  # A bare reply says nothing without its question.
            outcome = f"Task: {excerpt(failure.task.statement, share // 8)}\n{outcome}"
        return f"{outcome}\nDiagnosis: {diagnosis.cause}. {diagnosis.reason}\n{shown}"

    return "\n\n".join(
        f"## {group[0].cause} ({count(len(group), 'failure')})\n"
        + "\n\n".join(map(describe, group))
        for group in by_cause(failures)
    )
