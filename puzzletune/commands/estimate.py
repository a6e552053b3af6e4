"""What a job can still take. Validates its input, and writes and spends nothing."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from math import ceil
from pathlib import Path
from statistics import fmean
from typing import Literal

from puzzletune.commands.table_job import arms_stored_in, fitted_to_table
from puzzletune.config.schema import Settings
from puzzletune.core.arm import Arm
from puzzletune.core.model import Connection, ModelSpec, Prices
from puzzletune.core.records import FORMAT_VERSION, Stored
from puzzletune.core.stop import Stop
from puzzletune.core.task import Task
from puzzletune.errors import InputError, ProviderError
from puzzletune.models.client import Models
from puzzletune.report.summary import MOCK
from puzzletune.runner.preflight import usable_tasks
from puzzletune.stats.power import DetectableGain, detectable_gain
from puzzletune.store.batch import MANIFEST, Batch
from puzzletune.store.ledger import Ledger
from puzzletune.store.rollout import Rollout
from puzzletune.store.search import SEARCH_BATCH, TEST_BATCH, refuse_search_folder
from puzzletune.store.set_aside import read_set_aside
from puzzletune.tasks.quoted import check_some_are_left, quoted_tasks
from puzzletune.text.console import say, show, warn
from puzzletune.text.wording import count, dollars, duration

_NEIGHBOURS = 20


class TraceReading(Stored):
    """What reflection takes for `--traces`. The tokens and the cost are rough."""

    traces: int
    requests: int
    input_tokens: int
    output_tokens: int
    cost_usd: float | None
    """None if the reflection model's prices are not known."""


class Estimate(Stored):
    format_version: Literal[1] = FORMAT_VERSION
    tasks: int
    stored_rollouts: int
    most_rollouts: int
    """The most that the job can still take."""
    most_by_phase: dict[str, int]
    cost_usd: float | None
    seconds: float | None
    """Like `cost_usd`, for `most_rollouts` at the mean of the basis; None without one."""
    basis: str | None
    """The folder whose rollouts of the same model, agent and kind of task gave the means."""
    basis_rollouts: int
    spent_usd: float | None
    max_cost: float | None
    parallel: int
    detectable_gain: DetectableGain | None = None
    """None if the job compares nothing."""
    trace_reading: TraceReading | None = None


class DryRun:
    def __init__(
        self, settings: Settings, arms: Sequence[Arm], tasks: Sequence[Task], out: Path
    ) -> None:
        if not next(place for place in (out, *out.parents) if place.exists()).is_dir():
            raise InputError(f"Cannot write to {out}: a file is in the way. Check --out.")
        self._settings, self._arms, self._out = settings, arms, out
        ledger = Ledger(out, settings.job.max_cost)
        self._models = Models(ledger, Stop(), settings.job.request_timeout, settings.job.retries)
        self._task_kinds = {task.kind for task in tasks}

    def estimate(
        self,
        tasks: int,
        stored: int,
        phases: dict[str, int],
        roles: Iterable[Connection] = (),
        test_size: tuple[int, int] | None = None,
    ) -> Estimate:
        """Works out the estimate. `roles` are the job's models besides the agents'.

        `test_size` is the number of tasks on which arms are compared, and of runs of each.
        """
        challengers = max(1, count_challengers(self._arms))
        settings, most = self._settings, sum(phases.values())
        if most:
            specs = [spec for arm in self._arms for spec in arm.agent.models(arm)]
            roles = [*roles, *[settings.judging.connection] * settings.judging.judge]
            self._check([*specs, *(self._arms[0].model.for_role(role) for role in roles)])
        folder, basis = self._basis()
        costs = [rollout.cost_usd for rollout in basis if rollout.cost_usd is not None]
        rounds = sum(ceil(size / settings.job.parallel) for size in phases.values())
        return Estimate(
            tasks=tasks,
            stored_rollouts=stored,
            most_rollouts=most,
            most_by_phase=phases,
            cost_usd=round(most * fmean(costs), 10) if costs else None,
            seconds=rounds * fmean(rollout.seconds for rollout in basis) if basis else None,
            basis=str(folder) if basis else None,
            basis_rollouts=len(basis),
            spent_usd=self._models.ledger.total.cost_usd,
            max_cost=settings.job.max_cost,
            parallel=settings.job.parallel,
            detectable_gain=detectable_gain(*test_size, challengers) if test_size else None,
        )

    def prices_of(self, role: Connection) -> Prices | None:
        spec = self._arms[0].model.for_role(role)
        return None if spec.is_local else self._models.provider(spec).expected_prices

    def _check(self, specs: Sequence[ModelSpec]) -> None:
        """Checks the models. A missing key only warns: people size a job before they get one."""
        missing = set()
        for spec in specs:
            self._models.check_prices(spec)
            try:
                if not spec.is_local:  # Checking that would download and start it.
                    self._models.provider(spec).check()
            except ProviderError as error:
                missing.add(str(error))
        for message in sorted(missing):
            warn(message)

    def _basis(self) -> tuple[Path, list[Rollout]]:
        """The job's own rollouts, or else those of the latest job beside it that is like it."""
        wanted = {(each["model"], each.get("agent")) for each in map(Arm.describe, self._arms)}
        beside = []
        with suppress(OSError):
            beside = [folder for folder in self._out.parent.iterdir() if folder.is_dir()]
            beside.sort(key=lambda folder: folder.stat().st_mtime, reverse=True)
        for folder in [self._out, *beside[:_NEIGHBOURS]]:
            scored = _scored_in(folder, self._task_kinds)
            found = [(solver, rollout) for solver, rollout in scored if solver in wanted]
            if {solver for solver, _ in found} == wanted:
                return folder, [rollout for _, rollout in found]
        return self._out, []


def _scored_in(folder: Path, task_kinds: set[str]) -> Iterator[tuple[object, Rollout]]:
    """A folder's scored rollouts, each with its model and agent; none if it cannot be read."""
    for place in (folder, folder / SEARCH_BATCH, folder / TEST_BATCH):
        with suppress(InputError, OSError):
            if not (place / MANIFEST).is_file():
                continue  # Reading would search the folders nearby for a hint that nobody sees.
            batch = Batch.read(place)
            for rollout in batch.scored():
                arm = batch.manifest.arms[rollout.arm].settings
                if batch.manifest.tasks[rollout.task].kind in task_kinds:
                    yield (arm.get("model"), arm.get("agent")), rollout


def estimate_run(
    settings: Settings,
    arms: Sequence[Arm],
    tasks: Sequence[Task],
    out: Path,
    arm_folders: Mapping[str, str] | None = None,
) -> Estimate:
    refuse_search_folder(out)
    arms = fitted_to_table(settings, arms, tasks, arms_stored_in(out))
    dry_run = DryRun(settings, arms, tasks, out)
    tasks = usable_tasks(tasks, arms)
    batch = Batch.preview(out, arms, tasks, settings.job.runs, arm_folders)
    quoted = quoted_tasks(tasks, arms)
    check_some_are_left(tasks, quoted)
    left_out = {*read_set_aside(out), *batch.manifest.quoted, *quoted}
    tasks = [task for task in tasks if task.name not in left_out]
    asked = {arm.name for arm in arms}, {task.name for task in tasks}
    stored = sum(
        rollout.arm in asked[0] and rollout.task in asked[1] and rollout.run <= settings.job.runs
        for rollout in batch.scored()
    )
    left = len(arms) * len(tasks) * settings.job.runs - stored
    test_size = (len(tasks), settings.job.runs) if count_challengers(arms) else None
    return dry_run.estimate(len(tasks), stored, {"run": left}, test_size=test_size)


def count_challengers(arms: Sequence[Arm]) -> int:
    """How many arms get a verdict against the baseline. A mock gets none."""
    return max(0, sum(arm.agent.describe().get("mode") != MOCK for arm in arms) - 1)


def say_detectable_gain(tasks: int, runs: int, challengers: int = 1) -> None:
    """Tells the user what the test can find, while there is still time to enlarge it."""
    gain = detectable_gain(tasks, runs, challengers)
    (say if gain.on_these_tasks else warn)(gain.sentence)


def show_estimate(estimate: Estimate) -> None:
    phases = estimate.most_by_phase
    parts = " and ".join(f"{size} for the {phase}" for phase, size in phases.items())
    show(f"Tasks: {estimate.tasks}")
    show(f"Rollouts stored: {estimate.stored_rollouts}, spent: {dollars(estimate.spent_usd)}")
    show(f"Rollouts to come: at most {estimate.most_rollouts}" + f" ({parts})" * (len(phases) > 1))
    if estimate.detectable_gain:
        show(estimate.detectable_gain.sentence)
    if reading := estimate.trace_reading:
        show(
            f"Reflection on {count(reading.traces, 'past trace')}: "
            f"{count(reading.requests, 'request')}, about {reading.input_tokens:,} tokens in and "
            f"{reading.output_tokens:,} out; cost: {_about(dollars(reading.cost_usd))}"
        )
    if not estimate.most_rollouts:
        return
    if not estimate.basis:
        show("Cost and time: no basis yet. A few rollouts give one: puzzletune run --sample 3 ...")
        return
    show(f"Cost: {_about(dollars(estimate.cost_usd))}, without reflection or a judge")
    show(f"Time: about {duration(estimate.seconds)} at --parallel {estimate.parallel}")
    show(f"Basis: the mean of {count(estimate.basis_rollouts, 'rollout')} in {estimate.basis}")
    expected = (estimate.spent_usd or 0) + (estimate.cost_usd or 0)
    if estimate.max_cost is not None and expected > estimate.max_cost:
        show(f"--max-cost {dollars(estimate.max_cost)} is likely to be reached first.")


def _about(amount: str) -> str:
    return amount if amount == dollars(None) else f"about {amount}"
