"""What a search tried, decided and learned, as plain text for every output."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from puzzletune.prompts.reading import PROMPT
from puzzletune.report.tables import TextTable
from puzzletune.report.wording import effect_words, percent
from puzzletune.store.search import CandidateRecord, CauseRecord, RuleRecord, SearchRecord
from puzzletune.text.wording import count, shorten

ESTIMATE_NOTE = (
    "Search figures come from the training tasks and flatter the winner. The estimate is the "
    "search's own score from 0 to 1, partial credit included: it is not a pass rate."
)
EFFECT_NOTE = (
    "Each effect is the search's own estimate, on its score from 0 to 1 and on the training "
    "tasks, with a 90% interval. Where that holds both harm and gain, the effect is not known, "
    "and a dropped rule may still be right. No rule was tested alone on held-out tasks."
)
_REDACTED = "(redacted)"
_LONGEST_CHANGE = 140


@dataclass(frozen=True)
class Listed:
    """A candidate, as a report presents it."""

    record: CandidateRecord
    number: int
    """The candidate's place in the order of the search. The baseline's is 0."""
    name: str
    change: str
    """The gist of how it differs from its parent."""
    leads_to_best: bool

    @property
    def dropped(self) -> bool:
        return self.record.accepted is False and not self.leads_to_best

    @property
    def decision(self) -> str:
        fates = {True: "Kept.", False: "Dropped.", None: ""}
        return self.record.decision or fates[self.record.accepted]


def listed_candidates(search: SearchRecord) -> dict[str, Listed]:
    """The candidates by id: the winner, its ancestors, the kept by estimate, then the dropped."""
    by_id = {candidate.id: candidate for candidate in search.candidates}
    lineage: list[str] = []
    ancestor: str | None = search.best
    while ancestor in by_id and ancestor not in lineage:
        lineage.append(ancestor)
        ancestor = by_id[ancestor].parent
    listed = {}
    for number, record in enumerate(search.candidates):
        name = f"candidate {number}" if number else "baseline"
        if record.id == search.best:
            name += " (best)" if search.stop_reason else " (leading)"
        change = _change(by_id.get(record.parent or ""), record)
        listed[record.id] = Listed(record, number, name, change, record.id in lineage)
    others = sorted(
        (each for each in listed.values() if not each.leads_to_best),
        key=lambda each: (each.dropped, -(each.record.estimate or 0)),
    )
    return {each.record.id: each for each in [*(listed[key] for key in lineage), *others]}


def _change(parent: CandidateRecord | None, child: CandidateRecord) -> str:
    """Sums up a candidate's change: it quotes a single line, and counts several.

    Where there are several texts, each quotation follows the name of its own.
    """
    if not parent:
        return ""
    before, after = _lines(parent), _lines(child)
    named = len(parent.prompts | child.prompts) > 1
    added, removed = (
        [(f"{name}: " * named, line) for name, line in lines.elements()]
        for lines in (after - before, before - after)
    )
    if len(added) + len(removed) == 1:
        gist = "+−"[bool(removed)] + f" {_first(added + removed, _LONGEST_CHANGE)}"
    elif added or removed:
        gist = " and ".join(
            f"{verb} {count(len(lines), 'line')} ({_first(lines, _LONGEST_CHANGE // 2, '“{}”')}"
            + (", …)" if lines[1:] else ")")
            for verb, lines in (("adds", added), ("removes", removed))
            if lines
        )
    else:
        gist = "changes only the order or spacing of lines" * (parent.prompts != child.prompts)
    settings = [
        f"{key}: {child.settings.get(key, 'as in the baseline')}"
        for key in parent.settings | child.settings
        if parent.settings.get(key) != child.settings.get(key)
    ]
    return "; ".join(filter(None, [gist, *settings]))


def _first(lines: Sequence[tuple[str, str]], most: int, form: str = "{}") -> str:
    place, line = lines[0]
    return place + form.format(shorten(line, most, mark="…", keep_end=False))


def _lines(candidate: CandidateRecord) -> Counter[tuple[str, str]]:
    return Counter(
        (name, line.strip())
        for name, text in candidate.prompts.items()
        for line in text.splitlines()
        if line.strip()
    )


def search_line(search: SearchRecord) -> str:
    dropped = sum(candidate.accepted is False for candidate in search.candidates)
    parts = [
        count(search.rollouts, "rollout"),
        count(search.reflection_calls, "reflection call"),
        count(len(search.candidates), "candidate") + f" ({dropped} dropped)" * bool(dropped),
    ]
    if search.rejected:
        parts.append(f"{count(len(search.rejected), 'proposal')} rejected without a run")
    return f"Search ({search.strategy}): {', '.join(parts)}. {search.stop_reason or 'Unfinished.'}"


def candidates_table(search: SearchRecord) -> TextTable:
    listed = listed_candidates(search)
    rows = [
        (
            each.name,
            key,
            listed[each.record.parent].name if each.record.parent in listed else "",
            str(each.record.rollouts),
            percent(each.record.pass_rate),
            "n/a" if each.record.estimate is None else f"{each.record.estimate:.2f}",
            each.decision,
        )
        for key, each in listed.items()
    ]
    columns = (
        "Candidate",
        "Id",
        "Parent",
        "Rollouts",
        "Training pass rate",
        "Estimate",
        "Decision",
    )
    return TextTable("Candidates", columns, rows)


def rules_table(rules: Sequence[RuleRecord], *, kept: bool) -> TextTable:
    """The rules of each prompt stand together, the largest effect first."""
    named = any(rule.prompt not in (PROMPT, "") for rule in rules)  # A setting belongs to none.
    rows = [
        (
            f"{rule.prompt}: " * bool(named and rule.prompt) + (rule.text or _REDACTED),
            rule.cause,
            str(rule.rollouts),
            _effect(rule),
        )
        for rule in sorted(rules, key=lambda rule: (rule.prompt, -abs(rule.effect)))
        if (rule.fate == "kept") == kept
    ]
    title = "Rules in the winner" if kept else "Rules that were dropped"
    return TextTable(
        title, ("Rule", "Cause", "Rollouts", "The search's estimate of its effect"), rows
    )


def _effect(rule: RuleRecord) -> str:
    effect, low, high = (f"{round(each, 2) + 0.0:+.2f}" for each in (rule.effect, *rule.interval))
    return f"{effect} ({low} to {high}), {effect_words(rule.interval, rule.rollouts)}"


def unmended_table(causes: Sequence[CauseRecord]) -> TextTable:
    rows = [(each.cause or _REDACTED, str(each.failures), each.example) for each in causes]
    return TextTable("Failures that no rule mended", ("Cause", "Failures", "Example"), rows)
