"""Turns rollouts and rules into the evidence that the rule model is fitted to."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit

from puzzletune.core.task import Task
from puzzletune.optimization.candidate import TracedRollout
from puzzletune.optimization.feedback import symptom, trace_text
from puzzletune.optimization.gepa_search.rule_model import Evidence
from puzzletune.optimization.gepa_search.rules import RuleBook, RuleSet
from puzzletune.optimization.gepa_search.scope import COVERED, Scopes, mentions
from puzzletune.optimization.gepa_search.words import Array, words_in, words_of_rule
from puzzletune.store.decisions import Diagnosis, RolloutId

_Flags = NDArray[np.bool_]

_SHORT_TRACE = 4000
"""The most characters of a trace that reflection reads whole. A longer one is diagnosed."""
_CREDIT_WEIGHT = 0.4
"""The weight of partial credit. A prompt that only comes close must not rival one that passes."""
_FEW_FAILURES = 0.15
"""A habit that is meant for a smaller share of the failed tasks is a lead."""
_WATCHED_FOR, _MENDED_FOR_EACH = 10, 12
"""Causes count as stopping if so many never came again, in so many rollouts with their habit,
for each that did."""
_LEFT_OVER = 0.3
"""A habit that mends a cause leaves this share of its failures."""
_COMMON = 0.1
"""A cause behind a smaller share of the failures gives its habit less support."""
_RARE_ODDS, _COMMON_ODDS = -0.5, 1.5
"""The prior log-odds that a cause is no false lead: at a share of 0, and at twice _COMMON."""


@dataclass(frozen=True, eq=False)
class SearchRollout:
    """A rollout that has been read."""

    run: RolloutId
    task: Task
    rules: RuleSet
    traced: TracedRollout

    @property
    def score(self) -> float:
        """A refusal scores 0. If a task is always refused, that counts against no rule."""
        score = self.traced.rollout.score or 0.0
        return score + _CREDIT_WEIGHT * (self.traced.credit - score)

    @property
    def passed(self) -> bool:
        return bool(self.traced.rollout.correct)

    @cached_property
    def failed(self) -> bool:
        """Whether it is a failure that reflection may read."""
        return not (self.passed or self.traced.refused)

    @cached_property
    def symptom(self) -> str:
        """The class of a failure, in one sentence."""
        return symptom(self.task, self.traced.rollout, self.traced.steps())

    @cached_property
    def short_trace(self) -> str | None:
        """The trace as text, or None if it is too long to be read whole."""
        text = trace_text(self.traced.steps())
        return text if len(text) <= _SHORT_TRACE else None

    @cached_property
    def words(self) -> frozenset[str]:
        """The words of a failure's symptom, its feedback and its short trace."""
        said = self.symptom, self.traced.rollout.feedback[:_SHORT_TRACE], self.short_trace or ""
        return frozenset(words_in("\n".join(said)))


def gather(
    book: RuleBook,
    scopes: Scopes,
    task_ids: Mapping[str, int],
    rollouts: Sequence[SearchRollout],
    diagnoses: Mapping[RolloutId, Diagnosis],
) -> Evidence:
    """A fact's scope comes from the tasks' texts, and a habit's from the failures without it."""
    topics, groups, likeness = book.relations
    rows = {rules: n for n, rules in enumerate(dict.fromkeys(s.rules for s in rollouts))}
    holds, advised = _holdings(list(rows), groups)
    candidates = np.array([rows[seen.rules] for seen in rollouts])
    tasks = np.array([task_ids[seen.task.name] for seen in rollouts])
    failed = np.array([seen.failed for seen in rollouts])
    failures = [_words(seen, diagnoses.get(seen.run)) for seen in rollouts if seen.failed]
    habits = [number for number, rule in enumerate(book.rules) if rule.kind == "habit"]
    spoken = mentions([topics[number] for number in habits], failures)

    scope, support = np.zeros((len(groups), len(task_ids))), np.zeros(len(groups))
    mended, recurring = 0, 0
    for number, said in zip(habits, spoken, strict=True):
        had = advised[candidates, number]
        if said.max(initial=0) >= COVERED and had.sum() >= _WATCHED_FOR:
            recurs = bool(said[had[failed]].max(initial=0) >= COVERED)
            mended, recurring = mended + (not recurs), recurring + recurs
        np.maximum.at(scope[number], tasks[failed], said * ~had[failed])
        support[number] = _support(said, had[failed], float(had.mean()))
    kinds, few = [], max(2, _FEW_FAILURES * len(set(tasks[failed].tolist())))
    for number, (rule, sources) in enumerate(zip(book.rules, book.sources, strict=True)):
        if rule.kind in ("fact", "example"):
            scope[number] = scopes.of_fact(rule.text, sources)
        ids = [task_ids[name] for name in sources]
        scope[number, ids] = np.maximum(scope[number, ids], list(sources.values()))
        if rule.kind == "fact" and number in book.doubted:
            kinds.append("doubted fact")
        elif rule.kind != "habit":
            kinds.append(rule.kind)
        elif covered := (scope[number] >= COVERED).sum():
            kinds.append("lead" if covered <= few else "habit")
        else:
            kinds.append("guess")
    scores = np.array([seen.score for seen in rollouts])
    causes_stop = mended >= _MENDED_FOR_EACH * (recurring + 1)
    return Evidence(holds, candidates, tasks, scores, scope, kinds, support, likeness, causes_stop)


def _holdings(candidates: Sequence[RuleSet], groups: Sequence[int]) -> tuple[Array, _Flags]:
    """For each candidate, the rules that it holds, and those whose advice it has in any wording."""
    holds, advised = np.zeros((2, len(candidates), len(groups)))
    for row, rules in enumerate(candidates):
        # Rivals that were held together, before they were known as such, count once.
        times = Counter(groups[rule] for rule in rules)
        holds[row, list(rules)] = [1 / times[groups[rule]] for rule in rules]
        advised[row, list(times)] = 1
    return holds, advised[:, list(groups)] > 0


def _words(failure: SearchRollout, diagnosis: Diagnosis | None) -> frozenset[str]:
    said = words_of_rule(f"{diagnosis.cause}\n{diagnosis.reason}") if diagnosis else ()
    return failure.words.union(said) if said else failure.words


def _support(said: Array, had: _Flags, share_with: float) -> float:
    """From 0 to 1: whether failures speak of a habit's topic, and stop once the habit is there.

    `said` and `had` are for each failure, and `share_with` is of all rollouts.
    """
    without, despite = float(said[~had].sum()), float(said[had].sum())
    others = int((~had).sum())
    log_odds = np.interp(without / (others + 5), (0, 2 * _COMMON), (_RARE_ODDS, _COMMON_ODDS))
    thinning = 1 - share_with * (1 - _LEFT_OVER)
    log_odds += despite * np.log(_LEFT_OVER) - (without + despite) * np.log(thinning)
    weight = without / (without + 1) * min(1.0, without / (others + 1) / _COMMON)
    return float(expit(log_odds)) * weight
