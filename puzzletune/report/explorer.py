"""The page's long texts, which are statements and traces, kept to a size that opens quickly."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from puzzletune.agents.loop.record import DETAILS_KEY, Turn
from puzzletune.core.records import Step
from puzzletune.files.disk import read_record
from puzzletune.report.data import ReportData
from puzzletune.report.figures import grouped
from puzzletune.report.loops import loop_of
from puzzletune.report.phase import Phase
from puzzletune.report.tags import tag_details
from puzzletune.store.batch import STATEMENT
from puzzletune.store.rollout import GRADE, TRAJECTORY, Rollout, read_steps
from puzzletune.text.console import printable
from puzzletune.text.wording import dollars, shorten

MOST_TRACES = 1_000
_PAGE_CHARACTERS = 12_000_000
_GRID_CHARACTERS = 10_000_000
_TRACE_BYTES_READ = 300 << 20
_LARGEST_TRACE = 50 << 20
_MOST_STEPS = 200
_LONGEST_TEXT = 8_000
_SHORTEST_TEXT = 120
_LONGEST_STATEMENT = 20_000
_MOST_DETAILS = 60


@dataclass
class PageTexts:
    statements: dict[str, str] = field(default_factory=dict)
    """By task."""
    longest: int = _LONGEST_STATEMENT
    """What a statement, key or answer in the grid is cut to."""
    are_cut: bool = False
    traces: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By `PHASE/ARM/TASK/RUN`."""


def read_texts(data: ReportData) -> PageTexts:
    if data.redacted:
        return PageTexts()
    places = {r.task: phase.arms[r.arm] for phase in data.phases for r in phase.rollouts}
    whole = {task: _statement(arm.task_folder(task) / STATEMENT) for task, arm in places.items()}
    rollouts = [rollout for phase in data.phases for rollout in phase.rollouts]
    keys = {rollout.task: rollout.expected or "" for rollout in rollouts}
    texts = [*whole.values(), *keys.values(), *(rollout.answer or "" for rollout in rollouts)]
    most = _longest_that_fits(texts, max(map(len, texts), default=0), _GRID_CHARACTERS)
    statements = {task: shown(text, most) for task, text in whole.items()}
    are_cut = any(len(text) > min(most, _LONGEST_STATEMENT) for text in texts)
    return PageTexts(statements, most, are_cut, _traces(data))


def _traces(data: ReportData) -> dict[str, dict[str, Any]]:
    """Reads one rollout at a time, the most telling first, until the page is full."""
    traces = {}
    chosen = [(phase, r) for phase in data.phases for r in _most_telling(phase)][:MOST_TRACES]
    characters, to_read = _PAGE_CHARACTERS, _TRACE_BYTES_READ
    for done, (phase, rollout) in enumerate(chosen):
        if min(characters, to_read) <= 0:
            break
        folder = phase.arms[rollout.arm].task_folder(rollout.task) / f"run-{rollout.run}"
        if not (folder / GRADE).exists():  # A running job is trying an unscored rollout again.
            continue
        size = (folder / TRAJECTORY).stat().st_size if (folder / TRAJECTORY).exists() else 0
        steps = read_steps(folder) if size <= _LARGEST_TRACE else []
        view = _view(
            read_record(folder / GRADE, Rollout), steps, characters // (len(chosen) - done)
        )
        traces[printable(f"{phase.name}/{rollout.arm}/{rollout.task}/{rollout.run}")] = view
        characters -= len(json.dumps(view, ensure_ascii=False))
        to_read -= size if steps else 0
    return traces


def _most_telling(phase: Phase) -> list[Rollout]:
    """The rollouts in the order to show them: first runs first, by mixed results, then failures."""
    rank = {}
    for task, rollouts in grouped(phase.rollouts, "task").items():
        scores = [rollout.score or 0 for rollout in rollouts]
        rank[task] = min(scores) - max(scores), max(scores)
    return sorted(phase.rollouts, key=lambda r: (r.run, rank[r.task], r.task))


def _statement(path: Path) -> str:
    if path.is_symlink() or not path.is_file():
        return ""
    return shorten(path.read_text(encoding="utf-8", errors="replace"), _LONGEST_STATEMENT)


def _longest_that_fits(texts: Sequence[str], most: int, characters: int) -> int:
    """The length to cut each text to, so that together they take about so many characters."""
    while most > _SHORTEST_TEXT and sum(min(len(text), most) for text in texts) > characters:
        most = most * 3 // 4
    return most


def _view(rollout: Rollout, steps: list[Step], characters: int) -> dict[str, Any]:
    numbered = list(enumerate(steps, 1))
    if len(steps) > _MOST_STEPS:
        numbered = numbered[: _MOST_STEPS // 2] + numbered[-_MOST_STEPS // 2 :]
    extras = rollout.details | rollout.agent_details | {"not kept": rollout.not_kept}
    for key in tag_details(rollout):  # The grid has these.
        del extras[key]
    if loop := loop_of(rollout):
        extras[DETAILS_KEY] = loop.model_dump(exclude={"turns"})
    turns = loop.turns[:_MOST_STEPS] if loop else ()
    details = list(_flattened(extras))
    if len(details) > _MOST_DETAILS:
        details[_MOST_DETAILS:] = [("…", f"{len(details) - _MOST_DETAILS} more in {GRADE}")]
    texts = [text for _, s in numbered for text in (s.thought, s.command or "", s.output)]
    texts += [step.reasoning for _, step in numbered]
    texts += [turn.verdict.evidence for turn in turns if turn.verdict]
    texts += [rollout.feedback, *(value for _, value in details)]
    most = _longest_that_fits(texts, _LONGEST_TEXT, characters)
    return {
        "replied": rollout.ended in ("submitted", "context_limit"),
        "feedback": shown(rollout.feedback, most),
        "milestones": [
            [shown(m.description, most), shown(m.value or "", most), m.reached]
            for m in rollout.milestones
        ],
        "details": [[shown(name, most), shown(value, most)] for name, value in details],
        "turns": [_turn(turn, most) for turn in turns],
        "turnsLeftOut": len(loop.turns) - len(turns) if loop else 0,
        "steps": [
            {
                "number": number,
                "component": shown(step.component or "", most),
                "reasoning": shown(step.reasoning, most),
                "thought": shown(step.thought, most),
                "command": step.command and shown(step.command, most),
                "output": shown(step.output, most),
                "exit": "timed out" if step.timed_out else step.returncode,
            }
            for number, step in numbered
        ],
    }


def _turn(turn: Turn, most: int) -> dict[str, Any]:
    verdict = turn.verdict
    facts = [turn.role, "cached" if turn.cached else dollars(turn.cost_usd)]
    if verdict and verdict.score is not None:
        facts.append(f"score {verdict.score:g}")
    return {
        "iteration": turn.iteration,
        "node": shown(turn.node, most),
        "facts": " · ".join(facts),
        "passed": verdict.passed if verdict else None,
        "evidence": shown(verdict.evidence, most) if verdict else "",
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


def shown(text: str, most: int) -> str:
    return printable(shorten(text, most).replace("\r\n", "\n").replace("\r", "\n")).rstrip()
