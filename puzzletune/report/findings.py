"""`report.json`: all that a report says, before it is laid out."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.report.cautions import cautions, mock_banner, set_aside_notes
from puzzletune.report.data import ReportData
from puzzletune.report.doubtful_keys import DoubtfulKey, doubtful_keys
from puzzletune.report.fresh_tasks import FreshAndUsed, fresh_and_used
from puzzletune.report.notebook import notebook_html
from puzzletune.report.slices import (
    Confusion,
    Slice,
    WorstSlice,
    confusion_of,
    slices_of,
    worst_slices,
)
from puzzletune.report.summary import (
    MOCK,
    ArmSummary,
    first_notes,
    measure_name,
    mock_arms,
    model_name,
    summarize_arms,
)
from puzzletune.report.unread import UNREAD_LEAD
from puzzletune.report.winner_notes import winner_notes
from puzzletune.report.wording import BASELINE_STAYS, SEARCH_UNFINISHED, between, percent
from puzzletune.stats.comparison import Comparison, compare_all
from puzzletune.stats.these_tasks import Verdict
from puzzletune.store.batch import reads_cells
from puzzletune.store.search import SearchRecord
from puzzletune.text.digest import digest
from puzzletune.text.secrets import with_secrets_hidden
from puzzletune.text.wording import count, shorten

_SEARCH = "the search"
_QUOTATION = re.compile(r'(?s)".*"')
_LOOP_TEXTS = ("loop_goal", "loop_graph")
"""Settings that hold a statement, rubrics and test commands."""


class Report(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    title: str
    kind: Literal["run", "optimize"]
    verdict: Verdict | None
    """With several challengers, that of the `leading` one. None for a run of one arm."""
    sentence: str
    models: dict[str, str] = {}
    """By arm. Before an optimization's test, that of the search's first candidate."""
    mock_banner: str | None
    notes: tuple[str, ...]
    complete: bool
    stopped: str | None = None
    """Why a job that is not complete has stopped, and how to go on."""
    held_out: bool | None = None
    """Whether an optimization keeps tasks for a test. None for a run."""
    kept_baseline: bool = False
    """Whether an optimization hands over its baseline, because its winner failed the test."""
    set_aside: dict[str, str] = {}
    """Tasks on which every rollout was refused, with the reasons. They are in no figure."""
    redacted: bool
    cost_usd: float | None
    cost_by_role: dict[str, float | None]
    comparisons: tuple[Comparison, ...]
    fresh_and_used: FreshAndUsed | None = None
    """If `--from` took in new test tasks: the comparison on those, and on the earlier ones."""
    arms: dict[str, ArmSummary]
    """A run's arms, or those of an optimization's held-out test."""
    slices: tuple[Slice, ...] = ()
    worst_slices: dict[str, WorstSlice] = {}
    confusion: dict[str, list[Confusion]] = {}
    """By arm, as `worst_slices` is."""
    doubtful_keys: tuple[DoubtfulKey, ...] = ()
    search: SearchRecord | None

    @property
    def critics_only(self) -> bool:
        return any(arm.critics_only for arm in self.arms.values())

    @property
    def lead(self) -> str:
        """What goes before the sentence in a headline, if anything."""
        return f"{UNREAD_LEAD} " * any(arm.unread for arm in self.arms.values())

    @property
    def headline_is_a_comparison(self) -> bool:
        """Whether a comparison gives the headline. If not, any are of an earlier leader's test."""
        return any(self.sentence == each.sentence for each in self.comparisons)

    def _repr_html_(self) -> str:
        said = " ".join(filter(None, [self.mock_banner, self.lead.strip(), self.sentence]))
        scores = {name: arm.mean_score for name, arm in self.arms.items()}
        texts = [arm.settings.get("prompts", {}) for arm in self.arms.values()]
        return notebook_html(said, scores, self.cost_usd, *texts if len(texts) == 2 else ())


def assemble(data: ReportData) -> Report:
    measured, search = data.measured, data.search
    settings = {name: arm.settings for name, arm in measured.arms.items()}
    if data.redacted:  # Before the notes are written, which quote settings that differ.
        settings = {
            name: with_secrets_hidden(_without_loop_texts(own)) for name, own in settings.items()
        }
    arms = summarize_arms(settings, measured.rollouts)
    comparisons = compare_all(measured.for_statistics, list(arms), mock_arms(arms), data.tests)
    if data.two_folders:
        comparisons = [each.model_copy(update={"ran_apart": True}) for each in comparisons]
    mocks = mock_arms(arms)
    searched = data.searched.arms.values() if data.searched else ()
    first_candidate = {arm.name: arm.settings for arm in list(searched)[:1]}
    if any(arm.settings.get("mode") == MOCK for arm in searched):
        mocks.append(_SEARCH)

    notes = []
    scored = measured.scored
    if scored < measured.planned:
        notes.append(
            f"Unfinished: {scored:,} of {count(measured.planned, 'rollout')} are scored. All "
            "figures are provisional, and stopping once they look good makes false wins likelier."
        )
    set_aside = dict.fromkeys(data.set_aside, "") if data.redacted else data.set_aside
    notes += [*data.notes, *set_aside_notes(set_aside), *cautions(arms, comparisons)]
    apart = fresh_and_used(data, list(arms), mock_arms(arms))
    notes += apart.notes if apart else []
    complete = scored >= measured.planned
    if data.searched:
        searching = not (search.stop_reason if search else data.result)
        tested = bool(data.result or scored or not data.held_out) and not data.stale_test
        complete = complete and tested and not searching
        if searching:
            earlier = " The test's figures are from before it was resumed." * bool(scored)
            notes.append(SEARCH_UNFINISHED + earlier)
    kept_baseline = bool(data.result and data.result.kept_baseline and not data.stale_test)
    notes = [*first_notes(arms), *[BASELINE_STAYS] * kept_baseline, *notes]
    if not (kept_baseline or data.stale_test):
        notes += winner_notes(search, comparisons)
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
        models={name: model_name(own) for name, own in (settings or first_candidate).items()},
        mock_banner=mock_banner(mocks),
        notes=tuple(notes),
        complete=complete,
        stopped=None if complete or data.two_folders else _why_stopped(data),
        held_out=data.held_out if data.searched else None,
        kept_baseline=kept_baseline,
        set_aside=set_aside,
        redacted=data.redacted,
        cost_usd=data.cost_usd,
        cost_by_role=data.cost_by_role,
        comparisons=tuple(comparisons),
        fresh_and_used=apart,
        arms=arms,
        search=search,
        **_what_fails(data, arms, mocks),
    )


def _what_fails(
    data: ReportData, arms: Mapping[str, ArmSummary], mocks: Sequence[str]
) -> dict[str, Any]:
    """The fields of a Report that say where the arms fail."""
    tags, names = data.tags[data.measured.name], list(arms)
    slices = slices_of(tags, names, strongest(arms))
    real = {} if _SEARCH in mocks else data.tags
    with_cells = any(reads_cells(x.settings) for phase in data.phases for x in phase.arms.values())
    return {
        "slices": slices,
        "worst_slices": worst_slices(slices, [name for name in names if name not in mocks]),
        "confusion": confusion_of(tags, names),
        "doubtful_keys": doubtful_keys(real, mocks, data.redacted, reads_cells=with_cells),
    }


def strongest(arms: Mapping[str, ArmSummary]) -> str:
    """The real arm with the highest score. Its failures are those that are left to mend."""
    return max(arms, key=lambda n: (arms[n].mode != MOCK, arms[n].mean_score or 0), default="")


def _why_stopped(data: ReportData) -> str:
    stored, planned = len(data.measured.rollouts), data.measured.planned
    if data.stopped and (data.stopped.shareable or not data.redacted):
        why = f"Stopped: {shorten(data.stopped.reason, 600)}"
    elif data.stopped:
        why = "Stopped: the reason is left out of this report."
    elif data.measured.scored < planned <= stored:
        why = f"Stopped: {count(stored - data.measured.scored, 'rollout')} got no score."
    else:
        why = "Not finished: the job may still be running, or it was killed or run only in part."
    return (
        f"{why} To resume it, run the same command or call again, into the same folder. "
        "Nothing that is finished is paid for again."
    )


def leading(comparisons: Sequence[Comparison]) -> Comparison:
    """The one for the headline: a gain, else a loss, and the wider claim before the narrower."""

    def rank(result: Comparison) -> tuple[bool, bool, bool, bool, float]:
        worse = result.direction == "worse"
        return (
            result.verdict != "no_evidence",
            result.direction != "no_evidence",
            not worse,
            not result.mock,
            (result.difference or 0) * (-1 if worse else 1),
        )

    return max(comparisons, key=rank)


def _headline(
    data: ReportData, arms: Mapping[str, ArmSummary], comparisons: list[Comparison], mock: bool
) -> tuple[Verdict | None, str]:
    search, result = data.search, data.result
    if search and (data.stale_test or not search.stop_reason):
        stage = "its winner is untested" if search.stop_reason else "has not ended"
        return "no_evidence", (
            f"Unfinished: the search has taken {count(search.rollouts, 'rollout')} and {stage}, "
            "so there is no result yet."
        )
    if comparisons:
        return leading(comparisons).verdict, leading(comparisons).sentence
    if mock:
        return "no_evidence" if data.searched else None, "Mock run: there is no result."
    if not data.searched:
        return None, _single_arm(arms)
    if result and not search:
        return result.verdict, result.sentence
    if search and search.best == search.candidates[0].id:
        reason = "the search found no prompt better than the baseline"
    elif search and not data.held_out:
        reason = "the best prompt was tried only on the tasks that it was tuned on"
    else:
        reason = "no new prompt has been tested on held-out tasks"
    scope = "" if data.held_out else " The result is not held out."
    return "no_evidence", f"No evidence: {reason}.{scope}"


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
    """Whatever reflection wrote may quote a task or its key, and so may a reason to reject it."""
    own = {"", *search.candidates[0].prompts}  # Reflection names the files that it makes.
    rules = (
        x if x.prompt in own else x.model_copy(update={"prompt": "new file"}) for x in search.rules
    )
    stop_reason = search.stop_reason and _QUOTATION.sub('"(redacted)"', search.stop_reason)
    search = search.model_copy(update={"rules": tuple(rules), "stop_reason": stop_reason})
    texts = {
        "candidates": {"prompts": {}, "reflection": "", "decision": ""},
        "rejected": {"prompts": {}, "reflection": "", "reason": ""},
        "rules": {"text": "", "cause": ""},
        "unmended": {"cause": "", "example": ""},
    }
    return search.model_copy(
        update={
            part: tuple(each.model_copy(update=blank) for each in getattr(search, part))
            for part, blank in texts.items()
        }
    )
