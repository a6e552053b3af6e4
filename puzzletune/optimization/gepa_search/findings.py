"""What the search has learned, as the user is shown it."""

import re
from collections import Counter
from collections.abc import Sequence

from puzzletune.optimization.feedback import excerpt
from puzzletune.optimization.gepa_search.diagnosis import by_cause
from puzzletune.optimization.gepa_search.recombination import fate
from puzzletune.optimization.gepa_search.rules import RuleSet
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.wording import same_cause, similarities
from puzzletune.store.search import CauseRecord, RuleRecord

_Z_90 = 1.645
_ALIKE = 0.3
_MOST_CAUSES = 8


def publish(state: SearchState, leader: str) -> None:
    """Notes who leads now."""
    entries = state.search.entries
    state.search.lead(
        entries[leader].candidate, round(state.expected_score(state.rule_sets[leader]), 4)
    )


def publish_findings(state: SearchState) -> None:
    search = state.search
    kept = frozenset(state.estimates.advice(state.rule_sets[search.best.id]))
    for name, entry in search.entries.items():
        entry.estimate = round(state.expected_score(state.rule_sets[name]), 4)
    rollouts = Counter(
        rule for seen in state.observations for rule in state.estimates.advice(seen.rules)
    )
    records = [_rule_record(state, rule, kept, times) for rule, times in sorted(rollouts.items())]
    search.rules = sorted(records, key=lambda record: (record.fate != "kept", -record.effect))
    search.unmended = _unmended(state, [record for record in records if record.fate == "kept"])


def _rule_record(state: SearchState, rule: int, kept: RuleSet, rollouts: int) -> RuleRecord:
    """Its effect is the change in the winner's expected score, from without it to with it."""
    estimates, tasks = state.estimates, len(state.search.tasks)
    without = estimates.lift(kept - {rule})

    def gain(deviations: float) -> float:
        effect = float(estimates.effects[rule] + deviations * estimates.deviations[rule])
        change = estimates.scores(without + effect) - estimates.scores(without)
        return round(float(change[:tasks].mean()), 4)

    return RuleRecord(
        text=state.book.describe(rule),
        prompt=state.book.rules[rule].prompt,
        cause=_cause_of(state, rule),
        fate="kept" if rule in kept else "harmful" if fate(state, rule) == "harms" else "idle",
        rollouts=rollouts,
        effect=gain(0),
        interval=(gain(-_Z_90), gain(_Z_90)),
    )


def _cause_of(state: SearchState, number: int) -> str:
    """The one that reflection named, or else the diagnosed cause that is most like its words."""
    rule = state.book.rules[number]
    causes = list(dict.fromkeys(diagnosis.cause for diagnosis in state.diagnoses.values()))
    if rule.cause or not causes:
        return excerpt(re.sub(r" \(\d+ failures?\)$", "", rule.cause), 200)
    likeness = similarities([rule.text, *causes])[0, 1:]
    return causes[int(likeness.argmax())] if likeness.max() >= _ALIKE else ""


def _unmended(state: SearchState, kept: Sequence[RuleRecord]) -> list[CauseRecord]:
    causes = []
    for first, *others in by_cause(state.diagnoses.values()):
        if not any(same_cause(first.cause, rule.cause) for rule in kept):
            place = f"{first.of.task}, step {first.step}" if first.step else first.of.task
            example = f"{place}: {excerpt(first.reason, 300)}" if first.reason else place
            causes.append(CauseRecord(cause=first.cause, failures=1 + len(others), example=example))
    return causes[:_MOST_CAUSES]
