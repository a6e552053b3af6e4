"""A candidate's texts as reflection sees them: one fenced block, with the rules numbered."""

import itertools
import re
from collections.abc import Sequence

from puzzletune.core.records import Step
from puzzletune.optimization.gepa_search.edits import Edit, read_edits
from puzzletune.optimization.gepa_search.parts import is_rule
from puzzletune.optimization.gepa_search.rules import Line, RuleBook, RuleSet
from puzzletune.text.wording import shorten

SHOWN_CHARS = 60_000
"""The most characters in one request. Reflection sees a larger folder some files at a time."""


class View:
    def __init__(
        self, book: RuleBook, chosen: RuleSet, steps: Sequence[Step] = (), turn: int = 0
    ) -> None:
        """If not all texts fit, it holds the one whose `turn` it is, then those in `steps`."""
        self._book, names = book, book.names(chosen)
        turns = names or list(book.documents)
        own_turn, commands = turns[turn % len(turns)], "\n".join(s.command or "" for s in steps)
        loaded = book.texts.loaded(names, steps)

        def rank(name: str) -> tuple[bool, bool, int]:
            return name != own_turn, not (name in commands or loaded.get(name)), name.count("/")

        shown, room = dict[str, list[Line]](), SHOWN_CHARS
        for name in sorted(names, key=rank):
            lines = book.lines(chosen, name)
            if (size := sum(len(line.text) for line in lines)) <= room or not shown:
                shown[name], room = lines, room - size
        self.texts = {name: shown[name] for name in names if name in shown}
        self._others = [name for name in names if name not in shown]
        self.default = book.texts.default(self.texts, own_turn)
        """The text that an addition goes to, if nothing says where."""
        self.rules = [
            (name, line)
            for name, own in self.texts.items()
            for line in own
            if self._is_numbered(line.text)
        ]
        """Each numbered line, with the name of its text."""

    @property
    def block(self) -> str:
        numbers, lines = itertools.count(1), []
        for name, own in self.texts.items():
            lines += [header_of(name)] * self._book.texts.are_named(len(self._book.documents))
            for text in (line.text for line in own):
                if described := self._book.texts.description(text):
                    lines.append(text.replace(described, f"{next(numbers)}. {described}", 1))
                else:
                    lines.append(f"{next(numbers)}. {text}" if is_rule(text) else text)
        others = f"\nNot shown here: {shorten(', '.join(self._others), 3000)}" * bool(self._others)
        return fenced("\n".join(lines) if self.texts else "(There are no files yet.)") + others

    def read(self, reply: str, *, shortening: bool = False) -> list[Edit] | None:
        """A new text that is meant to be shorter leaves its lines out on purpose."""
        lines = [line for _, line in self.rules]
        own = [line.rule is None for line in lines]
        texts = [line.text for line in lines]
        return read_edits(reply, texts, own, self._rules_of, shortening=shortening)

    def named(self, name: str) -> str | None:
        """The text that a reply means. It may give only the end of a path, or more than all."""
        given = f"/{name.removeprefix('./')}".lower()
        paths = [
            path
            for path in self._book.documents
            if f"/{path}".lower().endswith(given) or (name[:1] == "/" and name.endswith(f"/{path}"))
        ]
        return min(paths, key=lambda path: (path not in self.texts, path.count("/")), default=None)

    def _is_numbered(self, part: str) -> bool:
        return is_rule(part) or bool(self._book.texts.description(part))

    def _rules_of(self, text: str) -> list[str]:
        """The rules in a reply that holds the whole text anew. Each file may have front matter."""
        for name in self.texts:
            text = text.replace(f"{header_of(name)}\n", "\0")
        parts = (part for own in text.split("\0") for part in self._book.parts_of(own))
        return list(filter(self._is_numbered, parts))


def header_of(name: str) -> str:
    return f"==> {name} <=="


def fenced(text: str) -> str:
    """The text in a fence that nothing in it can close."""
    fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{fence}\n{text}\n{fence}"
