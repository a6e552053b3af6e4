"""Turns the edits of one reply into rules, and refuses those that may not be tried."""

import re
from collections.abc import Hashable, Sequence

from puzzletune.core.examples import example_in
from puzzletune.optimization.gepa_search.document import leaves_a_block_open
from puzzletune.optimization.gepa_search.edits import Edit, extends
from puzzletune.optimization.gepa_search.rules import Line, identity
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.view import View
from puzzletune.optimization.gepa_search.words import overlap, words_of_rule
from puzzletune.store.decisions import Rule

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_REVISION = 0.3
"""A replacement that shares fewer of its words is about something else."""


class Screening:
    """What one reply asks for. `tasks` are the names of the cases that its request showed."""

    def __init__(self, state: SearchState, view: View, tasks: Sequence[str], default: str) -> None:
        """`default` names the text that an addition goes to, if the edit names none."""
        self._state, self._view, self._tasks, self._default = state, view, tasks, default
        self._new: dict[Hashable, Rule] = {}
        self.repeated: dict[int, dict[str, float]] = {}
        self.doubted: list[int] = []
        self.refused: list[tuple[Rule, str]] = []
        """Each with the reason."""

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(self._new.values())

    def take(self, edit: Edit) -> None:
        if edit.op == "add":
            self._add(edit, *self._place_of(edit))
            return
        prompt, line = self._view.rules[(edit.rule or 0) - 1]
        if edit.op == "delete":
            self._delete(edit, prompt, line)
        elif not example_in(line.text):  # An example's label is the user's data.
            self._replace(edit, prompt, line)

    def _place_of(self, edit: Edit) -> tuple[str, int | None]:
        if edit.after and edit.after <= len(self._view.rules):
            prompt, line = self._view.rules[edit.after - 1]
            return prompt, self._anchor(line)
        prompt = self._view.named(edit.file) or self._default
        return prompt, self._state.book.documents[prompt].end_of_section(edit.under)

    def _anchor(self, line: Line) -> int | None:
        """The baseline's line to follow, for a rule that is to stand beside this one."""
        if line.position is None and line.rule is not None:
            return self._state.book.rules[line.rule].after
        return line.position

    def _replace(self, edit: Edit, prompt: str, line: Line) -> None:
        """What is new is measured apart from what is lost, so that no line goes in passing."""
        old, new = (_SENTENCE_END.split(text) for text in (line.text, edit.text))
        known = {words_of_rule(sentence) for sentence in old}
        if known <= {words_of_rule(sentence) for sentence in new} | {()}:
            added = " ".join(each for each in new if words_of_rule(each) not in known)
            if words_of_rule(added):
                self._add(edit.model_copy(update={"text": added}), prompt, self._anchor(line))
        elif not extends(line.text, edit.text) and overlap(line.text, edit.text) < _REVISION:
            self._add(edit, prompt, self._anchor(line))
            self._delete(edit, prompt, line)
        elif line.position is None:
            self._add(edit, prompt, self._anchor(line), revising=line.rule)
        elif extends(line.text, edit.text):
            self._add(edit, prompt, line.position)
        else:
            self._change(edit, prompt, line.position, edit.text)

    def _delete(self, edit: Edit, prompt: str, line: Line) -> None:
        if line.rule is not None:
            self.doubted.append(line.rule)
        elif line.position is not None:
            self._change(edit, prompt, line.position, "")

    def _add(
        self, edit: Edit, prompt: str, after: int | None, *, revising: int | None = None
    ) -> None:
        state = self._state
        words = words_of_rule(edit.text)
        if any(words == words_of_rule(part) for part in state.book.documents[prompt].parts):
            return
        origin = state.scopes.origin(edit.text, self._tasks, self._named(edit), edit.narrow)
        rule = Rule(
            kind="example" if example_in(edit.text) else "fact" if origin.is_fact else "habit",
            prompt=prompt,
            text=edit.text,
            cause=edit.cause,
            sources=({} if revising is None else state.book.sources[revising]) | origin.sources,
            after=after,
            rival=self._repeats(edit, prompt) if revising is None else revising,
        )
        self.enter(rule)

    def _repeats(self, edit: Edit, prompt: str) -> int | None:
        """The known rule that the reply says this one is the same as."""
        rules, number = self._state.book.rules, (edit.same_as or 0) - 1
        known = 0 <= number < len(rules) and rules[number].prompt == prompt
        return number if known and rules[number].line is None else None

    def _change(self, edit: Edit, prompt: str, line: int, text: str) -> None:
        sources = dict.fromkeys(self._named(edit), 1.0)
        self.enter(
            Rule(
                kind="change",
                prompt=prompt,
                text=text,
                cause=edit.cause,
                sources=sources,
                line=line,
            )
        )

    def _named(self, edit: Edit) -> list[str]:
        return [self._tasks[n - 1] for n in edit.cases if 0 < n <= len(self._tasks)]

    def enter(self, rule: Rule) -> None:
        """The guard sees each rule alone, so that one leak does not cost the others."""
        if (known := self._state.book.find(rule)) is not None:
            self.repeated[known] = {task: sure for task, sure in rule.sources.items() if sure == 1}
        elif objection := self._objection(rule):
            self.refused.append((rule, objection))
        else:
            self._new.setdefault(identity(rule), rule)

    def _objection(self, rule: Rule) -> str | None:
        state = self._state
        if rule.line in state.book.documents[rule.prompt].protected:
            return "It changes a protected line."
        if leaves_a_block_open(rule.text):
            return "It opens a code block or a comment, and does not close it."
        if len(rule.text) > state.search.room:
            return f"It is {len(rule.text)} characters long, and the limit leaves room for fewer."
        return state.guard.objection(rule.text) if rule.text else None
