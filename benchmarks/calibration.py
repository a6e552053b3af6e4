"""Simulates comparisons whose truth is known, and counts how often the statistics mislead.

python benchmarks/calibration.py [TRIALS]
"""

import sys
import time
from dataclasses import dataclass
from statistics import fmean

import numpy as np

from puzzletune.report.comparison import compare_scores
from puzzletune.report.inference import mean_interval

SIZES = (5, 8, 20, 50)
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


@dataclass(frozen=True)
class Shares:
    improved: float
    worse: float
    difference_covered: float
    rate_covered: float
    contradictions: float


def simulate(world: World, tasks: int, trials: int) -> Shares:
    random = np.random.default_rng([SEED, tasks, *world.name.encode()])
    old = random.beta(2 * world.rate, 2 * (1 - world.rate), (trials, tasks, 1))
    new = np.where(random.random(old.shape) < world.gain / (1 - world.rate), 1.0, old)
    scores = [
        (random.binomial(world.tests, rates, (trials, tasks, runs)) / world.tests).tolist()
        for rates, runs in zip((old, new), world.runs, strict=True)
    ]
    names = [str(task) for task in range(tasks)]
    outcomes = []
    for trial in zip(*scores, strict=True):
        result = compare_scores(*(dict(zip(names, arm, strict=True)) for arm in trial))
        low, high = result.interval
        rate_low, rate_high = mean_interval([fmean(runs) for runs in trial[0]])
        improved, worse = result.verdict == "improved", result.verdict == "worse"
        covered = low <= world.gain <= high, rate_low <= world.rate <= rate_high
        outcomes.append((improved, worse, *covered, (improved, worse) != (low > 0, high < 0)))
    return Shares(*np.mean(outcomes, axis=0).tolist())


def main(trials: int) -> None:
    contradictions = 0.0
    for title, worlds in (("No effect", NO_EFFECT), ("A real gain", EFFECT)):
        print(f"\n| {title} | " + " | ".join(f"{size} tasks" for size in SIZES) + " |")
        print("|---" * (len(SIZES) + 1) + "|")
        for world in worlds:
            row = [simulate(world, size, trials) for size in SIZES]
            contradictions += trials * sum(shares.contradictions for shares in row)
            cells = (
                " / ".join(
                    f"{100 * share:.1f}"
                    for share in (s.improved, s.worse, s.difference_covered, s.rate_covered)
                )
                for s in row
            )
            print(f"| {world.name} | {' | '.join(cells)} |", flush=True)
    print("\nEach cell, in percent: improved / worse / difference covered / rate covered.")
    print(f"{trials} trials a cell, seed {SEED}, {time.process_time():.0f} s of CPU.")
    print(f"Verdicts that contradict their interval: {contradictions:.0f}.")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 2000)
