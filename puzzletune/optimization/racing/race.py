"""Decides what the next rollouts are spent on: an old candidate, or a new one."""

import random
from collections import Counter
from collections.abc import Hashable, Sequence

from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.racing.edits import Draft, edited, merged
from puzzletune.optimization.racing.pool import CandidatePool, Member, Result
from puzzletune.optimization.reflection import Proposal
from puzzletune.optimization.search import Search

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
        self.pool = CandidatePool(search)
        self.guard = search.new_guard()
        self._rejections_in_a_row: Counter[str] = Counter()
        self._random = random.Random(search.seed)
        self._tried_easier_tasks = search.ablations.no_easier_tasks

    @property
    def _left(self) -> int:
        budget = self.search.budget
        return max(0, budget.left - round((1 - self._share) * budget.stage.max_rollouts))

    def run_until_a_proposal_is_due(self) -> bool:
        """False when the search is over, with its reason and winner noted."""
        search, pool = self.search, self.pool
        while True:
            pool.make_room()
            reason = self._reason_to_stop()
            if reason is None:
                if self._step():
                    pool.publish(pool.winner())
                    return True
                continue
            if pool.under_way:  # What they show may take the reason away.
                pool.read_all()
                continue
            pool.publish(pool.winner())
            if self._left or self._share < 1 or not search.budget.next_stage():
                search.stop_reason = reason
                return False

    def _reason_to_stop(self) -> str | None:
        pool = self.pool
        if not self._left:
            return self.search.budget.why_spent
        results = self.parent().results
        passed = {result.task.name for result in results if result.correct}
        flawless = len(results) >= _STRAIGHT_PASSES and all(result.correct for result in results)
        if flawless and passed >= {
            task.name for task in self.search.tasks if task in pool.picker.tasks
        }:
            return "The best prompt solves every training task, so there is nothing to learn from."
        if pool.picker.flat and len(pool.members) > _FLAT_PROPOSALS:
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
        search, pool, parent = self.search, self.pool, self.parent()
        self._bring_in_easier_tasks()
        if len(pool.members) == 1 and len(parent.results) < min(FIRST_ROLLOUTS, self._left):
            if search.budget.used < opening_rollouts(search.budget.parallel):
                pool.start(parent)
                return False
            if pool.under_way:
                pool.read_oldest()
                return False
        if not self._failures(parent):
            pool.start(parent)
            return False

        posterior = pool.score_model.posterior
        waiting = (member.index for member, _, _ in pool.under_way)
        worth = posterior.worth_of_racing(FIRST_ROLLOUTS, waiting)
        late = self._left < max(FIRST_ROLLOUTS, FINAL_SHARE * search.budget.stage.max_rollouts)
        if len(pool.members) == 1 and not self._rejections_in_a_row:
            return True
        if not late and (
            pool.picker.flat
            or worth.max() < _WORTH_OF_A_PROPOSAL * posterior.worth_of_proposing(FIRST_ROLLOUTS)
        ):
            return True
        best = self._merged(Draft(parent.candidate, parent.parts), doubt=0)
        if self._left >= FIRST_ROLLOUTS and self._is_admissible(best.candidate):
            self._enter(best, parent, _MERGED)
            return False
        pool.start(pool.members[int(worth.argmax())])
        return False

    def _bring_in_easier_tasks(self) -> None:
        pool = self.pool
        if self._tried_easier_tasks:
            return
        results = [result for member in pool.members for result in member.results]
        if len(results) < 2 * FIRST_ROLLOUTS:
            return
        self._tried_easier_tasks = True
        if pool.picker.flat and not results[0].correct:
            easier = self.search.easier_tasks()
            pool.picker.add(easier)
            for task in easier:
                self.guard.protect(task)

    def parent(self) -> Member:
        """While all scores are equal, the newest: its feedback is all there is to go on."""
        pool = self.pool
        if pool.picker.flat:
            return pool.members[-1]
        return pool.members[int(pool.score_model.posterior.mean.argmax())]

    def lessons(self, parent: Member) -> list[list[Result]]:
        """The stored failures to show, for each of the reflections to run at once."""
        count = max(1, self.search.budget.parallel // _WORKERS_PER_REFLECTION)
        batches = []
        for _ in range(min(count, max(1, self._left // FIRST_ROLLOUTS))):
            batch = sorted(self._failures(parent), key=lambda r: r.shown)[:_SHOWN_FAILURES]
            for result in batch:
                result.shown += 1
            batches.append(batch)
        return batches

    def _failures(self, member: Member) -> list[Result]:
        """Its own, newest first; its parent's, while its own rollouts are still under way."""
        while not member.results and member.parent:
            member = member.parent
        return [result for result in reversed(member.results) if not result.correct]

    def consider(self, parent: Member, name: str, proposal: Proposal) -> Candidate | None:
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
        if self.pool.picker.flat:
            return draft
        effects = self.pool.score_model.posterior.effects.items()
        drawn = {
            part: self._random.gauss(mean + _GOODWILL * spread, doubt * spread)
            for part, (mean, spread) in effects
        }
        return merged(draft, {part: effect for part, effect in drawn.items() if part not in keep})

    def _is_admissible(self, candidate: Candidate) -> bool:
        if any(candidate.wording == member.candidate.wording for member in self.pool.members):
            return False
        return not any(map(self.guard.objection, candidate.prompts.values()))

    def _enter(self, draft: Draft, parent: Member, reflection: str) -> None:
        self._rejections_in_a_row.clear()
        self.search.admit(draft.candidate, parent.candidate, reflection)
        member = self.pool.enter(draft.candidate, draft.parts, parent)
        self.pool.start(member, min(FIRST_ROLLOUTS, self._left))

    def setbacks(self, parent: Member) -> Sequence[str]:
        """The latest edits of this parent that did worse than it."""
        mean = self.pool.score_model.posterior.mean
        worse = [
            "\n".join(line for line in child.candidate.lines if line not in parent.candidate.lines)
            for child in self.pool.members
            if child.parent is parent and child.results and mean[child.index] < mean[parent.index]
        ]
        return list(filter(None, worse))[-3:]
