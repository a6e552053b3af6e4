"""The data behind the page's grids of rollouts."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from puzzletune.report.data import ReportData
from puzzletune.report.explorer import PageTexts, shown
from puzzletune.report.figures import figures_of, outcome
from puzzletune.report.findings import Report
from puzzletune.report.phase import Phase
from puzzletune.report.search_tables import listed_candidates
from puzzletune.report.summary import MOCK, labels
from puzzletune.report.tables import task_cell
from puzzletune.report.tags import Tagged
from puzzletune.store.rollout import Rollout
from puzzletune.text.console import printable
from puzzletune.text.wording import dollars, duration

_RUNS_AT_A_GLANCE = 5


@dataclass(frozen=True)
class GridArm:
    name: str
    """The arm's name in the batch, and in the page's address."""
    label: str
    parent: str | None = None
    """The arm that it is measured against, and shown beside."""
    compared: bool = False
    """Whether it gets a column of differences from its parent."""
    change: str = ""
    decision: str = ""
    dropped: bool = False


def grids(report: Report, data: ReportData, texts: PageTexts) -> list[dict[str, Any]]:
    against = {result.challenger: result for result in report.comparisons}
    arms = [
        GridArm(name, label, against[name].baseline, not against[name].mock)
        if name in against
        else GridArm(name, label)
        for name, label in labels(report.arms).items()
    ]
    phases = [(data.measured, arms)]
    if data.searched:
        phases.append((data.searched, _candidates(report, data.searched)))
    return [
        {
            "name": phase.name,
            "arms": [_printable(asdict(arm)) for arm in arms],
            "tasks": _tasks(report, data.tags[phase.name], phase, arms, texts),
        }
        for phase, arms in phases
        if phase.rollouts
    ]


def _candidates(report: Report, phase: Phase) -> list[GridArm]:
    """A search's arms, with any candidate that a running search's record does not yet list."""
    listed = listed_candidates(report.search) if report.search else {}
    mock = f" ({MOCK})" * any(arm.settings.get("mode") == MOCK for arm in phase.arms.values())
    return [
        *(
            GridArm(key, c.name + mock, c.record.parent, False, c.change, c.decision, c.dropped)
            for key, c in listed.items()
        ),
        *(GridArm(name, name + mock) for name in phase.arms if name not in listed),
    ]


def _tasks(
    report: Report, tags: Sequence[Tagged], phase: Phase, arms: Sequence[GridArm], texts: PageTexts
) -> list[dict[str, Any]]:
    """The grid's rows. Each has a cell for each arm, which is None if the arm has no rollout."""
    fractions = any(r.score not in (None, 0, 1) for r in phase.rollouts)
    doubtful = {doubt.task for doubt in report.doubtful_keys}
    by_task: defaultdict[str, dict[str, list[tuple[Rollout, Tagged]]]] = defaultdict(dict)
    for rollout, tag in zip(phase.rollouts, tags, strict=True):
        by_task[rollout.task].setdefault(rollout.arm, []).append((rollout, tag))

    def cell(runs: Sequence[tuple[Rollout, Tagged]]) -> dict[str, Any]:
        figures = figures_of([rollout for rollout, _ in runs])
        says_more = fractions or figures.quality or len(runs) > _RUNS_AT_A_GLANCE
        return {
            "score": figures.mean_score,
            "text": task_cell(figures, fractions) if says_more else "",
            "runs": [_run(rollout, tag, texts.longest, report.redacted) for rollout, tag in runs],
        }

    tasks = []
    for task, by_arm in sorted(by_task.items()):
        runs = [run for own in by_arm.values() for run in own]
        key = next((rollout.expected for rollout, _ in runs if rollout.expected), "")
        facts = {
            "text": texts.statements.get(task),
            "key": shown(key, texts.longest),
            "slices": _printable(dict(runs[0][1].slices_to_show(report.redacted))),
            "doubtful": task in doubtful,
        }
        cells = [cell(by_arm[arm.name]) if arm.name in by_arm else None for arm in arms]
        tasks.append({"name": printable(task), "cells": cells, **_present(facts)})
    return tasks


def _run(rollout: Rollout, tag: Tagged, longest: int, redacted: bool) -> dict[str, Any]:
    facts = [
        "cost unknown" if rollout.cost_usd is None else dollars(rollout.cost_usd),
        duration(rollout.seconds),
        *[f"{rollout.steps:,} steps"] * (rollout.steps > 1),
        f"{rollout.input_tokens:,} tokens in, {rollout.output_tokens:,} out",
        *[f"ended: {rollout.ended}".replace("_", " ")] * (rollout.ended not in (None, "submitted")),
    ]
    texts = {
        "answer": shown(rollout.answer or "", longest),
        "feedback": printable(rollout.feedback),
        "label": printable(tag.label or "") * (not redacted),
        "wrong": list(map(printable, tag.wrong_fields)),
    }
    return {
        "run": rollout.run,
        "outcome": printable(outcome(rollout)).replace("_", " "),
        "score": rollout.score,
        "facts": " · ".join(facts),
        **_present(texts),
    }


def _present(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value}


def _printable(values: Mapping[Any, Any]) -> dict[str, Any]:
    return {key: printable(v) if isinstance(v, str) else v for key, v in values.items()}
