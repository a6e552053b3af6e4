"""Evaluates arms on tasks: the whole of `puzzletune run`."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from run_eval.arms import Arm
from run_eval.errors import InputError
from run_eval.files import write_json
from run_eval.job import Job
from run_eval.report.build import write_reports
from run_eval.report.search_record import SEARCH_BATCH
from run_eval.report.summary import SUMMARY, Summary, summarize
from run_eval.settings import Settings
from run_eval.store import MANIFEST, Batch
from run_eval.tasks.base import Task


def evaluate(
    settings: Settings,
    arms: Sequence[Arm],
    tasks: Sequence[Task],
    out: Path,
    *,
    verbose: bool = False,
    arm_folders: Mapping[str, str] | None = None,
) -> Summary:
    """Run what `out` still lacks. The summary and reports are written even if it stops early."""
    if (out / SEARCH_BATCH / MANIFEST).exists():
        raise InputError(f"{out} holds an optimization. Choose a new --out.")
    batch = None

    def write_results(batch: Batch) -> Summary:
        summary = summarize(batch, settings.for_storage(), job.ledger.total.cost_usd)
        write_json(out / SUMMARY, summary)
        write_reports(out)
        return summary

    try:
        with Job(settings, out, verbose=verbose) as job:
            tasks = job.usable_tasks(tasks, arms)
            batch = Batch.open(out, arms, tasks, settings.runs, arm_folders)
            job.run_batch(batch, arms, tasks, settings.runs, "Rollouts")
    except BaseException:
        if batch:
            with suppress(OSError, InputError):
                write_results(batch)
        raise
    return write_results(batch)
