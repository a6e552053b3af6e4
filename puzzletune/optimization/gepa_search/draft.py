"""A text of the winner while it is tidied, and the checks that code can make of a step."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator

from puzzletune.optimization.gepa_search.document import Document, PartEdit
from puzzletune.optimization.gepa_search.edits import is_within
from puzzletune.optimization.gepa_search.parts import (
    DIVIDER,
    FENCE,
    ITEM,
    indent_of,
    is_prose,
    is_rule,
    level_of,
    parts_of,
    section_of,
    title_of,
    unmarked,
)
from puzzletune.optimization.gepa_search.words import is_unspaced
from puzzletune.prompts.examples import example_in

_CODE = re.compile(r"`[^`\n]+`|(?a:\w+(?:[_/@]\w+|\.\w{2,})+)")
_NUMBER = re.compile(r"\d+")
_UNIT = re.compile(r"[^\W_]+|[<>=≤≥≠+$€£¥%&|]|-(?=\d)|!(?==)")
_AS_TYPED = re.compile(r"""`[^`\n]+`|://[^\s)>]*\w|\b[A-Z]{2,}\b|[*_~"'“”«»()\[\]]""")
"""Code, addresses, capitals, emphasis, quotation marks and brackets."""
_JOINING_CHARS = 300


class Draft:
    """`own` are the parts that it may not lose: the owner's lines, and any examples."""

    def __init__(self, text: str, own: Iterable[str]) -> None:
        self.text, self.document, self.own = text, Document(text), frozenset(own)
        self.parts = self.document.parts
        wrapped = (line for part in self.own if is_prose(part) for line in part.split("\n"))
        lines = {line for line in self.own.union(wrapped) if line.strip()}
        self.new = frozenset(
            number
            for number, part in enumerate(self.parts)
            if (is_rule(part) or level_of(part)) and part not in self.own
            # A new line may join the owner's, as their second half, underline or closing fence.
            if lines.isdisjoint(part.split("\n"))
        )
        """The parts that the search wrote."""

    @property
    def rules(self) -> int:
        return sum(is_rule(part) and not example_in(part) for part in self.parts)

    def is_fixed(self, number: int) -> bool:
        """Whether it is a part of the owner's that may not even gain words."""
        part = self.parts[number]
        return number not in self.new and (
            number in self.document.protected or not is_rule(part) or bool(example_in(part))
        )

    def heading_over(self, number: int) -> str:
        above = (part for part in reversed(self.parts[: number + 1]) if level_of(part))
        return title_of(next(above, ""))

    def edited(self, changes: Iterable[PartEdit], amended: Iterable[str]) -> "Draft":
        """`amended` are lines of the owner's that the changes bring in a longer form."""
        draft = Draft(self.document.edited(changes), self.own.union(amended))
        mends = [*draft._bare_headings(), *draft._renumbered()]
        return Draft(draft.document.edited(mends), draft.own) if mends else draft

    def _bare_headings(self) -> Iterator[PartEdit]:
        """Deletes each new heading that has lost its lines, and the divider that came with it."""
        parts = self.parts
        for number in (n for n in self.new if level_of(parts[n])):
            if not any(is_rule(parts[n]) for n in section_of(parts, number)):
                yield PartEdit("", number)
                if number > 1 and DIVIDER.fullmatch(parts[number - 2]):
                    yield PartEdit("", number - 2)

    def _renumbered(self) -> Iterator[PartEdit]:
        """Closes the gap that a new item has left in a numbered list."""
        last = None
        for number, part in enumerate(self.parts):
            item = ITEM.match(part)
            if indent_of(part) or not part.strip():
                continue
            if not (item and item[2]):
                last = None
            elif number in self.new and last is not None and int(item[2]) > last + 1:
                last += 1
                yield PartEdit(unmarked(part), number, renumbered=last - int(item[2]))
            else:
                last = int(item[2])


def rules_in(text: str) -> list[str]:
    return list(filter(is_rule, parts_of(text)))


def units_of(text: str) -> tuple[str, ...]:
    """Its words and its signs, such as `<`. In a script without spaces, each character is one."""
    bare = "\n".join(map(unmarked, text.split("\n")))
    spaced = "".join(f" {each} " if is_unspaced(each) else each for each in bare)
    return tuple(_UNIT.findall(spaced.casefold()))


def is_verbatim(old: str, new: str) -> bool:
    """Whether they differ only in list markers and blank lines."""
    before, after = (
        [unmarked(line) for line in text.strip().split("\n") if line.strip()] for text in (old, new)
    )
    return before == after


def only_gains_words(old: str, new: str) -> bool:
    """Whether `new` is that line with words put in, and still a line of its kind."""
    before, after = (Counter(_AS_TYPED.findall(unmarked(line))) for line in (old, new))
    same_kind = is_rule(new) and is_prose(new) == is_prose(old)
    return same_kind and before <= after and is_within(units_of(old), units_of(new))


def fault_of_rewording(old: str, new: str, known: str) -> str | None:
    """What shows, without reading, that `new` does not say what `old` did.

    `known` is all the text around them, which a number may come from.
    """
    kept = set(units_of(new))
    for part in rules_in(old):
        found = [part.partition("\n")[2]] if FENCE.match(part) else _CODE.findall(part)
        for literal in (*found, *_NUMBER.findall(unmarked(part))):
            if not (literal in new or kept.issuperset(units_of(literal))):
                return f"It loses {literal}."
    said = " ".join(map(unmarked, rules_in(new)))
    if invented := set(_NUMBER.findall(said)).difference(_NUMBER.findall(known)):
        return f"It brings the number {min(invented)}."
    if len(new) > 2 * len(old) + _JOINING_CHARS:
        return "It is much longer than the lines that it replaces."
    return None
