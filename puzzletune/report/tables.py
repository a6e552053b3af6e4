"""A report's tables as plain text, for the terminal, Markdown and the page alike."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from puzzletune.core.text import count, dollars, duration
from puzzletune.report.comparison import Comparison
from puzzletune.report.figures import MARKS, Figures, Spread
from puzzletune.report.findings import Report
from puzzletune.report.summary import ArmSummary, has_fractions, labels, rate_name
from puzzletune.report.wording import between, change, p_text, percent, points, points_between
from puzzletune.store.search import SearchRecord

Arms = Mapping[str, ArmSummary]
ESTIMATE_NOTE = (
    "Search figures come from the training tasks and flatter the winner. The estimate is the "
    "search's own score from 0 to 1, partial credit included: it is not a pass rate."
)


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def arms_table(summaries: Arms) -> Table:
    rows = [(name, *cells) for name, cells in _measures(summaries)] if summaries else []
    return Table("Arms", ("Measure", *labels(summaries).values()), rows)


def _measures(summaries: Arms) -> Iterator[tuple[str, list[str]]]:
    arms = summaries.values()
    yield rate_name(summaries), [f"{percent(a.pass_rate)} ({a.passed}/{a.rollouts})" for a in arms]
    yield "95% interval", [between(a.pass_interval) for a in arms]
    yield "Score, mean ± SD", [_score(a) for a in arms]
    if has_fractions(summaries):
        yield "Score, 95% interval", [between(a.score_interval) for a in arms]
    for mark in MARKS:
        if any(mark in a.quality for a in arms):
            yield f"Judge: {mark.replace('_', ' ')}", [_mark(a.quality.get(mark)) for a in arms]
    for k in sorted({k for a in arms for k in a.pass_at_k} - {1}):
        yield f"pass@{k}", [percent(a.pass_at_k.get(k)) for a in arms]
        yield f"pass^{k}", [percent(a.pass_all_k.get(k)) for a in arms]
    yield "Solved at least once", [f"{a.solved_at_least_once}/{a.tasks_scored}" for a in arms]
    if any(a.kept_journal is not None for a in arms):
        yield "Kept its journal", [percent(a.kept_journal) for a in arms]
    yield "Mean cost", [dollars(a.mean_cost_usd) for a in arms]
    yield "Cost per solve", [dollars(a.cost_per_solve_usd) if a.passed else "n/a" for a in arms]
    yield "Mean time", [duration(a.mean_seconds) for a in arms]
    yield "Mean steps", [_number(a.mean_steps, 1) for a in arms]
    yield "Mean tokens in", [_number(a.mean_input_tokens) for a in arms]
    yield "Mean tokens out", [_number(a.mean_output_tokens) for a in arms]
    yield "Unscored", [str(a.unscored) for a in arms]


def failures_table(arms: Arms) -> Table:
    classes = {failure for arm in arms.values() for failure in arm.failures}
    counts = {
        name: [arm.failures.get(name, 0) for arm in arms.values()] for name in sorted(classes)
    }
    commonest = sorted(counts, key=lambda name: -sum(counts[name]))
    rows = [(name.replace("_", " "), *map(str, counts[name])) for name in commonest]
    return Table("Failures", ("Class", *labels(arms).values()), rows)


def tasks_table(arms: Arms) -> Table:
    """With two arms, the largest gain comes first."""
    fractions = has_fractions(arms)
    gains = task_gains(arms) if len(arms) == 2 else {}
    tasks = sorted({task for arm in arms.values() for task in arm.tasks})
    rows = [
        (
            task,
            *(task_cell(arm.tasks.get(task), fractions) for arm in arms.values()),
            *([points(gains.get(task))] if gains else []),
        )
        for task in sorted(tasks, key=lambda task: -gains.get(task, -2))
    ]
    return Table("Tasks", ("Task", *labels(arms).values(), *["Points"] * bool(gains)), rows)


def task_gains(arms: Arms) -> dict[str, float]:
    """Of the second of two arms over the first."""
    old, new = (
        {task: f.mean_score for task, f in arm.tasks.items() if f.mean_score is not None}
        for arm in arms.values()
    )
    return {task: round(new[task] - old[task], 10) for task in old.keys() & new.keys()}


def task_cell(figures: Figures | None, fractions: bool) -> str:
    if not figures:
        return ""
    text = f"{figures.passed}/{figures.rollouts}"
    if fractions:
        text = f"{_score(figures)} ({text})"
    if "overall" in figures.quality:
        text += f", judge {_mark(figures.quality['overall'])}"
    return text + f", {figures.unscored} unscored" * bool(figures.unscored)


def change_tables(result: Comparison) -> list[Table]:
    """Empty for a mock, whose tasks have neither improved nor regressed."""
    lists = {"Most improved": result.most_improved, "Most regressed": result.most_regressed}
    return [
        Table(
            title + f": {result.challenger}" * (result.comparisons > 1),
            ("Task", result.baseline, result.challenger, "Points"),
            [
                (c.task, percent(c.baseline), percent(c.challenger), points(c.difference))
                for c in changes
            ],
        )
        for title, changes in lists.items()
        if changes and not result.mock
    ]


def candidates_table(search: SearchRecord) -> Table:
    rows = [
        (
            f"{c.id} {candidate_role(search, c.id)}".strip(),
            c.parent or "",
            str(c.rollouts),
            percent(c.pass_rate),
            _number(c.estimate, 2),
        )
        for c in search.candidates
    ]
    columns = ("Candidate", "Parent", "Rollouts", "Training pass rate", "Estimate")
    return Table("Candidates", columns, rows)


def candidate_role(search: SearchRecord, candidate: str) -> str:
    roles = {"baseline": search.candidates[0].id, "best": search.best}
    return ", ".join(role for role, holder in roles.items() if holder == candidate)


def difference_line(result: Comparison) -> str | None:
    if result.difference is None or result.mock:
        return None
    scopes = [f"{points_between(result.interval)} on tasks like these"]
    if narrow := result.on_these_tasks:
        scopes.insert(0, f"{points_between(narrow.interval)} on these tasks")
    return (
        f"Paired difference: {points(result.difference)} points (95% interval {', '.join(scopes)})"
    )


def cost_sentence(result: Comparison) -> str | None:
    """It gives the score's interval too, since no evidence of a loss does not mean as good."""
    cost, narrow = result.cost, result.on_these_tasks
    if not (cost and narrow and cost.interval and cost.change is not None):
        return None
    facts = (
        f"a rollout of {result.challenger} cost {dollars(cost.challenger_usd)} against "
        f"{dollars(cost.baseline_usd)} for {result.baseline} ({change(cost.change)}, 95% interval "
        f"{' to '.join(map(change, cost.interval))}, {p_text(cost.p_value)})"
    )
    if cost.verdict == "no_evidence":
        return f"No evidence on cost: {facts}."
    return (
        f"{'Cheaper' if cost.verdict == 'improved' else 'Costlier'} on these tasks: {facts}, "
        f"for a change in score of {points_between(narrow.interval)} points."
    )


def search_line(search: SearchRecord) -> str:
    return (
        f"Search ({search.strategy}): {count(search.rollouts, 'rollout')}, "
        f"{count(search.reflection_calls, 'reflection call')}, "
        f"{count(len(search.candidates), 'candidate')}, {len(search.rejected)} rejected. "
        f"{search.stop_reason or 'Unfinished.'}"
    )


def cost_line(report: Report) -> str:
    roles = ", ".join(f"{role} {dollars(cost)}" for role, cost in report.cost_by_role.items())
    return f"Total cost: {dollars(report.cost_usd)}" + f" ({roles})" * (
        len(report.cost_by_role) > 1
    )


def _score(figures: Figures) -> str:
    if figures.mean_score is None:
        return "n/a"
    return f"{percent(figures.mean_score)} ± {points(figures.score_deviation, sign='')}"


def _mark(spread: Spread | None) -> str:
    return f"{spread.mean:.1f} ± {spread.deviation:.1f} (n={spread.rollouts})" if spread else "n/a"


def _number(value: float | None, decimals: int = 0) -> str:
    return "n/a" if value is None else f"{value:,.{decimals}f}"
