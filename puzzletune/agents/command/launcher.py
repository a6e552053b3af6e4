"""Runs in the sandbox: starts a command-line agent, and joins a loopback port to the relay.

It ends the agent when the relay hangs up. Python 3.8, the standard library only.
"""

import os
import signal
import socket
import subprocess
import sys
import threading
import time
from contextlib import suppress

GRACE_SECONDS = 2
"""A program that is told that the run is over may still be saving its conversation."""


def connect(path: str) -> socket.socket:
    relay = socket.socket(socket.AF_UNIX)
    relay.connect(path)
    return relay


def copy(source: socket.socket, target: socket.socket) -> None:
    with suppress(OSError):
        while data := source.recv(1 << 16):
            target.sendall(data)
        target.shutdown(socket.SHUT_WR)


def join(client: socket.socket, path: str) -> None:
    with client, connect(path) as relay:
        threading.Thread(target=copy, args=(client, relay), daemon=True).start()
        copy(relay, client)


def serve(listener: socket.socket, path: str) -> None:
    while True:
        threading.Thread(target=join, args=(listener.accept()[0], path), daemon=True).start()


def end_with(lifeline: socket.socket, agent: int) -> None:
    with suppress(OSError):
        lifeline.recv(1)
        time.sleep(GRACE_SECONDS)
        os.killpg(agent, signal.SIGKILL)


def main(path: str, port: str, script: str) -> int:
    lifeline = connect(path)
    lifeline.sendall(b"GET /lifeline HTTP/1.0\r\n\r\n")
    lifeline.recv(1)
    listener = socket.create_server(("127.0.0.1", int(port)))
    threading.Thread(target=serve, args=(listener, path), daemon=True).start()
    agent = subprocess.Popen(["bash", script], start_new_session=True)
    threading.Thread(target=end_with, args=(lifeline, agent.pid), daemon=True).start()
    return agent.wait()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
