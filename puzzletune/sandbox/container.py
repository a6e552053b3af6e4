"""The Docker sandbox: one container, and one connection to it for all of its commands."""

import hashlib
import io
import os
import struct
import subprocess
import sys
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import docker
from docker.errors import BuildError, DockerException, ImageNotFound
from docker.types import LogConfig

from puzzletune.core.bundled import bundled
from puzzletune.core.console import say, stderr
from puzzletune.core.errors import SandboxError, SandboxFault
from puzzletune.core.sandbox import SMALLEST, WORKSPACE, Sandbox, SandboxSpec
from puzzletune.core.stop import Stop
from puzzletune.sandbox.link import ChannelLink
from puzzletune.sandbox.pipe import INIT_ARGUMENTS, NOBODY, PipeSandbox

LABEL = "puzzletune.sandbox"
_DOCKERFILE = bundled("run_eval/Dockerfile")
_ENGINE_ERRORS = (DockerException, OSError)  # The errors of `requests` are OSErrors.
_FILE_RIGHTS = ["CHOWN", "DAC_OVERRIDE", "FOWNER"]  # An image's files may be any user's.
_FRAME_HEADER = struct.Struct(">BxxxI")


class DockerBackend:
    name = "docker"

    def __init__(self, image: str | None = None) -> None:
        """Connects to the engine, or raises SandboxError."""
        try:
            self._client = docker.from_env(timeout=120)
            self._cpus = self._client.info()["NCPU"]
        except _ENGINE_ERRORS:
            raise SandboxError(
                "No Docker engine answers. Start one, and check with `docker info` that this user "
                "may use it."
            ) from None
        self._label, _ = _janitor(os.getpid())
        self._own_image = image is None
        self._base_image = os.environ.get("PUZZLETUNE_BASE_IMAGE")
        recipe = _DOCKERFILE.read_bytes() + (self._base_image or "").encode()
        self.image = image or f"puzzletune:{hashlib.sha256(recipe).hexdigest()[:12]}"

    def prepare(self) -> None:
        try:
            try:
                self._client.images.get(self.image)
            except ImageNotFound:
                self._build() if self._own_image else self._pull(self.image)
            with self.open(SMALLEST, Stop()) as box:
                box.run("true", 10)
        except BuildError as error:
            log = "".join(line.get("stream", "") for line in error.build_log)[-1000:]
            raise SandboxError(
                f"Building the sandbox image failed: {error.msg}\n{log}\nName another base image "
                "in PUZZLETUNE_BASE_IMAGE, a ready one with --image, or use --sandbox namespace."
            ) from None
        except (*_ENGINE_ERRORS, SandboxFault) as error:
            raise SandboxError(
                f"Cannot use the image {self.image}: {_explain(error)} "
                "Check --image: it must exist, and hold bash and Python 3.8 or later as python3."
            ) from None

    def fetch(self, image: str) -> None:
        try:
            try:
                self._client.images.get(image)
            except ImageNotFound:
                self._pull(image, "linux/amd64")  # NL2Repo-Bench publishes no other.
        except _ENGINE_ERRORS as error:
            raise SandboxFault(f"Cannot get the image {image}: {_explain(error)}") from None

    def _build(self) -> None:
        say(f"Building the sandbox image {self.image} (first use only, a few minutes).")
        with stderr.status("Building"):
            self._client.images.build(
                fileobj=io.BytesIO(_DOCKERFILE.read_bytes()),
                tag=self.image,
                buildargs={"BASE_IMAGE": self._base_image} if self._base_image else {},
                network_mode=os.environ.get("PUZZLETUNE_BUILD_NETWORK"),
                forcerm=True,
            )

    def _pull(self, image: str, platform: str | None = None) -> None:
        say(f"Pulling {image}.")
        self._client.images.pull(image, platform=platform)

    @contextmanager
    def open(self, spec: SandboxSpec, stop: Stop) -> Iterator[Sandbox]:
        api = self._client.api
        container = stream = None
        try:
            try:
                container = self._create(spec)
                streams = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
                stream = api.attach_socket(container, params=streams)
                api.start(container)
            except _ENGINE_ERRORS as error:
                raise SandboxFault(f"The container did not start: {_explain(error)}") from None
            yield PipeSandbox(ChannelLink(_AttachedChannel(stream), stop), spec)
        finally:
            if container:
                with suppress(*_ENGINE_ERRORS):  # It may have removed itself.
                    api.remove_container(container, force=True, v=True)
            if stream:
                stream._response.close()

    def _create(self, spec: SandboxSpec) -> str:
        api = self._client.api
        scratch = f"size={spec.disk_mb}m,nr_inodes=200k,mode=1777,uid={NOBODY},exec"
        host_config = api.create_host_config(
            network_mode="bridge" if spec.network else "none",
            nano_cpus=int(min(spec.cpus, self._cpus) * 1e9),
            mem_limit=spec.memory_mb << 20,
            memswap_limit=spec.memory_mb << 20,
            pids_limit=spec.pids,
            cap_drop=["ALL"],
            cap_add=_FILE_RIGHTS if spec.image else [],
            security_opt=["no-new-privileges"],
            read_only=not spec.image,
            tmpfs={} if spec.image else {WORKSPACE: scratch, "/tmp": scratch},
            binds=[f"{path}:{inside}:ro" for inside, path in spec.mounts.items()],
            log_config=LogConfig(type="none"),
            init=False,  # Ours must be process 1.
            auto_remove=True,
        )
        created = api.create_container(
            spec.image or self.image,
            entrypoint=["python3"],
            command=INIT_ARGUMENTS,
            user="0:0" if spec.image else f"{NOBODY}:{NOBODY}",
            working_dir=WORKSPACE,
            hostname="sandbox",
            labels={LABEL: str(os.getpid()), self._label: ""},
            stdin_open=True,  # Closes with our connection, even if we are killed.
            host_config=host_config,
            # Halves the start-up time, but leaves /etc/hosts empty, which only our image can bear.
            network_disabled=self._own_image and not (spec.image or spec.network),
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,
        )
        return str(created["Id"])


@cache
def _janitor(harness: int) -> tuple[str, subprocess.Popen[bytes]]:
    """One for each process. Gives the label that it looks for."""
    label = f"{LABEL}.{uuid.uuid4().hex}"
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), label]
    quiet = subprocess.DEVNULL
    return label, subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )


class _AttachedChannel:
    """Docker sends stdout and stderr down one socket, in frames."""

    def __init__(self, stream: Any) -> None:
        self._socket = getattr(stream, "_sock", stream)
        self._frames = bytearray()
        self._stderr = b""

    def write(self, data: bytes) -> None:
        self._socket.settimeout(60)
        self._socket.sendall(data)

    def read(self, timeout: float) -> bytes | None:
        self._socket.settimeout(timeout)
        try:
            received = self._socket.recv(1 << 16)
        except TimeoutError:
            return None
        if not received:
            return b""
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


def _explain(error: BaseException) -> str:
    return str(getattr(error, "explanation", None) or error).rstrip(".") + "."
