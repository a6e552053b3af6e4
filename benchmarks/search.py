"""Compares the search strategies on simulated worlds, through the product's own search code.

    python -m benchmarks.search [--seeds 30] [--processes 2] [--cache FILE]

Prints the tables of docs/search.md, and draws docs/img/search.png.
"""

import argparse
import json
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scipy import stats

from benchmarks.worlds import BASELINE, HABITS, KINDS, MADE_TO_MEASURE, World, simulated_search
from puzzletune.optimization.search import Ablations
from puzzletune.optimization.strategies import STRATEGIES

BUDGETS = {"stock": (100, 200, 400, 800), "racing": (100, 200), "optuna": (200,)}
USUAL = 200
# Each lever is switched off in the worlds where it has anything to act on.
LEVERS = {
    "partial_credit": ("sparse", "noisy"),
    "racing": ("sparse", "noisy", "harmful"),
    "merging": ("sparse", "noisy", "harmful"),
    "task_selection": ("uneven", "barren", "lopsided"),
    "easier_tasks": ("barren", "silent"),
}
# These gain too little to show in 30 seeds.
SMALL_LEVERS = {"racing": "harmful", "task_selection": "lopsided"}
MANY_SEEDS = (range(200), range(3000, 3200))
COLOURS = {"stock": "#777777", "racing": "#0b6bcb", "optuna": "#d9730d"}


class Case(NamedTuple):
    world: str
    strategy: str
    budget: int
    without: str = ""
    parallel: int = 1


class Outcome(NamedTuple):
    truth: float
    reflections: int
    lines: int


def simulate(case: Case, seed: int) -> dict[int, Outcome]:
    """By budget. Stock's path does not depend on its budget, so one run gives every smaller one."""
    world = World((KINDS | MADE_TO_MEASURE)[case.world], seed)
    ablations = Ablations(**{f"no_{case.without}": True} if case.without else {})
    search = simulated_search(world, case.budget, parallel=case.parallel, ablations=ablations)
    STRATEGIES[case.strategy](search)
    leaders = {case.budget: search.best}
    if case.strategy == "stock":
        for budget in BUDGETS["stock"]:
            last = [point for point in search.history if point.rollouts <= budget][-1]
            leaders[budget] = search.entries[last.leader].candidate
    return {
        budget: Outcome(world.truth(best.text), search.reflections.calls, len(best.lines))
        for budget, best in leaders.items()
    }


def cases() -> list[Case]:
    return [
        *(Case(world, "stock", max(BUDGETS["stock"])) for world in KINDS),
        *(Case(w, s, b) for w in KINDS for s in ("racing", "optuna") for b in BUDGETS[s]),
        *(Case(world, "racing", USUAL) for world in MADE_TO_MEASURE),
        *(Case(w, "racing", USUAL, lever) for lever, worlds in LEVERS.items() for w in worlds),
        *(Case(world, "racing", USUAL, parallel=16) for world in ("sparse", "noisy")),
    ]


def measure(seeds: int, processes: int, cache: Path | None) -> dict[Case, list[Outcome]]:
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    results: dict[Case, list[Outcome]] = {}
    with ProcessPoolExecutor(processes) as pool:
        for case in cases():
            key = f"{tuple(case)} {seeds}"
            if key not in known:
                known[key] = list(pool.map(simulate, [case] * seeds, range(seeds)))
                if cache:
                    cache.write_text(json.dumps(known))
            for run in known[key]:
                for budget, outcome in run.items():
                    results.setdefault(case._replace(budget=int(budget)), []).append(
                        Outcome(*outcome)
                    )
    return results


def interval(outcomes: list[Outcome]) -> tuple[float, float]:
    """The mean true pass rate, and half the width of its 95% interval."""
    truths = [outcome.truth for outcome in outcomes]
    return fmean(truths), float(stats.sem(truths) * stats.t.ppf(0.975, len(truths) - 1))


def print_tables(results: dict[Case, list[Outcome]]) -> None:
    def cell(case: Case) -> str:
        return "{:.2f} ± {:.2f}".format(*interval(results[case])) if case in results else ""

    def table(*rows: list[str]) -> None:
        for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
            print(f"| {' | '.join(row)} |")
        print()

    columns = [
        ("stock", USUAL),
        ("stock", 800),
        ("racing", 100),
        ("racing", USUAL),
        ("optuna", USUAL),
    ]
    table(
        ["world", "baseline", "ceiling", *(f"{strategy} {budget}" for strategy, budget in columns)],
        *(
            [w, *(f"{x:.2f}" for x in bounds(w)), *(cell(Case(w, *column)) for column in columns)]
            for w in KINDS
        ),
    )
    worlds = list(dict.fromkeys(world for worlds in LEVERS.values() for world in worlds))
    table(
        [f"racing {USUAL}", *worlds],
        ["all levers", *(cell(Case(world, "racing", USUAL)) for world in worlds)],
        *(
            [f"without {lever.replace('_', ' ')}"]
            + [cell(Case(world, "racing", USUAL, lever)) for world in worlds]
            for lever in LEVERS
        ),
        ["at `--parallel 16`", *(cell(Case(w, "racing", USUAL, parallel=16)) for w in worlds)],
    )
    for lever in ("", "racing"):
        runs = [run for w in LEVERS["racing"] for run in results[Case(w, "racing", USUAL, lever)]]
        calls = fmean(run.reflections for run in runs)
        print(f"Reflection calls {'without' if lever else 'with'} racing: {calls:.0f}\n")
    rows = []
    for strategy, budget in (("stock", 800), *columns[2:]):
        runs = [run for world in KINDS for run in results[Case(world, strategy, budget)]]
        changed = fmean(run.lines > 1 for run in results[Case("no effect", strategy, budget)])
        means = (
            f"{fmean(getattr(run, key) for run in runs):.0f}" for key in ("reflections", "lines")
        )
        rows.append([f"{strategy} {budget}", *means, f"{changed:.0%}"])
    table(["", "reflection calls", "lines in the prompt", "new prompt where none is better"], *rows)


def print_small_levers(processes: int) -> None:
    with ProcessPoolExecutor(processes) as pool:
        for (lever, world), seeds in product(SMALL_LEVERS.items(), MANY_SEEDS):
            truths = []
            for without in ("", lever):
                repeated = [Case(world, "racing", USUAL, without)] * len(seeds)
                runs = pool.map(simulate, repeated, seeds)
                truths.append([run[USUAL].truth for run in runs])
            low, high = stats.ttest_rel(*truths).confidence_interval()
            print(f"{lever} in {world}, {seeds}: {(low + high) / 2:+.3f} ± {(high - low) / 2:.3f}")


def bounds(name: str) -> tuple[float, float]:
    worlds = [World(KINDS[name], seed) for seed in range(10)]
    ideal = " ".join(f"Mind the {habit}." for habit in HABITS)
    return fmean(w.truth(BASELINE) for w in worlds), fmean(w.truth(ideal) for w in worlds)


def draw(results: dict[Case, list[Outcome]], path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(11, 5.2), layout="constrained")
    panels = figure.subplots(2, 4, sharey=True).flatten()
    for panel, world in zip(panels, KINDS, strict=False):
        for bound in bounds(world):
            panel.axhline(bound, color="#bbbbbb", linestyle=":")
        for strategy, budgets in BUDGETS.items():
            means, errors = zip(
                *(interval(results[Case(world, strategy, b)]) for b in budgets), strict=True
            )
            spots = [budget * (1.12 if strategy == "optuna" else 1) for budget in budgets]
            panel.errorbar(
                spots, means, errors, marker="o", color=COLOURS[strategy], label=strategy
            )
        panel.set(title=world, xscale="log", ylim=(-0.03, 0.9))
        panel.set_xticks(BUDGETS["stock"], map(str, BUDGETS["stock"]))
        panel.minorticks_off()
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].axis("off")
    title = "Simulated agent and reflection\nBars: 95% intervals\nDotted: baseline and ceiling"
    panels[-1].legend(
        *panels[0].get_legend_handles_labels(), loc="center", frameon=False, title=title
    )
    figure.supxlabel("rollouts")
    figure.supylabel("true pass rate of the returned prompt")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=100)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument(
        "--cache", type=Path, help="keeps finished cases; delete it when code changes"
    )
    arguments = parser.parse_args()
    measured = measure(arguments.seeds, arguments.processes, arguments.cache)
    print_tables(measured)
    print_small_levers(arguments.processes)
    draw(measured, Path(__file__).parents[1] / "docs" / "img" / "search.png")
