"""`report.json`: all that a report says, before it is laid out."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

from puzzletune.core.digest import digest
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.text import count
from puzzletune.report.cautions import cautions, mock_banner
from puzzletune.report.comparison import Comparison, Verdict, compare_all
from puzzletune.report.data import ReportData
from puzzletune.report.summary import MOCK, ArmSummary, measure_name, mock_arms, summarize_arms
from puzzletune.report.wording import between, percent
from puzzletune.store.search import SearchRecord

_LOOP_TEXTS = ("loop_goal", "loop_graph")
"""Settings that hold a statement, rubrics and test commands."""


class Report(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    title: str
    kind: Literal["run", "optimize"]
    verdict: Verdict | None
    """With several challengers, that of the one that did best. None for a run of one arm."""
    sentence: str
    mock_banner: str | None
    notes: tuple[str, ...]
    complete: bool
    redacted: bool
    cost_usd: float | None
    cost_by_role: dict[str, float | None]
    comparisons: tuple[Comparison, ...]
    arms: dict[str, ArmSummary]
    """Of an optimization: the arms of its held-out test."""
    search: SearchRecord | None


def assemble(data: ReportData) -> Report:
    measured, search = data.measured, data.search
    settings = {name: arm.settings for name, arm in measured.arms.items()}
    if data.redacted:  # Before the notes are written, which quote settings that differ.
        settings = {name: _without_loop_texts(own) for name, own in settings.items()}
    arms = summarize_arms(settings, measured.rollouts)
    comparisons = compare_all(measured.rollouts, list(arms), mock_arms(arms))
    mocks = mock_arms(arms)
    searched = data.searched.arms.values() if data.searched else ()
    if any(arm.settings.get("mode") == MOCK for arm in searched):
        mocks.append("the search")

    notes = []
    scored = sum(arm.rollouts for arm in arms.values())
    if scored < measured.planned:
        notes.append(
            f"Unfinished: {scored:,} of {count(measured.planned, 'rollout')} are scored. All "
            "figures are provisional, and stopping once they look good makes false wins likelier."
        )
    notes += [*data.notes, *cautions(arms, comparisons)]
    complete = scored >= measured.planned
    if data.searched:
        searching = not (search.stop_reason if search else data.result)
        complete = complete and not searching and bool(data.result or scored)
        notes += ["The search is unfinished."] * searching
    verdict, sentence = _headline(data, arms, comparisons, mock=bool(mocks))
    if data.redacted:
        search = search and _without_texts(search)
        for name, arm in arms.items():
            arms[name] = arm.model_copy(update={"settings": arm.settings | {"prompts": {}}})
    return Report(
        title=data.title,
        kind="optimize" if data.searched else "run",
        verdict=verdict,
        sentence=sentence,
        mock_banner=mock_banner(mocks),
        notes=tuple(notes),
        complete=complete,
        redacted=data.redacted,
        cost_usd=data.cost_usd,
        cost_by_role=data.cost_by_role,
        comparisons=tuple(comparisons),
        arms=arms,
        search=search,
    )


def leading(comparisons: Sequence[Comparison]) -> Comparison:
    return max(comparisons, key=lambda c: (c.verdict == "improved", not c.mock, c.difference or 0))


def _headline(
    data: ReportData, arms: Mapping[str, ArmSummary], comparisons: list[Comparison], mock: bool
) -> tuple[Verdict | None, str]:
    if comparisons:
        return leading(comparisons).verdict, leading(comparisons).sentence
    if mock:
        return "no_evidence" if data.searched else None, "Mock run: there is no result."
    if not data.searched:
        return None, _single_arm(arms)
    search, result = data.search, data.result
    if result and (not search or search.stop_reason):
        return result.verdict, result.sentence
    if search and search.stop_reason and search.best == search.candidates[0].id:
        return "no_evidence", "No evidence: the search found no prompt better than the baseline."
    return "no_evidence", "No evidence: no new prompt has been tested on held-out tasks."


def _single_arm(arms: Mapping[str, ArmSummary]) -> str:
    for name, arm in arms.items():
        if arm.rollouts:
            measure = measure_name(arms).lower()
            return (
                f"{name} has a {measure} of {percent(arm.mean_score)} on "
                f"{count(arm.tasks_scored, 'task')} (95% interval {between(arm.score_interval)})."
            )
    return "No rollout has been scored."


def _without_loop_texts(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | {key: digest(str(settings[key])) for key in _LOOP_TEXTS if key in settings}


def _without_texts(search: SearchRecord) -> SearchRecord:
    """A proposed prompt may quote a task or its key, and so may the reason for rejecting it."""
    blank = {"prompts": {}, "reflection": ""}
    candidates = tuple(candidate.model_copy(update=blank) for candidate in search.candidates)
    rejected = tuple(each.model_copy(update=blank | {"reason": ""}) for each in search.rejected)
    return search.model_copy(update={"candidates": candidates, "rejected": rejected})
