"""Has the reflection model edit the winner's new lines before the test, as their owner would.

The model judges sameness, place and style. Code checks each step alone, and a second request asks
whether it keeps the meaning. A step that fails either is not taken.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import NamedTuple

from puzzletune.errors import ContextFull, ProviderRefusal
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.feedback import excerpt
from puzzletune.optimization.gepa_search.diagnosis import Ask
from puzzletune.optimization.gepa_search.document import PartEdit
from puzzletune.optimization.gepa_search.draft import Draft, rules_in, units_of
from puzzletune.optimization.gepa_search.parts import parts_of, unmarked
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.tidying_requests import (
    FILES,
    MeaningCheck,
    request_for_steps,
    steps_in,
)
from puzzletune.optimization.gepa_search.tidying_steps import Move, Page, RefusedStepError
from puzzletune.optimization.gepa_search.view import SHOWN_CHARS

_PASSES = 2
"""The second is only for steps that were refused."""
_FEWEST_RULES = 3


class Tidied(NamedTuple):
    candidate: Candidate
    reworded: dict[int, str]
    """For each rule whose words were changed, the text that now says it."""


def tidied(
    state: SearchState, winner: RuleSet, ask: Ask, can_pay: Callable[[], bool] = lambda: True
) -> Tidied:
    """The winner as it is, if it has no need of tidying or the replies are of no use."""

    def reply_to(request: str) -> str:
        with suppress(ContextFull, ProviderRefusal):
            if can_pay() and (reply := ask(request)).finish_reason != "length":
                return reply.text
        return ""

    tidying = _Tidying(state, winner, reply_to)
    for names in () if state.search.one_rule_at_a_time else tidying.pages():
        refusals: list[str] = []
        for _ in range(_PASSES):
            if not (refusals := tidying.run_pass(names, refusals)):
                break
    return Tidied(tidying.candidate(tidying.drafts), tidying.reworded())


class _Tidying:
    def __init__(self, state: SearchState, winner: RuleSet, ask: Callable[[str], str]) -> None:
        self._state, self._ask, book = state, ask, state.book
        self._winner, rules = book.candidate(winner), {n: book.rules[n] for n in sorted(winner)}
        advice = {n for n, x in rules.items() if x.kind in ("fact", "habit") and x.line is None}
        own = book.with_rules([rule for n, rule in rules.items() if n not in advice], bare=True)
        typed = state.search.baseline.prompts
        self.drafts = {
            name: Draft(text, [*parts_of(own.prompts[name]), *parts_of(typed.get(name, ""))])
            for name, text in self._winner.prompts.items()
            if advice
        }
        self._said = {n: rules_in(rules[n].text) for n in sorted(advice)}
        """For each new rule, the lines that say it now, as the result gives them."""
        self._reworded: set[int] = set()

    def pages(self) -> Iterator[list[str]]:
        """The texts of each request: some with new lines, and others if there is room."""
        drafts = self.drafts
        waiting = [name for name in drafts if drafts[name].new]
        others = [name for name in drafts if not drafts[name].new]
        while waiting and sum(draft.rules for draft in drafts.values()) >= _FEWEST_RULES:
            names, room = list[str](), SHOWN_CHARS
            for name in (*waiting, *others):
                if len(drafts[name].text) <= room or not names:
                    names.append(name)
                    room -= len(drafts[name].text)
            waiting = [name for name in waiting if name not in names]
            yield [name for name in drafts if name in names]

    def run_pass(self, names: Sequence[str], earlier: Sequence[str]) -> list[str]:
        """Takes the sound steps of one reply, and says why the others were refused."""
        page = Page(self._state, {name: self.drafts[name] for name in names})
        more = FILES * self._state.book.texts.share_a_reader
        moves, refused = dict[int, Move](), dict[int, str]()
        steps = steps_in(self._ask(request_for_steps(page.block, more, earlier)))
        for number, step in enumerate(steps):
            try:
                move = page.move_for(step)
                if move.amended and not self._is_of_a_rule(move):  # Nothing would name it.
                    raise RefusedStepError("Leave those lines as they are.")
                moves[number] = move
            except RefusedStepError as refusal:
                refused[number] = str(refusal)
        if doubtful := [number for number, move in moves.items() if not move.only_moves]:
            check = MeaningCheck([moves[number].rewording for number in doubtful])
            if (problems := check.problems(self._ask(check.request))) is None:
                self._take([move for move in moves.values() if move.only_moves])
                return []  # A second pass could not be checked either.
            refused |= {n: why for n, why in zip(doubtful, problems, strict=True) if why}
        self._take([move for number, move in moves.items() if number not in refused])
        return [f'"{excerpt(steps[n].text, 200)}": {why}' for n, why in refused.items()]

    def _take(self, moves: list[Move]) -> None:
        """Applies the moves. Past the length limit, those that add most are given up."""
        while not self._state.search.fits(self.candidate(drafts := self._after(moves))) and moves:
            moves.remove(max(moves, key=lambda move: move.growth))
        self.drafts = drafts
        now = defaultdict[tuple[str, ...], list[str]](list)
        for move in (move for move in moves if not move.only_moves):
            for line in move.taken_out:
                now[units_of(line)] += move.said
        for rule, lines in self._said.items():
            if any(units_of(line) in now for line in lines):
                said = (x for line in lines for x in now.get(units_of(line), [line]))
                self._said[rule] = list(dict.fromkeys(said))
                self._reworded.add(rule)

    def _after(self, moves: Sequence[Move]) -> dict[str, Draft]:
        changes: dict[str, list[PartEdit]] = {}
        for move in moves:
            for name, change in move.changes:
                changes.setdefault(name, []).append(change)
        amended = [move.amended for move in moves if move.amended]
        return self.drafts | {n: self.drafts[n].edited(own, amended) for n, own in changes.items()}

    def _is_of_a_rule(self, move: Move) -> bool:
        """Whether it takes out a line that is known to be a rule's."""
        known = {units_of(line) for lines in self._said.values() for line in lines}
        return any(units_of(line) in known for line in move.taken_out)

    def candidate(self, drafts: dict[str, Draft]) -> Candidate:
        """A new file goes when its last rule has moved out."""
        made = self._state.book.frames
        texts = self._winner.prompts.items()
        edited = {name: drafts[name].text if drafts else text for name, text in texts}
        kept = {n: text for n, text in edited.items() if n not in made or rules_in(text)}
        return Candidate(kept, self._winner.settings)

    def reworded(self) -> dict[int, str]:
        return {n: "\n".join(map(unmarked, self._said[n])) for n in sorted(self._reworded)}
