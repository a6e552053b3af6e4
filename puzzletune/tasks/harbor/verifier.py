"""Runs a task's `tests/test.sh`, where the agent can neither read it nor answer for it."""

from dataclasses import dataclass
from pathlib import Path

from puzzletune.core.files import write_atomically
from puzzletune.core.records import Grade
from puzzletune.core.text import shorten
from puzzletune.sandbox.image import LARGEST_ARCHIVE, ROOT, Background, ImageSandbox
from puzzletune.tasks.harbor.config import TaskConfig
from puzzletune.tasks.harbor.containers import ARTIFACTS, Container, OpenSandbox
from puzzletune.tasks.harbor.folders import archive_of
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.rewards import (
    LOGS,
    REWARD_FILES,
    VerifierFault,
    VerifierTimeout,
    grade_of,
    parse_rewards,
)

TESTS = "/tests"
_OUTPUT = f"{LOGS}/test-stdout.txt"
_KEPT_OUTPUT, _FEEDBACK = 200_000, 4000
_LARGEST_REWARDS = 1 << 20
_WATCH_SECONDS = 1
_PLANTED = "A process of the agent wrote the reward file, which only the verifier may do."


@dataclass(frozen=True)
class Verifier:
    task: str
    config: TaskConfig
    tests: Path | None
    """The folder to copy in; None if the verifier's image holds the tests."""
    container: Container | None
    """None if it runs in the agent's container."""
    permissions: Permissions
    network: bool

    def grade(self, agents: ImageSandbox, open_sandbox: OpenSandbox, log: Path | None) -> Grade:
        """Its output is kept in the file `log`."""
        pause = self.permissions.pause_background and not self.container
        background = agents.end_work(pause=pause)
        for hook in self.config.verifier.collect:
            agents.run_as(hook.user, hook.command, hook.timeout_sec)
        if not self.container:
            agents.set_network(self.network)
            return self._run(agents, background, log)
        sources = {each.source: each.exclude for each in self.config.artifacts}
        sources.setdefault(ARTIFACTS, [])
        archive = agents.pack(sources, barred=[TESTS, LOGS])
        if archive is None:
            return Grade.of(0, f"The artifacts are over {LARGEST_ARCHIVE >> 20} MB.")
        with open_sandbox(**self.spec()) as sandbox:
            box = self.container.set_up(sandbox)
            box.unpack(archive, "/", self.config.verifier.user)
            return self._run(box, Background(0, 0), log)

    def spec(self) -> dict[str, object]:
        assert self.container
        env = self.permissions.resolve(self.container.settings.env, self.task)
        return self.container.spec(env, network=self.network)

    def _run(self, box: ImageSandbox, background: Background, log: Path | None) -> Grade:
        settings = self.config.verifier
        self._clear(box, background)
        if self.tests:
            box.unpack(archive_of(self.tests), TESTS, settings.user)
        if background.running and _reward_appears(box):
            return Grade.of(0, _PLANTED)
        env = self.permissions.resolve(settings.env, self.task)
        box.run_as(ROOT, f"chmod +x {TESTS}/test.sh", 60)
        command = f"{TESTS}/test.sh >{_OUTPUT} 2>&1"
        result = box.run_as(settings.user, command, settings.timeout_sec, env=env)
        path = _reward_file(box)
        content = box.get(path, _LARGEST_REWARDS) if path else b""
        printed = box.run_as(ROOT, f"cat {_OUTPUT}", 60, _KEPT_OUTPUT).output
        output = self.permissions.hide_values(f"{result.output}{printed}\n{result.note}".strip())
        if log:
            write_atomically(log, output)
        if background.running:
            self._clear(box, background, tests=False)
            if _reward_appears(box):
                return Grade.of(0, _PLANTED)
        try:
            if result.timed_out:
                raise ValueError(f"it ran past `timeout_sec`, {settings.timeout_sec:g}")
            if not path:
                raise ValueError(f"it wrote no reward.json or reward.txt in {LOGS}")
            grade = grade_of(parse_rewards(path, content), shorten(output, _FEEDBACK))
        except ValueError as problem:
            fault = VerifierTimeout if result.timed_out else VerifierFault
            raise fault(
                f"The verifier of {self.task} gave no score: {problem}. {output[-500:]}".strip()
            ) from None
        paused = {"paused_processes": background.paused} if background.paused else {}
        return grade.model_copy(update={"details": grade.details | paused})

    def _clear(self, box: ImageSandbox, background: Background, *, tests: bool = True) -> None:
        box.make_folders({"/logs": 0o755})
        modes = {LOGS: 0o755 if background.running else 0o777} | ({TESTS: 0o755} if tests else {})
        box.reset_folders(modes, self.config.verifier.user)
        box.run_as(
            ROOT, f"rm -rf {' '.join(REWARD_FILES)}", 60
        )  # The image may have come with one.


def _reward_file(box: ImageSandbox) -> str | None:
    command = f"for path in {' '.join(REWARD_FILES)}; do [ -e $path ] && echo $path; done"
    listed = box.run_as(ROOT, command, 60).output.split()
    return next((path for path in REWARD_FILES if path in listed), None)


def _reward_appears(box: ImageSandbox) -> bool:
    """Whether something writes one while no verifier runs."""
    box.run_as(ROOT, f"sleep {_WATCH_SECONDS}", 60)
    return _reward_file(box) is not None
