"""`docker-compose.yaml`: the service `main` is the agent's container, and the others run beside it.

Nothing in it can reach the host: published ports are left closed, and files are copied in.
"""

import graphlib
import io
import re
import shlex
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from dotenv import dotenv_values
from pydantic import BeforeValidator, model_validator

from puzzletune.core.sandbox import Probe, Service, Storage
from puzzletune.core.settings import validated
from puzzletune.errors import InputError, Unsupported
from puzzletune.files.disk import read_text
from puzzletune.files.yaml_files import read_yaml
from puzzletune.tasks.harbor.config import MAIN, Section
from puzzletune.tasks.harbor.folders import archive_at, folder_digest
from puzzletune.text.digest import digest

FILES = ("docker-compose.yaml", "docker-compose.yml")
_REFUSED = (
    *("privileged", "cap_add", "devices", "gpus"),
    *("volumes_from", "extends", "secrets", "configs"),
)
_HOST_MODES = ("network_mode", "pid", "ipc")
_VARIABLE = re.compile(r"\$(?:\$|(\w+)|\{(\w+)(?:(:?[-?+])([^{}]*))?\})")
_SECONDS = {"us": 1e-6, "ms": 1e-3, "s": 1, "m": 60, "h": 3600}
_HARBORS = {
    "MAIN_IMAGE_NAME": MAIN,
    "PREBUILT_IMAGE_NAME": MAIN,
    "CONTEXT_DIR": ".",
    "NETWORK_MODE": "bridge",
    "TEST_DIR": "/tests",
    "CPUS": "",
    "MEMORY": "",
    **{
        f"{side}_{name}_PATH": f"/logs/{folder}"
        for side in ("HOST", "ENV")
        for name, folder in [
            ("VERIFIER_LOGS", "verifier"),
            ("AGENT_LOGS", "agent"),
            ("ARTIFACTS", "artifacts"),
        ]
    },
}
"""The variables that Harbor sets for a Compose file."""

Lookup = Callable[[str, bool], str | None]
"""Gives a variable of the host, or None. If told that it is required, it may raise InputError."""


def _mapping(value: Any) -> Any:
    """The value as a mapping. Compose also takes a list of `NAME` or `NAME=value` for one."""
    if isinstance(value, list):
        pairs = (str(entry).partition("=") for entry in value)
        return {name: text if equals else None for name, equals, text in pairs}
    if isinstance(value, dict):
        return {key: str(v).lower() if isinstance(v, bool) else v for key, v in value.items()}
    return value or {}


def _seconds(value: Any) -> Any:
    parts = re.findall(r"(\d+(?:\.\d+)?)(us|ms|s|m|h)", str(value))
    return sum(float(number) * _SECONDS[unit] for number, unit in parts) if parts else value


Assignments = Annotated[dict[str, str | None], BeforeValidator(_mapping)]
Subsections = Annotated[dict[str, dict[str, Any] | None], BeforeValidator(_mapping)]
CommandLine = Annotated[
    list[str], BeforeValidator(lambda v: shlex.split(v) if isinstance(v, str) else v)
]
Duration = Annotated[float, BeforeValidator(_seconds)]


class Build(Section):
    context: str = "."
    dockerfile: str | None = None
    args: Assignments = {}
    target: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _from_a_path(cls, value: Any) -> Any:
        return {"context": value} if isinstance(value, str) else value


class Health(Section):
    test: str | list[str] = []
    interval: Duration = 0
    timeout: Duration = 0
    start_period: Duration = 0
    retries: int = 0
    disable: bool = False

    @property
    def probe(self) -> Probe | None:
        test = ["CMD-SHELL", self.test] if isinstance(self.test, str) else self.test
        test = ["NONE"] if self.disable else test
        return Probe.of(test, self.interval, self.timeout, self.start_period, self.retries)


class Volume(Section):
    source: str = ""
    target: str
    read_only: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_a_line(cls, value: Any) -> Any:
        if not isinstance(value, str):
            return value
        source, target, *mode = value.split(":") if ":" in value else ("", value)
        return {"source": source, "target": target, "read_only": "ro" in ",".join(mode).split(",")}

    @property
    def is_path(self) -> bool:
        """Whether the source is a path of the host, other than a folder of Harbor's logs."""
        return self.source.startswith((".", "/", "~")) and not self.source.startswith("/logs/")


class ServiceSection(Section, extra="allow"):
    """A service as the file has it."""

    image: str | None = None
    build: Build | None = None
    command: CommandLine | None = None
    entrypoint: CommandLine | None = None
    environment: Assignments = {}
    env_file: Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)] = []
    user: str | None = None
    working_dir: str | None = None
    hostname: str | None = None
    container_name: str | None = None
    links: list[str] = []
    networks: Subsections = {}
    depends_on: Subsections = {}
    volumes: list[Volume] = []
    healthcheck: Health = Health()
    profiles: list[str] = []
    tty: bool = False
    stdin_open: bool = False


class _File(Section):
    services: dict[Annotated[str, BeforeValidator(str)], ServiceSection | None] = {}


@dataclass(frozen=True)
class Compose:
    path: Path
    entries: dict[str, ServiceSection]
    lookup: Lookup

    @classmethod
    def read(cls, folder: Path, lookup: Lookup) -> "Compose":
        """Reads a folder's Compose file. Without one, there is only a `main` with no settings."""
        path = next((folder / name for name in FILES if (folder / name).is_file()), None)
        if not path:
            return cls(folder / FILES[0], {MAIN: ServiceSection()}, lookup)
        known = _HARBORS | (_env_file(folder, ".env") if (folder / ".env").is_file() else {})

        def value_of(name: str, required: bool) -> str | None:
            return known[name] if name in known else lookup(name, required)

        services = validated(_File, _filled(read_yaml(path), value_of), str(path)).services
        entries = {
            name: entry or ServiceSection() for name, entry in ({MAIN: None} | services).items()
        }
        return cls(
            path, {k: v for k, v in entries.items() if k == MAIN or not v.profiles}, value_of
        )

    @property
    def main(self) -> ServiceSection:
        return self.entries[MAIN]

    def check(self) -> None:
        """Raises Unsupported for what no sandbox may have, and InputError for a mistake."""
        if needs := list(dict.fromkeys(self._unsupported())):
            raise Unsupported(f"{self.path} needs {' and '.join(needs)}, which no sandbox gets.")
        for name, entry in self.entries.items():
            if name != MAIN and not (entry.image or entry.build):
                raise InputError(f"{self.path}: `{name}` has no `image` or `build`. Add one.")
            if unknown := entry.depends_on.keys() - self.entries.keys():
                raise InputError(f"{self.path}: there is no service `{min(unknown)}`. Add it.")
            if entry.build:
                self.context(entry.build)
                self.build_options(entry.build)
        self._order()

    def services(self) -> list[Service]:
        """All but `main`, each after those that it depends on."""
        awaited = {
            name
            for entry in self.entries.values()
            for name, options in entry.depends_on.items()
            if (options or {}).get("condition") == "service_completed_successfully"
        }
        return [self._service(name, name in awaited) for name in self._order() if name != MAIN]

    def host_names(self) -> list[str]:
        names = [link.rpartition(":")[2] for e in self.entries.values() for link in e.links]
        for name, entry in self.entries.items():
            names += [name, *filter(None, [entry.hostname, entry.container_name])]
            for network in filter(None, entry.networks.values()):
                names += network.get("aliases") or []
        return sorted(set(map(str, names)))

    def env(self, entry: ServiceSection) -> dict[str, str]:
        values: dict[str, str | None] = {}
        for name in entry.env_file:
            values |= _env_file(self.path.parent, name)
        return self._with_values(values | entry.environment)

    def storage(self, entry: ServiceSection) -> Storage:
        named = [each for each in entry.volumes if re.match(r"\w", each.source)]
        paths = [(self._inside(each.source), each) for each in entry.volumes if each.is_path]
        return Storage(
            {each.target: each.source + ":ro" * each.read_only for each in named},
            [archive_at(p, v.target, writable=not v.read_only) for p, v in paths if p.exists()],
        )

    def context(self, build: Build) -> Path:
        return self._inside(build.context)

    def build_options(self, build: Build) -> list[str]:
        options = [f"--build-arg={k}={v}" for k, v in self._with_values(build.args).items()]
        if build.dockerfile:
            options.append(f"--file={self._inside(f'{build.context}/{build.dockerfile}')}")
        return [*options, *([f"--target={build.target}"] if build.target else [])]

    def image(self, build: Build) -> str:
        """The name of a built image. It is a digest of its files, so the image is never stale."""
        options = self.build_options(build)
        recipe = [folder_digest(self.path.parent), folder_digest(self.context(build)), options]
        return f"puzzletune-task:{digest({'': recipe})}"

    def _service(self, name: str, runs_once: bool) -> Service:
        entry = self.entries[name]
        build = entry.build
        return Service(
            name=name,
            image=self.image(build) if build else str(entry.image),
            context=self.context(build) if build else None,
            build_options=self.build_options(build) if build else (),
            entrypoint=entry.entrypoint,
            command=entry.command,
            env=self.env(entry),
            user=entry.user,
            workdir=entry.working_dir,
            storage=self.storage(entry),
            health=entry.healthcheck.probe,
            runs_once=runs_once,
            terminal=entry.tty or entry.stdin_open,
        )

    def _with_values(self, texts: dict[str, str | None]) -> dict[str, str]:
        """A bare name asks for the host's variable, and is left out if that is not allowed."""
        values = {k: self.lookup(k, False) if v is None else v for k, v in texts.items()}
        return {name: value for name, value in values.items() if value is not None}

    def _inside(self, name: str) -> Path:
        return _inside(self.path.parent, name)

    def _order(self) -> list[str]:
        graph = {name: entry.depends_on for name, entry in self.entries.items()}
        try:
            return list(graphlib.TopologicalSorter(graph).static_order())
        except graphlib.CycleError:
            raise InputError(f"{self.path}: `depends_on` goes in a circle. Correct it.") from None

    def _unsupported(self) -> Iterator[str]:
        reached = self.main.networks.keys() or {"default"}
        written: list[str] = []
        for name, entry in self.entries.items():
            extra = entry.model_extra or {}
            yield from (f"`{key}`" for key in _REFUSED if extra.get(key))
            yield from (f"the host's `{key}`" for key in _HOST_MODES if extra.get(key) == "host")
            mode = "" if name == MAIN else str(extra.get("network_mode"))
            is_apart = mode == "none" or reached.isdisjoint(entry.networks or ["default"])
            if is_apart and not mode.startswith("service:"):
                yield f"a network that keeps `{name}` from the agent"
            for volume in filter(lambda each: each.is_path, entry.volumes):
                self._inside(volume.source)
                written += [] if volume.read_only else [volume.source]
        if len(set(written)) < len(written):
            yield "a folder of the host that several services write to (use a named volume)"


def _inside(folder: Path, name: str) -> Path:
    path = (folder / name).resolve()
    if name.startswith("~") or not path.is_relative_to(folder.resolve()):
        raise Unsupported(f"The Compose file in {folder} needs {name:.200}, which is outside it.")
    return path


def _env_file(folder: Path, name: str) -> dict[str, str]:
    values = dotenv_values(stream=io.StringIO(read_text(_inside(folder, name))), interpolate=False)
    return {key: value for key, value in values.items() if value is not None}


def _filled(value: Any, lookup: Lookup) -> Any:
    """The value with `$NAME`, `${NAME:-default}` and the like filled in."""

    def fill(match: re.Match[str]) -> str:
        name, sign, other = match[1] or match[2], match[3] or "", match[4]
        if not name:
            return "$"
        found = lookup(name, not sign.endswith(("-", "+")))
        is_set = bool(found) if sign.startswith(":") else found is not None
        if sign.endswith("+"):
            return other if is_set else ""
        return other if sign.endswith("-") and not is_set else found or ""

    if isinstance(value, dict):
        return {key: _filled(each, lookup) for key, each in value.items()}
    if isinstance(value, list):
        return [_filled(each, lookup) for each in value]
    return _VARIABLE.sub(fill, value) if isinstance(value, str) else value
