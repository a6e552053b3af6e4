"""Real Podman, through its Docker-compatible socket. `.ci/podman` starts one and names it."""

import os
import subprocess
import sys
import time
from dataclasses import replace

import pytest

from puzzletune.core.sandbox import TaskImage
from puzzletune.core.stop import Stop
from puzzletune.sandbox.choose import choose_backend
from puzzletune.sandbox.conformance import SPEC, SandboxConformance, output
from tests.conftest import ROOT

SOCKET = os.environ.get("PUZZLETUNE_TEST_PODMAN")
IMAGE = os.environ.get("PUZZLETUNE_TEST_PODMAN_IMAGE")
"""Any image with bash and Python. Without one, our own image is built."""

pytestmark = pytest.mark.skipif(not SOCKET, reason="PUZZLETUNE_TEST_PODMAN names no Podman socket")


@pytest.fixture(scope="module")
def podman():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("DOCKER_HOST", SOCKET)
        backend = choose_backend("docker", IMAGE)
    assert backend._engine.is_podman
    return backend


class TestPodman(SandboxConformance):
    @pytest.fixture
    def backend(self, podman):
        return podman


def test_the_limits_hold_and_the_sandbox_survives_them(podman):
    with podman.open(replace(SPEC, memory_mb=180, disk_mb=1024), Stop()) as box:
        assert "ran out of memory" in box.run("python3 -c 'b\"x\" * 300_000_000'", 120).note
        filled = output(box, "for f in . /tmp /dev/shm /var/tmp; do cat /dev/zero > $f/big; done")
        assert (filled.count("No space left"), filled.count("Read-only")) == (3, 1)
        assert int(output(box, "grep CapBnd /proc/self/status").split()[1], 16) == 0
        assert output(box, "cat /sys/fs/cgroup/{,pids/}pids.max 2>/dev/null") == "64"


@pytest.mark.skipif(not IMAGE, reason="PUZZLETUNE_TEST_PODMAN_IMAGE names no image")
@pytest.mark.parametrize(
    "own", [{}, {"image": IMAGE}, {"image": IMAGE, "task_image": TaskImage(host_names=("db",))}]
)
def test_the_sandbox_sees_none_of_the_hosts_names(podman, own):
    with podman.open(replace(SPEC, **own), Stop()) as box:
        names = output(box, "cat /etc/hosts").split()
    services = ["db"] * ("task_image" in own)
    assert names == ["127.0.0.1", "localhost", "sandbox", *services, "::1", "localhost"]


def test_a_killed_harness_leaves_no_container(podman):
    script = f"""if True:
        import os
        from puzzletune.sandbox.container import SMALLEST, DockerBackend, Stop
        with DockerBackend({IMAGE!r}).open(SMALLEST, Stop()):
            print(os.getpid(), flush=True)
            os.kill(os.getpid(), 9)
    """
    environment = os.environ | {"DOCKER_HOST": SOCKET}
    killed = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, env=environment, capture_output=True, text=True
    )
    assert killed.returncode == -9, killed.stderr
    its_own = {"label": f"puzzletune.sandbox={int(killed.stdout)}"}
    deadline = time.monotonic() + 120
    while podman._client.api.containers(all=True, filters=its_own):
        assert time.monotonic() < deadline
        time.sleep(0.2)
