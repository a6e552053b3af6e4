"""The rules that a search has met, and the candidates that sets of them make."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.document import Document, PartEdit
from puzzletune.optimization.gepa_search.parts import is_rule
from puzzletune.optimization.gepa_search.sentences import SentenceDocument
from puzzletune.optimization.gepa_search.words import (
    Array,
    Words,
    similarities,
    topics,
    words_of_rule,
)
from puzzletune.optimization.texts import PromptTexts
from puzzletune.prompts.examples import example_in
from puzzletune.prompts.reading import Prompts
from puzzletune.prompts.skills import description_entry, front_matter_of
from puzzletune.store.decisions import Rule

RuleSet = frozenset[int]
"""A candidate, as the positions of its rules in the RuleBook. The baseline is the empty set."""

_SHARED_BY_WORDS, _SHARED_BY_RIVALS = 0.3, 0.6
"""The shares of an effect's variance that a rule has in common with others."""
_SAME_WORDS = 0.9
YOUR_LINE = 'Your line "'


class Line(NamedTuple):
    text: str
    position: int | None
    """Its place in the baseline, if it stands in one."""
    rule: int | None
    """The rule that wrote it; None if it is the baseline's own."""


class Relations(NamedTuple):
    """How the rules stand to each other. Each field has a row for each rule."""

    topics: list[Words]
    groups: list[int]
    """The first of its rivals, which say the same or take the same place. A candidate holds one."""
    likeness: Array
    """The prior correlation of each two rules' effects."""


class RuleBook:
    def __init__(
        self, baseline: Prompts, texts: PromptTexts | None = None, *, by_sentence: bool = False
    ) -> None:
        self.texts = texts or PromptTexts()
        self.rules: list[Rule] = []
        self.sources: list[dict[str, float]] = []
        """For each rule, the tasks that led to it, then or later."""
        self.doubted: set[int] = set()
        """The rules that reflection has asked to delete."""
        self.proposed: set[int] = set()
        """The rules that reflection has asked for, unlike the cuts that a length limit brings."""
        self.growths: list[int] = []
        """For each rule, about how many characters it adds."""
        self._document = SentenceDocument if by_sentence else Document
        self.documents: dict[str, Document | SentenceDocument] = {
            name: self._document(text) for name, text in baseline.items()
        }
        self._baseline = dict(baseline)
        self._numbers: dict[Hashable, int] = {}
        self._relations = Relations([], [], np.zeros((0, 0)))
        self.frames: dict[str, str] = {}
        """The frame of each file that the search made.

        A candidate with a rule in it has the file.
        """
        for path, frame in self.texts.spare_files.items():
            self.start_file(path, frame)

    def start_file(self, path: str, frame: str) -> None:
        if path not in self.documents:
            self.frames[path], self.documents[path] = frame, self._document(frame)

    def names(self, chosen: RuleSet) -> list[str]:
        """The names of a candidate's texts."""
        return [*self._baseline, *self._made_by([self.rules[number] for number in chosen])]

    def _made_by(self, rules: Sequence[Rule]) -> list[str]:
        return sorted({r.prompt for r in rules if r.line is None and r.prompt in self.frames})

    def add(self, rules: Iterable[Rule]) -> None:
        for rule in rules:
            if rule.frame is not None:
                self.start_file(rule.prompt, rule.frame)
            self._numbers.setdefault(identity(rule), len(self.rules))
            self.rules.append(rule)
            self.sources.append(dict(rule.sources))
            old = "" if rule.line is None else self.documents[rule.prompt].parts[rule.line]
            self.growths.append(len(rule.text) - len(old))

    def find(self, rule: Rule) -> int | None:
        """The known rule with the same text in the same prompt."""
        return self._numbers.get(identity(rule))

    def parts_of(self, text: str) -> list[str]:
        """Splits a text as the baseline was split."""
        return self._document(text).parts

    def candidate(self, chosen: RuleSet) -> Candidate:
        return self.with_rules([self.rules[number] for number in sorted(chosen)])

    def with_rules(self, rules: Sequence[Rule], *, bare: bool = False) -> Candidate:
        """The baseline's lines that no rule touches stay byte for byte.

        With `bare`, it has the made files that hold no rule too.
        """
        made = self.frames if bare else self._made_by(rules)
        texts = self._baseline | {name: self.frames[name] for name in made}
        changes = defaultdict[str, list[PartEdit]](list)
        for rule in rules:
            if not rule.setting and rule.prompt in texts:
                apart = rule.kind == "example"
                change = PartEdit(rule.text, rule.line, rule.after, apart, rule.heading)
                changes[rule.prompt].append(change)
        edited = {name: self.documents[name].edited(own) for name, own in changes.items()}
        return Candidate(texts | edited, dict(r.setting for r in rules if r.setting))

    def lines(self, chosen: RuleSet, prompt: str) -> list[Line]:
        """One prompt of a candidate, with the origin of each line."""
        document = self.documents[prompt]
        own = [(n, self.rules[n]) for n in sorted(chosen) if self.rules[n].prompt == prompt]
        altered = {rule.line: (n, rule) for n, rule in own if rule.line is not None}
        added, sections = defaultdict(list), defaultdict(list)
        for number, rule in own:
            if rule.heading:
                sections[rule.heading].append(Line(rule.text, None, number))
            elif rule.line is None:
                slot = None if rule.kind == "example" else document.slot(rule.after)
                added[slot].append(Line(rule.text, None, number))
        for title, under in sections.items():
            added[document.slot(None)] += [Line(document.layout.heading(title), None, None), *under]
        lines = []
        for index, text in enumerate(document.parts):
            if index not in altered:
                lines.append(Line(text, index, None))
            elif (change := altered[index])[1].text:
                lines.append(Line(change[1].text, index, change[0]))
            lines += added[index]
        return lines + added[None]

    def describe(self, number: int) -> str:
        rule = self.rules[number]
        if rule.setting:
            return "Set {} to {}.".format(*rule.setting)
        if rule.line is None:
            return rule.text
        old, new = map(_as_named, (self.documents[rule.prompt].parts[rule.line], rule.text))
        return f"{new} (in place of: {old})" if new else f"Leave out: {old}"

    @property
    def relations(self) -> Relations:
        """Two rules may turn out to be rivals only later, when their phrasings recur."""
        if len(self._relations.groups) != len(self.rules):
            self._relations = self._relate()
        return self._relations

    def _relate(self) -> Relations:
        about = [words_of_rule(rule.text) for rule in self.rules]
        habits = [number for number, rule in enumerate(self.rules) if rule.kind == "habit"]
        for number, topic in zip(habits, topics([about[n] for n in habits]), strict=True):
            about[number] = topic
        alike, groups, places = similarities(about), list[int](), dict[Hashable, int]()
        for number, rule in enumerate(self.rules):
            if rule.setting or rule.line is not None:
                place = rule.setting[0] if rule.setting else (rule.prompt, rule.line)
                groups.append(places.setdefault(place, number))
                continue
            close = np.flatnonzero(alike[number, :number] >= _SAME_WORDS).tolist()
            same = (n for n in close if _may_be_rivals(self.rules[n], rule))
            rival = next(same, None) if rule.rival is None else rule.rival
            groups.append(number if rival is None else groups[rival])
        wordings = [not (rule.setting or rule.line is not None) for rule in self.rules]
        together = np.equal.outer(groups, groups) & np.outer(wordings, wordings)
        likeness = _SHARED_BY_WORDS * alike + _SHARED_BY_RIVALS * together
        np.fill_diagonal(likeness, 1)
        return Relations(about, groups, likeness)

    def changes_to(self, other: Candidate) -> list[Rule]:
        """Takes apart a candidate of another search: the lines that it lacks, and those it adds."""
        rules = [Rule(kind="setting", setting=each) for each in other.settings.items()]
        for name, text in {**dict.fromkeys(self._baseline, ""), **other.prompts}.items():
            self.start_file(name, f"{front_matter_of(text)}\n".lstrip())
            old, new, frame = self.documents[name].parts, self.parts_of(text), self.frames.get(name)
            kept, known = set(new), set(old)
            rules += [
                Rule(kind="change", prompt=name, line=number)
                for number, line in enumerate(old)
                if line not in kept and is_rule(line)
            ]
            rules += [
                Rule(kind="example" if example_in(x) else "habit", prompt=name, text=x, frame=frame)
                for x in dict.fromkeys(new)
                if x not in known and is_rule(x)
            ]
            if (
                old
                and new
                and old[0] != new[0]
                and all(map(self.texts.description, (old[0], new[0])))
            ):
                rules.append(Rule(kind="change", prompt=name, line=0, text=new[0], frame=frame))
        return rules


def changed_line(old: str, new: str) -> str:
    """How the result names a line of the user's that the winner changes or lacks."""
    old, new = _as_named(old), _as_named(new)
    return f'{YOUR_LINE}{old}" is now: {new}' if new else f"Removed your line: {old}"


def _as_named(part: str) -> str:
    return description_entry(part) or part.strip()


def identity(rule: Rule) -> Hashable:
    """Equal for rules that differ only in letter case, spacing or where they are added."""
    return rule.barred, rule.prompt, rule.line, rule.setting, *rule.text.casefold().split()


def _may_be_rivals(one: Rule, other: Rule) -> bool:
    """Two examples are never the same advice, however alike their words."""
    return one.prompt == other.prompt and one.kind == other.kind != "example"
