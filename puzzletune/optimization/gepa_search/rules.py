"""The rules that a search has met, and the prompts that sets of them make."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from typing import NamedTuple

from puzzletune.core.examples import example_in
from puzzletune.core.prompts import Prompts, clean_prompt
from puzzletune.optimization.gepa_search.edits import Edit, is_rule, lines_of
from puzzletune.optimization.gepa_search.wording import (
    answers,
    same_advice,
    same_cause,
    same_text,
    template_words,
)
from puzzletune.optimization.guard import Guard
from puzzletune.store.decisions import Rule

RuleSet = frozenset[int]
"""A candidate, as the positions of its rules in the RuleBook. The baseline is the empty set."""


class Line(NamedTuple):
    text: str
    position: int | None
    """Its place in the baseline, if it stands in one."""
    rule: int | None
    """The rule that wrote it; None if it is the baseline's own."""


class RuleBook:
    lines_of = staticmethod(lines_of)
    is_rule = staticmethod(is_rule)

    def __init__(self, baseline: Prompts, *, pool_rewordings: bool = True) -> None:
        self.rules: list[Rule] = []
        self._baseline = {name: self.lines_of(text) for name, text in baseline.items()}
        self._pool_rewordings = pool_rewordings
        self._compared: tuple[list[str], frozenset[str], list[int]] = [], frozenset(), []

    def _same(self, one: str, other: str) -> bool:
        if self._pool_rewordings and not (example_in(one) or example_in(other)):
            return same_advice(one, other, self.template)
        return same_text(one, other)

    @property
    def template(self) -> frozenset[str]:
        """The words that the reflection model uses whatever its point."""
        return self._compare()[1]

    @property
    def first_wordings(self) -> list[int]:
        """For each rule, the first rule that gives its advice. That one gets the credit.

        Two rules may turn out to be one only later, when their phrasings have been seen again.
        """
        return self._compare()[2]

    def _compare(self) -> tuple[list[str], frozenset[str], list[int]]:
        texts = [rule.text for rule in self.rules]
        if texts != self._compared[0]:
            firsts: list[int] = []
            advice = [text for text in texts if not example_in(text)]
            self._compared = texts, template_words(advice), firsts
            for number, rule in enumerate(self.rules):
                earlier = (n for n in dict.fromkeys(firsts) if self._alike(self.rules[n], rule))
                firsts.append(next(earlier, number))
        return self._compared

    def _alike(self, one: Rule, other: Rule) -> bool:
        return (one.prompt, one.line) == (other.prompt, other.line) and self._same(
            one.text, other.text
        )

    def lines(self, chosen: RuleSet, prompt: str) -> list[Line]:
        """The baseline's lines that no rule touches stay byte for byte."""
        own = [(n, self.rules[n]) for n in sorted(chosen) if self.rules[n].prompt == prompt]
        altered = {rule.line: (n, rule) for n, rule in own if rule.line is not None}
        added = defaultdict(list)
        for number, rule in own:
            if rule.line is None:
                added[self._slot(rule)].append(Line(rule.text, None, number))
        lines = []
        for index, text in enumerate(self._baseline[prompt]):
            if index not in altered:
                lines.append(Line(text, index, None))
            elif (change := altered[index])[1].text:
                lines.append(Line(change[1].text, index, change[0]))
            lines += added[index]
        return lines + added[None]

    def prompts(self, chosen: RuleSet) -> dict[str, str]:
        return {
            name: clean_prompt("\n".join(line.text for line in self.lines(chosen, name)))
            for name in self._baseline
        }

    def _slot(self, rule: Rule) -> int | None:
        """The baseline's line that an addition comes right after."""
        return rule.after

    def allows(self, chosen: RuleSet, guard: Guard) -> bool:
        return not any(map(guard.objection, self.prompts(chosen).values()))

    def objection(self, edit: Edit, guard: Guard) -> str | None:
        return None if edit.op == "delete" else guard.objection(edit.text)

    def describe(self, number: int) -> str:
        rule = self.rules[number]
        if rule.line is None:
            return rule.text
        old = self._baseline[rule.prompt][rule.line]
        return f"{rule.text} (in place of: {old})" if rule.text else f"Leave out: {old}"

    def answers(self, rule: Rule, cause: str) -> bool:
        return same_cause(rule.cause, cause) or answers(rule.text, cause, self.template)

    def place(self, number: int) -> Hashable:
        """Rules with the same place are alternatives, and a prompt holds at most one of them."""
        rule = self.rules[number]
        if rule.line is not None:
            return rule.prompt, rule.line
        return number if rule.replaces is None else self.place(rule.replaces)

    def apply(self, parent: RuleSet, prompt: str, edit: Edit) -> tuple[int | None, int | None]:
        """The rule that an edit of this parent brings in, and the rule that it takes out."""
        shown = [line for line in self.lines(parent, prompt) if self.is_rule(line.text)]
        if edit.op == "add":
            if any(self._same(edit.text, line.text) for line in shown):
                return None, None
            after = self._after(prompt, edit, shown)
            new = Rule(prompt=prompt, text=edit.text, cause=edit.cause, after=after)
            return self.enter(new, edit.same_as), None
        target = shown[(edit.rule or 0) - 1]
        if edit.op == "delete" and target.rule is not None:
            return None, target.rule
        # An example's label is a fact, which reflection may drop and may not change.
        if edit.op == "replace" and (example_in(target.text) or self._same(edit.text, target.text)):
            return None, None
        text = edit.text if edit.op == "replace" else ""
        new = Rule(prompt=prompt, text=text, cause=edit.cause, line=target.position)
        if target.position is None and target.rule is not None:
            old = self.rules[target.rule]
            # Only a rule on the same topic excludes the old one. Others may stand beside it.
            sharpens = same_cause(old.text, text)
            new = new.model_copy(
                update={"after": old.after, "replaces": target.rule if sharpens else None}
            )
        return self.enter(new, edit.same_as), target.rule

    def _after(self, prompt: str, edit: Edit, shown: Sequence[Line]) -> int | None:
        return shown[edit.after - 1].position if edit.after and edit.after <= len(shown) else None

    def enter(self, new: Rule, same_as: int | None = None) -> int:
        """The rule's position. Known advice in other words keeps its position and its wording."""
        for number, known in enumerate(self.rules):
            named = number + 1 == same_as and (known.prompt, known.line) == (new.prompt, new.line)
            if named or self._alike(new, known):
                return self.first_wordings[number]
        self.rules.append(new)
        return len(self.rules) - 1

    def changes_to(self, other: Prompts) -> list[Rule]:
        """Takes apart a candidate of another search: the lines that it lacks, and those it adds."""
        rules = []
        for name, old in self._baseline.items():
            new = self.lines_of(other[name])
            gone = [n for n, line in enumerate(old) if line not in new and self.is_rule(line)]
            added = [line for line in new if line not in old and self.is_rule(line)]
            rules += [Rule(prompt=name, text="", line=n) for n in gone]
            rules += [Rule(prompt=name, text=line) for line in added]
        return list(dict.fromkeys(rules))
