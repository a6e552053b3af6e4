"""Shows a tidying its texts, and turns each step of its reply into changes or refuses it."""

from collections.abc import Mapping
from typing import NamedTuple

from puzzletune.optimization.gepa_search.document import PartEdit
from puzzletune.optimization.gepa_search.draft import (
    Draft,
    fault_of_rewording,
    is_verbatim,
    only_gains_words,
    rules_in,
)
from puzzletune.optimization.gepa_search.edits import extends
from puzzletune.optimization.gepa_search.parts import DIVIDER, is_rule, level_of, parts_of, unmarked
from puzzletune.optimization.gepa_search.rules import changed_line
from puzzletune.optimization.gepa_search.screening import objection_to_text
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.tidying_requests import Rewording, TidyingStep
from puzzletune.optimization.gepa_search.view import fenced, header_of
from puzzletune.prompts.skills import description_in, fault_of_description, with_description


class RefusedStepError(Exception):
    """Says why, in words for the model."""


class _Spot(NamedTuple):
    """A part of one of the texts."""

    name: str
    part: int


class Move(NamedTuple):
    """A step that has passed the checks of code."""

    changes: list[tuple[str, PartEdit]]
    """The edits, each with the name of its text."""
    taken_out: list[str]
    said: list[str]
    """What the result gives in place of those lines. It names any line of the owner's."""
    rewording: Rewording
    growth: int
    amended: str = ""
    """The owner's line that it puts words into, as it will be."""
    only_moves: bool = False
    """Whether the lines stay as they are and in their text, so that it needs no second opinion."""


class Page:
    """The texts of one request, with a number for each part that is not blank."""

    def __init__(self, state: SearchState, drafts: Mapping[str, Draft]) -> None:
        self._state, self._drafts, self._texts = state, drafts, state.book.texts
        self._spots = [
            _Spot(name, number)
            for name, draft in drafts.items()
            for number, part in enumerate(draft.parts)
            if part.strip()
        ]
        self._known = "\n".join(draft.text for draft in drafts.values())
        self._used: set[_Spot] = set()

    @property
    def block(self) -> str:
        numbers, lines = {spot: n for n, spot in enumerate(self._spots, 1)}, []
        for name, draft in self._drafts.items():
            header = header_of(name) + " (a new file)" * (name in self._state.book.frames)
            lines += [header] * self._texts.are_named(len(self._drafts))
            for index, part in enumerate(draft.parts):
                spot = _Spot(name, index)
                fixed = is_rule(part) and draft.is_fixed(index)
                mark = " new" if index in draft.new else " fixed" * fixed
                lines.append(f"[{numbers[spot]}{mark}] {part}" if spot in numbers else part)
        return fenced("\n".join(lines))

    def move_for(self, step: TidyingStep) -> Move:
        listed = [self._spot(number) for number in dict.fromkeys(step.lines)]
        named = step.into or step.said_by or step.after
        target = self._spot(named) if named else next(iter(listed), None)
        listed = [x for x in listed if not DIVIDER.fullmatch(self._part(x))]
        listed = [x for x in listed if not (x == target and (step.into or step.said_by))]
        if not target or not all(map(self._is_new, listed)):
            raise RefusedStepError("Its `lines` must be new ones.")
        if not self._texts.share_a_reader and any(x.name != target.name for x in listed):
            raise RefusedStepError("A line must stay in its own text.")
        touched = {*listed, target} if step.into or step.said_by else set(listed)
        if touched & self._used:
            raise RefusedStepError("One of its lines was in another step.")
        text = "\n".join(x for x in parts_of(step.text) if not DIVIDER.fullmatch(x)).strip()
        if step.into and self._is_new_description(target):
            move = self._describing(listed, target, text)
        elif step.into and not self._is_new(target):
            move = self._amending(listed, target, text)
        elif step.into:
            move = self._placing([target, *listed], target, text, in_place=True)
        elif step.said_by:
            move = self._dropping(listed, target)
            touched -= set() if self._is_new(target) else {target}
        else:
            move = self._placing(listed, target, text, in_place=not step.after)
        self._used |= touched
        return move

    def _placing(self, listed: list[_Spot], at: _Spot, text: str, *, in_place: bool) -> Move:
        old = self._rules(listed)
        text = text or (unmarked(old[0]) if len(old) == 1 else "\n".join(old)) * (not in_place)
        levels = [level for part in parts_of(text) if (level := level_of(part))]
        opening, own = level_of(parts_of(text)[0]), level_of(self._part(at))
        if not (listed and text) or (levels and not 0 < opening <= min(levels)):
            raise RefusedStepError("It needs `lines` and a `text`, in which a heading comes first.")
        self._check(old, text)
        if in_place and opening == own:
            placed, replaced = PartEdit(text, at.part), at
        else:
            placed, replaced = PartEdit(text, None, at.part), None
        return Move(
            [*self._deletions([x for x in listed if x != replaced]), (at.name, placed)],
            old,
            rules_in(text),
            Rewording(self._in_context(listed), self._under(at, text)),
            len(text) - sum(map(len, old)),
            only_moves=is_verbatim("\n".join(old), text) and all(x.name == at.name for x in listed),
        )

    def _amending(self, listed: list[_Spot], line: _Spot, text: str) -> Move:
        """The owner's line only gains words, and only to carry a rule. More lines may follow it."""
        draft, own, old = self._drafts[line.name], self._part(line), self._rules(listed)
        if draft.is_fixed(line.part) or not old:
            raise RefusedStepError("That line of the owner's cannot be changed.")
        first, *rest = parts_of(text)
        longer, more = draft.document.layout.like(line.part, first), "\n".join(rest).strip()
        if any(map(level_of, rest)) or not only_gains_words(own, longer):
            raise RefusedStepError(
                "With `into`, the first line must have all the owner's words, as they are typed."
            )
        self._check([own, *old], text := f"{longer}\n{more}".rstrip("\n"))
        changes = [PartEdit(first, line.part), *[PartEdit(more, None, line.part)] * bool(more)]
        note = changed_line(own, longer) if longer != own else f"Already said by: {own.strip()}"
        return Move(
            [*self._deletions(listed), *((line.name, change) for change in changes)],
            old,
            [*[note] * (longer != own or not more), *rules_in(more)],
            Rewording(self._in_context([line, *listed]), self._under(line, text)),
            len(text) - len(own) - sum(map(len, old)),
            amended=longer,
        )

    def _describing(self, listed: list[_Spot], line: _Spot, text: str) -> Move:
        """A new skill's description only gains words, and takes the place of no rule."""
        own, description = self._part(line), description_in(text)
        if fault := fault_of_description(description):
            raise RefusedStepError(fault)
        if listed or not extends(description_in(own), description):
            raise RefusedStepError("A description must keep its words, and takes no `lines`.")
        self._check([own], longer := with_description(own, description))
        rewording = Rewording(self._under(line, own), self._under(line, longer))
        changes = [(line.name, PartEdit(longer, line.part))]
        return Move(changes, [], [], rewording, len(longer) - len(own))

    def _dropping(self, listed: list[_Spot], line: _Spot) -> Move:
        own, old = self._part(line), self._rules(listed)
        if not (old and is_rule(own)):
            raise RefusedStepError("It needs `lines`, and a line that says the same.")
        if fault := fault_of_rewording("\n".join([own, *old]), own, own):
            raise RefusedStepError(fault)
        rewording = Rewording(self._in_context([line, *listed]), self._under(line, own))
        said = own if self._is_new(line) else f"Already said by: {own.strip()}"
        return Move(self._deletions(listed), old, [said], rewording, -sum(map(len, old)))

    def _check(self, old: list[str], text: str) -> None:
        fault = fault_of_rewording("\n\n".join(old), text, self._known)
        if fault := fault or objection_to_text(self._state, text):
            raise RefusedStepError(fault)

    def _spot(self, number: int) -> _Spot:
        if not 0 < number <= len(self._spots):
            raise RefusedStepError(f"There is no line {number}.")
        return self._spots[number - 1]

    def _part(self, spot: _Spot) -> str:
        return self._drafts[spot.name].parts[spot.part]

    def _is_new(self, spot: _Spot) -> bool:
        return spot.part in self._drafts[spot.name].new

    def _is_new_description(self, spot: _Spot) -> bool:
        is_made = spot.name in self._state.book.frames
        return is_made and bool(self._texts.description(self._part(spot)))

    def _rules(self, spots: list[_Spot]) -> list[str]:
        return [part for part in map(self._part, spots) if is_rule(part)]

    def _deletions(self, spots: list[_Spot]) -> list[tuple[str, PartEdit]]:
        return [(x.name, PartEdit("", x.part)) for x in spots if is_rule(self._part(x))]

    def _in_context(self, spots: list[_Spot]) -> str:
        """The lines as text, with each run of them after the heading that it stands under."""
        places, lines = [self._under(spot, "") for spot in spots], []
        for number, spot in enumerate(spots):
            repeated = number and places[number] == places[number - 1]
            lines.append(places[number] * (not repeated) + self._part(spot))
        return "\n".join(lines)

    def _under(self, spot: _Spot, text: str) -> str:
        heading = self._drafts[spot.name].heading_over(spot.part)
        return f"(in {spot.name}{f', under {heading}' * bool(heading)})\n{text}"
