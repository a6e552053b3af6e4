"""What every strategy works with, and the record that it keeps."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any, NamedTuple

from puzzletune.config.search import SearchSettings
from puzzletune.core.arm import Introduction
from puzzletune.core.model import Message, Reply, Spend
from puzzletune.core.task import Task
from puzzletune.errors import ProviderError
from puzzletune.optimization.budget import Budget
from puzzletune.optimization.candidate import Candidate, TracedRollout
from puzzletune.optimization.pool import RolloutPool
from puzzletune.optimization.source import RolloutSource
from puzzletune.optimization.texts import PromptTexts
from puzzletune.store.decisions import Decisions, Diagnosis, Iteration
from puzzletune.store.search import (
    CandidateRecord,
    CauseRecord,
    Checkpoint,
    RejectedProposal,
    RuleRecord,
    SearchRecord,
)

USUAL_ROOM = 40_000
"""The characters that a search may add, unless `max_prompt_chars` is set."""
MOST_VALIDATION_TASKS = 35
"""The most tasks that `stock` validates on. `dspy.GEPA` advises against more."""
_UNREADABLE_IN_A_ROW = 8


@dataclass
class CandidateEntry:
    candidate: Candidate
    parent: Candidate | None
    reflection: str
    estimate: float | None = None
    accepted: bool | None = None
    decision: str = ""


class InheritedRollout(NamedTuple):
    candidate: Candidate
    traced: TracedRollout
    diagnosis: Diagnosis | None


class PastTrace(NamedTuple):
    """A trajectory that `--traces` brought."""

    file: str
    text: str
    """The short form that reflection reads."""


@dataclass
class Search:
    """Nothing of the test split can be reached from here."""

    settings: SearchSettings
    seed: int
    baseline: Candidate
    tasks: Sequence[Task]
    source: RolloutSource
    budget: Budget
    agent: Introduction
    parallel: int = 1
    texts: PromptTexts = field(default_factory=PromptTexts)
    one_rule_at_a_time: bool = False
    direct: bool = False
    """The agent runs no commands: it only replies."""
    sends_examples: bool = False
    """The agent sends a prompt's example lines as turns of the chat."""
    usual_room: int = USUAL_ROOM
    most_validation_tasks: int = MOST_VALIDATION_TASKS
    easier_tasks: Callable[[], Sequence[Task]] = list
    """Makes easier relatives of the training tasks, if their families are known."""
    spare_money: Callable[[int], float] = lambda started: math.inf
    """What reflection may still spend, once so many rollouts and the test are provided for."""
    on_change: Callable[["Search"], None] = lambda search: None
    interrupt: Callable[[BaseException], None] = lambda reason: None
    """Makes the calls under way give up."""
    decisions: Decisions = field(default_factory=Decisions)
    earlier: Sequence[InheritedRollout] = ()
    """The rollouts of the result that `--from` names."""
    earlier_tests: int = 0
    past_traces: Sequence[PastTrace] = ()
    undecided: Iteration | None = None
    """The candidates and rollouts in its folder that `decisions` does not explain."""

    entries: dict[str, CandidateEntry] = field(default_factory=dict)
    rejected: list[RejectedProposal] = field(default_factory=list)
    history: list[Checkpoint] = field(default_factory=list)
    rules: Sequence[RuleRecord] = ()
    unmended: Sequence[CauseRecord] = ()
    reflections: Spend = field(default_factory=Spend)
    stop_reason: str | None = None
    reflection_failure: str | None = None
    _unreadable: int = 0

    def __post_init__(self) -> None:
        self.pool = RolloutPool(self.source, self.budget)
        self.best = self.baseline
        self._counting = threading.Lock()
        self.entries[self.baseline.id] = CandidateEntry(self.baseline, None, "")

    @property
    def room(self) -> int:
        """How many characters a candidate may have beyond the baseline's."""
        limit = self.settings.max_prompt_chars
        return self.usual_room if limit is None else limit - self.baseline.size

    @property
    def must_shorten(self) -> bool:
        """Whether the user's limit is below the baseline's length."""
        return self.room < 0

    def fits(self, candidate: Candidate) -> bool:
        return candidate.size <= self.baseline.size + self.room

    def admit(self, candidate: Candidate, parent: Candidate, reflection: str) -> None:
        self._unreadable = 0
        self.entries.setdefault(candidate.id, CandidateEntry(candidate, parent, reflection))
        self.on_change(self)

    def reject(
        self, proposal: Candidate, parent: Candidate, reflection: str, reason: str, *, read: bool
    ) -> None:
        """`read` is False if the reply held no whole prompt. Too many of those end the search."""
        self.rejected.append(
            RejectedProposal(
                parent=parent.id,
                prompts=dict(proposal.prompts),
                reflection=reflection,
                reason=reason,
            )
        )
        self.on_change(self)
        self._unreadable = 0 if read else self._unreadable + 1
        if self._unreadable >= _UNREADABLE_IN_A_ROW:
            failure = (
                f"The reflection model gave no usable prompt {self._unreadable} times in a row."
            )
            if len(self.entries) == 1:
                raise ProviderError(f"{failure} {reason} Choose another --reflection-model.")
            self.reflection_failure = failure  # What was found before it still gets its test.

    def reflect(self, messages: list[Message], draw: int, **options: Any) -> Reply:
        reply = self.source.reflect(messages, draw, **options)
        with self._counting:
            self.reflections.add(reply.cost_usd)
        return reply

    def lead(self, candidate: Candidate, estimate: float) -> None:
        """Note who leads now."""
        self.best = candidate
        costs = (self.pool.spend.cost_usd, self.reflections.cost_usd)
        self.history.append(
            Checkpoint(
                rollouts=self.pool.spend.calls,
                cost_usd=None if None in costs else sum(filter(None, costs)),
                leader=candidate.id,
                estimate=estimate,
            )
        )

    def record(self) -> SearchRecord:
        return SearchRecord(
            strategy=self.settings.strategy,
            candidates=tuple(map(self._candidate_record, self.entries.values())),
            rejected=tuple(self.rejected),
            history=tuple(self.history),
            best=self.best.id,
            rollouts=self.budget.used,
            reflection_calls=self.reflections.calls,
            stop_reason=self.stop_reason,
            rules=tuple(self.rules),
            unmended=tuple(self.unmended),
            earlier_tests=self.earlier_tests,
            shortened_to=self.settings.max_prompt_chars if self.must_shorten else None,
            evolved=tuple(self.texts.roots),
            stages=self.budget.stage_count,
        )

    def _candidate_record(self, entry: CandidateEntry) -> CandidateRecord:
        finished = self.pool.finished(entry.candidate)
        passes = [bool(traced.rollout.correct) for traced in finished if not traced.unscored]
        return CandidateRecord(
            id=entry.candidate.id,
            parent=entry.parent.id if entry.parent else None,
            prompts=dict(entry.candidate.prompts),
            settings=dict(entry.candidate.settings),
            reflection=entry.reflection,
            rollouts=len(passes),
            pass_rate=fmean(passes) if passes else None,
            estimate=entry.estimate,
            accepted=entry.accepted,
            decision=entry.decision,
        )
