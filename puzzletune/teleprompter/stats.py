"""The held-out test in the form of `dspy.GEPA`'s `detailed_results`."""

import json
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from statistics import fmean
from typing import Any

import dspy
from dspy.teleprompt.gepa.gepa import DspyGEPAResult

from puzzletune.report.result import OptimizeResult
from puzzletune.store.batch import Batch
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import BASELINE, TEST_BATCH
from puzzletune.teleprompter.examples import ExampleTask
from puzzletune.teleprompter.metric import Metric, ScoredModule


def detailed_results(
    out: Path,
    result: OptimizeResult,
    program: ScoredModule,
    metric: Metric,
    tasks: Sequence[ExampleTask],
    *,
    outputs: bool,
) -> Any:
    """Its candidates are the baseline and the search's winner, since only those meet `valset`.

    An example's id is its place in `tasks`.
    """
    batch, place = Batch.read(out / TEST_BATCH), {task.name: n for n, task in enumerate(tasks)}
    arms = sorted(batch.manifest.arms, key=lambda arm: arm != BASELINE)
    runs: list[dict[int, list[Rollout]]] = [defaultdict(list) for _ in arms]
    for rollout in batch.scored():
        runs[arms.index(rollout.arm)][place[rollout.task]].append(rollout)
    scores = [
        {row: metric.unscaled(fmean(each.score or 0 for each in arm[row])) for row in sorted(arm)}
        for arm in runs
    ]
    rows = [row for row in scores[0] if all(row in arm for arm in scores)]
    best = {
        row: {n for n, arm in enumerate(scores) if arm[row] == max(each[row] for each in scores)}
        for row in rows
    }
    made = {row: [(n, _prediction(runs[n][row][0])) for n in sorted(best[row])] for row in rows}
    return DspyGEPAResult(
        candidates=[program.with_texts(batch.manifest.arms[a].settings["prompts"]) for a in arms],
        parents=[[None], [0]][: len(arms)],
        val_aggregate_scores=[fmean(arm.values()) if arm else float("nan") for arm in scores],
        val_subscores=scores,
        per_val_instance_best_candidates=best,
        discovery_eval_counts=[0, result.search_rollouts][: len(arms)],
        best_outputs_valset=made if outputs else None,
        total_metric_calls=result.search_rollouts + result.test_rollouts,
        num_full_val_evals=len(arms) * batch.manifest.runs if rows else 0,
        log_dir=str(out),
        seed=result.settings["seed"],
    )


def _prediction(rollout: Rollout) -> Any:
    """The program's output, with its typed fields as JSON has them. Empty if it failed."""
    with suppress(KeyError, ValueError, TypeError):
        return dspy.Prediction(**json.loads(rollout.details["outputs"]))
    return dspy.Prediction()
