"""One iteration's reflection: diagnose long traces, ask for edits, and screen them."""

import math
import random
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple, TypeVar

from puzzletune.core.model import Message, Reply
from puzzletune.core.task import Task
from puzzletune.errors import ProviderRefusal
from puzzletune.optimization.feedback import excerpt, outcome_of
from puzzletune.optimization.gepa_search import schedule
from puzzletune.optimization.gepa_search.diagnosis import Ask, diagnose
from puzzletune.optimization.gepa_search.edits import Edit, is_plain_text
from puzzletune.optimization.gepa_search.evidence import SearchRollout
from puzzletune.optimization.gepa_search.examples import quoted_by
from puzzletune.optimization.gepa_search.failures import answers_to, unshown_failures
from puzzletune.optimization.gepa_search.proposal import (
    ask_about_failures,
    ask_about_traces,
    ask_for_a_draft,
    skills_loaded,
)
from puzzletune.optimization.gepa_search.rule_choice import working_rules
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.scope import key_of
from puzzletune.optimization.gepa_search.screening import Screening
from puzzletune.optimization.gepa_search.shortening import (
    ask_to_shorten,
    needs_more_cuts,
    proposed_cuts,
)
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.tidying import Tidied, tidied
from puzzletune.optimization.gepa_search.view import View
from puzzletune.optimization.gepa_search.words import overlap
from puzzletune.optimization.reflection import ReflectionExample, ask_for_a_rule, rule_request
from puzzletune.optimization.search import PastTrace
from puzzletune.store.decisions import Diagnosis, Reflection, Rule
from puzzletune.store.search import RejectedProposal
from puzzletune.text.console import warn
from puzzletune.text.digest import digest

Item = TypeVar("Item")
Answer = TypeVar("Answer")

_MOST_ROUNDS = 3
_EXAMPLES_AT_ONCE = 3
_DRAFTS_AT_ONCE = 3
_AT_ONCE = 16
_REWORDING = 0.4
"""Two answers to one request that share so many of their words say the same."""


class _Request(NamedTuple):
    """A request for edits: about failures, tasks that have not been run, past traces or length."""

    draw: int
    rules: RuleSet
    view: View
    failures: Sequence[SearchRollout] = ()
    worked: Sequence[Task] = ()
    traces: Sequence[PastTrace] = ()
    shortening: bool = False


class Reflector:
    """One iteration's reflection. It adds what it learns to the state, and keeps it for storing."""

    def __init__(self, state: SearchState, planned: Collection[str]) -> None:
        """`planned` names the tasks that the iteration's children will run."""
        self._state, self._search, self._planned = state, state.search, planned
        self.diagnoses: list[Diagnosis] = []
        self.reflections: list[Reflection] = []
        self.call_costs: list[float | None] = []
        self.replies: dict[int, str] = {}
        """The reply that brought each new rule."""

    def prepare(self) -> None:
        """Asks, before any rollout, what to cut from a long baseline and what past traces teach."""
        state, search, size = self._state, self._search, schedule.TRACES_IN_A_REQUEST
        for _ in range(_MOST_ROUNDS * (search.must_shorten and not search.one_rule_at_a_time)):
            cuts, draw = proposed_cuts(state), len(state.reflections)
            self._send([_Request(draw, cuts, self._view(cuts, (), draw), shortening=True)])
            if proposed_cuts(state) == cuts or not needs_more_cuts(state):
                break
        traces = search.past_traces
        groups = [traces[start : start + size] for start in range(0, len(traces), size)]
        for start in range(0, len(groups), _DRAFTS_AT_ONCE):
            rules = frozenset(n for n, rule in enumerate(state.book.rules) if rule.kind != "change")
            wave = enumerate(groups[start : start + _DRAFTS_AT_ONCE], len(state.reflections))
            self._send([_Request(n, rules, self._view(rules, (), n), traces=x) for n, x in wave])

    def tidy(self, winner: RuleSet) -> Tidied:
        ask = self._asker(len(self._state.reflections))
        return tidied(self._state, winner, ask, lambda: self._affordable_calls() != 0)

    def reflect(self) -> None:
        """Drafts, and then answers failures in rounds. Each round sees the rules of the last."""
        state = self._state
        if not schedule.has_no_room(state) and (tasks := self._to_draft_from()):
            rules, draw = working_rules(state), len(state.reflections)
            self._send([_Request(draw, rules, self._view(rules, (), draw), worked=tasks)])
        for _ in range(1 if self._search.one_rule_at_a_time else _MOST_ROUNDS):
            if schedule.has_no_room(state) or not (requests := self._requests()):
                return
            self._send(requests)

    def _send(self, requests: Sequence[_Request]) -> None:
        for request, answer in zip(requests, self._each(self._ask, requests), strict=False):
            self._screen(request, *answer)

    def _requests(self) -> list[_Request]:
        state = self._state
        failures = unshown_failures(state) if schedule.asks_now(state) else []
        if self._search.one_rule_at_a_time:
            groups = schedule.for_small_model(state, failures)
        else:
            self._diagnose(failures)
            rules = working_rules(state)
            failures = [seen for seen in failures if not answers_to(state, seen, rules)]
            groups = schedule.in_requests(state, failures)
        rules, turn = working_rules(state), len(state.reflections)
        return [
            _Request(draw, rules, self._view(rules, group, draw), failures=group)
            for draw, group in enumerate(groups, turn)
        ]

    def _view(self, rules: RuleSet, failures: Iterable[SearchRollout], turn: int) -> View:
        steps = [step for seen in failures for step in seen.traced.steps()]
        return View(self._state.book, rules, steps, turn)

    def _to_draft_from(self) -> list[Task]:
        """Tasks whose keys or worked solutions can teach without a rollout."""
        state, search = self._state, self._search
        if not (wanted := schedule.draft_size(state)):
            return []
        used = {name for each in state.reflections for name in each.drafted_from}
        used |= {name for _, name in state.runs} | set(state.by_task)
        tasks = [
            task
            for task in state.tasks
            if task.name not in used
            and not task.images
            and (task.explanation or (search.direct and key_of(task)))
        ]
        random.Random(f"{search.seed} {len(used)}").shuffle(tasks)
        sizes = (len(task.statement) + len(task.explanation) for task in tasks[:wanted])
        return tasks[: schedule.fitting_one_draft(sizes)]

    def _diagnose(self, failures: Sequence[SearchRollout]) -> None:
        known = self._state.diagnoses
        long = [seen for seen in failures if seen.run not in known and seen.short_trace is None]
        diagnoses = self._each(self._diagnosis, long)
        self._state.add_diagnoses(diagnoses)
        self.diagnoses += diagnoses

    def _diagnosis(self, failure: SearchRollout) -> Diagnosis:
        on_task = reversed(self._state.by_task[failure.task.name])
        passing = next((seen for seen in on_task if seen.passed), None)
        view = self._view(failure.rules, [failure], 0)
        instructions = f"{view.block}\n{skills_loaded(self._state, failure)}".rstrip()
        ask = self._asker(int(digest(dict(failure.run)), 16))
        return diagnose(failure, instructions, passing, ask)

    def _each(self, call: Callable[[Item], Answer], items: Sequence[Item]) -> list[Answer]:
        """The answers for as many of the items as the cost cap has room for."""
        answers = list[Answer]()
        with ThreadPoolExecutor(_AT_ONCE, "reflection") as pool:
            while wave := items[len(answers) :][: self._affordable_calls()]:
                try:
                    answers += pool.map(call, wave)
                except KeyboardInterrupt as interrupt:
                    self._search.interrupt(interrupt)  # Else the pool would wait for the model.
                    raise
        return answers

    def _affordable_calls(self) -> int | None:
        """How many calls the cap allows at the dearest price so far, or None for no limit."""
        search = self._search
        spare = search.spare_money(search.budget.used + len(self._planned))
        if spare == math.inf:
            return None
        earlier = (cost for each in self._state.iterations for cost in each.call_costs)
        price = max(filter(None, [*earlier, *self.call_costs]), default=0.0)
        return int(max(spare, 0) / price) if price else 1

    def _call(self, messages: list[Message], draw: int, **options: Any) -> Reply:
        reply = self._search.source.reflect(messages, draw, **options)
        self.call_costs.append(reply.cost_usd)
        return reply

    def _asker(self, draw: int) -> Ask:
        return lambda request: self._call([{"role": "user", "content": request}], draw)

    def _ask(self, request: _Request) -> tuple[str, list[Edit] | None]:
        """The reply, and its edits if they can be read."""
        try:
            if self._search.one_rule_at_a_time and request.failures:
                reply, edits = self._ask_a_small_model(request.failures[0], request.draw)
            else:
                reply = self._reply_to(request, self._asker(request.draw))
                edits = request.view.read(reply.text, shortening=request.shortening)
        except ProviderRefusal:
            return "", None
        return reply.text, None if reply.finish_reason == "length" else edits

    def _reply_to(self, request: _Request, ask: Ask) -> Reply:
        state, view, rules = self._state, request.view, request.rules
        if request.shortening:
            return ask_to_shorten(state, view, rules, ask)
        if request.traces:
            return ask_about_traces(state, view, rules, request.traces, ask)
        if request.worked:
            return ask_for_a_draft(state, view, rules, request.worked, ask)
        return ask_about_failures(state, view, rules, request.failures, ask)

    def _ask_a_small_model(self, seen: SearchRollout, draw: int) -> tuple[Reply, list[Edit] | None]:
        shown = ReflectionExample(seen.task.statement, outcome_of(seen.task, seen.traced))
        asked = rule_request(self._search, self._search.baseline.text, seen.symptom, shown)
        rule, reply = ask_for_a_rule(self._call, asked, draw)
        # The request shows no earlier rule, so the model often says the same in other words.
        earlier = () if self._search.direct else enumerate(self._state.book.rules, 1)
        answers = ((n, each.text) for n, each in earlier if each.cause == seen.symptom)
        same = next((n for n, text in answers if overlap(text, rule) >= _REWORDING), None)
        edits = [Edit(op="add", text=rule, cause=seen.symptom, scope="general", same_as=same)]
        # The reply is cut at its first line, so a colon there leads to nothing.
        return reply, edits if rule and not rule.endswith(":") else None

    def _screen(self, request: _Request, reply: str, edits: list[Edit] | None) -> None:
        state, view = self._state, request.view
        tasks = [task.name for task in (*request.worked, *(seen.task for seen in request.failures))]
        screening = Screening(state, view, tasks, self._blamed(request) or view.default)
        for edit in edits or ():
            (screening.take_cut if request.shortening else screening.take)(edit)
        for example in islice(self._examples(request, screening), _EXAMPLES_AT_ONCE):
            screening.enter(example)
        if edits and not self._search.one_rule_at_a_time:
            self._warn_of_plain_text(reply)
        refused = screening.refused
        if edits is None:
            refused.append((Rule(kind="habit", prompt=view.default), "It held no whole edit."))
        elif edits and not (screening.rules or refused or screening.doubted):
            refused.append((Rule(kind="habit", prompt=view.default), "It brings no new rule."))
        reflection = Reflection(
            failures=tuple(seen.run for seen in request.failures),
            drafted_from=tuple(task.name for task in request.worked),
            traces=tuple(trace.file for trace in request.traces),
            readable=edits is not None,
            rules=screening.rules,
            repeated=screening.repeated,
            doubted=tuple(screening.doubted),
            rejected=tuple(self._rejected(rule, reply, reason) for rule, reason in refused),
        )
        known = len(state.book.rules)
        self.replies |= dict.fromkeys(range(known, known + len(reflection.rules)), reply)
        state.add_reflection(reflection)
        self.reflections.append(reflection)

    def _warn_of_plain_text(self, reply: str) -> None:
        if is_plain_text(reply) and not self._state.warned_of_plain_text:
            self._state.warned_of_plain_text = True
            warn(
                "The reflection model replied in plain text, and not with the edits that it was "
                f'asked for: "{excerpt(" ".join(reply.split()), 120)}" Its lines are tried as '
                "rules. If they are no advice, stop and choose another --reflection-model."
            )

    def _blamed(self, request: _Request) -> str | None:
        """The text that instructed most of the steps at which the failures went wrong."""
        blamed = Counter[str]()
        for seen in request.failures:
            steps, diagnosis = seen.traced.steps(), self._state.diagnoses.get(seen.run)
            at_fault = steps[diagnosis.step - 1 :][:1] if diagnosis and diagnosis.step else []
            blamed.update(s.component or "" for s in at_fault if s.component in request.view.texts)
        return max(blamed, key=blamed.__getitem__, default=None)

    def _examples(self, request: _Request, screening: Screening) -> Iterable[Rule]:
        """Failed rows as examples, for as long as the limit on quoted rows allows."""
        state = self._state
        for seen in request.failures:
            rules = [*state.book.rules, *screening.rules]
            written = [rule for rule in rules if rule.kind == "example"]
            if max(len(written), len(quoted_by(rules))) >= self._search.settings.examples:
                return
            lines = [*self._search.baseline.lines, *(rule.text for rule in written)]
            if text := state.examples.of(
                seen.task, state.examples.answered_by(lines), self._planned
            ):
                yield Rule(
                    kind="example",
                    prompt=request.view.default,
                    text=text,
                    cause=seen.symptom,
                    sources={seen.task.name: 1.0},
                    quotes=(seen.task.name,),
                )

    def _rejected(self, rule: Rule, reply: str, reason: str) -> RejectedProposal:
        """A refused rule's record: the baseline with that one rule, which keeps it small."""
        prompts = dict(self._search.baseline.prompts)
        if rule.text:
            prompts[rule.prompt] = f"{prompts.get(rule.prompt, '').rstrip()}\n{rule.text}"
        return RejectedProposal(
            parent=self._state.baseline, prompts=prompts, reflection=reply, reason=reason
        )
