"""A folder in Harbor's format, as a Task."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from typing import Any

from puzzletune.core.cache import cache_folder
from puzzletune.core.digest import digest
from puzzletune.core.errors import InputError, RolloutFault, Unsupported
from puzzletune.core.files import read_text
from puzzletune.core.records import Grade
from puzzletune.core.sandbox import Sandbox
from puzzletune.core.task import Attempt, GradingContext, Task, derived
from puzzletune.sandbox.image import ImageSandbox
from puzzletune.tasks.harbor.config import TaskConfig, read_config
from puzzletune.tasks.harbor.containers import DOCKERFILE, Container, OpenSandbox, as_image_sandbox
from puzzletune.tasks.harbor.folders import (
    PATCHES,
    added_lines,
    archive_of,
    folder_digest,
    texts_of,
)
from puzzletune.tasks.harbor.permissions import Permissions, first_download
from puzzletune.tasks.harbor.rewards import VerifierTimeout
from puzzletune.tasks.harbor.verifier import Verifier
from puzzletune.tasks.layout import HARBOR_CONFIG

INSTRUCTION = "instruction.md"
_CANARY = re.compile(r"<!--.*canary.*-->|#.*canary.*", re.IGNORECASE)
_COMPOSE_FILES = ("docker-compose.yaml", "docker-compose.yml")
_SOLUTION_SECONDS = 3600
_TOO_SLOW = "The verifier ran out of time on this work, and does not on the task's own solution."


@dataclass(frozen=True, eq=False, repr=False)
class HarborTask(Task):
    kind = "harbor"
    verification = "live_sandbox"

    name: str
    statement: str
    source: Path = field()
    config: TaskConfig
    permissions: Permissions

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
        return self.config.agent.timeout_sec

    @derived
    def explanation(self) -> str:
        texts = texts_of(self.source / "solution")
        patches = [text for name, text in texts.items() if name.endswith(PATCHES)]
        return "\n".join(patches) or texts.get("solve.sh", "")

    @derived
    def hidden_texts(self) -> Sequence[str]:
        return [
            added_lines(text) if name.endswith(PATCHES) else text
            for folder in ("solution", "tests")
            for name, text in texts_of(self.source / folder).items()
        ]

    @derived
    def setup_digest(self) -> str:
        tables = self.config.model_dump(include={"agent", "environment"}, exclude_defaults=True)
        return digest({"": [self.statement, tables, self.container.digest, self._agent_network]})

    @derived
    def key_digest(self) -> str:
        tables = self.config.model_dump(include={"verifier", "artifacts"}, exclude_defaults=True)
        return digest({"": [tables, folder_digest(self.source / "tests")]})

    @derived
    def environment(self) -> Mapping[str, Any]:
        env = self.permissions.resolve(self.config.environment.env, self.name)
        secrets = {name: v for name, v in self.permissions.secrets.items() if v in env.values()}
        return self.container.spec(env, network=self._agent_network) | {"secrets": secrets}

    @cached_property
    def container(self) -> Container:
        folder = self.source / "environment"
        return Container(self.config.environment, folder, self.config.agent.user)

    @property
    def has_solution(self) -> bool:
        return (self.source / "solution" / "solve.sh").is_file()

    def verifier(self, grading_network: bool = False) -> Verifier:
        config, tests = self.config, self.source / "tests"
        settings, own = config.verifier_environment, config.verifier.environment
        holds_tests, container = False, None
        if config.verifier.is_separate:
            # Harbor's order: the verifier's own image, its own Dockerfile, the agent's image.
            image = own.docker_image if own else None
            holds_tests = bool(image) or (tests / DOCKERFILE).is_file()
            image = image if holds_tests else config.environment.docker_image
            settings = settings.model_copy(update={"docker_image": image})
            folder = tests if holds_tests else self.container.folder
            container = Container(settings, folder, config.verifier.user)
        allowed = self.permissions.network or grading_network
        network = allowed and config.verifier_network != "no-network"
        to_copy = None if holds_tests else tests
        return Verifier(self.name, config, to_copy, container, self.permissions, network)

    def prepare(self, context: GradingContext) -> None:
        verifier = self.verifier(context.grading.grading_network)
        self.permissions.resolve(self.config.verifier.env, self.name)
        try:
            with context.sandbox(**self.environment) as sandbox:
                self.set_up(sandbox)
            if verifier.container:
                with context.sandbox(**verifier.spec()) as sandbox:
                    verifier.container.set_up(sandbox)
        except RolloutFault as fault:
            raise InputError(f"{self.source}: {fault}") from None
        if advice := self.network_advice(verifier):
            self._require_working_offline(context.sandbox, verifier, advice)

    def set_up(self, sandbox: Sandbox) -> None:
        self.container.set_up(sandbox)

    def grade(self, attempt: Attempt, context: GradingContext) -> Grade:
        verifier = self.verifier(context.grading.grading_network)
        log = attempt.folder / "grade" / "verifier.txt"
        try:
            return verifier.grade(as_image_sandbox(attempt.sandbox), context.sandbox, log)
        except VerifierTimeout:
            # Work that hangs would hang at every resume, and so drop out of the rate for good.
            with suppress(InputError):  # Only the solution may want a variable of the host.
                if self._solution_passes(context.sandbox, verifier):
                    return Grade.of(0, _TOO_SLOW)
            raise

    def trial(self, open_sandbox: OpenSandbox, verifier: Verifier, *, solved: bool) -> Grade:
        """The grade of the task's own solution, or of doing nothing."""
        with open_sandbox(**self.environment) as sandbox:
            box = self.container.set_up(sandbox)
            trouble = self.solve(box) if solved else ""
            grade = verifier.grade(box, open_sandbox, None)
        return grade.model_copy(update={"feedback": grade.feedback + trouble})

    def solve(self, box: ImageSandbox) -> str:
        """Runs the task's own solution. If that ends in an error, returns a line about it."""
        user, seconds = self.config.agent.user, self.time_limit or _SOLUTION_SECONDS
        env = self.permissions.resolve(self.config.solution.env, self.name)
        env = {"DEBIAN_FRONTEND": "noninteractive"} | env
        box.unpack(archive_of(self.source / "solution"), "/solution", user)
        result = box.run_as(user, "/solution/solve.sh", seconds, 400, env)
        said = self.permissions.hide_values(f"{result.output.strip()} {result.note}".strip())
        return f"\nsolve.sh ended with code {result.returncode}: {said}" * bool(result.returncode)

    def network_advice(self, verifier: Verifier) -> str | None:
        """Why the task may need a network that it does not get, and how to give it one."""
        config = self.config

        def download(script: str) -> str | None:
            path = self.source / script
            line = path.is_file() and first_download(path.read_text(errors="replace"))
            return f"{script} runs `{line}`" if line else None

        if not self._agent_network and config.agent_network != "no-network":
            asks = f"{HARBOR_CONFIG} asks for one" if config.agent_network else None
            if sign := download("solution/solve.sh") or asks:
                return f"It seems to need a network: {sign}. Pass --allow-network."
        if not verifier.network and config.verifier_network != "no-network":
            asks = f"{HARBOR_CONFIG} asks for one" if config.verifier_network else None
            if sign := download("tests/test.sh") or asks:
                return (
                    f"Its verifier seems to need a network: {sign}. Pass --grading-network, or "
                    "--allow-network to give the agent one too."
                )
        return None

    def _require_working_offline(
        self, open_sandbox: OpenSandbox, verifier: Verifier, advice: str
    ) -> None:
        """A verifier that cannot download its test runner writes 0, which looks like a score."""
        tried = [self.setup_digest, self.key_digest, verifier.network]
        proof = cache_folder() / f"works-offline-{digest({'': tried})}"
        if proof.exists():
            return
        if self._solution_passes(open_sandbox, verifier):
            proof.touch()
            return
        evidence = "its own solution fails" if self.has_solution else "it has no solution to try"
        raise InputError(f"{self.name} gets no network, and {evidence}. {advice}")

    def _solution_passes(self, open_sandbox: OpenSandbox, verifier: Verifier) -> bool:
        with suppress(RolloutFault):
            return self.has_solution and self.trial(open_sandbox, verifier, solved=True).score == 1
        return False

    @property
    def _agent_network(self) -> bool:
        return self.permissions.network and self.config.agent_network != "no-network"

    def _metadata(self, key: str) -> str | None:
        value = self.config.metadata.get(key)
        return None if value in (None, "") or isinstance(value, dict | list) else str(value)


def load_harbor(folder: Path, permissions: Permissions | None = None) -> HarborTask:
    config = read_config(folder / HARBOR_CONFIG)
    if needs := list(dict.fromkeys(_unsupported(folder, config))):
        raise Unsupported(f"{folder} needs {' and '.join(needs)}, which puzzletune cannot run.")
    lines = read_text(folder / INSTRUCTION).split("\n")
    first = next((n for n, line in enumerate(lines) if not _CANARY.fullmatch(line.strip())), None)
    statement = "" if first is None else "\n".join(lines[first:]).strip()
    if not statement:
        raise InputError(f"{folder / INSTRUCTION} is empty. Write the task in it.")
    task = HarborTask(
        name=folder.name,
        statement=statement,
        source=folder.resolve(),
        config=config,
        permissions=permissions or Permissions(),
    )
    if not (config.environment.docker_image or (task.container.folder / DOCKERFILE).is_file()):
        raise InputError(
            f"{folder} has no image. Add environment/{DOCKERFILE}, or set `docker_image` under "
            f"[environment] in {HARBOR_CONFIG}."
        )
    if (tests := task.verifier().tests) and not (tests / "test.sh").is_file():
        raise InputError(f"{folder} has no verifier. Add tests/test.sh.")
    return task


def _unsupported(folder: Path, config: TaskConfig) -> Iterator[str]:
    places = ["environment", *["tests"] * config.verifier.is_separate]
    if any((folder / place / name).is_file() for place in places for name in _COMPOSE_FILES):
        yield "Docker Compose"
    if config.steps:
        yield "several steps"
    if "allowlist" in (config.agent_network, config.verifier_network):
        yield "a network allowlist"
    for environment in (config.environment, config.verifier_environment):
        if environment.gpus or environment.tpu:
            yield "a GPU" if environment.gpus else "a TPU"
        if environment.os != "linux":
            yield f"the system `{environment.os:.20}`"
        if environment.mcp_servers:
            yield "MCP servers"
