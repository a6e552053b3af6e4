"""Turns the edits of one reply into rules, and refuses those that may not be tried."""

import re
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from puzzletune.optimization.gepa_search.edits import Edit, extends
from puzzletune.optimization.gepa_search.examples import quoted_by
from puzzletune.optimization.gepa_search.parts import (
    entries_of,
    is_rule,
    leaves_a_block_open,
    level_of,
    parts_of,
    sections_in,
    title_of,
)
from puzzletune.optimization.gepa_search.protection import PLACEHOLDER
from puzzletune.optimization.gepa_search.rules import Line, identity
from puzzletune.optimization.gepa_search.scope import Origin
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.view import View
from puzzletune.optimization.gepa_search.words import overlap, words_of_rule
from puzzletune.optimization.texts import UnusablePathError
from puzzletune.prompts.examples import example_in
from puzzletune.prompts.keep import KEEP_MARKER
from puzzletune.prompts.skills import (
    description_entry,
    description_in,
    fault_of_description,
    front_matter_of,
    with_description,
)
from puzzletune.store.decisions import Rule

_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|(?<=[。！？])")
_REVISION = 0.3
"""A replacement that shares fewer of its words is about something else."""
_LONGEST_HEADING = 80
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_FIELD = re.compile(r"(?<![\w\\^}])\{\{? *[^\W\d][\w -]*\}")
"""A placeholder that a template would fill."""


class Place(NamedTuple):
    """Where an addition goes, in the terms of a Rule."""

    prompt: str
    after: int | None
    heading: str = ""


def place_of(state: SearchState, view: View, edit: Edit, prompt: str) -> Place:
    """`prompt` names the text that it goes to, unless it follows a rule and names no file."""
    if edit.after and edit.after <= len(view.rules):
        name, line = view.rules[edit.after - 1]
        if is_rule(line.text) and (name == prompt or not view.named(edit.file)):
            return place_beside(state, name, line)
    document, title = state.book.documents[prompt], title_of(edit.under)
    if (after := document.end_of_section(title)) is not None:
        return Place(prompt, after)
    if not words_of_rule(title) or len(title) > _LONGEST_HEADING or "<!--" in title:
        return Place(prompt, document.place_for(edit.text))
    return Place(prompt, None, title)


def place_beside(state: SearchState, prompt: str, line: Line) -> Place:
    if line.position is None and line.rule is not None:
        rule = state.book.rules[line.rule]
        return Place(prompt, rule.after, rule.heading)
    return Place(prompt, line.position)


def objection_to(state: SearchState, rule: Rule) -> str | None:
    """Why no candidate may hold this rule, if there is a reason."""
    search, document = state.search, state.book.documents[rule.prompt]
    old = "" if rule.line is None else document.parts[rule.line]
    if described := state.book.texts.description(old):
        loses_one = any(each not in rule.text for each in PLACEHOLDER.findall(described))
        if loses_one or KEEP_MARKER.search(old):
            return "It changes a protected part of the description."
    elif rule.line in document.protected:
        return "It changes a protected line."
    deepest = document.layout.section_level if rule.heading else 6
    if any(0 < level_of(part) <= deepest for part in parts_of(rule.text)):
        return "It holds a heading, which would stand over the lines after it too."
    if len(rule.text) - len(old) > (search.baseline.size * search.must_shorten + search.room):
        return f"It is {len(rule.text)} characters long, and the limit leaves room for fewer."
    text = f"{rule.heading}\n{rule.text}".strip()
    return objection_to_text(state, text, filled=rule.kind != "example") if text else None


def objection_to_text(state: SearchState, text: str, *, filled: bool = True) -> str | None:
    """Why it may stand nowhere. An example's placeholders are never `filled`."""
    if leaves_a_block_open(text):
        return "It opens a code block or a comment, and does not close it."
    fields = _FIELD.findall(text) if filled and state.book.texts.are_templates else []
    if KEEP_MARKER.search(text) or any(x not in state.search.baseline.text for x in fields):
        return "It brings a placeholder or a keep marker that the prompt does not have."
    if _CONTROL.search(text):
        return "It holds a control character."
    return state.book.texts.objection(text) or state.guard.objection(text)


class Screening:
    """What one reply asks for. `tasks` are the names of the cases that its request showed."""

    def __init__(self, state: SearchState, view: View, tasks: Sequence[str], default: str) -> None:
        """`default` names the text that an addition goes to, if the edit names none."""
        self._state, self._view, self._tasks, self._default = state, view, tasks, default
        self._new: dict[Hashable, Rule] = {}
        self.repeated: dict[int, dict[str, float]] = {}
        self._deleted: list[int] = []
        self._moved: set[int | None] = set()
        self.refused: list[tuple[Rule, str]] = []
        """The rules that may not be tried, each with the reason."""

    @property
    def rules(self) -> tuple[Rule, ...]:
        return tuple(self._new.values())

    @property
    def doubted(self) -> list[int]:
        """The deleted rules, but for those that the reply puts in place of a line of the user's."""
        return [rule for rule in self._deleted if rule not in self._moved]

    def take(self, edit: Edit) -> None:
        if edit.op == "add":
            self._take_addition(edit)
            return
        prompt, line = self._view.rules[(edit.rule or 0) - 1]
        if edit.op == "delete":
            self._delete(edit, prompt, line)
        elif not is_rule(line.text):
            self._describe(edit, prompt)
        elif not example_in(line.text):  # An example's label is the user's data.
            self._replace(edit, prompt, line)

    def _take_addition(self, edit: Edit) -> None:
        """Makes a rule of each section of the text, so that each is measured by itself."""
        prompt, text = self._view.named(edit.file), edit.text
        book, whole = self._state.book, bool(front_matter_of(text))
        if whole or (edit.file and (not prompt or prompt in book.frames)):
            try:
                prompt, text = self._in_new_file(edit, prompt)
            except UnusablePathError as error:
                self.refused.append(
                    (Rule(kind="habit", prompt=self._default, text=text), str(error))
                )
                return
        if prompt:
            edit = edit.model_copy(update={"file": prompt})
        for heading, body in sections_in(text):
            own = {"text": body} | ({"under": heading, "after": None} if heading else {})
            section = edit.model_copy(update=own)
            self._add(section, place_of(self._state, self._view, section, prompt or self._default))

    def _in_new_file(self, edit: Edit, known: str | None) -> tuple[str | None, str]:
        """The file's path, and the text without its frame. The file may be there already."""
        book = self._state.book
        if not (file := book.texts.new_file(known or edit.file, edit.text, book.documents)):
            return known, edit.text
        if file.path not in book.documents:
            if objection := objection_to_text(self._state, f"{file.path}\n{file.frame}"):
                raise UnusablePathError(objection)
            book.start_file(file.path, file.frame)
        elif described := description_entry(edit.text):
            self._describe(edit.model_copy(update={"text": described}), file.path)
        return file.path, file.body

    def _describe(self, edit: Edit, prompt: str) -> None:
        """A description that drops words of the owner's is a change, and needs a clear gain."""
        book, description = self._state.book, description_in(edit.text)
        old = next(iter(book.documents[prompt].parts), "")
        if not book.texts.description(old) or description == description_in(old):
            return
        advice = prompt in book.frames or extends(description_in(old), description)
        rule = Rule(
            kind="habit" if advice else "change",
            prompt=prompt,
            text=with_description(old, description),
            cause=edit.cause,
            sources=dict.fromkeys(self._named(edit), 1.0),
            line=0,
        )
        if fault := fault_of_description(description):
            self.refused.append((rule, fault))
        else:
            self.enter(rule)

    def take_cut(self, edit: Edit) -> None:
        """Takes an edit from a reply that was to shorten the text, if it does shorten it."""
        if edit.op != "add":
            prompt, line = self._view.rules[(edit.rule or 0) - 1]
            text = edit.text * (edit.op == "replace")
            if line.position is not None and is_rule(line.text) and len(text) < len(line.text):
                self._change(edit, prompt, line.position, text)

    def _replace(self, edit: Edit, prompt: str, line: Line) -> None:
        """What is new is measured apart from what is lost, so that no line goes in passing."""
        old, new = (_SENTENCE_END.split(text) for text in (line.text, edit.text))
        known = {words_of_rule(sentence) for sentence in old}
        place = place_beside(self._state, prompt, line)
        is_block = len(entries_of(edit.text)) > 1
        if is_block and line.position is None:  # Taken apart, it would lose its shape.
            self._add(edit, place, revising=line.rule)
        elif is_block and edit.text.startswith(f"{line.text.strip()}\n"):
            rest = edit.text.removeprefix(line.text.strip()).strip()
            self._add(edit.model_copy(update={"text": rest}), place)
        elif known <= {words_of_rule(sentence) for sentence in new} | {()}:
            added = " ".join(each for each in new if words_of_rule(each) not in known)
            if words_of_rule(added):
                self._add(edit.model_copy(update={"text": added}), place)
        elif not extends(line.text, edit.text) and overlap(line.text, edit.text) < _REVISION:
            self._add(edit, place)
            self._delete(edit, prompt, line)
        elif line.position is None:
            self._add(edit, place, revising=line.rule)
        elif extends(line.text, edit.text):
            self._add(edit, place)
            self._moved.add(self._state.book.find(Rule(kind="fact", prompt=prompt, text=edit.text)))
        else:
            self._change(edit, prompt, line.position, edit.text)

    def _delete(self, edit: Edit, prompt: str, line: Line) -> None:
        if line.rule is not None:
            self._deleted.append(line.rule)
        elif line.position is not None and is_rule(line.text):
            self._change(edit, prompt, line.position, "")

    def _add(self, edit: Edit, place: Place, *, revising: int | None = None) -> None:
        state, prompt = self._state, place.prompt
        words = words_of_rule(edit.text)
        if any(words == words_of_rule(part) for part in state.book.documents[prompt].parts):
            return
        origin = self._origin(edit)
        rule = Rule(
            kind="example" if example_in(edit.text) else "fact" if origin.is_fact else "habit",
            prompt=prompt,
            text=edit.text,
            cause=edit.cause,
            sources=({} if revising is None else state.book.sources[revising]) | origin.sources,
            after=place.after,
            heading=self._spelling_of(place.heading) * (not example_in(edit.text)),
            rival=self._repeats(edit, prompt) if revising is None else revising,
        )
        self.enter(rule)

    def _origin(self, edit: Edit) -> Origin:
        """A rule from past traces is a fact only if training tasks bear that out.

        Those traces are not trusted, and a fact may get into the winner without a rollout.
        """
        state = self._state
        if self._tasks:
            return state.scopes.origin(edit.text, self._tasks, self._named(edit), edit.narrow)
        origin = state.scopes.origin(edit.text, list(state.task_ids), (), None)
        return origin if origin.is_fact and edit.narrow is not False else Origin(False, {})

    def _spelling_of(self, heading: str) -> str:
        """The heading as an earlier rule spelt it, so that both stand in one section."""
        known = (rule.heading for rule in (*self._state.book.rules, *self.rules) if rule.heading)
        return next((x for x in known if words_of_rule(x) == words_of_rule(heading)), heading)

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
            return
        quoted = quoted_by([*self._state.book.rules, *self.rules])
        rows = [self._state.task(name) for name in dict.fromkeys([*self._tasks, *sorted(quoted)])]
        frame = self._state.book.frames.get(rule.prompt)
        quotes = self._state.quotations.in_text(f"{frame or ''}{rule.text}", rows)
        rule = rule.model_copy(update={"quotes": rule.quotes or quotes, "frame": frame})
        if rule.quotes and len(quoted.union(rule.quotes)) > self._state.search.settings.examples:
            self.refused.append((rule, "It quotes a row, and --examples allows no more."))
        elif objection := objection_to(self._state, rule):
            self.refused.append((rule, objection))
        else:
            self._new.setdefault(identity(rule), rule)
