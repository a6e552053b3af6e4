"""Simulates comparisons whose truth is known, and counts how often the statistics mislead.

python -m benchmarks.calibration [--trials N] [--rates FILE]

FILE holds real results as {agent: {task: [0 or 1 for each trial]}}. With it, the tasks' rates are
taken from there. Without it, they are made up.
"""

import argparse
import json
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean

import numpy as np

from puzzletune.stats.comparison import compare_scores
from puzzletune.stats.inference import mean_interval
from puzzletune.stats.power import detectable_gain
from puzzletune.stats.these_tasks import cost_verdict

SIZES = (5, 8, 20, 50)
REAL_SIZES = (5, 8, 21, 50)
SEED = 0


@dataclass(frozen=True)
class World:
    """Each task has a rate of its own, drawn from a beta around `rate`."""

    name: str
    rate: float
    runs: tuple[int, int]
    gain: float = 0.0
    """The challenger always solves as large a share of the tasks as makes up this gain."""
    tests: int = 1
    """A run's score is the share of this many tests that it passes."""


@dataclass(frozen=True)
class RealCase:
    """Two real agents and some tasks, drawn until the true gain on those tasks is `gain`."""

    name: str
    runs: tuple[int, int]
    gain: float = 0.0
    same_agent: bool = False


NO_EFFECT = (
    World("2%, 3 runs", 0.02, (3, 3)),
    World("10%, 1 run against 10", 0.1, (1, 10)),
    World("50%, 1 run", 0.5, (1, 1)),
    World("50%, 3 runs", 0.5, (3, 3)),
    World("98%, 3 runs", 0.98, (3, 3)),
    World("60% of 40 tests, 3 runs", 0.6, (3, 3), tests=40),
)
EFFECT = (
    World("2% to 7%, 3 runs", 0.02, (3, 3), 0.05),
    World("5% to 45%, 1 run", 0.05, (1, 1), 0.4),
    World("30% to 60%, 3 runs", 0.3, (3, 3), 0.3),
    World("90% to 98%, 3 runs", 0.9, (3, 3), 0.08),
    World("60% to 75% of 40 tests, 3 runs", 0.6, (3, 3), 0.15, tests=40),
)
REAL_CASES = (
    RealCase("one agent twice, 1 run", (1, 1), same_agent=True),
    RealCase("one agent twice, 3 runs", (3, 3), same_agent=True),
    RealCase("one agent twice, 2 runs against 5", (2, 5), same_agent=True),
    RealCase("two agents that tie, 3 runs", (3, 3)),
    RealCase("two agents that tie, 2 runs against 5", (2, 5)),
    RealCase("15 points, 3 runs", (3, 3), 0.15),
    RealCase("30 points, 3 runs", (3, 3), 0.3),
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


def simulate(world: World, tasks: int, trials: int) -> Shares:
    random = np.random.default_rng([SEED, tasks, *world.name.encode()])
    old = random.beta(2 * world.rate, 2 * (1 - world.rate), (trials, tasks, 1))
    new = np.where(random.random(old.shape) < world.gain / (1 - world.rate), 1.0, old)
    return _compare(random, old, new, world)


def simulate_real(rates: np.ndarray, case: RealCase, tasks: int, trials: int) -> Shares:
    """`rates` has a row for each agent and a column for each task."""
    random = np.random.default_rng([SEED, tasks, *case.name.encode()])
    tolerance = 0.1 / tasks if case.gain else 1e-9  # Rates of five trials move in fifths.
    kept = np.empty((0, 2, tasks))
    while len(kept) < trials:
        agents = random.random((5000, len(rates))).argsort()[:, [0, int(not case.same_agent)]]
        columns = random.random((5000, rates.shape[1])).argsort()[:, :tasks]
        drawn = rates[agents[:, :, None], columns[:, None, :]]
        gains = (drawn[:, 1] - drawn[:, 0]).mean(axis=1)
        kept = np.concatenate([kept, drawn[abs(gains - case.gain) <= tolerance]])
    old, new = (kept[:trials, side, :, None] for side in (0, 1))
    return _compare(random, old, new, World(case.name, old.mean(), case.runs, case.gain))


def _compare(random: np.random.Generator, old: np.ndarray, new: np.ndarray, world: World) -> Shares:
    """`old` and `new` are the true rates, by trial and task."""
    scores = [
        (random.binomial(world.tests, rates, (*rates.shape[:2], runs)) / world.tests).tolist()
        for rates, runs in zip((old, new), world.runs, strict=True)
    ]
    names = [str(task) for task in range(old.shape[1])]
    outcomes = []
    for gain_here, *trial in zip((new - old).mean(axis=(1, 2)), *scores, strict=True):
        wide = compare_scores(*(dict(zip(names, arm, strict=True)) for arm in trial))
        narrow = wide.on_these_tasks
        rate_low, rate_high = mean_interval([fmean(runs) for runs in trial[0]])
        outcomes.append(
            (
                *_calls(wide, world.gain),
                rate_low <= world.rate <= rate_high,
                *_calls(narrow, gain_here),
                _contradicts(wide) or _contradicts(narrow),
            )
        )
    return Shares(*np.mean(outcomes, axis=0).tolist())


def _calls(result, truth: float) -> tuple[bool, bool, bool]:
    low, high = result.interval
    return result.verdict == "improved", result.verdict == "worse", low <= truth <= high


def _contradicts(result) -> bool:
    low, high = result.interval
    return (result.verdict == "improved", result.verdict == "worse") != (low > 0, high < 0)


def simulate_cost(ratio: float, tasks: int, trials: int) -> list[float]:
    """Costs are log-normal, with a deviation of 1 between tasks and of 0.5 between 3 runs."""
    random = np.random.default_rng([SEED, tasks, round(100 * ratio)])
    levels = random.lognormal(0, 1, (trials, tasks, 1, 1)) * [[1], [ratio]]
    costs = levels * random.lognormal(0, 0.5, (trials, tasks, 2, 3))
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
        "On these tasks": lambda s: (s.improved_here, s.worse_here, s.covered_here),
        "On tasks like these": lambda s: (
            (s.improved, s.worse) + (s.difference_covered, s.rate_covered) * population
        ),
    }
    for title, view in views.items():
        _table(title, sizes, ((name, list(map(view, row))) for name, row in results.items()))
    share = sum(shares.contradictions for row in results.values() for shares in row)
    print(f"\nShares of verdicts that contradict their interval, summed over all cells: {share}.")


def made_up(trials: int) -> None:
    results = {w.name: [simulate(w, size, trials) for size in SIZES] for w in NO_EFFECT + EFFECT}
    _show(results, SIZES, population=True)
    ratios = {"the same cost": 1, "40% cheaper": 0.6}
    rows = ((n, [simulate_cost(r, size, trials) for size in SIZES]) for n, r in ratios.items())
    _table("Cost", SIZES, rows)


def real(path: Path, trials: int) -> None:
    agents = json.loads(path.read_text()).values()
    tasks = sorted(set.intersection(*(set(agent) for agent in agents)))
    rates = np.array([[fmean(agent[task]) for task in tasks] for agent in agents])
    print(f"{len(rates)} agents on {len(tasks)} tasks.")
    results = {
        case.name: [simulate_real(rates, case, size, trials) for size in REAL_SIZES]
        for case in REAL_CASES
    }
    _show(results, REAL_SIZES, population=False)
    row = []
    for size in REAL_SIZES:
        gain = detectable_gain(size, 3).on_these_tasks
        case = RealCase("announced", (3, 3), gain)
        row.append((gain, simulate_real(rates, case, size, trials).improved_here))
    _table("The gain announced before a job", REAL_SIZES, [("3 runs: points / found", row)])


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=2000)
    parser.add_argument("--rates", type=Path, metavar="FILE")
    given = parser.parse_args()
    real(given.rates, given.trials) if given.rates else made_up(given.trials)
    print("\nCells, in percent: improved / worse / difference covered / baseline's rate covered.")
    print(f"{given.trials} trials a cell, seed {SEED}, {time.process_time():.0f} s of CPU.")
