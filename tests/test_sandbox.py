"""One conformance suite for both sandboxes."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from run_eval.errors import SandboxError, SandboxFault
from run_eval.files import bundled
from run_eval.sandbox.base import SandboxSpec
from run_eval.sandbox.choose import choose_backend
from run_eval.sandbox.namespace import NamespaceBackend
from run_eval.stop import Stop
from tests.conftest import ROOT

SPEC = SandboxSpec(cpus=1, memory_mb=400, pids=64, disk_mb=50, env={"GREETING": "hello"})


@pytest.fixture
def backend(sandbox_kind):
    return choose_backend(sandbox_kind, None)


@pytest.fixture
def box(backend):
    with backend.open(SPEC, Stop()) as sandbox:
        yield sandbox


def output(box, command):
    return box.run(command, 120).output.strip()


def test_commands_share_files_but_not_a_shell(box):
    box.put({"assets/deep/a.bin": bytes(range(256)) * 10_000, "empty": b""})
    result = box.run("pwd; wc -c < assets/deep/a.bin; X=1; cd /tmp; echo oops >&2; exit 7", 60)
    assert (result.output, result.returncode) == ("/workspace\n2560000\noops\n", 7)
    assert output(box, "echo $PWD $X $GREETING; cat; cat empty") == "/workspace hello"


def test_a_script_can_be_run_and_a_file_read_back(box):
    box.put({"make": b"#!/bin/bash\nseq 400000 > /tmp/numbers; mkfifo fifo"})
    assert box.run("./make", 60).returncode == 0
    assert box.get("/tmp/numbers", 1 << 30).split() == [b"%d" % n for n in range(1, 400_001)]
    assert [box.get(path, 4) for path in ("/tmp/numbers", "fifo", "none")] == [b"1\n2\n", b"", b""]


def test_a_container_that_never_started_does_not_outlive_a_killed_harness(docker_backend):
    script = """if True:
        import os
        from run_eval.sandbox.container import SMALLEST, DockerBackend
        print(DockerBackend()._create(SMALLEST), flush=True)
        os.kill(os.getpid(), 9)
    """
    created = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True
    )
    assert len(created.stdout.strip()) == 64, created.stderr
    deadline = time.monotonic() + 60
    while docker_backend._client.api.containers(all=True, filters={"id": created.stdout.strip()}):
        assert time.monotonic() < deadline
        time.sleep(0.2)


@pytest.mark.parametrize(("network", "mode"), [(False, "none"), (True, "bridge")])
def test_a_container_has_a_network_only_when_asked(docker_backend, network, mode):
    api = docker_backend._client.api
    container = docker_backend._create(replace(SPEC, image=docker_backend.image, network=network))
    try:
        assert api.inspect_container(container)["HostConfig"]["NetworkMode"] == mode
    finally:
        api.remove_container(container)


def test_it_has_the_mathematical_tools(box, sandbox_kind):
    modules = "numpy, scipy, mpmath, PIL.Image"
    if sandbox_kind == "docker":
        modules += ", networkx, ortools, z3, pytest"
        assert output(box, "echo 'int main(){return 4;}' | g++ -xc++ - && ./a.out; echo $?") == "4"
    assert output(box, f"python -c 'import {modules}, sympy; print(sympy.prime(100))'") == "541"


def test_it_has_no_network(box, server):
    assert output(box, "tail -n +3 /proc/net/dev | cut -d: -f1").split() == ["lo"]
    connect = f"import socket; socket.create_connection(('localhost', {server.server_port}))"
    assert "ConnectionRefusedError" in output(box, f'python -c "{connect}"')


def test_it_has_nothing_of_the_host(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("PLANTED_API_KEY", "dummy-planted-key")
    (tmp_path / "diary").write_text("private")
    with backend.open(SPEC, Stop()) as box:
        assert "dummy-planted-key" not in output(box, "env; cat /proc/*/environ /proc/*/cmdline")
        for path in (tmp_path / "diary", ROOT / "pyproject.toml", bundled("puzzles")):
            assert box.run(f"test -e {path}", 60).returncode == 1
        for module in ("run_eval", "litellm"):
            assert "ModuleNotFoundError" in output(box, f"python -c 'import {module}'")


def test_a_secret_folder_inside_a_system_folder_is_hidden():
    backend = NamespaceBackend([Path("/usr/share")])
    backend.prepare()
    with backend.open(SPEC, Stop()) as box:
        assert output(box, "ls -A /usr/share") == ""


def test_it_has_no_privileges(box):
    status = dict(line.split(":\t") for line in output(box, "cat /proc/self/status").splitlines())
    assert {int(status[name], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    assert status["NoNewPrivs"] == "1"
    assert output(box, "touch /x /usr/lib/x /etc/x /opt/tools/x").count("Read-only") == 4
    assert box.run("ls /proc/1/fd/", 60).returncode != 0


def test_a_timed_out_command_dies_with_its_children_and_keeps_its_output(box):
    box.run("sleep 501 &", 60)
    result = box.run("echo so far; setsid sleep 502 & sleep 503", 2)
    assert (result.output, result.timed_out) == ("so far\n", True)
    assert "timed out" in result.note
    left = output(box, "cat /proc/[0-9]*/cmdline | tr '\\0' ' '")
    assert ("sleep 501" in left, "sleep 502" in left, "sleep 503" in left) == (True, False, False)


def test_short_background_jobs_leave_no_zombies(box):
    assert output(box, "for i in $(seq 300); do (true &); done; echo done").endswith("done")
    assert int(output(box, "ls /proc | grep -c '^[0-9]'")) < 10


def test_a_background_job_may_go_on_writing(box):
    box.run("(while [ ! -e go ]; do sleep .05; done; seq 100000 && touch survived) &", 60)
    assert box.run("touch go; while [ ! -e survived ]; do sleep .05; done", 60).returncode == 0


def test_a_flood_of_output_stays_in_the_sandbox(box):
    tracemalloc.start()
    result = box.run("echo first; head -c 500000000 /dev/zero; echo last", 120)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.output.startswith("first\n")
    assert result.output.endswith("last\n")
    assert "499980011 bytes left out" in result.output
    assert peak < 5 << 20


def test_a_command_may_be_longer_than_an_argument(box):
    assert output(box, f"cat <<'END' | wc -c\n{'x' * 300_000}\nEND") == "300001"


def test_running_out_of_memory_is_explained(box):
    result = box.run("python -c 'x = b\"x\" * 900_000_000'", 120)
    assert "ran out of memory: the limit is 400 MB" in result.note
    assert output(box, "echo alive") == "alive"


def test_a_disk_filler_fills_only_its_own_workspace(backend, box):
    assert "No space left" in output(box, "head -c 80000000 /dev/zero > big")
    with backend.open(SPEC, Stop()) as other:
        assert other.run("head -c 10000000 /dev/zero > small", 60).returncode == 0


def test_a_fork_bomb_harms_no_other_sandbox(backend, box, tmp_path):
    # It stops at 4,096 processes by itself, should the limit ever fail.
    bomb = "import os, time\nfor _ in range(12):\n try: os.fork()\n except OSError: print('full')\n"
    assert "full" in box.run(f'python -S -c "{bomb}time.sleep(3)"', 60).output
    with backend.open(SPEC, Stop()) as other:
        assert output(other, "echo fine | cat") == "fine"
    assert "alive" in output(box, "echo alive")
    assert box.collect(tmp_path / "workspace") == {}


def test_the_agent_cannot_kill_its_sandbox(box):
    box.run("kill -9 -1; kill -9 1; kill -INT 1; kill -STOP 1", 60)
    assert output(box, "echo alive") == "alive"


def test_a_dead_sandbox_is_a_fault_and_no_exit_code(box):
    with pytest.raises(SandboxFault, match="died"):
        # Process 1 exits when it cannot open a file, the nearest that a test can get to a crash.
        box.run("prlimit --pid 1 --nofile=0", 60)
        box.run("true", 60)


def test_every_process_is_stopped_before_files_are_read(box, tmp_path):
    writer = "while :; do i=$((i+1)); echo $i >> a; echo $i >> z; done"
    box.run(f"head -c 9000000 /dev/zero > m; setsid bash -c '{writer}' & sleep 1", 60)
    box.collect(tmp_path / "workspace")
    first, last = (len((tmp_path / "workspace" / name).read_text().split()) for name in "az")
    assert first > 0
    assert first - last in (0, 1)


def test_only_regular_files_come_out_and_the_user_owns_them(box, tmp_path):
    box.run(
        "ln -s /etc/passwd link; mkfifo fifo; truncate -s 1T huge; mkdir -p a/b; echo hi > a/b/c;"
        "echo x > locked; chmod 0 locked; echo y > $'\\xff'; chmod 0 .",
        60,
    )
    skipped = box.collect(tmp_path / "workspace")
    assert set(skipped) == {"link", "fifo", "huge", "locked"}
    assert (tmp_path / "workspace/a/b/c").read_text() == "hi\n"
    assert {path.lstat().st_uid for path in tmp_path.rglob("*")} == {os.getuid()}


def test_the_answer_comes_out_of_a_crowded_workspace(box, tmp_path, monkeypatch):
    monkeypatch.setattr("run_eval.sandbox.base.KEPT_FILES", 20)
    box.run("touch A{1..50}; echo 4 > SOLUTION.md", 60)
    assert box.collect(tmp_path / "w", ["SOLUTION.md"]) == {"...": "more than 20 files"}
    assert (tmp_path / "w/SOLUTION.md").read_text() == "4\n"


def test_auto_falls_back_to_namespaces_and_says_so(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none.sock")
    assert choose_backend("auto", None).name == "namespace"
    assert "no Docker engine answers" in capsys.readouterr().err
    monkeypatch.setattr("run_eval.sandbox.namespace._PATH", str(tmp_path))
    with pytest.raises(SandboxError, match="util-linux"):
        choose_backend("auto", None)


@pytest.mark.skipif(os.getuid() != 0, reason="every other test here runs as an ordinary user")
def test_namespaces_work_for_an_ordinary_user():
    python = Path("/usr/bin/python3")  # Root's own Python may be out of an ordinary user's reach.
    if not python.exists() or sys.platform != "linux":
        pytest.skip("no system Python")
    script = """if True:
        from run_eval.sandbox.base import SandboxSpec, Stop
        from run_eval.sandbox.namespace import NamespaceBackend
        backend = NamespaceBackend()
        backend.prepare()
        with backend.open(SandboxSpec(1, 200, 16, 5), Stop()) as box:
            command = "echo 4 > a; cat a; grep CapEff /proc/self/status; touch /usr/lib/x /x"
            print(box.run(command + "; for i in {1..30}; do sleep 9 & done", 3).output)
    """
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        shutil.copytree(ROOT / "run_eval", Path(folder, "run_eval"))
        done = subprocess.run(
            [python, "-c", script], cwd=folder, user=54321, group=54321, capture_output=True
        )
    assert done.stdout.startswith(b"4\nCapEff:\t0000000000000000\n"), done.stderr
    assert done.stdout.count(b"Read-only") == 2
    assert b"fork: retry" in done.stdout
