"""The order of a batch's rollouts, and which repeats are bought before all the others."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from concurrent.futures import Future, as_completed

from puzzletune.core.arm import Arm
from puzzletune.core.task import Task
from puzzletune.stats.copies import fingerprint, only_copies, probe_size
from puzzletune.store.batch import Batch, Slot
from puzzletune.store.rollout import Rollout


def in_turns(batch: Batch, arms: Sequence[Arm], tasks: Sequence[Task], runs: int) -> list[Slot]:
    """The slots in order. Arms take turns and rotate, so that a provider's drift hits all alike."""
    return [
        batch.slot(arms[(turn + index + run - 1) % len(arms)], task, run)
        for run in range(1, runs + 1)
        for index, task in enumerate(tasks)
        for turn in range(len(arms))
    ]


def after_the_probe(slots: Sequence[Slot], arms: Sequence[Arm], tasks: Sequence[str]) -> list[Slot]:
    """The repeats that wait until a few others, the probe, have shown that runs differ.

    The probe is spread over the tasks, since a table's first rows may be its easiest. A mock
    costs nothing, so its repeats do not wait.
    """
    size, real = probe_size(len(arms)), _real(arms)
    probe: set[tuple[str, int]] = set()
    for run in range(2, size + 2):
        wanted = min(len(tasks), size - len(probe))
        probe |= {(tasks[index * len(tasks) // wanted], run) for index in range(wanted)}
    return [
        slot
        for slot in slots
        if slot.run > 1 and slot.arm.name in real and (slot.task.name, slot.run) not in probe
    ]


def all_copies(started: Collection[Future[Rollout]], arms: Sequence[Arm]) -> bool:
    """Whether every repeat of every arm is a copy. It waits only until one of them differs."""
    first: dict[tuple[str, str], object] = {}
    by_arm: Mapping[str, list[Rollout]] = defaultdict(list)
    real = _real(arms)
    for future in as_completed(started):
        rollout = future.result()
        if rollout.arm in real and rollout.score is not None:
            mark = fingerprint(rollout)
            if first.setdefault((rollout.arm, rollout.task), mark) != mark:
                return False
            by_arm[rollout.arm].append(rollout)
    return all(only_copies(by_arm[name], len(arms)) for name in real)


def _real(arms: Sequence[Arm]) -> set[str]:
    return {arm.name for arm in arms if arm.agent.describe().get("mode") != "mock"}
