"""A command-line agent that is known by name, and so needs no command from the user."""

import json
import re
import shlex
import shutil
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from puzzletune.agents.command.agent import HOME, CommandAgent, Configuration, Launch
from puzzletune.agents.command.transcript import Transcript
from puzzletune.agents.settings import AgentSettings
from puzzletune.core.sandbox import CommandResult
from puzzletune.errors import InputError
from puzzletune.prompts.instructions import Delivery

LENT = "/opt/lent"
"""Where the sandbox is shown the host's copies of a harness's `helpers`."""


@dataclass(frozen=True)
class Harness:
    """A known command-line agent: how to find, configure and start it, and how to read it."""

    name: str
    executable: str
    arguments: str
    """The arguments to read the prompt on stdin, ask for no permission, and print JSON lines."""
    continuing: str
    """Further arguments, which make it go on with the conversation in its home."""
    package: str
    """A glob for the file or folder that is the program, within what npm installs."""
    makers: Sequence[str]
    """The providers that speak its protocol; none for any. A bare model name is the first's."""
    loads: str
    """A regular expression for the instruction files and folders that it loads unasked."""
    configure: Callable[[Launch], Configuration]
    """Gives its set-up, which must keep the conversation in HOME: `$HOME` may be the image's."""
    read: Callable[[Any, Transcript], None]
    """Adds one printed event. The event may have any shape, since the agent can write there."""
    start: str = ""
    """What starts the `package`, which is in `$AGENT`, if that is not the `executable`."""
    helpers: Mapping[str, str] = field(default_factory=dict)
    """The programs that it cannot work without, each with the name under which to install it."""
    faults: Mapping[str, str] = field(default_factory=dict)
    """Texts on its stderr which show that it is badly installed, each with the remedy."""
    hides: Callable[[str], bool] = lambda skill: False
    """Whether it keeps a skill with this SKILL.md from its model."""

    def agent(self, settings: AgentSettings) -> "HarnessAgent":
        command, program = settings.agent_command, settings.agent_path
        if not command:
            if program and (package := self._package_at(program)):
                program, start = package, self.start or self.executable
            else:
                file = program if program and program.is_file() else Path(self.executable)
                start = shlex.quote(file.name)
            command = f"{start} {self.arguments}"
        plain = CommandAgent.running(command, program)
        return HarnessAgent(**vars(plain), harness=self)

    def full_name(self, model: str) -> str:
        return f"{self.makers[0]}/{model}" if self.makers and "/" not in model else model

    def _package_at(self, path: Path) -> Path | None:
        """Finds the program from a folder that npm has installed into, or from one of its links."""
        real = path.resolve()
        usual = (real / self.executable, real / "bin" / self.executable)
        if any(file.is_file() and not file.is_symlink() for file in usual):
            return None
        modules = [folder for folder in real.parents if folder.name == "node_modules"]
        if real.is_dir() and not real.match(self.package):
            return min(real.glob(f"**/{self.package}"), default=None)
        own = [folder for folder in (real, *real.parents) if folder.match(self.package)]
        return next(iter(own), None) or (self._package_at(modules[0]) if modules else None)


@dataclass(frozen=True, kw_only=True)
class HarnessAgent(CommandAgent):
    harness: Harness = field(hash=False)

    @property
    def continuing_command(self) -> str | None:
        """The usual command, continued. A command of the user's may not take more arguments."""
        usual = self.command.endswith(self.harness.arguments)
        return f"{self.command} {self.harness.continuing}" if usual else None

    def describe(self) -> dict[str, Any]:
        return super().describe() | {"agent": self.harness.name}

    def delivery_of(self, path: str) -> Delivery:
        return "nothing" if re.fullmatch(self.harness.loads, path) else "path"

    def hides(self, skill: str) -> bool:
        return self.harness.hides(skill)

    def mounts(self, socket: Path) -> dict[str, Path]:
        found = {name: shutil.which(name) for name in self.harness.helpers}
        lent = {f"{LENT}/{name}": Path(path).resolve() for name, path in found.items() if path}
        return super().mounts(socket) | lent

    def configuration(self, launch: Launch) -> Configuration:
        name, makers = self.harness.name, self.harness.makers
        if makers and launch.maker not in makers and not launch.has_own_server:
            raise InputError(
                f"{name} cannot speak to {launch.maker}/{launch.model}. Use a model of "
                f"{' or '.join(makers)}, or name a gateway that translates with --api-base."
            )
        # A task's image may keep toolchains in its user's home, or want the work there.
        keep_home = '[ -w "$HOME" ] || ' if launch.has_own_image else ""
        lines = [f"{keep_home}export HOME={HOME}"]
        for helper, package in self.harness.helpers.items():
            remedy = f"It needs {package}. Install that on this machine or in the image."
            lines.append(f"PATH=$PATH:{LENT}")
            lines.append(f"{helper} --version > /dev/null || {{ echo {remedy} >&2; exit 127; }}")
        return replace(self.harness.configure(launch), preamble="\n".join([*lines, ""]))

    def reply(self, stdout: str) -> str:
        return self.read(stdout, CommandResult("", 0)).thought.strip()

    def read(self, stdout: str, result: CommandResult) -> Transcript:
        transcript = Transcript()
        for line in stdout.split("\n"):
            with suppress(ValueError, RecursionError):
                self.harness.read(json.loads(line), transcript)
        transcript.failed |= result.returncode != 0
        faults = self.harness.faults.items()
        transcript.fault = next((remedy for sign, remedy in faults if sign in result.output), "")
        return transcript
