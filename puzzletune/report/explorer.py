"""The data behind the page's grid and rollout view, kept to a size that opens quickly."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from puzzletune.core.console import printable
from puzzletune.core.files import read_record
from puzzletune.core.records import Step
from puzzletune.core.text import dollars, duration, shorten
from puzzletune.report.data import Phase, ReportData
from puzzletune.report.figures import figures_of, grouped, outcome
from puzzletune.report.tables import task_cell
from puzzletune.store.batch import STATEMENT
from puzzletune.store.rollout import GRADE, TRAJECTORY, Rollout, read_steps

MOST_TRACES = 1_000
_PAGE_CHARACTERS = 12_000_000
_TRACE_BYTES_READ = 300 << 20
_LARGEST_TRACE = 50 << 20
_MOST_STEPS = 200
_LONGEST_TEXT = 8_000
_SHORTEST_TEXT = 120
_LONGEST_STATEMENT = 20_000
_MOST_DETAILS = 60


def grid_data(phase: Phase, labels: Mapping[str, str]) -> dict[str, Any]:
    """`labels` names the arms to show, the baseline first."""
    fractions = any(r.score not in (None, 0, 1) for r in phase.rollouts)
    tasks = []
    for task, rollouts in sorted(grouped(phase.rollouts, "task").items()):
        by_arm = grouped(rollouts, "arm")
        cells = []
        for arm in labels:
            figures = figures_of(by_arm[arm]) if by_arm[arm] else None
            cells.append(
                {
                    "score": figures and figures.mean_score,
                    "text": task_cell(figures, fractions),
                    "runs": [_run(phase, rollout) for rollout in by_arm[arm]],
                }
            )
        tasks.append({"name": printable(task), "cells": cells})
    return {"name": phase.name, "arms": list(map(printable, labels.values())), "tasks": tasks}


def _run(phase: Phase, rollout: Rollout) -> dict[str, Any]:
    return {
        "id": _id(phase, rollout),
        "run": rollout.run,
        "outcome": printable(outcome(rollout)).replace("_", " "),
        "score": rollout.score,
        "facts": f"{dollars(rollout.cost_usd) if rollout.cost_usd is not None else 'cost unknown'}"
        f" · {duration(rollout.seconds)} · steps: {rollout.steps}"
        f" · tokens: {rollout.input_tokens:,} in, {rollout.output_tokens:,} out"
        + f" · ended: {rollout.ended}"
        * bool(rollout.ended),
        "answer": rollout.answer and printable(rollout.answer),
        "expected": rollout.expected and printable(rollout.expected),
        "feedback": printable(rollout.feedback),
    }


def _id(phase: Phase, rollout: Rollout) -> str:
    return printable(f"{phase.name}/{rollout.arm}/{rollout.task}/{rollout.run}")


@dataclass
class Traces:
    statements: dict[str, str] = field(default_factory=dict)
    rollouts: dict[str, dict[str, Any]] = field(default_factory=dict)


def read_traces(data: ReportData) -> Traces:
    """Reads one rollout at a time, the most telling first, until the page is full."""
    traces = Traces()
    if data.redacted:
        return traces
    chosen = [(phase, r) for phase in data.phases for r in _most_telling(phase)][:MOST_TRACES]
    characters, to_read = _PAGE_CHARACTERS, _TRACE_BYTES_READ
    for done, (phase, rollout) in enumerate(chosen):
        if min(characters, to_read) <= 0:
            break
        task_folder = phase.arms[rollout.arm].task_folder(rollout.task)
        folder = task_folder / f"run-{rollout.run}"
        if not (folder / GRADE).exists():  # A running job is trying an unscored rollout again.
            continue
        if (task := printable(rollout.task)) not in traces.statements:
            traces.statements[task] = _statement(task_folder / STATEMENT)
            characters -= len(traces.statements[task])
        size = (folder / TRAJECTORY).stat().st_size if (folder / TRAJECTORY).exists() else 0
        steps = read_steps(folder) if size <= _LARGEST_TRACE else []
        view = _view(
            read_record(folder / GRADE, Rollout), steps, characters // (len(chosen) - done)
        )
        traces.rollouts[_id(phase, rollout)] = view
        characters -= len(json.dumps(view, ensure_ascii=False))
        to_read -= size if steps else 0
    return traces


def _most_telling(phase: Phase) -> list[Rollout]:
    """Every task's first run before any second run, and tasks with mixed results first."""
    spread = {}
    for task, rollouts in grouped(phase.rollouts, "task").items():
        scores = [rollout.score or 0 for rollout in rollouts]
        spread[task] = max(scores) - min(scores)
    return sorted(phase.rollouts, key=lambda r: (r.run, -spread[r.task], r.task))


def _statement(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    return _shown(path.read_text(encoding="utf-8", errors="replace"), _LONGEST_STATEMENT)


def _view(rollout: Rollout, steps: list[Step], characters: int) -> dict[str, Any]:
    numbered = list(enumerate(steps, 1))
    if len(steps) > _MOST_STEPS:
        numbered = numbered[: _MOST_STEPS // 2] + numbered[-_MOST_STEPS // 2 :]
    extras = rollout.details | rollout.agent_details | {"not kept": rollout.not_kept}
    details = list(_flattened(extras))
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [("…", f"{len(details) - _MOST_DETAILS} more in {GRADE}")]
    texts = [text for _, s in numbered for text in (s.thought, s.command or "", s.output)]
    texts += [rollout.feedback, *(value for _, value in details)]
    most = _LONGEST_TEXT
    while most > _SHORTEST_TEXT and sum(min(len(text), most) for text in texts) > characters:
        most //= 2
    return {
        "feedback": _shown(rollout.feedback, most),
        "milestones": [
            [_shown(m.description, most), _shown(m.value or "", most), m.reached]
            for m in rollout.milestones
        ],
        "details": [[_shown(name, most), _shown(value, most)] for name, value in details],
        "steps": [
            {
                "number": number,
                "thought": _shown(step.thought, most),
                "command": step.command and _shown(step.command, most),
                "output": _shown(step.output, most),
                "exit": "timed out" if step.timed_out else step.returncode,
            }
            for number, step in numbered
        ],
    }


def _flattened(details: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in details.items():
        name = prefix + key.replace("_", " ")
        if isinstance(value, dict):
            yield from _flattened(value, f"{name}: ")
        elif isinstance(value, list):
            if value:
                yield name, "\n".join(map(_plain, value))
        elif value is not None:
            yield name, _plain(value)


def _plain(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _shown(text: str, most: int) -> str:
    return printable(shorten(text, most).replace("\r\n", "\n").replace("\r", "\n")).rstrip()
