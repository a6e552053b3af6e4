"""`--from` a `run` folder: its prompt is the baseline, and its rollouts are the first evidence."""

from pathlib import Path
from statistics import fmean

from puzzletune.core.arm import Arm
from puzzletune.errors import InputError
from puzzletune.files.disk import read_if_intact
from puzzletune.optimization.earlier import Earlier, earlier_rollouts, without_prompts
from puzzletune.optimization.split import Split
from puzzletune.prompts.reading import Prompts
from puzzletune.report.figures import grouped
from puzzletune.report.summary import SUMMARY, Summary
from puzzletune.store.batch import Batch, TaskEntry
from puzzletune.text.console import say


def read_run(source: Path, baseline: Arm, *, keep_prompt: bool) -> Earlier:
    """A `run` folder as an earlier result, which has no rollouts until `on_split` is called."""
    batch = Batch.read(source)
    if not (by_arm := {arm: own for arm, own in grouped(batch.scored(), "arm").items() if own}):
        raise InputError(f"{source} holds no scored rollout. Finish it, or name another --from.")
    best = max(by_arm, key=lambda arm: fmean(rollout.score or 0 for rollout in by_arm[arm]))
    described = batch.manifest.arms[best].settings
    prompts: Prompts = described["prompts"]
    if keep_prompt or prompts.keys() != baseline.texts.keys():
        prompts = baseline.texts
    elif len(by_arm) > 1:
        say(f"The search starts from the prompt of `{best}`, which scored highest in {source}.")
    summary = read_if_intact(source / SUMMARY, Summary)
    puzzles = summary and summary.settings.get("puzzles")
    return Earlier(
        source=source.resolve().name,
        prompts=dict(prompts),
        settings={},
        arm=without_prompts(described),
        puzzles=Path(puzzles) if puzzles and Path(puzzles).exists() else None,
        train=batch.manifest.tasks,
        test=[],
        tests=0,
        rollouts=(),
    )


def on_split(run: Earlier, source: Path, split: Split) -> Earlier:
    """The run with that split, and with its rollouts of the training tasks alone."""
    batch = Batch.read(source)
    train = {task.name: run.train.get(task.name) or TaskEntry.of(task) for task in split.train}
    ran = {name: entry for name, entry in batch.manifest.tasks.items() if name in train}
    own = Batch(source, batch.manifest.model_copy(update={"tasks": ran}))
    update = {"train": train, "test": split.names()["test"]}
    return run.model_copy(update=update | {"rollouts": tuple(earlier_rollouts(own, run.arm))})
