"""A user's own task, agent and sandbox. Tests install it outside the package."""

from contextlib import ExitStack
from dataclasses import dataclass

import puzzletune
from puzzletune.core.stop import Stop
from puzzletune.sandbox.namespace import NamespaceBackend


@dataclass
class Reverse(puzzletune.Task):
    word: str

    def __post_init__(self):
        self.name, self.statement = self.word, f"Write `{self.word}` backwards into out.txt."

    @classmethod
    def load_all(cls):
        return [cls("stone"), cls("river")]

    def grade(self, attempt, context):
        written = (attempt.workspace / "out.txt").read_text().strip()
        return puzzletune.Grade.of(written == self.word[::-1], f"It wrote {written}.")


class ReverseInFreshSandbox(Reverse):
    verification = "fresh_sandbox"
    environment = {"env": {"PLACE": "task"}}

    def grade(self, attempt, context):
        seen = attempt.sandbox.run("cat out.txt /tmp/note; echo $PLACE", 10).output
        return puzzletune.Grade.of(seen.startswith(self.word[::-1]), seen)


class ReverseInLiveSandbox(ReverseInFreshSandbox):
    verification = "live_sandbox"


class OneCommand(puzzletune.Agent):
    def run(self, task, arm, sandbox, session):
        request = f"{arm.prompts['prompt']}\n{task.statement}"
        reply = session.complete("agent", arm.model, [{"role": "user", "content": request}])
        sandbox.run(reply.text, arm.command_timeout)
        return puzzletune.AgentRun(steps=1)


class Marked(puzzletune.Sandbox):
    """It borrows the namespace sandbox's isolation, and leaves a mark to show that it was used."""

    def __init__(self, spec):
        super().__init__(spec)
        backend, self._open = NamespaceBackend(), ExitStack()
        backend.prepare()
        self._inner = self._open.enter_context(backend.open(spec, Stop()))

    def put(self, files):
        self._inner.put(files)

    def get(self, path, limit):
        return self._inner.get(path, limit)

    def run(self, command, timeout, limit=20_000):
        return self._inner.run(f"export MARK=marked\n{command}", timeout, limit)

    def collect(self, target, first=()):
        return self._inner.collect(target, first)

    def close(self):
        self._open.close()
