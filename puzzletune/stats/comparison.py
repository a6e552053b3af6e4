"""Whether one arm is better than another: on these tasks, and on tasks like them."""

import math
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from statistics import fmean

from puzzletune.core.records import Stored
from puzzletune.stats.copies import SharedTasks, repeat_themselves
from puzzletune.stats.inference import ALPHA, TIE, fewest_tasks
from puzzletune.stats.one_answer import gives_one_answer
from puzzletune.stats.permutation import Pairs
from puzzletune.stats.power import GAIN_WORTH_FINDING, more_tasks, runs_per_task, what_to_add
from puzzletune.stats.similar_tasks import Runs, gain_of, group_means, similar_tasks_verdict
from puzzletune.stats.these_tasks import (
    CostVerdict,
    ScoreVerdict,
    Verdict,
    cost_verdict,
    equal_runs,
    score_verdict,
)
from puzzletune.stats.wording import p_text, points
from puzzletune.store.rollout import Rollout
from puzzletune.text.wording import count

Scores = Mapping[str, Sequence[float]]
"""An arm's scores on each task, in the order of its runs."""

_Unscored = tuple[Mapping[str, int], Mapping[str, int]]
"""For the baseline and for the challenger, how many runs of each task have no score."""

_LISTED = 5


class TaskChange(Stored):
    task: str
    baseline: float
    challenger: float
    difference: float


class Comparison(Stored):
    baseline: str
    challenger: str
    tasks: int
    """How many tasks both arms have a score on. All figures are over these."""
    baseline_rate: float | None
    challenger_rate: float | None
    """Like `baseline_rate`, a mean of `score`: a pass rate, or a repository's share of tests."""
    difference: float | None
    interval: tuple[float, float]
    p_value: float
    """Every p-value and interval is corrected for the number of `comparisons`."""
    verdict: Verdict
    """The verdict on tasks like these, not only these. `interval` and `p_value` belong to it."""
    sentence: str
    on_these_tasks: ScoreVerdict | None = None
    cost: CostVerdict | None = None
    """Like `on_these_tasks`, None only in a file that an earlier release wrote."""
    comparisons: int = 1
    mock: bool = False
    """An arm is scripted, so the figures are no result and every verdict is `no_evidence`."""
    ran_apart: bool = False
    """Most rollouts of one arm were over before most of the other's began."""
    copies: bool = False
    """The arms repeat themselves, so a task's runs count as one, also on these tasks."""
    groups: int | None = None
    """How many independent groups the tasks form, if some are near copies or share a `group`."""
    one_answer: bool = False
    """The challenger gives one answer to nearly every task, so no gain of its is `improved`."""
    unscored: int = 0
    """Rollouts with no score, on tasks that have one. A verdict holds whatever they score."""
    too_small: bool = False
    """Not even a loss on every run would have given a verdict."""
    wins: int = 0
    ties: int = 0
    losses: int = 0
    most_improved: tuple[TaskChange, ...] = ()
    most_regressed: tuple[TaskChange, ...] = ()
    unshared_tasks: int = 0
    """Left out, because only one of the arms has a score on them."""
    uneven_tasks: int = 0
    """Shared, but with more runs of one arm than of the other."""
    more_tasks: int | None = None
    runs_per_task: int | None = None
    """Without a `verdict`: about how many more tasks, or else runs of each, would give one."""

    @property
    def direction(self) -> Verdict:
        """What either test found. They cannot point opposite ways."""
        if self.verdict == "no_evidence" and self.on_these_tasks:
            return self.on_these_tasks.verdict
        return self.verdict


def compare_all(
    rollouts: Iterable[Rollout], arms: Sequence[str], mocks: Collection[str] = (), tests: int = 1
) -> list[Comparison]:
    """Compares each arm with the first. `tests` counts the prompts that have met these tasks."""
    scored: defaultdict[str, dict[str, list[Rollout]]] = defaultdict(dict)
    unscored: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for rollout in sorted(rollouts, key=lambda rollout: rollout.run):
        if rollout.score is None:
            unscored[rollout.arm][rollout.task] += 1
        else:
            scored[rollout.arm].setdefault(rollout.task, []).append(rollout)
    comparisons = tests * max(1, sum(arm not in mocks for arm in arms[1:]))
    results = []
    for arm in arms[1:]:
        sides, mock = (scored[arms[0]], scored[arm]), arms[0] in mocks or arm in mocks
        before, after = ({t: [r.score or 0 for r in runs] for t, runs in s.items()} for s in sides)
        shared = [(sides[0][task], sides[1][task]) for task in sorted(before.keys() & after.keys())]
        copies = not mock and repeat_themselves(shared)
        result = compare_scores(
            before,
            after,
            names=(arms[0], arm),
            comparisons=comparisons,
            mock=mock,
            copies=copies,
            one_answer=gives_one_answer([run for _, new in shared for run in new]),
            unscored=(unscored[arms[0]], unscored[arm]),
            groups={
                run.task: run.group for old, new in shared for run in (*new, *old) if run.group
            },
        )
        costs = [] if mock else _costs(shared)
        cost = cost_verdict(_counted_once(costs) if copies else costs, comparisons)
        results.append(result.model_copy(update={"cost": cost, "ran_apart": _ran_apart(shared)}))
    return results


def compare_scores(
    before: Scores,
    after: Scores,
    *,
    names: tuple[str, str] = ("baseline", "challenger"),
    comparisons: int = 1,
    mock: bool = False,
    copies: bool = False,
    one_answer: bool = False,
    unscored: _Unscored = ({}, {}),
    groups: Mapping[str, str] | None = None,
) -> Comparison:
    pairs = {task: (before[task], after[task]) for task in sorted(before.keys() & after.keys())}
    changes = [
        TaskChange(
            task=task, baseline=fmean(old), challenger=fmean(new), difference=gain_of(old, new)
        )
        for task, (old, new) in pairs.items()
    ]
    gains = [change.difference for change in changes]
    alpha = ALPHA / comparisons
    lacking = sum(side.get(task, 0) for side in unscored for task in before.keys() | after.keys())
    at_worst = _at_worst(before, after, unscored, rising=sum(gains) > 0) if lacking else {}
    groups = groups or {}
    group_gains = group_means({change.task: change.difference for change in changes}, groups)
    units = len(group_gains)
    wide = similar_tasks_verdict(pairs, comparisons, at_worst, groups)
    # Near copies of a task may be copies of one run, and single runs cannot show that they are not.
    one_test = copies or (units < len(pairs) and all(min(map(len, p)) < 2 for p in pairs.values()))
    narrow = wide
    if not one_test:
        narrow = score_verdict([] if mock else pairs.values(), comparisons, at_worst.values())
    no_claim = mock or (one_answer and sum(gains) > 0)
    if no_claim:
        wide, narrow = (v.model_copy(update={"verdict": "no_evidence"}) for v in (wide, narrow))
    won = sorted((c for c in changes if c.difference > TIE), key=lambda c: -c.difference)
    lost = sorted((c for c in changes if c.difference < -TIE), key=lambda c: c.difference)
    unsettled = bool(pairs) and wide.verdict == "no_evidence" and not no_claim
    more_runs_help = unsettled and not copies
    comparison = Comparison(
        baseline=names[0],
        challenger=names[1],
        tasks=len(pairs),
        baseline_rate=fmean(change.baseline for change in changes) if pairs else None,
        challenger_rate=fmean(change.challenger for change in changes) if pairs else None,
        difference=round(fmean(gains), 10) if pairs else None,
        **dict(wide),
        sentence="",
        on_these_tasks=narrow,
        cost=CostVerdict(),
        comparisons=comparisons,
        mock=mock,
        copies=copies,
        one_answer=one_answer,
        unscored=lacking,
        groups=units if units < len(pairs) else None,
        too_small=units < fewest_tasks(alpha) if one_test else _too_small(pairs.values(), alpha),
        wins=len(won),
        ties=len(pairs) - len(won) - len(lost),
        losses=len(lost),
        most_improved=tuple(won[:_LISTED]),
        most_regressed=tuple(lost[:_LISTED]),
        unshared_tasks=len(before.keys() ^ after.keys()),
        uneven_tasks=sum(len(old) != len(new) for old, new in pairs.values()),
        more_tasks=more_tasks(group_gains, alpha) if unsettled else None,
        runs_per_task=runs_per_task(pairs.values(), group_gains, alpha) if more_runs_help else None,
    )
    return comparison.model_copy(update={"sentence": _sentence(comparison, narrow)})


def _at_worst(before: Scores, after: Scores, unscored: _Unscored, *, rising: bool) -> Runs:
    """The runs, with each unscored one at the score that speaks most against the difference."""
    runs = {}
    for task in sorted(before.keys() | after.keys()):
        old = [*before.get(task, ()), *[float(rising)] * unscored[0].get(task, 0)]
        new = [*after.get(task, ()), *[float(not rising)] * unscored[1].get(task, 0)]
        if old and new:
            runs[task] = old, new
    return runs


def _too_small(pairs: Pairs, alpha: float) -> bool:
    runs = (min(map(len, pair)) for pair in pairs)
    return 2 / math.prod(math.comb(2 * n, n) for n in runs) >= alpha


def _counted_once(pairs: Pairs) -> Pairs:
    return [([fmean(old)], [fmean(new)]) for old, new in equal_runs(pairs)]


def _costs(shared: SharedTasks) -> Pairs:
    """Each task's costs; empty if any is unknown, since the known ones may be the cheap ones."""
    if any(rollout.cost_usd is None for old, new in shared for rollout in (*old, *new)):
        return []
    return [([r.cost_usd or 0 for r in old], [r.cost_usd or 0 for r in new]) for old, new in shared]


def _ran_apart(shared: SharedTasks) -> bool:
    """Whether three quarters of one arm's rollouts ended before as many of the other's began."""
    spans = []
    for side in (0, 1):
        starts, ends = [], []
        for rollout in (rollout for pair in shared for rollout in pair[side]):
            with suppress(ValueError):
                ends.append(datetime.fromisoformat(rollout.finished_at).timestamp())
                starts.append(ends[-1] - rollout.seconds)
        if len(ends) < 2:
            return False
        quarter = (len(ends) - 1) // 4
        spans.append((sorted(starts)[quarter], sorted(ends)[-1 - quarter]))
    return max(start for start, _ in spans) > min(end for _, end in spans)


def _sentence(result: Comparison, narrow: ScoreVerdict) -> str:
    """The verdict in words. Only one on tasks like these is a bare `Improved` or `Worse`."""
    old, new, tasks = result.baseline, result.challenger, count(result.tasks, "task")
    if result.mock:
        return f"Mock run: {new} against {old} is scripted, so there is no verdict."
    if result.difference is None:
        return f"No evidence: {new} and {old} have no scored task in common."
    tally = f"won {result.wins}, tied {result.ties}, lost {result.losses}"
    tally += f"; corrected for {result.comparisons} comparisons" * (result.comparisons > 1)
    side = "above" if result.difference > 0 else "below"
    gap = f"{points(abs(result.difference), sign='')} points {side}"
    facts = f"{new} scored {gap if result.difference else 'the same as'} {old} on {tasks} ({tally})"
    here = f"on these tasks ({p_text(narrow.p_value)})"
    beyond = f"for other tasks like them ({p_text(result.p_value)})"
    if result.one_answer and result.difference >= 0:
        return (
            f"One answer for all: {new} gives the same answer to nearly every task, and has not "
            f"learned to tell them apart. By that alone, {facts}."
        )
    if result.verdict != "no_evidence":
        if narrow.verdict == "no_evidence":
            claim = f"is steady enough to hold {beyond}, though single runs vary too much to show"
            return f"{result.verdict.capitalize()}: {facts}, which {claim} it {here}."
        return f"{result.verdict.capitalize()}: {facts}, which holds {here} and {beyond}."
    if narrow.verdict != "no_evidence":
        return (
            f"{'Better' if narrow.verdict == 'improved' else 'Worse'} on these tasks: {facts}, "
            f"which holds {here} but is not shown {beyond}; {_advice(result)}."
        )
    if result.unscored:
        cause = "due to chance or to" if result.difference else "due to"
        unscored = count(result.unscored, "unscored rollout")
        return f"No evidence: {facts}, which could be {cause} {unscored}."
    doubt = f", which could be chance, {here} and {beyond}" if result.difference else ""
    return f"No evidence: {facts}{doubt}; {_advice(result)}."


def _advice(result: Comparison) -> str:
    """What would give a verdict on tasks like these."""
    unit, more = "group" if result.groups else "task", result.more_tasks or 0
    advice = what_to_add(more, result.runs_per_task, copies=result.copies, unit=unit)
    if abs(result.difference or 0) <= TIE:
        advice += f" would show a gain of {GAIN_WORTH_FINDING * 100:.0f} points, if there is one"
    else:
        advice += " would settle a difference of this size"
    if (result.groups or result.tasks) < (fewest := fewest_tasks(ALPHA / result.comparisons)):
        advice = f"fewer than {fewest} {unit}s can never give a verdict on others, and {advice}"
    return advice
