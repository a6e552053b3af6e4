"""The container engine, Docker or Podman: the connection, what it can do, and its images."""

import io
import os
import subprocess
import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import docker
from docker.context import ContextAPI
from docker.context.config import get_current_context_name
from docker.credentials.errors import StoreError
from docker.errors import BuildError, DockerException, ImageNotFound
from filelock import FileLock

from puzzletune.core.sandbox import LENT_PYTHON
from puzzletune.errors import SandboxError, SandboxFault
from puzzletune.files.bundled import bundled
from puzzletune.files.cache import cache_folder
from puzzletune.text.console import say, stderr
from puzzletune.text.digest import digest
from puzzletune.text.secrets import without_url_secrets

# The errors of `requests` are OSErrors. A StoreError comes from a credential helper.
ENGINE_ERRORS = (DockerException, OSError, StoreError)
_DOCKERFILE = bundled("run_eval/Dockerfile")
_LIMITS = {"MemoryLimit": "memory_mb", "PidsLimit": "pids"}


class NoEngine(SandboxError):
    """No container engine answers."""


class BuildFailed(SandboxFault):
    """A task's Dockerfile did not give an image."""


class Engine:
    def __init__(self) -> None:
        """Connects to DOCKER_HOST, or else to the engine of the current Docker context."""
        # If a missing credential helper is ever needed, `explain` reports it.
        warnings.filterwarnings("ignore", module="docker.credentials")
        context = os.environ.get("DOCKER_CONTEXT") or get_current_context_name()
        host = os.environ.get("DOCKER_HOST")
        # The library would use the default engine in place of a context that does not exist.
        if not host and not ContextAPI.get_context(context):
            raise SandboxError(
                f"There is no Docker context `{context}`. Choose one from `docker context ls`."
            )
        try:
            self.client = docker.from_env(timeout=120)
            info, version = self.client.info(), self.client.version()
        except ENGINE_ERRORS as error:
            where = without_url_secrets(host) if host else f"the Docker context `{context}`"
            raise NoEngine(
                f"No Docker engine answers at {where}: {explain(error)} Start one, and check with "
                "`docker info` that this user may use it. Podman needs DOCKER_HOST to be set."
            ) from None
        self.cpus: int = info["NCPU"]
        self.is_podman = any("Podman" in part["Name"] for part in version.get("Components", []))
        self.copies_hosts = self.is_podman and version["Version"].startswith(("3.", "4."))
        """Whether it puts this machine's /etc/hosts into a container."""
        self.is_local = self.client.api.base_url == "http+docker://localhost"
        self.unenforced = [name for key, name in _LIMITS.items() if not info.get(key, True)]
        """The settings that the engine says it cannot enforce."""

    def has(self, image: str) -> bool:
        try:
            self.client.images.get(image)
        except ImageNotFound:
            return False
        return True

    def pull(self, image: str, platform: str | None = None) -> None:
        """Pulls the image unless the engine has it. Raises SandboxFault."""
        try:
            if not self.has(image):
                say(f"Pulling {image}.")
                self.client.images.pull(image, platform=platform)
        except ENGINE_ERRORS as error:
            raise SandboxFault(f"Cannot get the image {image}: {explain(error)}") from None

    def build(self, image: str, context: Path, seconds: float, options: Sequence[str] = ()) -> None:
        """Builds a task's folder unless the engine has its image.

        It takes the `docker` command, since the library cannot read BuildKit's newer syntax.
        """
        network = os.environ.get("PUZZLETUNE_BUILD_NETWORK")
        command = ["docker", "build", "--force-rm", "--tag", image, *options]
        command += [*(["--network", network] if network else []), str(context.absolute())]
        with FileLock(cache_folder() / f"build-{digest(image)}.lock"):
            if self.has(image):
                return
            try:
                built = subprocess.run(
                    command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, timeout=seconds
                )
            except FileNotFoundError:
                raise SandboxError(
                    "Building a task's image needs the `docker` command. Install it."
                ) from None
            except subprocess.TimeoutExpired:
                raise BuildFailed(
                    f"The image was not built in {seconds:g} seconds. Raise `build_timeout_sec`."
                ) from None
        if built.returncode:
            log = without_url_secrets(built.stdout.decode(errors="replace").strip()[-4000:])
            raise BuildFailed(f"The image did not build:\n{log}")

    def remove(self, image: str) -> None:
        with suppress(*ENGINE_ERRORS):  # It was never built, or is in use.
            self.client.images.remove(image)

    def python_volume(self, image: str) -> str:
        """A volume with a copy of the image's Python that runs in any other image."""
        program = Path(__file__).with_name("portable_python.py").read_text(encoding="utf-8")
        volume = "puzzletune-python-" + digest(f"{self.client.images.get(image).id}{program}")
        with FileLock(cache_folder() / f"{volume}.lock"):
            self.client.containers.run(
                image,
                entrypoint=["python3"],
                command=["-I", "-S", "-c", program, LENT_PYTHON],
                user="0:0",
                volumes=[f"{volume}:{LENT_PYTHON}"],
                network_mode="none",
                remove=True,
            )
        return volume

    def build_own_image(self) -> None:
        """Builds our Dockerfile unless the engine has its image. Raises SandboxError."""
        image, base = own_image(), os.environ.get("PUZZLETUNE_BASE_IMAGE")
        try:
            if self.has(image):
                return
            say(f"Building the sandbox image {image} (first use only, a few minutes).")
            with stderr.status("Building"):
                self.client.images.build(
                    fileobj=io.BytesIO(_DOCKERFILE.read_bytes()),
                    tag=image,
                    buildargs={"BASE_IMAGE": base} if base else {},
                    network_mode=os.environ.get("PUZZLETUNE_BUILD_NETWORK"),
                    forcerm=True,
                )
        except BuildError as error:
            log = "".join(line.get("stream", "") for line in error.build_log)[-1000:]
            raise SandboxError(
                f"Building the sandbox image failed: {error.msg}\n{log}\nName another base image "
                "in PUZZLETUNE_BASE_IMAGE, a ready one with --image, or use --sandbox namespace."
            ) from None
        except ENGINE_ERRORS as error:
            raise SandboxError(f"Cannot build the sandbox image: {explain(error)}") from None


def own_image() -> str:
    """Our image's name. It changes with the Dockerfile and the base, so none is ever stale."""
    recipe = _DOCKERFILE.read_bytes() + os.environ.get("PUZZLETUNE_BASE_IMAGE", "").encode()
    return f"puzzletune:{digest(recipe)}"


def explain(error: BaseException) -> str:
    """The cause of an engine's error as a sentence, without the library's wrapping."""
    cause: BaseException | None = error
    while cause:
        if isinstance(cause, StoreError):
            return (
                f"Docker's credential helper failed ({str(cause).rstrip('.')}). Install it, or "
                "remove `credsStore` and `credHelpers` from ~/.docker/config.json."
            )
        if words := getattr(cause, "explanation", None) or getattr(cause, "strerror", None):
            return f"{str(words).rstrip('.')}."
        cause = cause.__cause__ or cause.__context__
    return f"{str(error).rstrip('.')}."
