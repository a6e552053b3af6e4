"""A report's tables as plain text, for the terminal, Markdown and the page alike."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from puzzletune.report.figures import MARKS, Figures, Spread
from puzzletune.report.findings import Report
from puzzletune.report.loops import LoopFigures
from puzzletune.report.summary import MOCK, ArmSummary, has_fractions, labels, model_name, rate_name
from puzzletune.report.wording import between, change, percent, points_between
from puzzletune.stats.comparison import Comparison
from puzzletune.stats.wording import p_text, points
from puzzletune.text.wording import dollars, duration

Arms = Mapping[str, ArmSummary]


@dataclass(frozen=True)
class TextTable:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]


def arms_table(summaries: Arms) -> TextTable:
    rows = [(name, *cells) for name, cells in _measures(summaries)] if summaries else []
    return TextTable("Arms", ("Measure", *labels(summaries).values()), rows)


def _measures(summaries: Arms) -> Iterator[tuple[str, list[str]]]:
    arms = summaries.values()
    yield "Model", [model_name(a.settings) for a in arms]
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
    yield (
        "Mean billed cost" if any(a.loop for a in arms) else "Mean cost",
        [dollars(a.mean_cost_usd) for a in arms],
    )
    yield "Cost per solve", [dollars(a.cost_per_solve_usd) if a.passed else "n/a" for a in arms]
    yield "Mean time", [duration(a.mean_seconds) for a in arms]
    yield "Mean steps", [_number(a.mean_steps, 1) for a in arms]
    yield "Mean tokens in", [_number(a.mean_input_tokens) for a in arms]
    yield "Mean tokens out", [_number(a.mean_output_tokens) for a in arms]
    if any(a.unscored for a in arms):
        yield "Unscored", [str(a.unscored) for a in arms]


def loops_table(arms: Arms) -> TextTable:
    loops = {labels(arms)[name]: arm.loop for name, arm in arms.items() if arm.loop}
    measures: dict[str, Callable[[LoopFigures], str]] = {
        "Verified by the loop": lambda loop: _share(loop.verified, loop.rollouts),
        "False approvals, of verified": lambda loop: _share(loop.false_approvals, loop.verified),
        "Mean iterations": lambda loop: _number(loop.mean_iterations, 1),
        "Iterations to verified": lambda loop: _number(loop.mean_iterations_to_verified, 1),
        "Mean cost in the loop": lambda loop: dollars(loop.mean_cost_usd),
        "Wasted executor cost": lambda loop: dollars(loop.mean_wasted_usd),
        "Wasted fraction": lambda loop: percent(loop.mean_wasted_fraction),
    }
    rows = [(name, *map(write, loops.values())) for name, write in measures.items() if loops]
    return TextTable("Loops", ("Measure", *loops), rows)


def models_line(models: Mapping[str, str]) -> str:
    """The line that names the models. Arms are named only if their models differ."""
    if len(set(models.values())) > 1:
        return "Models: " + ", ".join(f"{model} for {name}" for name, model in models.items())
    return "".join(f"Model: {model}" for model in set(models.values()))


def failure_classes(arms: Arms) -> list[str]:
    """The classes of failure in any arm, the commonest first."""
    totals = sum((Counter(arm.failures) for arm in arms.values()), Counter[str]())
    return sorted(totals, key=lambda name: (-totals[name], name))


def failures_table(arms: Arms) -> TextTable:
    rows = [
        (name.replace("_", " "), *(str(arm.failures.get(name, 0)) for arm in arms.values()))
        for name in failure_classes(arms)
    ]
    return TextTable("Failures", ("Class", *labels(arms).values()), rows)


def tasks_table(arms: Arms) -> TextTable:
    """Each task's results and each real challenger's differences, the largest gain first."""
    fractions = has_fractions(arms)
    real = [name for name, arm in arms.items() if arm.mode != MOCK]
    challengers = real[1:] if real[:1] == list(arms)[:1] else []
    gains = {name: _task_gains(arms[real[0]], arms[name]) for name in challengers}
    tasks = sorted({task for arm in arms.values() for task in arm.tasks})
    tasks.sort(key=lambda task: -sum(column.get(task, -2) for column in gains.values()))
    rows = [
        (
            task,
            *(task_cell(arm.tasks.get(task), fractions) for arm in arms.values()),
            *(points(column.get(task)) for column in gains.values()),
        )
        for task in tasks
    ]
    differences = ["Points" + f": {name}" * (len(arms) > 2) for name in gains]
    return TextTable("Tasks", ("Task", *labels(arms).values(), *differences), rows)


def _task_gains(baseline: ArmSummary, challenger: ArmSummary) -> dict[str, float]:
    old, new = (
        {task: f.mean_score for task, f in arm.tasks.items() if f.mean_score is not None}
        for arm in (baseline, challenger)
    )
    return {task: round(new[task] - old[task], 10) for task in old.keys() & new.keys()}


def task_cell(figures: Figures | None, fractions: bool) -> str:
    if not figures:
        return ""
    text = f"{figures.passed}/{figures.rollouts}"
    if fractions:
        text = (
            f"{_score(figures)} ({text})" if figures.rollouts > 1 else percent(figures.mean_score)
        )
    if "overall" in figures.quality:
        text += f", judge {_mark(figures.quality['overall'])}"
    return text + f", {figures.unscored} unscored" * bool(figures.unscored)


def change_tables(result: Comparison) -> list[TextTable]:
    """The most improved and most regressed tasks; none for a mock, whose scores are no result."""
    lists = {"Most improved": result.most_improved, "Most regressed": result.most_regressed}
    return [
        TextTable(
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
    """The verdict on cost. It adds the score's interval, since a cheaper arm may be worse."""
    cost, narrow = result.cost, result.on_these_tasks
    if not (cost and narrow and cost.interval and cost.change is not None):
        return None
    if not cost.change:
        return f"Same cost: a rollout of either arm cost {dollars(cost.baseline_usd)} on average."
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


def cost_line(report: Report) -> str:
    roles = ", ".join(f"{role} {dollars(cost)}" for role, cost in report.cost_by_role.items())
    total = f"Total cost: {dollars(report.cost_usd)}"
    return f"{total} ({roles})" if len(report.cost_by_role) > 1 else total


def _share(part: int | None, whole: int) -> str:
    return f"{percent(part / whole)} ({part}/{whole})" if part is not None and whole else "n/a"


def _score(figures: Figures) -> str:
    if figures.mean_score is None:
        return "n/a"
    return f"{percent(figures.mean_score)} ± {points(figures.score_deviation, sign='')}"


def _mark(spread: Spread | None) -> str:
    return f"{spread.mean:.1f} ± {spread.deviation:.1f} (n={spread.rollouts})" if spread else "n/a"


def _number(value: float | None, decimals: int = 0) -> str:
    return "n/a" if value is None else f"{value:,.{decimals}f}"
