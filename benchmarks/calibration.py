"""Simulates comparisons whose truth is known, and counts how often the statistics mislead.

python -m benchmarks.calibration [--trials N] [--seed N] [--rates FILE] [--naive]

FILE holds real results as {agent: {task: [0 or 1 for each trial]}}. With it, the tasks' rates are
taken from there. Without it, they are made up. --naive is the simplest rival: it takes every run
as independent, and leaves out each run that has no score.
"""

import argparse
import json
import sys
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np

from puzzletune.stats.comparison import Comparison, compare_all, compare_scores
from puzzletune.stats.inference import ALPHA
from puzzletune.stats.power import detectable_gain
from puzzletune.stats.similar_tasks import rate_interval
from puzzletune.stats.these_tasks import cost_verdict
from puzzletune.store.rollout import Rollout
from puzzletune.store.set_aside import count_refusals

SIZES = (5, 8, 20, 50)
REAL_SIZES = (5, 8, 21, 50)
ARMS = ("old", "new")
_UNSCORED = Rollout(arm="", task="", run=1, correct=None, score=None, status="", feedback="")


class Plan(NamedTuple):
    trials: int
    seed: int
    naive: bool


@dataclass(frozen=True)
class World:
    """Each task has a rate of its own, drawn from a beta around `rate`."""

    name: str
    rate: float
    runs: tuple[int, int] = (3, 3)
    gain: float = 0.0
    """The challenger always solves as large a share of the tasks as makes up this gain."""
    tests: int = 1
    """A run's score is the share of this many tests that it passes."""
    copied: float = 0.0
    """The share of runs that give the arm's usual reply to the task. The others are drawn anew."""
    bare: bool = False
    """A reply is only a label, so two runs with the same score are alike even by chance."""
    near_copies: int = 1
    """Each task comes in this many wordings, on which an arm scores alike."""
    failures_end: str | None = None
    """The status that four in five of the challenger's failures get in place of a score."""


@dataclass(frozen=True)
class RealCase:
    """Two real agents and some tasks, drawn until the true gain on those tasks is `gain`."""

    name: str
    runs: tuple[int, int]
    gain: float = 0.0
    same_agent: bool = False
    bare: bool = False


NO_EFFECT = (
    World("2%, 3 runs", 0.02),
    World("10%, 1 run against 10", 0.1, (1, 10)),
    World("50%, 1 run", 0.5, (1, 1)),
    World("50%, 3 runs", 0.5),
    World("98%, 3 runs", 0.98),
    World("60% of 40 tests, 3 runs", 0.6, tests=40),
    World("repeats itself", 0.5, copied=1),
    World("repeats itself, bare labels", 0.5, copied=1, bare=True),
    World("nearly repeats itself (90% of runs)", 0.5, copied=0.9),
    World("nearly repeats itself, bare labels", 0.5, copied=0.9, bare=True),
    World("repeats itself in 40% of runs", 0.5, copied=0.4),
    World("each task in 3 wordings, 1 run", 0.5, (1, 1), near_copies=3),
    World("one-sided refusals", 0.5, failures_end="refused"),
    World("one-sided scorer errors", 0.5, failures_end="scorer_error"),
)
EFFECT = (
    World("2% to 7%, 3 runs", 0.02, gain=0.05),
    World("5% to 45%, 1 run", 0.05, (1, 1), 0.4),
    World("30% to 60%, 3 runs", 0.3, gain=0.3),
    World("30% to 60%, bare labels", 0.3, gain=0.3, bare=True),
    World("90% to 98%, 3 runs", 0.9, gain=0.08),
    World("60% to 75% of 40 tests, 3 runs", 0.6, gain=0.15, tests=40),
)
REAL_CASES = (
    RealCase("one agent twice, 1 run", (1, 1), same_agent=True),
    RealCase("one agent twice, 3 runs", (3, 3), same_agent=True),
    RealCase("one agent twice, 2 runs against 5", (2, 5), same_agent=True),
    RealCase("two agents that tie, 3 runs", (3, 3)),
    RealCase("two agents that tie, 2 runs against 5", (2, 5)),
    RealCase("15 points, 3 runs", (3, 3), 0.15),
    RealCase("30 points, 3 runs", (3, 3), 0.3),
    RealCase("30 points, bare labels", (3, 3), 0.3, bare=True),
)


@dataclass(frozen=True)
class Shares:
    """The first four are about tasks like these, and the `here` ones about these tasks."""

    improved: float
    worse: float
    difference_covered: float
    rate_covered: float
    improved_here: float
    worse_here: float
    covered_here: float
    contradictions: float
    either: float
    """How often one test or the other gives a verdict."""


def simulate(world: World, tasks: int, plan: Plan) -> Shares:
    random = np.random.default_rng([plan.seed, tasks, *world.name.encode()])
    old = random.beta(2 * world.rate, 2 * (1 - world.rate), (plan.trials, tasks, 1))
    new = np.where(random.random(old.shape) < world.gain / (1 - world.rate), 1.0, old)
    return _shares(random, old, new, world, plan)


def simulate_real(rates: np.ndarray, case: RealCase, tasks: int, plan: Plan) -> Shares:
    """`rates` has a row for each agent and a column for each task."""
    random = np.random.default_rng([plan.seed, tasks, *case.name.encode()])
    tolerance = 0.1 / tasks if case.gain else 1e-9  # Rates of five trials move in fifths.
    kept = np.empty((0, 2, tasks))
    while len(kept) < plan.trials:
        agents = random.random((5000, len(rates))).argsort()[:, [0, int(not case.same_agent)]]
        columns = random.random((5000, rates.shape[1])).argsort()[:, :tasks]
        drawn = rates[agents[:, :, None], columns[:, None, :]]
        gains = (drawn[:, 1] - drawn[:, 0]).mean(axis=1)
        kept = np.concatenate([kept, drawn[abs(gains - case.gain) <= tolerance]])
    old, new = (kept[: plan.trials, side, :, None] for side in (0, 1))
    world = World(case.name, old.mean(), case.runs, case.gain, bare=case.bare)
    return _shares(random, old, new, world, plan)


def _shares(
    random: np.random.Generator, old: np.ndarray, new: np.ndarray, world: World, plan: Plan
) -> Shares:
    """`old` and `new` are the true rates, by trial and task."""
    scores = [
        random.binomial(world.tests, rates, (*rates.shape[:2], runs)) / world.tests
        for rates, runs in zip((old, new), world.runs, strict=True)
    ]
    outcomes = []
    for trial, gain_here in enumerate((new - old).mean(axis=(1, 2))):
        before, after = (
            _rollouts(random, arm, rates[trial], drawn[trial], world)
            for arm, rates, drawn in zip(ARMS, (old, new), scores, strict=True)
        )
        wide = _naively(before, after) if plan.naive else _as_a_report_does([*before, *after])
        narrow = wide.on_these_tasks
        means = {task: fmean(runs) for task, runs in _by_task(before).items()}
        groups = {each.task: each.group for each in before if each.group and not plan.naive}
        rate_low, rate_high = rate_interval(means, groups)
        outcomes.append(
            (
                *_calls(wide, world.gain),
                rate_low <= world.rate <= rate_high,
                *_calls(narrow, gain_here),
                _contradicts(wide) or _contradicts(narrow),
                wide.direction != "no_evidence",
            )
        )
    return Shares(*np.mean(outcomes, axis=0).tolist())


def _rollouts(
    random: np.random.Generator, arm: str, rates: np.ndarray, drawn: np.ndarray, world: World
) -> list[Rollout]:
    """One arm's runs. `drawn` has the scores that they get unless they are copies."""
    copied = random.random(drawn.shape) < world.copied
    scores = np.where(copied, random.binomial(world.tests, rates) / world.tests, drawn)
    lost = (scores == 0) & (random.random(drawn.shape) < 0.8)
    rollouts = []
    for (task, run), drawn_score in np.ndenumerate(scores):
        unscored = world.failures_end and arm == ARMS[1] and lost[task, run]
        score = float(drawn_score)
        reply = f"{arm} {'usual' if copied[task, run] else run}"
        fields = {
            "arm": arm,
            "task": str(task),
            "run": run + 1,
            "replies_digest": str(score) if world.bare else reply,
        }
        grade = {"correct": score == 1, "score": score}
        rollouts.append(
            _UNSCORED.model_copy(
                update=fields | ({"status": world.failures_end} if unscored else grade)
            )
        )
    if world.near_copies == 1:
        return rollouts
    return [
        each.model_copy(update={"task": each.task + "+" * wording, "group": each.task})
        for each in rollouts
        for wording in range(world.near_copies)
    ]


def _as_a_report_does(rollouts: list[Rollout]) -> Comparison:
    refused = {rollout.task: "" for rollout in rollouts if rollout.status == "refused"}
    return compare_all(count_refusals(rollouts, refused)[0], ARMS)[0]


def _naively(before: list[Rollout], after: list[Rollout]) -> Comparison:
    return compare_scores(_by_task(before), _by_task(after))


def _by_task(rollouts: list[Rollout]) -> dict[str, list[float]]:
    scores: dict[str, list[float]] = {}
    for rollout in rollouts:
        if rollout.score is not None:
            scores.setdefault(rollout.task, []).append(rollout.score)
    return scores


def _calls(result, truth: float) -> tuple[bool, bool, bool]:
    low, high = result.interval
    return result.verdict == "improved", result.verdict == "worse", low <= truth <= high


def _contradicts(result) -> bool:
    low, high = result.interval
    return (result.verdict == "improved", result.verdict == "worse") != (low > 0, high < 0)


def simulate_cost(ratio: float, tasks: int, plan: Plan) -> list[float]:
    """Costs are log-normal, with a deviation of 1 between tasks and of 0.5 between 3 runs."""
    random = np.random.default_rng([plan.seed, tasks, round(100 * ratio)])
    levels = random.lognormal(0, 1, (plan.trials, tasks, 1, 1)) * [[1], [ratio]]
    costs = levels * random.lognormal(0, 0.5, (plan.trials, tasks, 2, 3))
    calls = [_calls(cost_verdict(pairs), ratio - 1) for pairs in costs.tolist()]
    return np.mean(calls, axis=0).tolist()


def _table(title: str, sizes: Sequence[int], rows: Iterable[tuple[str, list]]) -> None:
    print(f"\n| {title} | " + " | ".join(f"{size} tasks" for size in sizes) + " |")
    print("|---" * (len(sizes) + 1) + "|")
    for name, row in rows:
        cells = (" / ".join(f"{100 * share:.1f}" for share in cell) for cell in row)
        print(f"| {name} | {' | '.join(cells)} |", flush=True)


def _show(results: dict[str, list[Shares]], sizes: Sequence[int], *, population: bool) -> None:
    """Real cases are chosen by their gain on the drawn tasks, so they have no population."""
    views = {
        "A verdict by either test": lambda s: (s.either,),
        "On these tasks": lambda s: (s.improved_here, s.worse_here, s.covered_here),
        "On tasks like these": lambda s: (
            (s.improved, s.worse) + (s.difference_covered, s.rate_covered) * population
        ),
    }
    for title, view in views.items():
        _table(title, sizes, ((name, list(map(view, row))) for name, row in results.items()))
    share = sum(shares.contradictions for row in results.values() for shares in row)
    print(f"\nShares of verdicts that contradict their interval, summed over all cells: {share}.")


def _most_false(cells: Iterable[Shares]) -> float:
    return max(shares.either for shares in cells)


def made_up(plan: Plan) -> float:
    """Prints its tables, and gives the highest share of false verdicts in any cell."""
    results = {w.name: [simulate(w, size, plan) for size in SIZES] for w in NO_EFFECT + EFFECT}
    _show(results, SIZES, population=True)
    ratios = {"the same cost": 1, "40% cheaper": 0.6}
    costs = {n: [simulate_cost(r, size, plan) for size in SIZES] for n, r in ratios.items()}
    _table("Cost", SIZES, costs.items())
    on_cost = max(cheaper + dearer for cheaper, dearer, _ in costs["the same cost"])
    return max(on_cost, _most_false(cell for w in NO_EFFECT for cell in results[w.name]))


def real(path: Path, plan: Plan) -> float:
    """As `made_up`."""
    agents = json.loads(path.read_text()).values()
    tasks = sorted(set.intersection(*(set(agent) for agent in agents)))
    rates = np.array([[fmean(agent[task]) for task in tasks] for agent in agents])
    print(f"{len(rates)} agents on {len(tasks)} tasks.")
    results = {
        case.name: [simulate_real(rates, case, size, plan) for size in REAL_SIZES]
        for case in REAL_CASES
    }
    _show(results, REAL_SIZES, population=False)
    row = []
    for size in REAL_SIZES:
        gain = detectable_gain(size, 3).on_these_tasks
        case = RealCase("announced", (3, 3), gain)
        row.append((gain, simulate_real(rates, case, size, plan).improved_here))
    _table("The gain announced before a job", REAL_SIZES, [("3 runs: points / found", row)])
    return _most_false(cell for case in REAL_CASES if not case.gain for cell in results[case.name])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--rates", type=Path, metavar="FILE")
    parser.add_argument("--naive", action="store_true")
    given = parser.parse_args()
    chosen = Plan(given.trials, given.seed, given.naive)
    most = real(given.rates, chosen) if given.rates else made_up(chosen)
    print("\nCells, in percent: improved / worse / difference covered / baseline's rate covered.")
    print(f"Most false verdicts in any cell with no effect: {most:.1%}.")
    print(f"{given.trials} trials a cell, seed {given.seed}, {time.process_time():.0f} s of CPU.")
    sys.exit(most > ALPHA)
