"""Opens a job with the groups of settings that it needs."""

from pathlib import Path

from puzzletune.config.arms import judge_of
from puzzletune.config.schema import Settings
from puzzletune.runner.job import Job


def open_job(settings: Settings, out: Path, *, verbose: bool = False) -> Job:
    root, judged = settings.selection.root, settings.judging.judge or settings.selection.is_judged
    scorer_timeout = settings.grading.scorer_timeout or settings.arm.timeout
    return Job(
        out,
        settings.job,
        settings.sandboxes,
        settings.grading.model_copy(update={"scorer_timeout": scorer_timeout}),
        judge=lambda: judge_of(settings) if judged else None,
        tasks_root=root.parent if root.is_file() else root,
        verbose=verbose,
    )
