"""One step of a task: an instruction, a solution and a verifier. Most tasks have a single one."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from puzzletune.core.records import Grade
from puzzletune.errors import InputError
from puzzletune.files.disk import read_text
from puzzletune.sandbox.image import ImageSandbox
from puzzletune.tasks.harbor.compose import FILES
from puzzletune.tasks.harbor.config import StepSection, TaskConfig
from puzzletune.tasks.harbor.containers import DOCKERFILE, Container, health_problem
from puzzletune.tasks.harbor.folders import archive_of
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.rewards import LOGS
from puzzletune.tasks.harbor.verifier import TESTS, Verifier
from puzzletune.tasks.layout import INSTRUCTION
from puzzletune.text.wording import shorten

SOLUTION = "/solution"
_CANARY = re.compile(r"<!--.*canary.*-->|#.*canary.*", re.IGNORECASE)
_SOLUTION_SECONDS = _SETUP_SECONDS = 3600
_FEEDBACK = 4000


@dataclass(frozen=True)
class HarborStep:
    task: str
    root: Path
    """The task's folder."""
    own: StepSection | None
    """The step's entry in `task.toml`; None for a task without steps."""
    config: TaskConfig
    """The task's, with this step's settings in force."""
    permissions: Permissions
    reward: str | None

    @property
    def folder(self) -> Path:
        return self.root / "steps" / self.own.name if self.own else self.root

    @property
    def log_name(self) -> str:
        return f"verifier-{self.own.name}.txt" if self.own else "verifier.txt"

    @property
    def solution(self) -> Path | None:
        folders = (self.folder / "solution", self.root / "solution")
        return next((each for each in folders if (each / "solve.sh").is_file()), None)

    @property
    def agent_network(self) -> bool:
        return self.permissions.network and self.config.agent_network != "no-network"

    @cached_property
    def statement(self) -> str:
        lines = read_text(self.folder / INSTRUCTION).split("\n")
        first = next((n for n, x in enumerate(lines) if not _CANARY.fullmatch(x.strip())), None)
        if first is None or not (statement := "\n".join(lines[first:]).strip()):
            raise InputError(f"{self.folder / INSTRUCTION} is empty. Write the task in it.")
        return statement

    def verifier(self, grading_network: bool = False) -> Verifier:
        config = self.config
        tests = list(dict.fromkeys([self.root / "tests", self.folder / "tests"]))
        settings, own = config.verifier_environment, config.verifier.environment
        container = None
        if config.verifier.is_separate:
            # Harbor's order: the verifier's own image, its own Dockerfile, the agent's image.
            image = own.docker_image if own else None
            built = [t for t in tests if any((t / name).is_file() for name in (DOCKERFILE, *FILES))]
            folder = self.root / "environment"
            if image or built:
                folder, tests = (built or tests)[-1], []
            else:
                image = config.environment.docker_image
            settings = settings.model_copy(update={"docker_image": image})
            container = Container(
                self.task, settings, folder, config.verifier.user, self.permissions
            )
        allowed = self.permissions.network or grading_network
        network = allowed and config.verifier_network != "no-network"
        return Verifier(
            self.task,
            config,
            tests,
            container,
            self.permissions,
            network,
            self.reward,
            self.statement,
        )

    def begin(self, box: ImageSandbox) -> str:
        """Makes the container ready for this step. If that fails, returns why."""
        if not self.own:
            return ""
        user = self.config.agent.user
        box.set_network(self.agent_network)
        box.reset_folders({TESTS: 0o755, LOGS: 0o777})  # The step before left its tests there.
        box.go_on_working(user)
        if (files := self.folder / "workdir").is_dir():
            box.unpack(archive_of(files), box.spec.workdir, user)
        if (files / "setup.sh").is_file():
            with box.setting_up():
                result = box.run_as(user, "bash ./setup.sh", _SETUP_SECONDS)
            if result.returncode:
                return self.permissions.hide_values(f"setup.sh failed: {result.output[-300:]}")
        return health_problem(box, self.own.healthcheck, user)

    def solve(self, box: ImageSandbox) -> str:
        """Runs the task's own solution. If that ends in an error, returns a line about it."""
        if not self.solution:
            return ""
        user, seconds = self.config.agent.user, self.config.agent.timeout_sec or _SOLUTION_SECONDS
        env = self.permissions.resolve(self.config.solution.env, self.task)
        env = {"DEBIAN_FRONTEND": "noninteractive"} | env
        box.unpack(archive_of(self.solution), SOLUTION, user)
        result = box.run_as(user, f"{SOLUTION}/solve.sh", seconds, 400, env)
        said = self.permissions.hide_values(f"{result.output.strip()} {result.note}".strip())
        return f"\nsolve.sh ended with code {result.returncode}: {said}" * bool(result.returncode)

    def lets_go_on(self, grade: Grade) -> bool:
        """Whether the grade meets the step's `min_reward`."""
        least = self.own.min_reward if self.own else None
        if isinstance(least, dict):
            rewards = grade.details.get("rewards", {})
            return all(key in rewards and rewards[key] >= value for key, value in least.items())
        return least is None or grade.details.get("rewards", {}).get("reward", grade.score) >= least


def watched_programs(steps: Sequence[HarborStep]) -> set[str]:
    """The names of what the verifiers may call in the agent's container."""
    verifiers = (step.verifier() for step in steps)
    return {word for each in verifiers if not each.container for word in each.words}


def total(steps: Sequence[HarborStep], grades: Sequence[Grade]) -> Grade:
    """The task's grade. A step that was not reached counts as 0, so stopping early never pays."""
    if not steps[0].own:
        return grades[0]
    names = [step.folder.name for step in steps]
    scores = [grade.score or 0.0 for grade in grades] + [0.0] * (len(steps) - len(grades))
    last_only = steps[0].config.multi_step_reward_strategy == "final"
    listed = [
        f"{name} {score:g}" for name, score in zip(names, scores[: len(grades)], strict=False)
    ]
    lines = [f"Steps: {', '.join(listed)}."]
    if unreached := names[len(grades) :]:
        lines.append(f"Not reached: {', '.join(unreached)}.")
    failed = [pair for pair in zip(names, grades, strict=False) if not pair[1].correct]
    for name, grade in failed:
        lines.append(f"Step {name}: {shorten(grade.feedback, max(300, _FEEDBACK // len(failed)))}")
    grade = Grade.of(scores[-1] if last_only else sum(scores) / len(scores), "\n".join(lines))
    details = {name: each.details for name, each in zip(names, grades, strict=False)}
    return grade.model_copy(update={"details": {"steps": details}})
