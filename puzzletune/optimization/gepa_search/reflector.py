"""One iteration's reflection: diagnose some failures, ask for edits, and screen them."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import Any, NamedTuple

from puzzletune.core.digest import digest
from puzzletune.core.errors import ProviderRefusal
from puzzletune.core.model import Message, Reply
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.diagnosis import Ask, by_cause, diagnose
from puzzletune.optimization.gepa_search.edits import Edit, fenced, is_rule, lines_of, read_edits
from puzzletune.optimization.gepa_search.file_rules import FileRuleBook
from puzzletune.optimization.gepa_search.proposal import ask_for_edits, tried_rules
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import Observation, SearchState
from puzzletune.optimization.reflection import ReflectionExample, ask_for_a_rule, rule_request
from puzzletune.store.decisions import Diagnosis, Reflection, Rule, Run
from puzzletune.store.search import RejectedProposal

DIAGNOSED_AT_ONCE = 3
SHOWN_FAILURES = 8
EXAMPLES_AT_ONCE = 3


class Request(NamedTuple):
    """What to reflect on."""

    parent: str
    prompt: str
    """The name of the prompt to edit."""
    failures: Sequence[Observation]


class Mutation(NamedTuple):
    """What a reply asks to change in the parent."""

    added: RuleSet = frozenset()
    removed: RuleSet = frozenset()
    reply: str = ""


def ranked_failures(state: SearchState, parent: str) -> list[Observation]:
    """Failures that are new to reflection, one a task, then the latest that it has diagnosed.

    The first new ones come from prompts that are about as good as the parent, since their causes
    are still open, and from tasks that can be solved.
    """
    failures = [seen for seen in state.observations if not seen.passed]
    # Of the rollouts that `--from` took over, only the latest have their traces.
    failures = [seen for seen in failures if seen.run.run > 0 or seen.trial.steps()] or failures
    estimates = state.estimates
    lift = estimates.lift(state.rule_sets[parent])
    solvable = estimates.scores(lift).clip(0, 0.5)
    lifts = {rules: estimates.lift(rules) for rules in {seen.rules for seen in failures}}

    def rank(seen: Observation) -> float:
        return max(0.0, lift - lifts[seen.rules]) - float(solvable[state.task_ids[seen.task.name]])

    order = {run: place for place, run in enumerate(state.diagnoses)}
    new = [seen for seen in reversed(failures) if seen.run not in order]
    by_task: dict[str, Observation] = {}
    for seen in new if state.no_signal else sorted(new, key=rank):
        by_task.setdefault(seen.task.name, seen)
    known = sorted((seen for seen in failures if seen.run in order), key=lambda s: -order[s.run])
    return [*by_task.values(), *known[:SHOWN_FAILURES]]


def failures_to_show(
    state: SearchState, ranked: Sequence[Observation], taken: set[Run]
) -> list[Observation]:
    """`taken` holds the new ones that this iteration has chosen so far, and is added to."""
    new = [seen for seen in ranked if seen.run not in state.diagnoses]
    fresh = [seen for seen in new if seen.run not in taken][:DIAGNOSED_AT_ONCE]
    taken.update(seen.run for seen in fresh)
    known = [seen for seen in ranked if seen.run in state.diagnoses]
    return [*fresh, *known][:SHOWN_FAILURES] or new[:SHOWN_FAILURES]


class Reflector:
    """Made for one iteration, whose record it fills."""

    def __init__(self, state: SearchState, planned: Collection[str]) -> None:
        """`planned` names the tasks that the iteration's children will run."""
        self._state, self._search, self._planned = state, state.search, planned
        self.diagnoses: dict[Run, Diagnosis] = {}
        self.reflections: list[Reflection] = []
        self.rejected: list[RejectedProposal] = []
        self.call_costs: list[float | None] = []

    def mutations(self, requests: Sequence[Request]) -> list[Mutation]:
        """New rules are entered in the RuleBook."""
        state = self._state
        failures = {seen.run: seen for request in requests for seen in request.failures}
        new = [seen for run, seen in failures.items() if run not in state.diagnoses]
        draws = range(len(state.reflections), len(state.reflections) + len(requests))
        tried = [tried_rules(state, request.prompt) for request in requests]
        with ThreadPoolExecutor(max(len(new), len(requests), 1), "reflection") as pool:
            try:
                self.diagnoses = {each.of: each for each in pool.map(self._diagnose, new)}
                replies = list(pool.map(self._ask_for_edits, requests, draws, tried))
            except KeyboardInterrupt as interrupt:
                self._search.interrupt(interrupt)  # Else the pool would wait for the model.
                raise
        return [
            self._screen(request, *reply) for request, reply in zip(requests, replies, strict=True)
        ]

    def _ask(self, messages: list[Message], draw: int, **options: Any) -> Reply:
        reply = self._search.source.reflect(messages, draw, **options)
        self.call_costs.append(reply.cost_usd)
        return reply

    def _asker(self, draw: int) -> Ask:
        return lambda request: self._ask([{"role": "user", "content": request}], draw)

    def _diagnose(self, failure: Observation) -> Diagnosis:
        state, search = self._state, self._search
        if search.one_rule_at_a_time or search.ablations.no_diagnosis:
            last = len(failure.trial.steps()) or None
            return Diagnosis(of=failure.run, step=last, cause=failure.lesson, reason="")
        on_task = (seen for seen in reversed(state.observations) if seen.task is failure.task)
        passing = next((seen for seen in on_task if seen.passed), None)
        if isinstance(state.book, FileRuleBook):
            instructions = state.book.view(failure.rules, None, failure.trial.steps()).block
        else:
            instructions = fenced(lines_of(Candidate(state.book.prompts(failure.rules)).text))
        return diagnose(
            failure, instructions, passing, self._asker(int(digest(dict(failure.run)), 16))
        )

    def _open_causes(self, request: Request, turn: int) -> dict[Diagnosis, Observation]:
        """Without the causes that a rule on trial answers, or that earlier turns take first."""
        state, known = self._state, self._state.diagnoses | self.diagnoses
        failures = {known[seen.run]: seen for seen in request.failures}
        held = state.estimates.advice(state.rule_sets[request.parent])
        on_trial = [
            state.book.rules[rule]
            for rule in state.estimates.advice(range(len(state.book.rules)))
            if rule not in held and state.estimates.effects[rule] > 0
        ]
        groups = by_cause(failures)
        if not self._search.one_rule_at_a_time:
            groups = [
                group
                for group in groups
                if not any(state.book.answers(rule, group[0].cause) for rule in on_trial)
            ] or groups
        shown = {each for group in groups[turn % len(groups) :] for each in group}
        return {each: seen for each, seen in failures.items() if each in shown}

    def _ask_for_edits(
        self, request: Request, draw: int, tried: Sequence[str]
    ) -> tuple[str, list[Edit] | None]:
        state = self._state
        diagnosed = self._open_causes(request, draw - len(state.reflections))
        causes = [group[0].cause for group in by_cause(diagnosed)]
        if self._search.one_rule_at_a_time:
            first = next(seen for each, seen in diagnosed.items() if each.cause == causes[0])
            shown = ReflectionExample(first.task.statement, first.feedback)
            asked = rule_request(self._search, self._search.baseline.text, causes[0], shown)
            rule, reply = ask_for_a_rule(self._ask, asked, draw)
            edits = [Edit(op="add", text=rule, cause=causes[0])] if rule else None
        else:
            parent, files = state.rule_sets[request.parent], None
            lines = [line.text for line in state.book.lines(parent, request.prompt)]
            if isinstance(state.book, FileRuleBook):
                steps = [step for seen in diagnosed.values() for step in seen.trial.steps()]
                files = state.book.view(parent, request.prompt, steps)
            role = request.prompt if len(self._search.baseline.prompts) > 1 else None
            try:
                reply = ask_for_edits(
                    self._search, files or lines, role, diagnosed, tried, self._asker(draw)
                )
            except ProviderRefusal:
                return "", None
            rules, template = list(filter(is_rule, lines)), state.book.template
            edits = (
                files.read(reply.text, template)
                if files
                else read_edits(reply.text, rules, template)
            )
            for edit in edits if edits and len(causes) == 1 else ():
                edit.cause = edit.cause or causes[0]
        return reply.text, None if reply.finish_reason == "length" else edits

    def _screen(self, request: Request, reply: str, edits: list[Edit] | None) -> Mutation:
        """The guard sees each edit alone, so that one leak does not cost the others."""
        state, parent = self._state, self._state.rule_sets[request.parent]
        known, added, removed = len(state.book.rules), set[int | None](), set[int | None]()
        objection = "It held no whole edit or prompt." if edits is None else ""
        if objection:
            self._reject(request, "", reply, objection)
        for edit in edits or ():
            prompt = edit.file if self._search.evolving and edit.file else request.prompt
            if refusal := state.book.objection(edit, state.guard):
                self._reject(
                    request._replace(prompt=prompt), edit.text, reply, objection := refusal
                )
                continue
            brought, taken = state.book.apply(parent, prompt, edit)
            added.add(brought)
            removed.add(taken)
        added.update(islice(self._examples(request), EXAMPLES_AT_ONCE))
        if len(state.book.rules) > known:
            self.reflections.append(Reflection(outcome="new"))
        else:
            if not (objection or _numbers(removed)):
                self._reject(request, "", reply, objection := "It brings no rule that is new.")
            outcome: Any = "unreadable" if edits is None else "nothing_new"
            self.reflections.append(Reflection(outcome=outcome, objection=objection))
        return Mutation(_numbers(added), _numbers(removed), reply)

    def _examples(self, request: Request) -> Iterator[int]:
        """Enters examples of the failures in the RuleBook, for as long as they are asked for."""
        state = self._state
        for seen in request.failures:
            text = state.examples.of(seen.task, state.shown_as_examples, self._planned)
            if text and not state.guard.objection(text):
                yield state.book.enter(Rule(prompt=request.prompt, text=text, cause=seen.lesson))

    def _reject(self, request: Request, rule: str, reply: str, reason: str) -> None:
        prompts = dict(self._search.entries[request.parent].candidate.prompts)
        if not self._search.evolving:
            prompts[request.prompt] = f"{prompts[request.prompt]}\n{rule}".rstrip()
        elif rule:
            prompts[request.prompt] = f"{prompts[request.prompt].rstrip()}\n{rule}"
        self.rejected.append(
            RejectedProposal(
                parent=request.parent, prompts=prompts, reflection=reply, reason=reason
            )
        )


def _numbers(rules: set[int | None]) -> RuleSet:
    return frozenset(rule for rule in rules if rule is not None)
