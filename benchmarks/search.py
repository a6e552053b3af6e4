"""Compares the search strategies on simulated worlds, through the product's own search code.

    python -m benchmarks.search TRIALS.json PROPOSALS.jsonl [--only gepa] [--cache FILE]

It prints the tables of docs/search.md. benchmarks/recorded_worlds.py says what the two files hold.
"""

import argparse
import json
import sys
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from scipy import stats

from benchmarks.recorded_worlds import SHAPES, TABLES, RecordedWorld, Records
from benchmarks.worlds import BASELINE, HABITS, KINDS, MADE_TO_MEASURE, World, simulated_search
from puzzletune.optimization.search import Ablations
from puzzletune.optimization.strategies import STRATEGIES

USUAL, LARGE, THOUSANDS = 200, 800, 3000
# Each lever is switched off in a world where it has something to act on.
LEVERS = {
    "diagnosis": "60 tasks",
    "recombination": "60 tasks",
    "rewording": "60 tasks",
    "task_selection": "60 tasks",
    "cause_prior": "all",
    "pruning": "60 tasks",
    "shrunk_front": "60 tasks",
    "paired_acceptance": "60 tasks",
    "shared_words": "harmful",
    "partial_credit": "noisy",
    "easier_tasks": "silent",
}


class Case(NamedTuple):
    world: str
    strategy: str
    budget: int = USUAL
    without: str = ""
    parallel: int = 1


class Outcome(NamedTuple):
    truth: float
    lines: int
    reflection_calls: int
    reflection_tokens: int


Results = dict[Case, list[Outcome]]


def simulate(records: Records, case: Case, seed: int) -> dict[int, Outcome]:
    """By budget. Stock's path does not depend on its budget, so one run gives the smaller too."""
    if shape := (SHAPES | TABLES).get(case.world):
        world = RecordedWorld(shape, records, seed)
    else:
        world = World((KINDS | MADE_TO_MEASURE)[case.world], seed)
    ablations = Ablations(**{f"no_{case.without}": True} if case.without else {})
    search = simulated_search(world, case.budget, parallel=case.parallel, ablations=ablations)
    calls, reflect = [], world.reflect

    def counted(*request, **options):
        reply = reflect(*request, **options)
        calls.append((search.budget.used, reply.input_tokens + reply.output_tokens))
        return reply

    world.reflect = counted
    STRATEGIES[case.strategy](search)
    leaders = {case.budget: search.best}
    if case.strategy == "stock":
        last = [point for point in search.history if point.rollouts <= USUAL][-1]
        leaders[USUAL] = search.entries[last.leader].candidate
    outcomes = {}
    for budget, best in leaders.items():
        tokens = [size for used, size in calls if used <= budget]
        outcomes[budget] = Outcome(
            world.truth(best.text), len(best.lines), len(tokens), sum(tokens)
        )
    return outcomes


def worlds_named(name: str) -> list[str]:
    return [*SHAPES, *KINDS, *MADE_TO_MEASURE] if name == "all" else [name]


def cases() -> dict[str, list[Case]]:
    return {
        "recorded": [
            *(Case(world, strategy) for world in SHAPES for strategy in ("gepa", "racing")),
            *(Case(world, "stock", LARGE) for world in SHAPES),
            Case("60 tasks", "gepa", parallel=16),
        ],
        "tables": [Case(world, "gepa", n) for world in TABLES for n in (USUAL, LARGE, THOUSANDS)],
        "gepa": [Case(world, "gepa") for world in (*KINDS, *MADE_TO_MEASURE)],
        "levers": [
            Case(world, "gepa", without=switched_off)
            for lever, name in LEVERS.items()
            for world in worlds_named(name)
            for switched_off in ("", lever)
        ],
        "others": [
            *(Case(world, strategy) for world in KINDS for strategy in ("racing", "optuna")),
            *(Case(world, "stock", LARGE) for world in KINDS),
        ],
    }


def measure(options: argparse.Namespace) -> Results:
    records, seeds = Records.read(options.trials, options.proposals), range(options.seeds)
    cache = options.cache
    known = json.loads(cache.read_text()) if cache and cache.exists() else {}
    results: Results = {}
    with ProcessPoolExecutor(options.processes) as pool:
        for case in dict.fromkeys(
            case for part in options.only or cases() for case in cases()[part]
        ):
            if (key := f"{tuple(case)} {options.seeds}") not in known:
                known[key] = list(pool.map(partial(simulate, records, case), seeds))
                if cache:
                    cache.write_text(json.dumps(known))
            for run in known[key]:
                for budget, outcome in run.items():
                    same = results.setdefault(case._replace(budget=int(budget)), [])
                    same.append(Outcome(*outcome))
            print(key, cell(results, case), file=sys.stderr)
    return results


def with_interval(values: list[float], sign: str = "") -> str:
    """The mean, and half the width of its 95% interval."""
    half = stats.sem(values) * stats.t.ppf(0.975, len(values) - 1)
    return f"{fmean(values):{sign}.2f} ± {half:.2f}"


def cell(results: Results, case: Case) -> str:
    return with_interval([run.truth for run in results[case]]) if case in results else ""


def table(*rows: list[str]) -> None:
    for row in (rows[0], ["---"] * len(rows[0]), *rows[1:]):
        print(f"| {' | '.join(row)} |")
    print()


def print_tables(results: Results) -> None:
    columns = [("gepa", USUAL), ("racing", USUAL), ("stock", USUAL), ("stock", LARGE)]
    titles = [f"{strategy} {budget}" for strategy, budget in columns]

    def cells(world: str) -> list[str]:
        return [cell(results, Case(world, *column)) for column in columns]

    def over_worlds(column: tuple[str, int]) -> list[Outcome]:
        return [run for world in SHAPES for run in results.get(Case(world, *column), [])]

    if all(runs := list(map(over_worlds, columns))):
        table(
            ["world", *titles],
            *([world, *cells(world)] for world in SHAPES),
            ["runs that end below the baseline"]
            + [f"{sum(run.truth < 0 for run in each)} of {len(each)}" for each in runs],
            *(
                [field.replace("_", " ")]
                + [f"{fmean(getattr(run, field) for run in each):,.0f}" for each in runs]
                for field in Outcome._fields[1:]
            ),
        )
        print(f"At --parallel 16: {cell(results, Case('60 tasks', 'gepa', parallel=16))}\n")
    budgets = USUAL, LARGE, THOUSANDS
    table(
        ["world", *(f"gepa {n}" for n in budgets)],
        *([w, *(cell(results, Case(w, "gepa", n)) for n in budgets)] for w in TABLES),
    )
    table(
        ["world", "baseline", "ceiling", *titles, f"optuna {USUAL}"],
        *([w, *bounds(w), *cells(w), cell(results, Case(w, "optuna"))] for w in KINDS),
    )
    rows = []
    for lever, world in LEVERS.items():
        ablated = [Case(each, "gepa", without=lever) for each in worlds_named(world)]
        if all(case in results for case in ablated):
            pairs = [
                pair
                for case in ablated
                for pair in zip(results[case._replace(without="")], results[case], strict=True)
            ]
            gain = with_interval([on.truth - off.truth for on, off in pairs], "+")
            lines = fmean(on.lines - off.lines for on, off in pairs)
            rows.append([lever.replace("_", " "), world, gain, f"{lines:+.1f}"])
    table(["lever", "world", "gain", "lines"], *rows)


def bounds(name: str) -> list[str]:
    worlds = [World(KINDS[name], seed) for seed in range(10)]
    ideal = " ".join(f"Mind the {habit}." for habit in HABITS)
    return [f"{fmean(world.truth(prompt) for world in worlds):.2f}" for prompt in (BASELINE, ideal)]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trials", type=Path)
    parser.add_argument("proposals", type=Path)
    parser.add_argument("--only", action="append", choices=list(cases()))
    parser.add_argument("--seeds", type=int, default=30)
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument(
        "--cache", type=Path, help="keeps finished cases; delete it when code changes"
    )
    print_tables(measure(parser.parse_args()))
