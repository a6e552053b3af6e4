"""The sandbox for Linux without a container engine, made with util-linux."""

import importlib.util
import itertools
import marshal
import os
import shutil
import site
import socket
import subprocess
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from puzzletune.core.sandbox import SMALLEST, WORKSPACE, Sandbox, SandboxSpec
from puzzletune.core.stop import Stop
from puzzletune.errors import SandboxError, SandboxFault
from puzzletune.files.bundled import bundled
from puzzletune.sandbox.link import Channel, ChannelLink
from puzzletune.sandbox.pipe import INIT_ARGUMENTS, PipeSandbox

_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"
_TOOLS = "/opt/tools"
# Not /usr whole: /usr/src and /usr/local are where people keep their own files.
_SYSTEM = (
    *("/bin", "/sbin", "/lib", "/lib32", "/lib64", "/usr/bin", "/usr/sbin", "/usr/lib"),
    *("/usr/lib32", "/usr/lib64", "/usr/libexec", "/usr/include", "/usr/share"),
    *("/etc/alternatives", "/etc/ld.so.cache"),
    *("/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"),
)
# The agent gets those of these that are installed beside puzzletune, and no other package.
_LENT_PACKAGES = (
    *("numpy", "scipy", "sympy", "mpmath", "networkx", "PIL", "z3"),
    *("pytest", "_pytest", "py", "pluggy", "iniconfig", "packaging", "pygments"),
)
_SPARE_UIDS = range(61184, 65520)  # The range that Linux distributions leave to transient users.
_serial = itertools.count(os.getpid() * 211)


class NamespaceBackend:
    name = "namespace"

    def __init__(self, secret_folders: Iterable[Path] = ()) -> None:
        """`secret_folders` stay hidden even if they lie inside a system folder."""
        self._secret_folders = [
            Path(__file__).parents[1],
            bundled("puzzles"),
            bundled("configs"),
            *secret_folders,
        ]

    def prepare(self) -> None:
        self._tools = {name: _find_tool(name) for name in ("unshare", "setpriv", "prlimit")}
        self._layout = _file_system(self._secret_folders)
        try:
            with self.open(SMALLEST, Stop()):
                pass
        except SandboxFault as fault:
            raise SandboxError(
                f"Linux namespaces do not work here. {fault} Allow user namespaces (on Ubuntu: "
                "sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0) or install Docker."
            ) from None

    def fetch(self, image: str) -> None:
        raise SandboxError(f"The image {image} needs Docker. Start it, and use --sandbox docker.")

    @contextmanager
    def open(self, spec: SandboxSpec, stop: Stop) -> Iterator[Sandbox]:
        if spec.image or spec.network:
            raise SandboxError("An image or a network needs Docker. Use --sandbox docker.")
        uid = _spare_uid()
        ours, theirs = socket.socketpair()
        with ours, open(os.memfd_create("plan"), "w+b") as plan:
            marshal.dump(self._plan(spec, uid), plan)
            plan.seek(0)
            command = [
                self._tools["unshare"],
                *([] if uid else ["--user", "--map-root-user"]),
                *("--mount", "--net", "--pid", "--ipc", "--uts", "--fork", "--kill-child"),
                *(sys.executable, "-I", "-S", str(Path(__file__).with_name("jail.py"))),
                str(plan.fileno()),
            ]
            with theirs:
                process = subprocess.Popen(
                    command,
                    stdin=theirs.fileno(),
                    stdout=theirs.fileno(),
                    stderr=subprocess.PIPE,
                    env={},
                    pass_fds=[plan.fileno()],
                    start_new_session=True,
                )
            plan.close()
            with process:
                assert process.stderr
                try:
                    yield PipeSandbox(ChannelLink(_SocketChannel(ours, process.stderr), stop), spec)
                finally:
                    ours.close()  # The init process exits on this, and the kernel ends the rest.
                    try:
                        process.wait(5)
                    except subprocess.TimeoutExpired:
                        process.kill()

    def _plan(self, spec: SandboxSpec, uid: int) -> dict[str, Any]:
        scratch = f"size={spec.disk_mb}m,nr_inodes=200k,mode=1777,uid={uid}"
        become = [f"--reuid={uid}", f"--regid={uid}", "--clear-groups"] if uid else []
        return {
            **self._layout,
            "binds": self._layout["binds"] | {k: str(v) for k, v in spec.mounts.items()},
            "files": self._layout["files"]
            | {"/etc/passwd": f"agent:x:{uid}:{uid}::/tmp:/bin/sh\n"},
            "scratch": {WORKSPACE: scratch, "/tmp": scratch, "/dev/shm": "size=64m,mode=1777"},
            "env": {"PATH": f"{_TOOLS}/bin:{_PATH}"},
            "command": [
                *(self._tools["setpriv"], *become, "--no-new-privs"),
                *("--bounding-set=-all", "--inh-caps=-all"),
                *(self._tools["prlimit"], f"--nproc={spec.pids}", "--core=0"),
                f"--data={spec.memory_mb << 20}",
                *(f"{_TOOLS}/bin/python3", *INIT_ARGUMENTS),
            ],
        }


class _SocketChannel(Channel):
    def __init__(self, connection: socket.socket, stderr: IO[bytes]) -> None:
        super().__init__(connection)
        self._stderr = stderr

    def last_words(self) -> str:
        os.set_blocking(self._stderr.fileno(), False)
        return (self._stderr.read() or b"").decode(errors="replace")


def _find_tool(name: str) -> str:
    path = shutil.which(name, path=_PATH) if sys.platform == "linux" else None
    if not path:
        raise SandboxError(f"The namespace sandbox needs Linux with util-linux (`{name}`).")
    return path


def _spare_uid() -> int:
    """Root lends each sandbox a user of its own, since no process limit binds root itself.

    0 means that we are an ordinary user, who gets the same from a user namespace.
    """
    mapped = int(Path("/proc/self/uid_map").read_text().split()[2])
    if os.getuid() or mapped < _SPARE_UIDS.stop:
        return 0
    return _SPARE_UIDS[next(_serial) % len(_SPARE_UIDS)]


def _file_system(secret_folders: list[Path]) -> dict[str, Any]:
    """The part of the plan that all sandboxes share: system folders, and a bare Python."""
    python = Path(sys.executable).resolve()
    libraries = Path(sys.base_prefix, sys.platlibdir)
    shown = [path for path in (*map(Path, _SYSTEM), python, libraries) if path.exists()]
    binds = {
        str(path): str(path)
        for path in shown
        if not any(folder in shown for folder in path.parents)
    }
    packages = f"{_TOOLS}/lib/python{sys.version_info.major}.{sys.version_info.minor}/site-packages"
    for name in _LENT_PACKAGES:
        if (found := importlib.util.find_spec(name)) and found.origin:
            origin = Path(found.origin)
            package = origin.parent if found.submodule_search_locations else origin
            native = package.with_name(f"{'pillow' if name == 'PIL' else name}.libs")
            metadata = package.parent.glob(f"{name}-*.dist-info")  # pluggy reads its version there.
            parts = (package, native, *metadata)
            binds |= {f"{packages}/{p.name}": str(p) for p in parts if p.exists()}

    secrets = [*map(Path, site.getsitepackages([sys.prefix, sys.base_prefix])), *secret_folders]
    # A folder can be in view twice, as when /lib is a link to /usr/lib.
    hidden = [
        str(inside / secret.resolve().relative_to(inside.resolve()))
        for secret, inside in itertools.product(secrets, shown)
        if secret.resolve().is_relative_to(inside.resolve())
    ]
    streams = {f"/dev/std{n}": f"/proc/self/fd/{i}" for i, n in enumerate(("in", "out", "err"))}
    return {
        "binds": binds,
        "hidden": hidden,
        "links": {
            f"{_TOOLS}/bin/python": str(python),
            f"{_TOOLS}/bin/python3": str(python),
            "/dev/fd": "/proc/self/fd",
            **streams,
        },
        "files": {
            f"{_TOOLS}/pyvenv.cfg": f"home = {python.parent}\n"
            "include-system-site-packages = false\n",
            f"{_TOOLS}/bin/pytest": f"#!{_TOOLS}/bin/python3\n"
            "import pytest\nraise SystemExit(pytest.main())\n",
            "/etc/hosts": "127.0.0.1 localhost sandbox\n",
        },
    }
