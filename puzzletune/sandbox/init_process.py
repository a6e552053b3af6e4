"""Process 1 of every sandbox: runs commands, reaps orphans and hands files in and out.

The host sends this source over stdin, then one JSON request a line. As process 1 it cannot be
killed from inside, and when stdin closes (the host ended, however) it exits and the kernel ends
everything else. It must run on whatever an image has: Python 3.8, the standard library only.
"""

from __future__ import annotations

import binascii
import ctypes
import json
import os
import select
import signal
import stat
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# The command comes on a descriptor, since an argument may hold only 128 KiB. The score makes the
# kernel pick the command, and not this process, when memory runs out.
SHELL = (
    'echo 1000 2>/dev/null >/proc/self/oom_score_adj; IFS= read -rd "" -u 3 _c; exec 3<&-;'
    ' eval "unset _c; $_c"'
)
CHUNK = 1 << 20
PR_SET_DUMPABLE = 4


def send(**message: Any) -> None:
    sys.stdout.buffer.write(json.dumps(message).encode() + b"\n")
    sys.stdout.buffer.flush()


def processes() -> set[int]:
    return {int(name) for name in os.listdir("/proc") if name.isdigit()} - {1}


def signal_process(pid: int, number: int) -> None:
    try:  # noqa: SIM105 - contextlib would slow every sandbox's start
        os.kill(pid, number)
    except ProcessLookupError:
        pass


def spawn_as(ids: list[int], env: dict[str, str], stdout: int, script: int) -> int:
    """Starts the shell as a user, a group and further groups, which posix_spawn cannot."""
    if pid := os.fork():
        return pid
    try:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for source, target in ((stdout, 1), (stdout, 2), (script, 3)):
            os.dup2(source, target)
        os.fchown(1, ids[0], ids[1])  # Or the user could not open /dev/stdout.
        os.setsid()
        for number in (signal.SIGPIPE, signal.SIGXFSZ):
            signal.signal(number, signal.SIG_DFL)
        os.setgroups(ids[1:])
        os.setgid(ids[1])
        os.setuid(ids[0])
        os.execve("/bin/bash", ["bash", "-c", SHELL], env)
    except OSError as error:
        os.write(2, f"The shell did not start: {error}".encode())
    finally:
        os._exit(126)


def make_folders(path: str, owner: list[int] | None) -> None:
    if path and not os.path.isdir(path):
        make_folders(os.path.dirname(path), owner)
        os.makedirs(path, exist_ok=True)
        if owner:
            os.chown(path, *owner)


class Output:
    """The start and the end of a stream, in bounded memory."""

    def __init__(self, limit: int) -> None:
        self.half = limit // 2
        self.head = self.tail = b""
        self.size = 0

    def add(self, data: bytes) -> None:
        self.size += len(data)
        room = self.half - len(self.head)
        self.head += data[:room]
        self.tail = (self.tail + data[room:])[-self.half :]

    def text(self) -> str:
        omitted = self.size - len(self.head) - len(self.tail)
        gap = f"\n[... {omitted} bytes left out ...]\n".encode() if omitted else b""
        return (self.head + gap + self.tail).decode(errors="replace")


class Init:
    def __init__(self) -> None:
        self.workspace = os.getcwd()
        self.inbox = bytearray()
        # Background jobs keep their pipe, which is drained so that they neither block nor die.
        self.pipes: dict[int, Output | None] = {}
        self.shell = 0
        self.shell_status: int | None = None
        self.child_ended, wake = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.set_wakeup_fd(wake, warn_on_full_buffer=False)

    def serve(self) -> None:
        send(ready=True)
        while True:
            while not self.inbox.endswith(b"\n"):
                self.pump(None)
            request = json.loads(self.inbox)
            self.inbox.clear()
            getattr(self, request.pop("do"))(**request)

    def return_to_workspace(self) -> None:
        """Enters the workspace anew, since in a writable image a command may have replaced it."""
        try:
            os.makedirs(self.workspace, exist_ok=True)
            os.chdir(self.workspace)
        except OSError:
            pass

    def pump(self, timeout: float | None) -> list[int]:
        """Wait for the host, a child's end or output, and deal with what came."""
        poll = select.poll()
        for descriptor in (0, self.child_ended, *self.pipes):
            poll.register(descriptor, select.POLLIN)
        ready = [fd for fd, _ in poll.poll(None if timeout is None else max(timeout, 0) * 1000)]
        for descriptor in ready:
            data = os.read(descriptor, CHUNK)
            if descriptor == 0:
                if not data:
                    os._exit(0)
                self.inbox += data
            elif descriptor == self.child_ended:
                self.reap()
            elif not data:
                os.close(descriptor)
                del self.pipes[descriptor]
            elif (output := self.pipes[descriptor]) is not None:
                output.add(data)
        return ready

    def reap(self) -> None:
        try:
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if ended[0] == self.shell:
                    self.shell_status = ended[1]
        except ChildProcessError:
            pass

    def kill_all_but(self, spared: set[int]) -> None:
        signal_process(-1, signal.SIGSTOP)  # So that nothing forks faster than it is killed.
        for pid in processes() - spared if spared else [-1]:
            signal_process(pid, signal.SIGKILL)
        signal_process(-1, signal.SIGCONT)
        give_up = time.monotonic() + (0.5 if spared else 10)  # A spared parent may never reap.
        while processes() - spared and time.monotonic() < give_up:
            self.pump(0.01)

    def spawn(self, command: str, env: dict[str, str], stdout: int, ids: list[int] | None) -> None:
        with open(os.memfd_create("command"), "w+b") as script:
            script.write(command.encode(errors="replace").replace(b"\0", b""))
            script.seek(0)
            self.shell_status = None
            if ids:
                self.shell = spawn_as(ids, {**os.environ, **env}, stdout, script.fileno())
                return
            self.shell = os.posix_spawn(
                "/bin/bash",
                ["bash", "-c", SHELL],
                {**os.environ, **env},
                file_actions=[
                    (os.POSIX_SPAWN_OPEN, 0, os.devnull, os.O_RDONLY, 0),
                    (os.POSIX_SPAWN_DUP2, stdout, 1),
                    (os.POSIX_SPAWN_DUP2, stdout, 2),
                    (os.POSIX_SPAWN_DUP2, script.fileno(), 3),
                ],
                setsid=True,
                setsigdef=[signal.SIGPIPE, signal.SIGXFSZ],
            )

    def run(
        self,
        command: str,
        env: dict[str, str],
        timeout: float,
        limit: int,
        ids: list[int] | None = None,
    ) -> None:
        self.return_to_workspace()
        deadline = time.monotonic() + timeout
        earlier = processes()
        reader, writer = os.pipe()
        output = self.pipes[reader] = Output(limit)
        crowded = False
        try:
            self.spawn(command, env, writer, ids)
        except OSError:
            crowded, earlier = True, set()
            self.kill_all_but(earlier)
            self.spawn(command, env, writer, ids)
        os.close(writer)
        while self.shell_status is None and time.monotonic() < deadline:
            self.pump(deadline - time.monotonic())
        status = self.shell_status
        if status is None:
            self.kill_all_but(earlier)
        for _ in range(4):  # What is left in the pipe; a background job may write for ever.
            if reader not in self.pipes or reader not in self.pump(0):
                break
        if reader in self.pipes:
            self.pipes[reader] = None
        if status is None:
            code = 124
        else:
            code = 128 + os.WTERMSIG(status) if os.WIFSIGNALED(status) else os.WEXITSTATUS(status)
        send(output=output.text(), returncode=code, timed_out=status is None, crowded=crowded)

    def put(self, path: str, data: str, append: bool, owner: list[int] | None = None) -> None:
        make_folders(os.path.dirname(path), owner)
        content = binascii.a2b_base64(data)
        with open(path, "ab" if append else "wb") as file:
            file.write(content)
            if owner:
                os.fchown(file.fileno(), *owner)
        if content.startswith(b"#!") and not append:
            os.chmod(path, 0o755)
        send(done=True)

    def get(self, path: str, start: int, size: int) -> None:
        data = b""
        if os.path.isfile(path) and os.access(path, os.R_OK):
            with open(path, "rb") as file:
                file.seek(start)
                data = file.read(size)
        send(data=binascii.b2a_base64(data, newline=False).decode())

    def collect(
        self,
        first: list[str],
        ignored: list[str],
        files: int,
        total: int,
        largest: int,
        only: list[str] | None = None,
    ) -> None:
        """End every process, then send the workspace's regular files, shallow ones first."""
        self.kill_all_but(set())
        self.return_to_workspace()
        if not os.access(self.workspace, os.R_OK | os.X_OK):
            os.chmod(self.workspace, 0o700)
        names = sorted(os.listdir(".")) if only is None else only
        paths = sorted(names, key=lambda name: name not in first)[: files + 1]
        for count, path in enumerate(paths):
            if count == files:
                send(path="...", skipped=f"more than {files} files")
                break
            try:
                info = os.lstat(path)
                if stat.S_ISDIR(info.st_mode) and path not in first:
                    if os.path.basename(path) not in ignored and len(paths) <= files:
                        paths += [f"{path}/{name}" for name in sorted(os.listdir(path))[:files]]
                elif not stat.S_ISREG(info.st_mode):
                    send(path=path, skipped="not a regular file")
                elif info.st_size > min(largest, total):
                    send(path=path, skipped=f"too large ({info.st_size} bytes)")
                else:
                    total -= info.st_size
                    self.send_file(path)
            except OSError as error:
                send(path=path, skipped=error.strerror)
        send(done=True)

    def send_file(self, path: str) -> None:
        with open(path, "rb") as file:
            while True:
                data = file.read(CHUNK)
                send(path=path, data=binascii.b2a_base64(data).decode())
                if len(data) < CHUNK:
                    return


if __name__ == "__main__":
    if os.getpid() != 1:
        sys.exit("This signals every process it can see, so it runs only as a sandbox's process 1.")
    # Keeps the agent out of /proc/1, through which it could write to the host's channel.
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
    Init().serve()
