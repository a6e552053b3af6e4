"""Runs a task's `tests/test.sh`, where the agent can neither read it nor answer for it."""

import posixpath
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from puzzletune.core.records import Grade
from puzzletune.core.task import OpenSandbox
from puzzletune.files.disk import write_atomically
from puzzletune.sandbox.image import LARGEST_ARCHIVE, ROOT, Background, ImageSandbox
from puzzletune.tasks.harbor.config import MAIN, TaskConfig
from puzzletune.tasks.harbor.containers import ARTIFACTS, Container
from puzzletune.tasks.harbor.folders import archive_of, files_below, included
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.rewards import (
    LOGS,
    REWARD_FILES,
    NoReward,
    VerifierFault,
    grade_by_rewards,
    parse_rewards,
)
from puzzletune.tasks.harbor.symptoms import symptoms_of
from puzzletune.text.wording import shorten

TESTS = "/tests"
REPLACED = "replaced_programs"
"""In a grade's `details`: the programs that the verifier calls, and that are not the image's."""
_OUTPUT = f"{LOGS}/test-stdout.txt"
_KEPT_OUTPUT, _FEEDBACK = 200_000, 4000
_LARGEST_REWARDS = 1 << 20
_WATCH_SECONDS = 1
_PLANTED = "A process of the agent wrote the reward file, which only the verifier may do."


@dataclass(frozen=True)
class Verifier:
    task: str
    config: TaskConfig
    tests: Sequence[Path]
    """The folders to copy in, one over the other; none if the verifier's image holds the tests."""
    container: Container | None
    """None if it runs in the agent's container."""
    permissions: Permissions
    network: bool
    reward: str | None
    statement: str

    def grade(self, agents: ImageSandbox, open_sandbox: OpenSandbox, log: Path | None) -> Grade:
        with self.ready(agents, open_sandbox, log) as verify:
            return verify()

    @contextmanager
    def ready(
        self, agents: ImageSandbox, open_sandbox: OpenSandbox, log: Path | None
    ) -> Iterator[Callable[[], Grade]]:
        """Ends the agent's work, and gives what runs the tests. `log` gets their output."""
        pause = self.permissions.pause_background and not self.container
        background = agents.end_work(pause=pause)
        for hook in sorted(self.config.verifier.collect, key=lambda hook: hook.service != MAIN):
            if hook.service == MAIN:
                agents.run_as(hook.user, hook.command, hook.timeout_sec)
            else:
                command = ["sh", "-c", hook.command]
                agents.services.run(hook.service, command, hook.timeout_sec, hook.user)
        if not self.container:
            replaced = agents.replaced_programs(self.words)
            agents.set_network(self.network)
            seen = {REPLACED: replaced} if replaced else {}
            yield lambda: _with_details(self._run(agents, background, log), seen)
        elif (archives := self._artifacts(agents)) is None:
            yield lambda: Grade.of(0, f"The artifacts are over {LARGEST_ARCHIVE >> 20} MB.")
        else:
            with open_sandbox(**self.container.spec(self.network)) as sandbox:
                box = self.container.set_up(sandbox)
                for archive in archives:
                    box.unpack(archive, "/", self.config.verifier.user)
                yield lambda: self._run(box, Background(0, 0), log)

    @property
    def words(self) -> set[str]:
        """The words of its shell scripts, among which are the programs that it calls."""
        files = (path for folder in self.tests for _, path in included(folder))
        scripts = (path.read_bytes() for path in files if path.suffix == ".sh" and path.is_file())
        code = re.sub(r"(?m)^\s*#.*", "", b"\n".join(scripts).decode(errors="replace"))
        return {"bash", "sh", *re.findall(r"[\w.+-]+", code)}

    def _artifacts(self, agents: ImageSandbox) -> list[bytes] | None:
        """The artifacts, or None if too large. The services' come last, so none is forged."""
        wanted = self.config.artifacts
        sources = {each.source: each.exclude for each in wanted if each.service in (None, MAIN)}
        sources.setdefault(ARTIFACTS, [])
        theirs = [
            (each.service, each.source) for each in wanted if each.service not in (None, MAIN)
        ]
        barred = [TESTS, LOGS, *(posixpath.normpath(path) for _, path in theirs)]
        if (own := agents.pack(sources, barred)) is None:
            return None
        archives = [own]
        for service, path in theirs:
            archive = agents.services.archive(str(service), path, LARGEST_ARCHIVE)
            if len(archive) > LARGEST_ARCHIVE:
                return None
            if archive:
                archives.append(files_below(archive, posixpath.dirname(path.rstrip("/"))))
        return archives

    def _run(self, box: ImageSandbox, background: Background, log: Path | None) -> Grade:
        settings = self.config.verifier
        self._clear(box, background)
        for folder in filter(Path.is_dir, self.tests):
            box.unpack(archive_of(folder), TESTS, settings.user)
        if background.running and _reward_appears(box):
            return Grade.of(0, _PLANTED)
        env = self.permissions.resolve(settings.env, self.task)
        box.run_as(ROOT, f"chmod +x {TESTS}/test.sh", 60)
        command = f"{TESTS}/test.sh >{_OUTPUT} 2>&1"
        tries = box.unrouted_packets()
        result = box.run_as(settings.user, command, settings.timeout_sec, env=env)
        path = _reward_file(box)
        content = box.get(path, _LARGEST_REWARDS) if path else b""
        printed = box.run_as(ROOT, f"cat {_OUTPUT}", 60, _KEPT_OUTPUT).output
        output = self.permissions.hide_values(f"{result.output}{printed}\n{result.note}".strip())
        unrouted = not self.network and box.unrouted_packets() > tries
        symptoms = symptoms_of(output, unrouted=unrouted, statement=self.statement)
        if log:
            write_atomically(log, output)
        if background.running:
            self._clear(box, background, tests=False)
            if _reward_appears(box):
                return Grade.of(0, _PLANTED)
        rewards = None
        try:
            if result.timed_out:
                raise ValueError(f"it ran past `timeout_sec`, {settings.timeout_sec:g}")
            if not path:
                raise ValueError(f"it wrote no reward.json or reward.txt in {LOGS}")
            rewards = parse_rewards(path, content)
            grade = grade_by_rewards(rewards, shorten(output, _FEEDBACK), self.reward)
        except ValueError as problem:
            fault = VerifierFault if rewards else NoReward
            raise fault(
                f"The verifier of {self.task} gave no score: {problem}. {output[-500:]}".strip(),
                symptoms,
            ) from None
        paused = {"paused_processes": background.paused} if background.paused else {}
        return _with_details(grade, paused | ({} if grade.correct else symptoms))

    def _clear(self, box: ImageSandbox, background: Background, *, tests: bool = True) -> None:
        box.make_folders({"/logs": 0o755})
        modes = {LOGS: 0o755 if background.running else 0o777} | ({TESTS: 0o755} if tests else {})
        box.reset_folders(modes, self.config.verifier.user)
        # The image may have come with one.
        box.run_as(ROOT, f"rm -rf {' '.join(REWARD_FILES)}", 60)


def _with_details(grade: Grade, details: Mapping[str, object]) -> Grade:
    return grade.model_copy(update={"details": {**grade.details, **details}})


def _reward_file(box: ImageSandbox) -> str | None:
    command = f"for path in {' '.join(REWARD_FILES)}; do [ -e $path ] && echo $path; done"
    listed = box.run_as(ROOT, command, 60).output.split()
    return next((path for path in REWARD_FILES if path in listed), None)


def _reward_appears(box: ImageSandbox) -> bool:
    """Whether something writes one while no verifier runs."""
    box.run_as(ROOT, f"sleep {_WATCH_SECONDS}", 60)
    return _reward_file(box) is not None
