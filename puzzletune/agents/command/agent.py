"""Any command-line agent, run inside the sandbox, with a relay for its model."""

import json
import os
import shlex
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, Protocol, Self, runtime_checkable

from puzzletune.agents.command.transcript import Transcript
from puzzletune.agents.settings import AgentSettings
from puzzletune.agents.trajectory import trajectory_of
from puzzletune.core.arm import Agent, AgentRun, Arm
from puzzletune.core.model import Session
from puzzletune.core.records import Ending
from puzzletune.core.sandbox import CommandResult, Sandbox
from puzzletune.core.task import Task
from puzzletune.errors import InputError, RolloutFault, SandboxFault
from puzzletune.files.disk import read_bytes
from puzzletune.prompts.instructions import Delivery
from puzzletune.prompts.reading import PROMPT
from puzzletune.text.digest import digest
from puzzletune.text.secrets import holds_key, is_secret_file, without_values

_PROGRAM, _SOCKET, _FOLDER = "/opt/agent", "/opt/relay.sock", "/tmp/.agent"
_PORT = 18417
_LARGEST_STDOUT = 50 << 20
_LARGEST_HASHED = 8 << 20
_SHOWN_STDOUT = 20_000
_GO_ON = "You were interrupted, and background processes have ended. Go on with this task.\n\n"
"""The task follows again, since Gemini CLI forgets a prompt that got no reply."""
RELAY, HOME, NO_KEY = f"http://127.0.0.1:{_PORT}", f"{_FOLDER}/home", "added-by-the-relay"


class AgentFault(RolloutFault):
    status = "agent_error"


@runtime_checkable
class _TakesTurns(Protocol):
    """The sandbox that the runner gives to a loop, and to any agent on a task of several stages."""

    def turn(self, work: Callable[[Sandbox, Session], str], *, continues: bool) -> str: ...


@dataclass(frozen=True)
class Launch:
    """What a program's configuration may depend on."""

    maker: str
    model: str
    has_own_server: bool
    has_own_image: bool
    command_ms: int
    reply_ms: int
    """The longest wait for a reply. The relay retries, and hands each reply over whole."""


@dataclass(frozen=True)
class Configuration:
    variables: Mapping[str, object] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    """The files to write, by their paths in the program's home."""
    preamble: str = ""
    """Lines of shell to run before the command."""


@dataclass(frozen=True)
class CommandAgent(Agent):
    metered = True

    command: str
    program: Path | None
    """A file or folder of the host, shown read-only in /opt/agent."""
    program_digest: str
    place: str = _PROGRAM
    """Where the program is shown instead, if several share a sandbox."""

    @classmethod
    def of(cls, settings: AgentSettings) -> Self:
        if not settings.agent_command:
            raise InputError("--agent command needs the command to run. Pass --agent-command.")
        return cls.running(settings.agent_command, settings.agent_path)

    @classmethod
    def running(cls, command: str, program: Path | None) -> Self:
        if program and not program.exists():
            raise InputError(f"There is no {program}. Check --agent-path.")
        if program and _is_run_directly(program, command) and not os.access(program, os.X_OK):
            raise InputError(f"{program} is not executable. Run: chmod a+rx {program}")
        if program and (secret := next(_credentials_in(program), None)):
            raise InputError(
                f"{secret} seems to hold credentials, and the agent can read all of --agent-path. "
                "Move it out of that folder: the relay adds the model's key."
            )
        if holds_key(command):
            raise InputError(
                "--agent-command holds a key, which would reach the sandbox and the results. "
                "Take it out: the relay adds the model's key."
            )
        return cls(command, program and program.absolute(), _digest_of(program))

    def describe(self) -> dict[str, Any]:
        return {"agent": "command", "agent_command": self.command, "program": self.program_digest}

    @property
    def continuing_command(self) -> str | None:
        """What makes the program go on with the conversation in its home, if that is known."""
        return None

    @property
    def resumes_by(self) -> Literal["continuing", "restart"]:
        return "continuing" if self.continuing_command else "restart"

    def delivery_of(self, path: str) -> Delivery:
        """Only points to the file: many programs load AGENTS.md, and would be told it twice."""
        return "path"

    def configuration(self, launch: Launch) -> Configuration:
        return Configuration({"HOME": HOME})

    @contextmanager
    def prepare(self, arm: Arm, session: Session) -> Iterator[dict[str, Any]]:
        from puzzletune.agents.command.relay import relay_socket  # Slow to import.

        with relay_socket([arm.model]) as socket:
            yield {"env": arm.env, "mounts": self.mounts(socket)}

    def mounts(self, socket: Path) -> dict[str, Path]:
        mounts = {_SOCKET: socket}
        if program := self.program:
            inside = self.place if program.is_dir() else f"{self.place}/{program.name}"
            mounts[inside] = program.resolve()
        return mounts

    def printed(self, sandbox: Sandbox) -> str:
        stdout = sandbox.get(f"{_FOLDER}/stdout", _LARGEST_STDOUT)
        return without_values(stdout, sandbox.spec.secrets).decode(errors="replace")

    def reply(self, stdout: str) -> str:
        """What the program said in the end."""
        return stdout[-_SHOWN_STDOUT:].strip()

    def run(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        prompt = f"{arm.prompts[PROMPT]}\n\n{task.statement}\n\n{task.rules}\n"
        return self.run_prompt(prompt, arm, sandbox, session)

    def run_stage(self, task: Task, arm: Arm, sandbox: Sandbox, session: Session) -> AgentRun:
        def work(real: Sandbox, part: Session) -> str:
            return json.dumps(vars(self.run(task, arm, real, part)))

        if limit := arm.rollout_cost_limit:
            arm = with_budget(arm, limit - session.spend.known_usd)
        return AgentRun(**json.loads(self.take_turn(sandbox, work)))

    def take_turn(self, sandbox: Sandbox, work: Callable[[Sandbox, Session], str]) -> str:
        """Does `work` as one of several runs in one sandbox, and gives what that returns.

        A turn that is over is not run again when the rollout resumes.
        """

        def in_a_new_home(real: Sandbox, part: Session) -> str:
            if not part.spend.calls:  # Else it goes on with a turn that was stopped.
                real.run(f"chmod -R u+rwX {_FOLDER}; rm -rf {_FOLDER}", 60)
            return work(real, part)

        assert isinstance(sandbox, _TakesTurns)
        return sandbox.turn(in_a_new_home, continues=self.resumes_by == "continuing")

    def run_prompt(
        self, prompt: str, arm: Arm, sandbox: Sandbox, session: Session, draw: int = 0
    ) -> AgentRun:
        """Runs the program once. `draw` tells apart, in the journal, the runs of one rollout."""
        from puzzletune.agents.command.relay import Relay  # Slow to import.

        relay = Relay(arm, session, sandbox.spec.secrets, draw)
        launch = Launch(
            relay.upstream.maker,
            relay.upstream.model,
            has_own_server=bool(arm.model.api_base),
            has_own_image=bool(sandbox.spec.task_image),
            command_ms=int(arm.command_timeout * 1000),
            reply_ms=int(arm.timeout * 1000),
        )
        continuing = self.continuing_command if relay.calls else None
        sandbox.put(self._files(continuing or self.command, launch, arm))
        sandbox.put({f"{_FOLDER}/prompt.md": f"{_GO_ON if continuing else ''}{prompt}".encode()})
        with relay.behind(sandbox.spec.mounts[_SOCKET]):
            result = self._start(sandbox, session)
        ended = relay.finish(timed_out=result.timed_out)
        stdout = self.printed(sandbox)
        last_words = " ".join(f"{stdout[-300:]} {result.output[-300:]} {result.note}".split())
        if not relay.reached:
            raise SandboxFault(f"The sandbox cannot reach the relay's socket: {last_words}")
        transcript = self.read(stdout, result)
        if transcript.failed and not relay.calls:
            raise AgentFault(
                f"`{self.command[:80]}` failed before it called the model (`{last_words}`). "
                "Check --agent-path and --agent-command."
            )
        if transcript.fault:
            raise AgentFault(transcript.fault)
        ending: Ending = ended or ("crashed" if transcript.failed else "submitted")
        messages = [{"role": "user", "content": prompt}, *transcript.messages]
        trajectory = trajectory_of(
            messages,
            ending,
            arm.model.name,
            session.spend.known_usd,
            relay.calls,
            stderr=result.output,
        )
        details = {"exit_code": result.returncode, **transcript.details}
        return AgentRun(ending, session.spend.calls, trajectory, details)

    def _files(self, command: str, launch: Launch, arm: Arm) -> dict[str, bytes]:
        """The files that start the program. Its variables are in them, out of a verifier's way."""
        configuration = self.configuration(launch)
        variables = {
            "ANTHROPIC_BASE_URL": RELAY,
            "ANTHROPIC_API_KEY": NO_KEY,
            "OPENAI_BASE_URL": f"{RELAY}/v1",
            "OPENAI_API_KEY": NO_KEY,
            "PUZZLETUNE_MODEL": launch.model,
            "PUZZLETUNE_PROMPT_FILE": f"{_FOLDER}/prompt.md",
            **configuration.variables,
        }
        exports = "".join(
            f"export {name}={shlex.quote(str(value))}\n"
            for name, value in variables.items()
            if name not in arm.env
        )
        script = (
            f"AGENT={self.place}\nPATH=$AGENT:$AGENT/bin:$PATH\n"
            f"{exports}{configuration.preamble}{command}\n"
        )
        return {
            f"{_FOLDER}/command.sh": script.encode(),
            f"{_FOLDER}/launcher.py": Path(__file__).with_name("launcher.py").read_bytes(),
            **{f"{HOME}/{path}": text.encode() for path, text in configuration.files.items()},
        }

    def _start(self, sandbox: Sandbox, session: Session) -> CommandResult:
        launch = [*sandbox.spec.python, "-I", f"{_FOLDER}/launcher.py", _SOCKET, str(_PORT)]
        return sandbox.run(
            f"mkdir -p {HOME}; exec {shlex.join(launch)} {_FOLDER}/command.sh "
            f"< {_FOLDER}/prompt.md >> {_FOLDER}/stdout",
            session.seconds_left,
        )

    def read(self, stdout: str, result: CommandResult) -> Transcript:
        """Reads what the program printed. An unknown program's whole run is one step."""
        transcript = Transcript(failed=result.returncode != 0)
        transcript.run("", self.command)
        transcript.answer("", stdout[-_SHOWN_STDOUT:] + result.output, result.returncode)
        return transcript


def with_budget(arm: Arm, dollars: float) -> Arm:
    """The arm for a turn that may spend so much. A limit of zero would be no limit."""
    return replace(arm, rollout_cost_limit=max(dollars, 1e-9))


def _is_run_directly(program: Path, command: str) -> bool:
    """Whether the command starts the program itself, and does not hand it to an interpreter."""
    first_word = command.strip().partition(" ")[0]
    return first_word in (program.name, f"{_PROGRAM}/{program.name}")


def _credentials_in(program: Path) -> Iterator[Path]:
    """The hidden files at a folder's top that hold keys. Libraries are full of made-up ones."""
    for file in sorted(program.glob(".*")):
        if file.is_file() and is_secret_file(file.name, read_bytes(file)):
            yield file


def _digest_of(program: Path | None) -> str:
    """The program's digest. A large binary goes by its size, which is quicker than reading it."""

    def mark(file: Path) -> int | str:
        size = file.stat().st_size
        return size if size > _LARGEST_HASHED else digest(read_bytes(file))

    if not program:
        return ""
    files = [file for file in (program, *program.rglob("*")) if file.is_file()]
    return digest({str(file.relative_to(program)): mark(file) for file in files})
