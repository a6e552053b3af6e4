"""Decides what the next rollouts are spent on: an old candidate, or a new one."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence

from optimize.candidate import Candidate
from optimize.guard import Guard
from optimize.racing.edits import Draft, edited, merged
from optimize.racing.field import Entrant, Field, Result
from optimize.reflection import Proposal
from optimize.search import Search

FIRST_ROLLOUTS = 4
"""What each new candidate gets before it has to earn more."""
_SHOWN_FAILURES = 5
FINAL_SHARE = 0.15
"""The end of the budget goes to the leaders only: a late child could not prove itself."""
_REJECTIONS_IN_A_ROW = 10
_STRAIGHT_PASSES = 16
"""Fewer would let a lucky streak on a few tasks pass for perfection."""
_FLAT_PROPOSALS = 15
_WORKERS_PER_REFLECTION = 8
_WORTH_OF_A_PROPOSAL = 0.5
"""Discounts a new candidate: its first rollouts seldom settle it, and it is one more to track."""
_DOUBT = 0.6
_GOODWILL = 0.3
"""Both in deviations of an addition's effect. It answers a real failure, so a tie keeps it."""
_MERGED = "Merged with the rules that have helped so far, and without those that have not."


def opening_rollouts(workers: int) -> int:
    """No more of the baseline than it takes to fill the workers until the first reflection."""
    return max(FIRST_ROLLOUTS, workers + workers // 4)


class Race:
    def __init__(self, search: Search, share: float = 1.0) -> None:
        """The race stops after `share` of the budget."""
        self.search, self._share = search, share
        self.field = Field(search)
        self.guard = Guard(search.tasks, search.baseline.text, search.settings.max_prompt_chars)
        self._rejections_in_a_row: Counter[str] = Counter()
        self._random = random.Random(search.settings.seed)
        self._tried_easier_tasks = not search.levers.easier_tasks

    @property
    def _left(self) -> int:
        budget = self.search.budget
        return max(0, budget.left - round((1 - self._share) * budget.stage.max_rollouts))

    def run_until_a_proposal_is_due(self) -> bool:
        """False when the search is over, with its reason and winner noted."""
        search, field = self.search, self.field
        while True:
            field.make_room()
            reason = self._reason_to_stop()
            if reason is None:
                if self._step():
                    field.publish(field.winner())
                    return True
                continue
            if field.under_way:  # What they show may take the reason away.
                field.read_all()
                continue
            field.publish(field.winner())
            if self._left or self._share < 1 or not search.budget.next_stage():
                search.stop_reason = reason
                return False

    def _reason_to_stop(self) -> str | None:
        field = self.field
        if not self._left:
            return self.search.budget.why_spent
        results = self.parent().results
        passed = {result.task.name for result in results if result.correct}
        flawless = len(results) >= _STRAIGHT_PASSES and all(result.correct for result in results)
        if flawless and passed >= {task.name for task in self.search.tasks}:
            return "The best prompt solves every training task, so there is nothing to learn from."
        if field.picker.flat and len(field.entrants) > _FLAT_PROPOSALS:
            return (
                "No prompt got further than any other, so nothing can be learned. "
                "Add milestones or easier tasks, or try --judge."
            )
        if self.search.reflection_failure:
            return self.search.reflection_failure
        if (rejected := self._rejections_in_a_row.total()) >= _REJECTIONS_IN_A_ROW:
            [(commonest, _)] = self._rejections_in_a_row.most_common(1)
            return (
                f'The last {rejected} proposals were all rejected, most often with "{commonest}" '
                "The report lists them. Try another --reflection-model."
            )
        return None

    def _step(self) -> bool:
        """Start a rollout; or return True, if a new candidate is the better buy."""
        search, field, parent = self.search, self.field, self.parent()
        self._bring_in_easier_tasks()
        if len(field.entrants) == 1 and len(parent.results) < min(FIRST_ROLLOUTS, self._left):
            if search.budget.used < opening_rollouts(search.budget.parallel):
                field.start(parent)
                return False
            if field.under_way:
                field.read_oldest()
                return False
        if not self._failures(parent):
            field.start(parent)
            return False

        beliefs = field.evidence.beliefs
        waiting = (entrant.index for entrant, _, _ in field.under_way)
        worth = beliefs.worth_of_racing(FIRST_ROLLOUTS, waiting)
        late = self._left < max(FIRST_ROLLOUTS, FINAL_SHARE * search.budget.stage.max_rollouts)
        if len(field.entrants) == 1 and not self._rejections_in_a_row:
            return True
        if not late and (
            not search.levers.racing
            or field.picker.flat
            or worth.max() < _WORTH_OF_A_PROPOSAL * beliefs.worth_of_proposing(FIRST_ROLLOUTS)
        ):
            return True
        best = self._merged(Draft(parent.candidate, parent.parts), doubt=0)
        if self._left >= FIRST_ROLLOUTS and self._is_admissible(best.candidate):
            self._enter(best, parent, _MERGED)
            return False
        field.start(field.entrants[int(worth.argmax())] if search.levers.racing else parent)
        return False

    def _bring_in_easier_tasks(self) -> None:
        field = self.field
        if self._tried_easier_tasks:
            return
        results = [result for entrant in field.entrants for result in entrant.results]
        if len(results) < 2 * FIRST_ROLLOUTS:
            return
        self._tried_easier_tasks = True
        if field.picker.flat and not results[0].correct:
            easier = self.search.easier_tasks()
            field.picker.add(easier)
            for task in easier:
                self.guard.protect(task)

    def parent(self) -> Entrant:
        """While all scores are equal, the newest: its feedback is all there is to go on."""
        field = self.field
        if field.picker.flat:
            return field.entrants[-1]
        return field.entrants[int(field.evidence.beliefs.mean.argmax())]

    def lessons(self, parent: Entrant) -> list[list[Result]]:
        """The stored failures to show, for each of the reflections to run at once."""
        count = max(1, self.search.budget.parallel // _WORKERS_PER_REFLECTION)
        batches = []
        for _ in range(min(count, max(1, self._left // FIRST_ROLLOUTS))):
            batch = sorted(self._failures(parent), key=lambda r: r.shown)[:_SHOWN_FAILURES]
            for result in batch:
                result.shown += 1
            batches.append(batch)
        return batches

    def _failures(self, entrant: Entrant) -> list[Result]:
        """Its own, newest first; its parent's, while its own rollouts are still under way."""
        while not entrant.results and entrant.parent:
            entrant = entrant.parent
        return [result for result in reversed(entrant.results) if not result.correct]

    def consider(self, parent: Entrant, name: str, proposal: Proposal) -> Candidate | None:
        """Enters the proposal, merged with what helped elsewhere; or records why not."""
        own = edited(Draft(parent.candidate, parent.parts), name, proposal.prompt)
        objection = "It was cut off." if proposal.cut_off else self.guard.objection(proposal.prompt)
        if objection is None and own.candidate.wording != parent.candidate.wording:
            new_parts = [part for part in own.parts if part not in parent.parts]
            for draft in (self._merged(own, _DOUBT, keep=new_parts), own):
                if self._is_admissible(draft.candidate):
                    note = "" if draft.candidate == own.candidate else f"\n\n{_MERGED}"
                    self._enter(draft, parent, proposal.reply + note)
                    return draft.candidate
        objection = objection or "It repeats an earlier candidate."
        self._rejections_in_a_row[objection] += 1
        self.search.reject(
            own.candidate,
            parent.candidate,
            proposal.reply,
            objection,
            read=bool(proposal.prompt) and not proposal.cut_off,
        )
        return None

    def _merged(self, draft: Draft, doubt: float, keep: Sequence[Hashable] = ()) -> Draft:
        """With `doubt`, an uncertain addition is sometimes in and sometimes out.

        Every rollout then says something about many of them at once.
        """
        if not self.search.levers.merging or self.field.picker.flat:
            return draft
        effects = self.field.evidence.beliefs.effects.items()
        drawn = {
            part: self._random.gauss(mean + _GOODWILL * spread, doubt * spread)
            for part, (mean, spread) in effects
        }
        return merged(draft, {part: effect for part, effect in drawn.items() if part not in keep})

    def _is_admissible(self, candidate: Candidate) -> bool:
        if any(candidate.wording == entrant.candidate.wording for entrant in self.field.entrants):
            return False
        return not any(map(self.guard.objection, candidate.prompts.values()))

    def _enter(self, draft: Draft, parent: Entrant, reflection: str) -> None:
        self._rejections_in_a_row.clear()
        self.search.admit(draft.candidate, parent.candidate, reflection)
        entrant = self.field.enter(draft.candidate, draft.parts, parent)
        self.field.start(entrant, min(FIRST_ROLLOUTS, self._left))

    def setbacks(self, parent: Entrant) -> Sequence[str]:
        """The latest edits of this parent that did worse than it."""
        mean = self.field.evidence.beliefs.mean
        worse = [
            "\n".join(line for line in child.candidate.lines if line not in parent.candidate.lines)
            for child in self.field.entrants
            if child.parent is parent and child.results and mean[child.index] < mean[parent.index]
        ]
        return list(filter(None, worse))[-3:]
