"""Reading Harbor tasks, which needs no container."""

import pytest

from puzzletune.config.search import SplitSettings
from puzzletune.core.errors import InputError
from puzzletune.optimization.split import random_split
from puzzletune.tasks.harbor.permissions import Permissions, first_download
from puzzletune.tasks.harbor.rewards import grade_of, parse_rewards
from puzzletune.tasks.harbor.task import load_harbor
from tests.support.harbor import write_task


def test_a_task_saved_on_windows_reads_the_same(tmp_path):
    config = 'memory = "2G"\ncpus = 1\n[agent]\ntimeout_sec = 90\n[metadata]\ncategory = "files"'
    files = {"instruction.md": "<!-- a canary -->\n\nDo it.\nNow.\n"}
    folder = write_task(tmp_path / "task", config, files=files)
    for name in ("task.toml", "instruction.md"):
        (folder / name).write_text((folder / name).read_text(), "utf-8-sig", newline="\r\n")
    task = load_harbor(folder)
    assert (task.statement, task.family, task.time_limit) == ("Do it.\nNow.", "files", 90)
    assert (task.environment["memory_mb"], task.environment["cpus"]) == (2048, 1)


@pytest.mark.parametrize(
    ("config", "files", "need"),
    [
        ("gpus = 1", {}, "a GPU"),
        ('[[steps]]\nname = "one"', {}, "several steps"),
        ("", {"environment/docker-compose.yaml": ""}, "Docker Compose"),
        ('network_mode = "allowlist"', {}, "a network allowlist"),
    ],
)
def test_what_cannot_run_is_skipped_by_name(cli, tmp_path, config, files, need):
    write_task(tmp_path / "tasks/plain")
    write_task(tmp_path / "tasks/special", config, files=files)
    listed = cli("puzzles", "list", puzzles="tasks")
    assert (listed.code, listed.stdout.split()) == (0, ["plain"])
    assert f"special needs {need}" in " ".join(listed.stderr.split())
    assert cli("puzzles", "list", puzzles="tasks", task="special").code == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config": "cpus = "}, "not valid TOML"),
        ({"config": "cpus = -1"}, "cpus"),
        ({"image": None}, "has no image"),
        ({"files": {"tests/test.sh": None}}, "has no verifier"),
        ({"files": {"instruction.md": "# canary\n"}}, "is empty"),
    ],
)
def test_a_broken_task_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_harbor(write_task(tmp_path / "task", **changes))


@pytest.mark.parametrize(
    ("name", "content", "score"),
    [
        ("reward.txt", b"0.25\n", 0.25),
        ("reward.txt", b"7", 1),
        ("reward.json", b'{"reward": 1, "style": 0}', 1),
        ("reward.json", b'{"right": 1, "fast": 0}', 0.5),
    ],
)
def test_rewards_become_a_score(name, content, score):
    assert grade_of(parse_rewards(name, content), "").score == score


@pytest.mark.parametrize("content", [b"", b"NaN", b"pass", b"[1]", b"{}", b'{"reward": "1"}'])
@pytest.mark.parametrize("name", ["reward.txt", "reward.json"])
def test_anything_else_is_no_reward(name, content):
    with pytest.raises(ValueError, match="does not hold"):
        parse_rewards(name, content)


def test_the_host_gives_only_what_the_user_allows(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "dummy-value")
    config = 'env = {A = "${MINE:-none}", B = "plain"}'
    folder = write_task(tmp_path / "task", config)
    closed = load_harbor(folder).environment
    assert (closed["env"], closed["network"]) == ({"A": "none", "B": "plain"}, False)
    allowed = Permissions(network=True, variables=frozenset(["MINE"]))
    opened = load_harbor(folder, allowed).environment
    assert (opened["env"]["A"], opened["network"]) == ("dummy-value", True)
    offline = load_harbor(write_task(tmp_path / "offline", "allow_internet = false"), allowed)
    assert (offline.environment["network"], offline.verifier().network) == (False, False)


@pytest.mark.parametrize(
    ("script", "downloads"),
    [
        ("apt-get -y install curl", True),
        ("uvx \\\n  --with pytest pytest", True),
        ("python3 -m pip install pytest", True),
        ("# pip install pytest\npytest", False),
        ("curl http://localhost:8080/health", False),
    ],
)
def test_a_download_is_noticed(script, downloads):
    assert bool(first_download(script)) == downloads


def test_a_split_by_date_holds_out_the_latest(tmp_path):
    dates = {"a": '"2025-03-02"', "b": "2025-01-01", "c": '"2025-03-01T23:00:00-05:00"'}
    dates["d"] = "2025-06-01"
    tasks = [
        load_harbor(write_task(tmp_path / name, f"[metadata]\ndate = {date}"))
        for name, date in dates.items()
    ]
    settings = SplitSettings(split_by_date=True, test_fraction=0.5)
    for seed in range(5):
        assert [task.name for task in random_split(tasks, settings, seed).test] == ["c", "d"]
    with pytest.raises(InputError, match="undated"):
        random_split([*tasks, load_harbor(write_task(tmp_path / "undated"))], settings, 0)
