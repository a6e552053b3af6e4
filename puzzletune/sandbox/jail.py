"""Builds the namespace sandbox's file system, enters it, and becomes the next command.

`unshare` runs this file by path in new namespaces, with our plan on descriptor `argv[1]`. It
avoids `json` and `socket`, whose imports would be a quarter of a sandbox's start.
"""

import _socket
import ctypes
import fcntl
import marshal
import os
import struct
import sys

# Mounting over /tmp hides it in this mount namespace only, and leaves nothing to clean up.
ROOT = "/tmp"
RDONLY, NOSUID, REMOUNT, BIND, RECURSIVE = 1, 2, 32, 4096, 16384
# A user namespace may not clear these flags; statvfs and mount give them the same values.
LOCKED = os.ST_NODEV | os.ST_NOEXEC | os.ST_NOATIME | os.ST_NODIRATIME
SIOCSIFFLAGS, IFF_UP = 0x8914, 1

libc = ctypes.CDLL(None, use_errno=True)


def mount(source: str, target: str, kind: str = "", flags: int = 0, options: str = "") -> None:
    paths = map(os.fsencode, (source, target, kind))
    if libc.mount(*paths, ctypes.c_ulong(flags), options.encode()):
        sys.exit(f"cannot mount {target.removeprefix(ROOT)}: {os.strerror(ctypes.get_errno())}")


def make_read_only(target: str) -> None:
    mount("", target, flags=REMOUNT | BIND | RDONLY | NOSUID | os.statvfs(target).f_flag & LOCKED)


def bind(descriptor: int, inside: str) -> None:
    source, target = f"/proc/self/fd/{descriptor}", ROOT + inside
    os.makedirs(target if os.path.isdir(source) else os.path.dirname(target), exist_ok=True)
    if not os.path.exists(target):
        os.close(os.open(target, os.O_CREAT))
    mount(source, target, flags=BIND | RECURSIVE)
    os.close(descriptor)


def mounted_under_root() -> list[str]:
    with open("/proc/self/mountinfo", "rb") as table:
        points = [line.split()[4].decode("unicode_escape").encode("latin-1") for line in table]
    return [p for p in map(os.fsdecode, points) if p.startswith(ROOT + "/") and os.path.exists(p)]


def main() -> None:
    with open(int(sys.argv[1]), "rb") as file:
        plan = marshal.loads(file.read())
    os.umask(0o022)
    sources = {inside: os.open(path, os.O_PATH) for inside, path in plan["binds"].items()}
    mount("tmpfs", ROOT, "tmpfs", NOSUID, "mode=755")
    for inside, options in plan["scratch"].items():
        os.makedirs(ROOT + inside)
        mount("tmpfs", ROOT + inside, "tmpfs", NOSUID, options)
    for inside, descriptor in sources.items():
        bind(descriptor, inside)
    for inside in plan["hidden"]:
        if os.path.isdir(ROOT + inside):
            mount("tmpfs", ROOT + inside, "tmpfs", NOSUID, "mode=755")
    for inside, content in plan["files"].items():
        os.makedirs(os.path.dirname(ROOT + inside), exist_ok=True)
        with open(ROOT + inside, "w") as text:
            text.write(content)
        if content.startswith("#!"):
            os.chmod(ROOT + inside, 0o755)
    for inside, target in plan["links"].items():
        os.makedirs(os.path.dirname(ROOT + inside), exist_ok=True)
        os.symlink(target, ROOT + inside)
    os.mkdir(ROOT + "/proc")
    writable = {ROOT + inside for inside in plan["scratch"]}
    for point in {ROOT, *mounted_under_root()} - writable:
        if os.path.ismount(point) or point.removeprefix(ROOT) in sources:
            make_read_only(point)
    mount("proc", ROOT + "/proc", "proc", NOSUID | os.ST_NODEV | os.ST_NOEXEC)

    _socket.sethostname("sandbox")
    fcntl.ioctl(_socket.socket(), SIOCSIFFLAGS, struct.pack("16sH14x", b"lo", IFF_UP))
    # Unlike pivot_root, chroot also stops the agent from gaining rights in a new user namespace.
    os.chroot(ROOT)
    os.chdir("/workspace")
    os.execve(plan["command"][0], plan["command"], plan["env"])


if __name__ == "__main__":
    main()
