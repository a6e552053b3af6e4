"""`--ray`, on a real cluster that can reach nothing outside its own network namespace."""

import importlib.util
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.conftest import ROOT, read

KEY = "dummy-key-for-the-cluster-test"


def run_alone(module, folder, logs, *arguments):
    """Runs a module with loopback only, and with a home of its own for Ray's token."""
    assert importlib.util.find_spec("ray"), "install the `ray` extra"
    as_user = [] if os.getuid() == 0 else ["--user", "--map-root-user"]
    # The process namespace ends whatever Ray leaves behind.
    alone = ["unshare", *as_user, "--net", "--pid", "--fork", "--kill-child", "--mount-proc"]
    settings = {
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_TMPDIR": logs,
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # Ray then looks for no outside address.
        "OPENAI_API_KEY": KEY,
        "HOME": str(folder),
        "XDG_CACHE_HOME": str(folder / "cache"),
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
    }
    done = subprocess.run(
        [*alone, sys.executable, "-m", module, folder, *arguments],
        cwd=ROOT,
        env=os.environ | settings,
        capture_output=True,
        text=True,
        timeout=900,
    )
    assert done.returncode == 0, done.stderr[-3000:]
    return done


@pytest.mark.cluster
def test_the_manuals_commands_start_a_cluster_that_needs_its_token(tmp_path):
    with tempfile.TemporaryDirectory() as logs:
        run_alone("tests.support.ray_manual", tmp_path, logs)
    seen = read(tmp_path / "seen.json")
    assert "on 1 Ray node" in seen["node"]
    assert "on 1 Ray node" in seen["client"]
    assert "Copy ~/.ray/auth_token" in seen["no token"]


@pytest.mark.cluster
def test_a_dead_node_costs_neither_a_score_nor_a_call(tmp_path, sandbox_kind):
    with tempfile.TemporaryDirectory() as logs:  # Short, since Ray keeps its sockets there.
        done = run_alone("tests.support.ray_scenario", tmp_path, logs, sandbox_kind)
        files = [p for p in (*tmp_path.glob("out*/**/*"), *Path(logs).rglob("*")) if p.is_file()]
        assert not [path for path in files if KEY.encode() in path.read_bytes()]

    seen = read(tmp_path / "seen.json")
    assert seen["keys_sent"] == [f"Bearer {KEY}"]
    assert "on 3 Ray nodes with room for 2 at once" in done.stderr
    assert (seen["dead_nodes"], seen["rollouts"], seen["calls"]) == (1, [4, 0], 8)
    assert (tmp_path / "out/p00/run-1/workspace/note").read_text() == "kept\n"
    assert "cost cap of $0.10 is reached" in seen["stopped"]
    assert 0.1 - 1e-9 <= seen["billed"] <= 0.11 + 1e-9

    rollout = tmp_path / "out-agent/p00/run-1"
    assert (rollout / "workspace/lengths").read_text().split() == ["3000000"] * 2
    grade = read(rollout / "grade.json")
    assert (grade["ended"], grade["cost_usd"]) == ("step_limit", 0.02)
    assert grade["seconds"] < 300
    (delivered,) = tmp_path.glob("cache/puzzletune/agent-*")
    assert delivered.read_text() == (tmp_path / "agent").read_text()


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("address", "cause"),
    [("127.0.0.1:{}", "refused"), ("127.0.0.1", "HOST:PORT"), ("http://127.0.0.1:{}", "HOST:PORT")],
)
def test_a_wrong_address_is_named_before_anything_is_spent(cli, job, server, address, cause):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        done = cli("run", **job, ray=address.format(deaf.getsockname()[1]))
    assert (done.code, server.requests) == (1, [])
    assert "No Ray cluster answers" in done.stderr
    assert cause in done.stderr
