"""A sandbox in a task's own image, with that image's user, working folder and entry point."""

import json
import shlex
import uuid
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from puzzletune.core.sandbox import OUTPUT_BYTES, CommandResult, SandboxSpec
from puzzletune.errors import SandboxFault
from puzzletune.sandbox.link import Link
from puzzletune.sandbox.pipe import KEPT_FILES, NOT_KEPT, PipeSandbox
from puzzletune.text.secrets import with_names_for_values

if TYPE_CHECKING:  # Importing Docker's client would slow every command.
    from puzzletune.sandbox.services import Services
ROOT = "0:0"
LARGEST_ARCHIVE = 1 << 30
_CHORE_SECONDS = 600
_USUAL_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_ENTRY_POINT_TENTHS = 100
"""How long to wait for an entry point to start its command, which some never do."""


@dataclass(frozen=True)
class ImageConfig:
    """What the image says about its containers."""

    id: str
    user: str
    workdir: str
    entrypoint: Sequence[str]
    variables: Mapping[str, str]

    @classmethod
    def of(cls, image: Mapping[str, Any]) -> "ImageConfig":
        config = image.get("Config") or {}
        variables = dict(entry.partition("=")[::2] for entry in config.get("Env") or ())
        user, workdir = config.get("User") or "0", config.get("WorkingDir") or "/"
        return cls(image["Id"], user, workdir, config.get("Entrypoint") or (), variables)


@dataclass(frozen=True)
class Background:
    """How many of the agent's processes outlived it."""

    running: int
    paused: int


class ImageSandbox(PipeSandbox):
    """A task's container. `put` and `run` act as the agent's user; the rest is for its grader."""

    def __init__(
        self,
        link: Link,
        spec: SandboxSpec,
        config: ImageConfig,
        connect: Callable[[bool], None],
        services: "Services",
    ) -> None:
        super().__init__(link, spec)
        assert spec.task_image
        self._env = {"PAGER": "cat", "PYTHONUNBUFFERED": "1", **spec.env}
        self._config, self._connect, self._online = config, connect, spec.network
        self._accounts: dict[str, dict[str, Any]] = {ROOT: {"ids": [0, 0], "home": "/root"}}
        self.services, self.image_id = services, config.id
        self._work: list[str] | None = None
        self._paused: list[int] = []
        path = {"PATH": _USUAL_PATH, **config.variables, **spec.env}["PATH"]
        self._path = [folder for folder in path.split(":") if folder.startswith("/")]
        self._user = spec.task_image.user or config.user
        self._owner = self._account(self._user)["ids"][:2]
        own = spec.task_image
        entrypoint = config.entrypoint if own.entrypoint is None else own.entrypoint
        if entrypoint or own.command:
            self._start_entry_point(entrypoint, own.command or ["sleep", "infinity"])
        self._start: dict[str, Any] = {"processes": [], "time": 0}
        self._programs: dict[str, str] = {}

    def begin_work(self, watched: Collection[str]) -> None:
        """Marks the start of the work: later files and processes are the agent's."""
        self._start, self._programs = self._chore("mark"), self._digests(watched)

    def go_on_working(self, user: str | None) -> None:
        """Undoes `end_work`, for a further step that the agent does as `user`."""
        self._user = user or self._config.user
        self._owner, self._work = self._account(self._user)["ids"][:2], None
        self._chore("resume", pids=self._paused)

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        """Marks set-up: the processes that start meanwhile are the task's, and not the agent's."""
        before = self._chore("mark")["processes"]
        yield
        self._start["processes"] += set(self._chore("mark")["processes"]) - set(before)

    def replaced_programs(self, names: Collection[str]) -> list[str]:
        """The named programs that were watched before the work, and have changed since."""
        now = self._digests(self._programs.keys() & names)
        return sorted(name for name in now if now[name] != self._programs[name])

    def unrouted_packets(self) -> int:
        """How often, so far, something has tried to reach a network that is not there."""
        table = self.run_as(ROOT, 'echo "$(</proc/net/snmp)"', 60).output
        return unrouted_in(table)

    def run(self, command: str, timeout: float, limit: int = OUTPUT_BYTES) -> CommandResult:
        result = self.run_as(self._user, command, timeout, limit)
        return replace(result, output=with_names_for_values(result.output, self.spec.secrets))

    def run_privileged(self, command: str, timeout: float) -> CommandResult:
        return self.run_as(ROOT, command, timeout)

    def run_as(
        self,
        user: str | None,
        command: str,
        timeout: float,
        limit: int = OUTPUT_BYTES,
        env: Mapping[str, str] | None = None,
    ) -> CommandResult:
        """Runs a command as `user`, or with None as the image's own user."""
        account = self._account(user)
        home = {} if "HOME" in self._config.variables else {"HOME": account["home"]}
        variables = {**home, **self._env, **(env or {})}
        return self._run(command, timeout, limit, env=variables, ids=account["ids"])

    def set_network(self, online: bool) -> None:
        if online != self._online:
            self._connect(online)
            self._online = online

    def end_work(self, *, pause: bool) -> Background:
        """Notes which files are the agent's. Pauses its processes, but for servers, if asked."""
        found = self._chore("pause", earlier=self._start["processes"], everything_runs=not pause)
        self._work, self._paused = self._changed_files(), found["paused"]
        return Background(found["running"], len(self._paused))

    def make_folders(self, modes: Mapping[str, int], user: str | None = ROOT) -> None:
        self._chore("folders", modes=modes, ids=self._account(user)["ids"], since=None)

    def reset_folders(self, modes: Mapping[str, int], user: str | None = ROOT) -> None:
        """Like `make_folders`, and removes all in them that did not come with the image."""
        ids = self._account(user)["ids"]
        self._chore("folders", modes=modes, ids=ids, since=self._start["time"])

    def pack(self, sources: Mapping[str, Sequence[str]], barred: Sequence[str]) -> bytes | None:
        """A tar archive of paths, each less some patterns. None if it is too large."""
        inside = _temporary_path()
        self._chore("pack", target=inside, sources=sources, barred=barred)
        archive = self.get(inside, LARGEST_ARCHIVE + 1)
        return archive if len(archive) <= LARGEST_ARCHIVE else None

    def unpack(self, archive: bytes, target: str, user: str | None = ROOT) -> None:
        inside = _temporary_path()
        self._put({inside: archive}, owner=[0, 0])
        self._chore("unpack", source=inside, target=target, ids=self._account(user)["ids"])

    def put(self, files: Mapping[str, bytes]) -> None:
        self._put(files, owner=self._owner)

    def collect(self, target: Path, first: Sequence[str] = ()) -> dict[str, str]:
        """Copies only the files that were written since the start: the rest is in the image."""
        work = self._changed_files() if self._work is None else self._work
        return self._collect(target, first, only=work)

    def _digests(self, names: Collection[str]) -> dict[str, str]:
        return self._chore("digests", names=sorted(names), path=self._path) if names else {}

    def _changed_files(self) -> list[str]:
        ignored, since = [*NOT_KEPT, ".git"], self._start["time"]
        files: list[str] = self._chore("changed", since=since, ignored=ignored, most=KEPT_FILES + 1)
        return files

    def _start_entry_point(self, entrypoint: Sequence[str], given: Sequence[str]) -> None:
        """Gives it a command, as Harbor does, and waits until that has begun."""
        begun = f"/dev/shm/.begun-{uuid.uuid4().hex}"
        command = [*entrypoint, "sh", "-c", f": >{begun}; exec {shlex.join(given)}"]
        started = self.run_as(
            None,
            f"{shlex.join(command)} & entry=$!\n"
            f"for ((i = 0; i < {_ENTRY_POINT_TENTHS}; i++)); do\n"
            f"  [ -e {begun} ] && break\n"
            "  kill -0 $entry 2>/dev/null || { wait $entry; exit; }\n"
            "  sleep 0.1\n"
            f"done; rm -f {begun}; sleep 1",  # A server that it started needs a moment to listen.
            _CHORE_SECONDS,
        )
        if started.returncode:
            raise SandboxFault(f"The image's entry point failed: {started.output.strip()[-300:]}")

    def _account(self, user: str | None) -> dict[str, Any]:
        user = user or self._config.user
        if user not in self._accounts:
            if not (account := self._chore("account", user=user)):
                raise SandboxFault(f"The image has no user `{user}`. Add it, or name another.")
            self._accounts[user] = account
        return self._accounts[user]

    def _chore(self, name: str, **arguments: Any) -> Any:
        program = [*self.spec.python, "-I", "-S", "-c", _tools(), name, json.dumps(arguments)]
        result = self._run(f"exec {shlex.join(program)}", _CHORE_SECONDS, 4 << 20, env={})
        # The loader may first complain of a library that the image asks it to preload.
        last_line = result.output.strip().rpartition("\n")[2]
        try:
            return json.loads(last_line)
        except ValueError:
            raise SandboxFault(f"The sandbox failed at `{name}`: {last_line[-300:]}") from None


def unrouted_in(table: str) -> int:
    """The count of packets with no route in /proc/net/snmp, or 0 if the kernel keeps none."""
    with suppress(ValueError, IndexError):
        names, values = (line.split() for line in table.splitlines() if line.startswith("Ip:"))
        return int(values[names.index("OutNoRoutes")])
    return 0


def _temporary_path() -> str:
    return f"/.archive-{uuid.uuid4().hex}"


@cache
def _tools() -> str:
    return Path(__file__).with_name("image_tools.py").read_text(encoding="utf-8")
