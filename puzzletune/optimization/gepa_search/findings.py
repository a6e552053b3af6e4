"""What the search has learned, as the user is shown it."""

from collections import Counter

from scipy.special import expit

from puzzletune.optimization.feedback import excerpt
from puzzletune.optimization.gepa_search.evidence import SearchRollout
from puzzletune.optimization.gepa_search.failures import open_failures
from puzzletune.optimization.gepa_search.rules import YOUR_LINE, RuleSet, changed_line
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.words import similarities, words_in
from puzzletune.report.wording import DID_HARM, effect_words
from puzzletune.store.search import CauseRecord, RuleRecord

_Z_90 = 1.645
_SAME_CAUSE = 0.7
_MOST_CAUSES = 8


def publish_findings(state: SearchState) -> None:
    search, groups = state.search, state.book.relations.groups
    for name, rules in state.rule_sets.items():
        search.entries[name].estimate = round(state.expected_score(rules), 4)
    kept = state.rule_sets[search.best.id]
    rollouts = Counter(g for seen in state.rollouts for g in {groups[n] for n in seen.rules})
    # Of rivals, the one in the winner is listed, or else the first that was run.
    listed = {groups[rule]: rule for rule in [*sorted(state.held, reverse=True), *kept]}
    records = [_rule_record(state, rule, kept, rollouts[group]) for group, rule in listed.items()]
    merged: dict[tuple[str, str, str], RuleRecord] = {}
    for each in sorted(records, key=lambda r: (r.fate != "kept", -r.effect, r.text)):
        # Rules that the tidying made into one are listed once.
        first = merged.setdefault(key := (each.prompt, each.text, each.fate), each)
        merged[key] = first.model_copy(
            update={"quotes": tuple(sorted({*first.quotes, *each.quotes}))}
        )
    search.rules = list(merged.values())
    search.unmended = _unmended(state, kept)


def _rule_record(state: SearchState, number: int, kept: RuleSet, rollouts: int) -> RuleRecord:
    rule, estimates = state.book.rules[number], state.estimates

    def gain(deviations: float) -> float:
        """A gain is a slope times a change in log-odds, so a large one is bent to fit -1 to 1."""
        linear = estimates.gains[number] + deviations * estimates.deviations[number]
        return round(float(2 * expit(2 * linear) - 1), 4)

    text = _wording(state, number, kept)
    interval = gain(-_Z_90), gain(_Z_90)
    harmful = effect_words(interval, rollouts) == DID_HARM
    return RuleRecord(
        text=text,
        quotes=rule.quotes,
        prompt=rule.prompt,
        kind="change" if YOUR_LINE in text else "fact" if number in estimates.facts else rule.kind,
        cause=excerpt((rule.cause or _cause_behind(state, number)).partition("\n")[0], 200),
        fate="kept" if number in kept else "harmful" if harmful else "idle",
        rollouts=rollouts,
        effect=gain(0),
        interval=interval,
    )


def _wording(state: SearchState, number: int, kept: RuleSet) -> str:
    """A rule of the winner is named as it stands there, and so is each line of the user's."""
    rule = state.book.rules[number]
    if number not in kept or rule.line is None or rule.frame is not None:
        return state.iterations[-1].reworded.get(number) or state.book.describe(number)
    return changed_line(state.book.documents[rule.prompt].parts[rule.line], rule.text)


def _cause_behind(state: SearchState, rule: int) -> str:
    """The cause of a failure on the task that the rule is most surely about."""
    scope = state.estimates.scopes[rule]
    if scope.max() < 0.7:
        return ""
    own = state.by_task.get(state.tasks[int(scope.argmax())].name, ())
    causes = [_cause(state, seen) for seen in own if seen.failed]
    alike = similarities([words_in(text) for text in (state.book.rules[rule].text, *causes)])
    return causes[int(alike[0, 1:].argmax())] if causes else ""


def _cause(state: SearchState, failure: SearchRollout) -> str:
    diagnosis = state.diagnoses.get(failure.run)
    return diagnosis.cause if diagnosis else failure.symptom


def _unmended(state: SearchState, kept: RuleSet) -> list[CauseRecord]:
    """The tasks that failed last, and that no rule of the winner has answered since."""
    failures = open_failures(state, kept)
    causes = list(dict.fromkeys(_cause(state, seen) for seen in failures))
    alike = similarities([words_in(cause) for cause in causes]) >= _SAME_CAUSE
    first = {cause: causes[int(row.argmax())] for cause, row in zip(causes, alike, strict=True)}
    counts = Counter(first[_cause(state, seen)] for seen in failures)
    examples = {_cause(state, seen): seen for seen in reversed(failures)}
    return [
        CauseRecord(cause=cause, failures=times, example=_example(state, examples[cause]))
        for cause, times in counts.most_common(_MOST_CAUSES)
    ]


def _example(state: SearchState, failure: SearchRollout) -> str:
    diagnosis, task = state.diagnoses.get(failure.run), failure.task.name
    if not diagnosis:
        return f"{task}: {excerpt(failure.traced.rollout.feedback, 300)}"
    place = f"{task}, step {diagnosis.step}" if diagnosis.step else task
    return f"{place}: {excerpt(diagnosis.reason, 300)}" if diagnosis.reason else place
