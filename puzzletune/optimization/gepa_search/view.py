"""A candidate's texts as reflection sees them: one fenced block, with the rules numbered."""

import itertools
import re
from collections.abc import Sequence

from puzzletune.core.records import Step
from puzzletune.optimization.gepa_search.edits import Edit, read_edits
from puzzletune.optimization.gepa_search.parts import is_rule
from puzzletune.optimization.gepa_search.rules import Line, RuleBook, RuleSet

_SHOWN_CHARS = 60_000
"""Of larger folders, reflection sees some files at a time."""


class View:
    def __init__(
        self, book: RuleBook, chosen: RuleSet, steps: Sequence[Step], turn: int, *, files: bool
    ) -> None:
        """If not all texts fit, it holds the one whose `turn` it is, then those in `steps`."""
        self._parts_of, names = book.parts_of, list(book.documents)
        own_turn, commands = names[turn % len(names)], "\n".join(s.command or "" for s in steps)

        def rank(name: str) -> tuple[bool, bool, int]:
            return name != own_turn, name not in commands, name.count("/")

        shown, room = dict[str, list[Line]](), _SHOWN_CHARS
        for name in sorted(names, key=rank):
            lines = book.lines(chosen, name)
            if (size := sum(len(line.text) for line in lines)) <= room or not shown:
                shown[name], room = lines, room - size
        self.texts = {name: shown[name] for name in names if name in shown}
        self.has_headers = files or len(names) > 1
        self.default = min(self.texts, key=lambda path: path.count("/")) if files else own_turn
        """The text that an addition goes to, if nothing says where."""
        self.rules = [
            (name, line) for name, own in self.texts.items() for line in own if is_rule(line.text)
        ]
        """Each numbered line, with the name of its text."""

    @property
    def block(self) -> str:
        """In a fence that nothing in it can close."""
        numbers, lines = itertools.count(1), []
        for name, own in self.texts.items():
            lines += [_header(name)] * self.has_headers
            lines += [f"{next(numbers)}. {x.text}" if is_rule(x.text) else x.text for x in own]
        text = "\n".join(lines)
        fence = "`" * max(3, 1 + max(map(len, re.findall("`+", text)), default=0))
        return f"{fence}\n{text}\n{fence}"

    def read(self, reply: str, *, shortening: bool = False) -> list[Edit] | None:
        """A new text that is meant to be shorter leaves its lines out on purpose."""
        lines = [line for _, line in self.rules]
        own = [line.rule is None for line in lines]
        texts = [line.text for line in lines]
        return read_edits(reply, texts, own, self._rules_of, shortening=shortening)

    def named(self, name: str) -> str | None:
        """The text that a reply means. It may give only the end of a path."""
        ending = f"/{name.removeprefix('./')}".lower()
        paths = [path for path in self.texts if f"/{path}".lower().endswith(ending)]
        return min(paths, key=lambda path: path.count("/"), default=None)

    def _rules_of(self, text: str) -> list[str]:
        """Of a reply that holds the whole text anew. Each file may have front matter."""
        for name in self.texts:
            text = text.replace(f"{_header(name)}\n", "\0")
        return [part for own in text.split("\0") for part in self._parts_of(own) if is_rule(part)]


def _header(name: str) -> str:
    return f"==> {name} <=="
