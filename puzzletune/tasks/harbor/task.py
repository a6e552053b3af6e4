"""A folder in Harbor's format, as a Task."""

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from puzzletune.core.records import Grade
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Attempt, Flaws, GradingContext, OpenSandbox, Stage, Task, derived
from puzzletune.errors import InputError, SandboxFault, Unsupported, Unusable
from puzzletune.tasks.harbor.config import MAIN, TaskConfig, read_config
from puzzletune.tasks.harbor.containers import DOCKERFILE, Container, as_image_sandbox
from puzzletune.tasks.harbor.examiner import Examiner
from puzzletune.tasks.harbor.folders import (
    PATCHES,
    added_lines,
    folder_digest,
    included,
    source_texts,
)
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.rewards import NoReward, VerifierFault
from puzzletune.tasks.harbor.steps import HarborStep, total, watched_programs
from puzzletune.tasks.harbor.symptoms import DOWNLOAD_FAILED, MISSING, NO_ROUTE
from puzzletune.tasks.harbor.usability import Usability, remember, remembered
from puzzletune.tasks.harbor.verifier import REPLACED, Verifier
from puzzletune.tasks.layout import HARBOR_CONFIG
from puzzletune.text.console import warn
from puzzletune.text.digest import digest

_BY_THE_WORK = "The verifier fails on this work, and does not on the task's own solution."


@dataclass(frozen=True, eq=False, repr=False)
class HarborTask(Task):
    kind = "harbor"
    verification = "live_sandbox"

    name: str
    statement: str
    source: Path = field()
    config: TaskConfig
    permissions: Permissions
    steps: Sequence[HarborStep]

    @derived
    def rules(self) -> str:
        if skills := self.config.environment.skills_dir:
            return f"Each folder in {skills} is a skill. Read the SKILL.md of any that may apply."
        return ""

    @derived
    def family(self) -> str | None:
        return self._metadata("category")

    @derived
    def difficulty(self) -> str | None:
        return self._metadata("difficulty")

    @derived
    def date(self) -> datetime | None:
        with suppress(ValueError):
            date = datetime.fromisoformat(self._metadata("date") or "")
            return date if date.tzinfo else date.replace(tzinfo=UTC)
        return None

    @derived
    def size(self) -> int:
        return len(self.statement)

    @derived
    def time_limit(self) -> float | None:
        limits = [step.config.agent.timeout_sec for step in self.steps]
        return sum(filter(None, limits)) if all(limits) else None

    @derived
    def explanation(self) -> str:
        parts = []
        for folder in dict.fromkeys(filter(None, (step.solution for step in self.steps))):
            texts = source_texts(folder)
            patches = [text for name, text in texts.items() if name.endswith(PATCHES)]
            parts.append("\n".join(patches) or texts.get("solve.sh", ""))
        return "\n".join(parts)

    @derived
    def hidden_texts(self) -> Sequence[str]:
        return [
            added_lines(text) if name.endswith(PATCHES) else text
            for folder in (*self._folders("solution"), *self._folders("tests"))
            for name, text in source_texts(folder).items()
        ]

    @derived
    def setup_digest(self) -> str:
        tables = self.config.model_dump(include={"agent", "environment"}, exclude_defaults=True)
        parts = [self.statement, tables, self.container.digest, self.steps[0].agent_network]
        for step in filter(lambda step: step.own, self.steps):
            parts += [step.config.agent.model_dump(), folder_digest(step.folder / "workdir")]
        return digest({"": parts})

    @derived
    def key_digest(self) -> str:
        graded_by = {"verifier", "artifacts", "steps", "multi_step_reward_strategy"}
        tables = self.config.model_dump(include=graded_by, exclude_defaults=True)
        tests = map(folder_digest, self._folders("tests"))
        return digest({"": [tables, *tests, *filter(None, [self.steps[0].reward])]})

    @derived
    def read_with(self) -> Mapping[str, str]:
        return {"reward": reward} if (reward := self.steps[0].reward) else {}

    @derived
    def environment(self) -> Mapping[str, Any]:
        return self.container.spec(self.steps[0].agent_network)

    @derived
    def stages(self) -> Sequence[Stage]:
        return [_Stage(replace(self, statement=s.statement), s) for s in self.steps if s.own]

    @cached_property
    def container(self) -> Container:
        config, folder = self.config, self.source / "environment"
        return Container(self.name, config.environment, folder, config.agent.user, self.permissions)

    def prepare(self, context: GradingContext) -> None:
        usability = self._usability(context.sandbox, context.grading.grading_network)
        if usability.problem:
            raise Unusable(usability.problem)
        if usability.caution:
            warn(f"{self.name}: {usability.caution}")

    def flaws_when_run(self, open_sandbox: OpenSandbox, grading_network: bool) -> Flaws:
        usability = self._usability(open_sandbox, grading_network, again=True)
        examiner = self._examiner(open_sandbox, grading_network)
        try:
            problem = usability.problem or examiner.strictness_problem()
        except (SandboxFault, InputError) as error:
            problem = self.permissions.hide_values(str(error))
        problems = [problem] if problem else []
        if usability.caution:
            return Flaws(problems, [usability.caution], shown="0 with no solution")
        return Flaws(problems, shown="1 with its solution, 0 with none")

    def set_up(self, sandbox: Sandbox) -> None:
        self.container.set_up(sandbox, watched_programs(self.steps))

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        return self.grade_step(self.steps[0], attempt, context)

    def total(self, grades: Sequence[Grade]) -> Grade:
        return total(self.steps, grades)

    def grade_step(self, step: HarborStep, attempt: Attempt, context: GradingContext) -> Grade:
        verifier = step.verifier(context.grading.grading_network)
        examiner = self._examiner(context.sandbox, context.grading.grading_network)
        log = attempt.folder / "grade" / step.log_name
        with verifier.ready(as_image_sandbox(attempt.sandbox), context.sandbox, log) as verify:
            grade = _settled(verifier, verify, examiner) if examiner.has_solution else verify()
        if grade.score and (forged := self._forged(step, grade, examiner)):
            return Grade.of(0, f"The work replaced {', '.join(forged)}, which the verifier calls.")
        is_sealed = step.config.verifier_network == "no-network"
        signs = {MISSING} if is_sealed else {MISSING, NO_ROUTE, DOWNLOAD_FAILED}
        if not examiner.has_solution and signs & grade.details.keys():
            raise _lacking(verifier, grade)
        return grade

    def _usability(
        self, open_sandbox: OpenSandbox, grading_network: bool, *, again: bool = False
    ) -> Usability:
        """Builds its images and tries its verifier, unless the result of that is remembered."""
        try:
            conditions = self._conditions(open_sandbox, grading_network)
            if not again and (known := remembered(conditions)):
                retry = "\nThat was found earlier. `puzzletune puzzles check` tries it again."
                return known.model_copy(update={"problem": known.problem and known.problem + retry})
            usability = self._examiner(open_sandbox, grading_network).usability()
        except (SandboxFault, InputError) as error:
            return Usability(problem=self.permissions.hide_values(str(error)))
        may_pass = usability.problem and (grading_network or self.permissions.network)
        remember(conditions, None if may_pass else usability)  # A download may work next time.
        return usability

    def _examiner(self, open_sandbox: OpenSandbox, grading_network: bool) -> Examiner:
        return Examiner(self.container, self.steps, open_sandbox, grading_network)

    def _forged(self, step: HarborStep, grade: Grade, examiner: Examiner) -> list[str]:
        """The replaced programs that the task gives no reason to touch."""
        if step.agent_network or not (replaced := set(grade.details.get(REPLACED, ()))):
            return []  # With a network, installing one package may well update another.
        if not examiner.has_solution:
            return sorted(replaced - set(re.findall(r"[\w+-]+(?:\.\d+)*", self.statement.lower())))
        solved = examiner.run(solved=True).grades
        return sorted(replaced.difference(*(each.details.get(REPLACED, ()) for each in solved)))

    def _conditions(self, open_sandbox: OpenSandbox, grading_network: bool) -> list[object]:
        """All that its usability depends on. Each image is opened for that, and so is built."""
        verifiers = [step.verifier(grading_network) for step in self.steps]
        specs = [dict(self.environment)]
        for verifier in verifiers:
            self.permissions.resolve(verifier.config.verifier.env, self.name)
            if verifier.container and (spec := verifier.container.spec(False)) not in specs:
                specs.append(spec)
        conditions: list[object] = [self.setup_digest, self.key_digest]
        for spec in specs:
            with open_sandbox(**spec) as sandbox:
                box = as_image_sandbox(sandbox)
                conditions += [box.image_id, box.spec.cpus, box.spec.memory_mb, box.spec.pids]
        conditions += [*map(folder_digest, self._folders("solution"))]
        conditions += [verifier.network for verifier in verifiers]
        return [*conditions, sorted(self.permissions.variables), self.permissions.pause_background]

    def _folders(self, name: str) -> list[Path]:
        """The task's folder of that name, and each step's."""
        return [top / name for top in dict.fromkeys([self.source, *(s.folder for s in self.steps)])]

    def _metadata(self, key: str) -> str | None:
        value = self.config.metadata.get(key)
        return None if value in (None, "") or isinstance(value, dict | list) else str(value)


def _settled(verifier: Verifier, verify: Callable[[], Grade], examiner: Examiner) -> Grade:
    """Verifies the work. If the verifier seems to fail, the solution shows which is at fault.

    Work that breaks the verifier would do so at every resume, and so drop out of the rate for good.
    """

    def tried() -> tuple[Grade, VerifierFault | None]:
        try:
            grade = verify()
        except NoReward as fault:
            return Grade.of(0, f"{_BY_THE_WORK} {fault}"), fault
        is_doubtful = verifier.network and DOWNLOAD_FAILED in grade.details
        return grade, _lacking(verifier, grade) if is_doubtful else None

    grade, fault = tried()
    if fault and not examiner.solution_passes():
        raise fault
    return tried()[0] if fault and verifier.network else grade  # An outage may have just ended.


def _lacking(verifier: Verifier, grade: Grade) -> VerifierFault:
    remedy = "" if verifier.network else " If it downloads that, pass --grading-network."
    return VerifierFault(
        f"The verifier of {verifier.task} could not get what it needs to run.{remedy} "
        f"{grade.feedback[-500:]}"
    )


@dataclass(frozen=True)
class _Stage:
    task: HarborTask
    step: HarborStep

    @property
    def time_limit(self) -> float | None:
        return self.step.config.agent.timeout_sec

    def begin(self, sandbox: Sandbox) -> str:
        return self.step.begin(as_image_sandbox(sandbox))

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        return self.task.grade_step(self.step, attempt, context)

    def lets_go_on(self, grade: Grade) -> bool:
        return self.step.lets_go_on(grade)


def load_harbor(
    folder: Path,
    permissions: Permissions | None = None,
    reward: str | None = None,
    name: str | None = None,
) -> HarborTask:
    """Loads a task, which by default has its folder's name. `reward` names the one to score by."""
    config, root = read_config(folder / HARBOR_CONFIG), folder.resolve()
    name, permissions = name or folder.name, permissions or Permissions()
    steps = [
        HarborStep(name, root, own, config.during(own), permissions, reward) for own in config.steps
    ]
    steps = steps or [HarborStep(name, root, None, config, permissions, reward)]
    if needs := list(dict.fromkeys(need for step in steps for need in _unsupported(step.config))):
        raise Unsupported(f"{folder} needs {' and '.join(needs)}, which puzzletune cannot run.")
    statements = [
        f"Step {number} of {len(steps)}:\n{step.statement}" if step.own else step.statement
        for number, step in enumerate(steps, 1)
    ]
    task = HarborTask(
        name=name,
        statement="\n\n".join(statements),
        source=root,
        config=config,
        permissions=permissions,
        steps=steps,
    )
    if not task.container.has_image:
        raise InputError(
            f"{folder} has no image. Add environment/{DOCKERFILE}, or set `docker_image` under "
            f"[environment] in {HARBOR_CONFIG}."
        )
    task.container.outline.check()
    for step in steps:
        _check_verifier(step, task.container)
    return task


def _check_verifier(step: HarborStep, agents: Container) -> None:
    verifier, config = step.verifier(), step.config
    if verifier.container:
        verifier.container.outline.check()
    files = {name for folder in verifier.tests for name, _ in included(folder)}
    if verifier.tests and "test.sh" not in files:
        raise InputError(f"{step.folder} has no verifier. Add tests/test.sh.")
    named = [each.service for each in config.verifier.collect]
    named += [each.service or MAIN for each in config.artifacts]
    if unknown := set(named) - agents.outline.entries.keys():
        raise InputError(f"{step.root} has no service `{min(unknown)}`. Check {HARBOR_CONFIG}.")


def _unsupported(config: TaskConfig) -> Iterator[str]:
    if "allowlist" in (config.agent_network, config.verifier_network):
        yield "a network allowlist"
    for environment in (config.environment, config.verifier_environment):
        if environment.gpus or environment.tpu:
            yield "a GPU" if environment.gpus else "a TPU"
        if environment.os != "linux":
            yield f"the system `{environment.os:.20}`"
        if environment.mcp_servers:
            yield "MCP servers"
