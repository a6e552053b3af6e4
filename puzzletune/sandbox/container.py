"""The Docker sandbox: one container, and one connection to it for all of its commands."""

import os
import struct
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from docker.types import LogConfig

from puzzletune.core.sandbox import LENT_PYTHON, SMALLEST, WORKSPACE, Sandbox, SandboxSpec
from puzzletune.core.stop import Stop
from puzzletune.errors import SandboxError, SandboxFault
from puzzletune.sandbox.engine import ENGINE_ERRORS, Engine, explain, own_image
from puzzletune.sandbox.hosts import HOST_NAME, LOOPBACK, host_names, hosts_bind, rewrite_hosts
from puzzletune.sandbox.image import ImageConfig, ImageSandbox
from puzzletune.sandbox.link import Channel, ChannelLink
from puzzletune.sandbox.pipe import INIT_ARGUMENTS, NOBODY, PipeSandbox
from puzzletune.sandbox.services import Services
from puzzletune.text.console import say, warn

LABEL = "puzzletune.sandbox"
_FILE_RIGHTS = ["CHOWN", "DAC_OVERRIDE", "FOWNER"]  # An image's files may be any user's.
_ROOT_RIGHTS = [
    *_FILE_RIGHTS,
    *("FSETID", "KILL", "SETGID", "SETUID", "SETPCAP", "NET_BIND_SERVICE", "SYS_CHROOT"),
    "AUDIT_WRITE",
]
"""What tasks are written for: Docker's default, less raw sockets, devices and file capabilities."""
_NETWORKS = {True: "bridge", False: "none"}
_FRAME_HEADER = struct.Struct(">BxxxI")
_CGROUP_REMEDY = "A rootless engine needs cgroup v2 with that controller delegated to your user."


class _NotStarted(SandboxFault):
    """The engine refused to create or start a container."""


class DockerBackend:
    name = "docker"

    def __init__(self, image: str | None = None) -> None:
        """Connects to the engine, or raises SandboxError."""
        self._engine = Engine()
        self._client = self._engine.client
        self._labels = {LABEL: str(os.getpid()), _janitor(os.getpid())[0]: ""}
        self._own_image = image is None
        self._limits_cpus = True
        self.image = image or own_image()

    def prepare(self) -> None:
        if self._own_image:
            self._engine.build_own_image()
        else:
            try:
                self._engine.pull(self.image)
            except SandboxFault as fault:
                raise SandboxError(f"{fault} Check --image.") from None
        try:
            self._try_a_container()
        except SandboxFault as fault:
            if self._own_image or (isinstance(fault, _NotStarted) and "python3" not in str(fault)):
                raise SandboxError(
                    f"The engine cannot run a sandbox. {fault} "
                    "Correct its set-up, or use --sandbox namespace."
                ) from None
            raise SandboxError(
                f"Cannot use the image {self.image}. {fault} "
                "Check --image: it must hold bash, and Python 3.8 or later as python3."
            ) from None
        for setting in self._engine.unenforced:
            warn(f"The engine says that it cannot enforce `{setting}`. {_CGROUP_REMEDY}")

    def _try_a_container(self) -> None:
        """Starts a container as a test. A CPU limit that the engine refuses is dropped."""
        try:
            with self.open(SMALLEST, Stop()) as box:
                box.run("true", 10)
        except _NotStarted as refusal:
            if not (self._limits_cpus and "cpu" in str(refusal).lower()):
                raise
            self._limits_cpus = False
            self._try_a_container()
            warn(f"The engine cannot enforce `cpus`. {_CGROUP_REMEDY}")

    def fetch(self, image: str) -> None:
        self._engine.pull(image, "linux/amd64")  # NL2Repo-Bench publishes no other.

    @contextmanager
    def open(self, spec: SandboxSpec, stop: Stop) -> Iterator[Sandbox]:
        api = self._client.api
        container = stream = config = None
        services = Services(self._engine, self._labels, stop)
        try:
            try:
                if task_image := spec.task_image:
                    config = self._config_of(spec)
                    workdir = task_image.workdir or config.workdir
                    spec = replace(spec, task_image=replace(task_image, workdir=workdir))
                container = self._create(spec, services)
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                stream = api.attach_socket(container, params=streams)
                api.start(container)
                if spec.image and self._engine.copies_hosts:
                    rewrite_hosts(api, container, spec)
                if task_image:
                    services.start(task_image.services, partial(self._beside, container, spec))
            except ENGINE_ERRORS as error:
                raise _NotStarted(f"The container did not start: {explain(error)}") from None
            link = ChannelLink(_AttachedChannel(stream), stop)
            if config:
                yield ImageSandbox(link, spec, config, partial(self._connect, container), services)
            else:
                yield PipeSandbox(link, spec)
        finally:
            services.remove_containers()
            if container:
                with suppress(*ENGINE_ERRORS):  # It may have removed itself.
                    api.remove_container(container, force=True, v=True)
            if stream:
                stream._response.close()
            services.remove_volumes()

    def remove(self, image: str) -> None:
        self._engine.remove(image)

    def _config_of(self, spec: SandboxSpec) -> ImageConfig:
        """Gets the task's images first, if the engine lacks them."""
        own = spec.task_image
        assert spec.image and own
        wanted = [(each.image, each.context, each.build_options) for each in own.services]
        for image, context, options in [(spec.image, own.context, own.build_options), *wanted]:
            if context:
                self._engine.build(image, context, own.build_seconds, options)
            else:
                self._engine.pull(image)
        return ImageConfig.of(self._client.images.get(spec.image).attrs)

    @cached_property
    def _python_volume(self) -> str:
        return self._engine.python_volume(self.image)

    def _connect(self, container: str, online: bool) -> None:
        try:
            self._client.api.disconnect_container_from_network(container, _NETWORKS[not online])
            self._client.api.connect_container_to_network(container, _NETWORKS[online])
        except ENGINE_ERRORS as error:
            raise SandboxFault(f"The sandbox's network was not changed: {explain(error)}") from None

    def _create(self, spec: SandboxSpec, services: Services) -> str:
        api = self._client.api
        binds = [f"{path}:{inside}:ro" for inside, path in spec.mounts.items()]
        if not spec.image and self._engine.copies_hosts and self._engine.is_local:
            binds.append(hosts_bind())
        if spec.task_image:
            binds.append(f"{self._python_volume}:{LENT_PYTHON}:ro")
            binds += services.binds(spec.task_image.storage)
        host_config = api.create_host_config(
            network_mode=_NETWORKS[spec.network],
            extra_hosts=dict.fromkeys(host_names(spec), LOOPBACK) if spec.task_image else None,
            **self._limits(spec),
            cap_drop=["ALL"],
            cap_add=_ROOT_RIGHTS if spec.task_image else _FILE_RIGHTS if spec.image else [],
            security_opt=[] if spec.task_image else ["no-new-privileges"],  # A task may use sudo.
            read_only=not spec.image,
            tmpfs={} if spec.image else self._scratch_folders(spec),
            shm_size=min(64, spec.memory_mb // 16) << 20,
            binds=binds,
            log_config=LogConfig(type="none"),
            init=False,  # Our own init process must be process 1.
            auto_remove=True,
        )
        created = api.create_container(
            spec.image or self.image,
            entrypoint=spec.python,
            command=INIT_ARGUMENTS,
            user="0:0" if spec.image else f"{NOBODY}:{NOBODY}",
            working_dir=spec.workdir,
            hostname=HOST_NAME,
            labels=self._labels,
            stdin_open=True,  # Closes with our connection, even if we are killed.
            host_config=host_config,
            # This halves the start-up time, but leaves /etc/hosts empty. Only our own image
            # resolves `localhost` without that file.
            network_disabled=self._own_image and not (spec.image or spec.network),
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
        )
        if spec.task_image:
            try:
                services.fill(created["Id"], spec.task_image.storage)
            except ENGINE_ERRORS:
                api.remove_container(created["Id"], force=True, v=True)
                raise
        return str(created["Id"])

    def _beside(self, container: str, spec: SandboxSpec, binds: list[str]) -> Any:
        """The host config of a service, which has the sandbox's network and limits."""
        return self._client.api.create_host_config(
            network_mode=f"container:{container}",
            cap_drop=["ALL"],
            cap_add=_ROOT_RIGHTS,
            binds=binds,
            **self._limits(spec),
        )

    def _limits(self, spec: SandboxSpec) -> dict[str, Any]:
        cpus = min(spec.cpus, self._engine.cpus)
        return {
            "nano_cpus": int(cpus * 1e9) if self._limits_cpus else None,
            "mem_limit": spec.memory_mb << 20,
            "memswap_limit": spec.memory_mb << 20,
            "pids_limit": spec.pids,
        }

    def _scratch_folders(self, spec: SandboxSpec) -> dict[str, str]:
        """The options of each tmpfs.

        Its files count as the container's memory, and ending a process does not free them. So the
        limits leave room for processes: a full disk must fail a write, and not end the sandbox.
        """
        size = min(spec.disk_mb, spec.memory_mb // 3)
        if size < spec.disk_mb:
            _say_disk_is_smaller(size)
        options = f"size={size}m,mode=1777,exec"
        if self._engine.is_podman:
            # Podman refuses `nr_inodes` and `uid`; `U` gives the folder to the container's user.
            # Unless told otherwise, it adds a writable /var/tmp of unlimited size.
            return {WORKSPACE: f"{options},U", "/tmp": f"{options},U", "/var/tmp": "ro"}
        files = min(200 << 10, 50 * spec.memory_mb)  # Each takes about 1 kB of memory.
        return dict.fromkeys((WORKSPACE, "/tmp"), f"{options},nr_inodes={files},uid={NOBODY}")


@cache
def _say_disk_is_smaller(size: int) -> None:
    say(f"In a container, /workspace and /tmp each hold {size} MB: a third of `memory_mb`.")


@cache
def _janitor(harness: int) -> tuple[str, subprocess.Popen[bytes]]:
    """Starts one janitor for each harness process. Returns the label of its containers."""
    label = f"{LABEL}.{uuid.uuid4().hex}"
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), label]
    quiet = subprocess.DEVNULL
    return label, subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )


class _AttachedChannel(Channel):
    """Docker sends stdout and stderr down one socket, in frames."""

    def __init__(self, stream: Any) -> None:
        super().__init__(getattr(stream, "_sock", stream))
        self._frames = bytearray()
        self._stderr = b""

    def read(self, timeout: float) -> bytes | None:
        if not (received := super().read(timeout)):
            return received
        self._frames += received
        stdout = b""
        while len(self._frames) >= _FRAME_HEADER.size:
            source, size = _FRAME_HEADER.unpack_from(self._frames)
            end = _FRAME_HEADER.size + size
            if len(self._frames) < end:
                break
            payload = bytes(self._frames[_FRAME_HEADER.size : end])
            del self._frames[:end]
            if source == 1:
                stdout += payload
            else:
                self._stderr = (self._stderr + payload)[-2000:]
        return stdout or None

    def last_words(self) -> str:
        return self._stderr.decode(errors="replace")
