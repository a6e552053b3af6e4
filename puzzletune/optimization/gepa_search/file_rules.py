"""The rules of a search that evolves files, and how reflection is shown those files."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from puzzletune.core.prompts import Prompts
from puzzletune.core.records import Step
from puzzletune.optimization.gepa_search import document
from puzzletune.optimization.gepa_search.document import Change, Document
from puzzletune.optimization.gepa_search.edits import Edit, fenced, read_edits
from puzzletune.optimization.gepa_search.rules import Line, RuleBook, RuleSet
from puzzletune.optimization.guard import Guard
from puzzletune.store.decisions import Rule

_SHOWN_CHARS = 60_000
"""Of larger folders, reflection sees some files at a time."""


class FileRuleBook(RuleBook):
    """Each of its prompts is a file's exact text, named by its path."""

    lines_of = staticmethod(document.parts_of)
    is_rule = staticmethod(document.is_rule)

    def __init__(self, baseline: Prompts, *, pool_rewordings: bool = True) -> None:
        super().__init__(baseline, pool_rewordings=pool_rewordings)
        self._texts = dict(baseline)
        self._documents = {path: Document(text) for path, text in baseline.items()}

    def prompts(self, chosen: RuleSet) -> dict[str, str]:
        rules = [self.rules[number] for number in sorted(chosen)]
        return self._texts | {
            path: self._documents[path].edited(
                Change(rule.text, rule.line, rule.after) for rule in rules if rule.prompt == path
            )
            for path in {rule.prompt for rule in rules}
        }

    def allows(self, chosen: RuleSet, guard: Guard) -> bool:
        """The user's own lines are no leak, so the guard reads only what the rules write."""
        written = "\n".join(self.rules[number].text for number in sorted(chosen))
        return not (written.strip() and guard.objection(written))

    def objection(self, edit: Edit, guard: Guard) -> str | None:
        if document.leaves_a_block_open(edit.text):
            return "It opens a code block or a comment, and does not close it."
        return super().objection(edit, guard)

    def _slot(self, rule: Rule) -> int | None:
        return self._documents[rule.prompt].slot(rule.after)

    def _after(self, prompt: str, edit: Edit, shown: Sequence[Line]) -> int | None:
        if not edit.after:
            return self._documents[prompt].end_of_section(edit.under) if edit.under else None
        line = shown[edit.after - 1]
        added = line.position is None and line.rule is not None
        return self.rules[line.rule or 0].after if added else line.position

    def view(self, chosen: RuleSet, turn: str | None, steps: Sequence[Step]) -> "FilesView":
        """If not all files fit: the one whose `turn` it is, those that `steps` name, the rest."""
        commands = "\n".join(step.command or "" for step in steps)

        def rank(path: str) -> tuple[bool, bool, int]:
            return path != turn, path not in commands, path.count("/")

        files, room = dict[str, list[str]](), _SHOWN_CHARS
        for path in sorted(self._texts, key=rank):
            if len(self._texts[path]) <= room or not files:
                files[path] = [line.text for line in self.lines(chosen, path)]
                room -= len(self._texts[path])
        return FilesView({path: files[path] for path in self._texts if path in files})


class FilesView(NamedTuple):
    """Some files in one block, with one run of numbers through all of their rules."""

    files: dict[str, list[str]]

    @property
    def block(self) -> str:
        lines = [line for path, own in self.files.items() for line in (_header(path), *own)]
        return fenced(lines, self._is_rule)

    def read(self, reply: str, template: frozenset[str] = frozenset()) -> list[Edit] | None:
        """Each edit names its file, and has that file's own numbers."""
        rules = list(self._rules())
        edits = read_edits(reply, [text for _, _, text in rules], template, self._split)
        for edit in edits or ():
            if edit.op != "add":
                edit.file, edit.rule, _ = rules[(edit.rule or 0) - 1]
            elif edit.after and edit.after <= len(rules):
                edit.file, edit.after, _ = rules[edit.after - 1]
            else:
                edit.file, edit.after = self._named(edit.file), None
        return edits

    def _rules(self) -> Iterator[tuple[str, int, str]]:
        for path, lines in self.files.items():
            for number, text in enumerate(filter(document.is_rule, lines), 1):
                yield path, number, text

    def _named(self, name: str) -> str:
        """A model may give only the end of a path, or none. The outermost file is the default."""
        ending = f"/{name.removeprefix('./')}".lower()
        named = [path for path in self.files if f"/{path}".lower().endswith(ending)]
        return min(named or self.files, key=lambda path: path.count("/"))

    def _is_rule(self, line: str) -> bool:
        return document.is_rule(line) and line not in map(_header, self.files)

    def _split(self, text: str) -> list[str]:
        """The rules of a reply that holds the whole text anew. Each file may have front matter."""
        for path in self.files:
            text = text.replace(f"{_header(path)}\n", "\0")
        parts = (part for own in text.split("\0") for part in document.parts_of(own))
        return list(filter(document.is_rule, parts))


def _header(path: str) -> str:
    return f"==> {path} <=="
