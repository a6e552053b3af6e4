"""A container's /etc/hosts. Podman 4 fills it with the names of the user's own network."""

from collections.abc import Sequence
from typing import Any

from puzzletune.core.sandbox import SandboxSpec
from puzzletune.errors import SandboxFault
from puzzletune.files.cache import cache_folder
from puzzletune.files.disk import write_atomically

HOST_NAME, LOOPBACK = "sandbox", "127.0.0.1"
_WRITE = "import sys; open('/etc/hosts', 'w').write(sys.argv[1])"


def host_names(spec: SandboxSpec) -> list[str]:
    """The names that stand for the container itself, beside `localhost`."""
    return [HOST_NAME, *(spec.task_image.host_names if spec.task_image else ())]


def hosts_bind() -> str:
    """The mount that covers the file in a read-only container."""
    file = cache_folder() / "hosts"
    write_atomically(file, _hosts([HOST_NAME]))
    file.chmod(0o644)
    return f"{file}:/etc/hosts:ro,z"


def rewrite_hosts(api: Any, container: str, spec: SandboxSpec) -> None:
    """Writes the file in a writable container, whose task may edit it. Its services share it."""
    command = [*spec.python, "-I", "-S", "-c", _WRITE, _hosts(host_names(spec))]
    started = api.exec_create(container, command, user="0:0")
    said = api.exec_start(started).decode(errors="replace")
    if api.exec_inspect(started)["ExitCode"]:
        raise SandboxFault(f"Cannot write the container's /etc/hosts: {said.strip()[-300:]}")


def _hosts(names: Sequence[str]) -> str:
    return f"{LOOPBACK} localhost {' '.join(names)}\n::1 localhost\n"
