"""Reading Harbor tasks, which needs no container."""

import io
import tarfile

import pytest

from puzzletune.config.search import SplitSettings
from puzzletune.errors import InputError
from puzzletune.optimization.split import random_split
from puzzletune.tasks.harbor.folders import archive_of
from puzzletune.tasks.harbor.permissions import Permissions
from puzzletune.tasks.harbor.rewards import grade_by_rewards, parse_rewards
from puzzletune.tasks.harbor.symptoms import symptoms_of
from puzzletune.tasks.harbor.task import load_harbor
from tests.support.harbor import write_task
from tests.support.repositories import write_files

COMPOSE = "environment/docker-compose.yaml"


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
        ("", {COMPOSE: "services: {main: {privileged: true}}"}, "`privileged`"),
        ("", {COMPOSE: "services: {main: {network_mode: host}}"}, "the host's `network_mode`"),
        ("", {COMPOSE: "services: {main: {volumes: ['/srv:/srv']}}"}, "/srv, which is outside"),
        ("", {COMPOSE: "services: {main: {volumes: ['../tests:/t']}}"}, "../tests, which is"),
        ("", {COMPOSE: "services: {db: {image: db, networks: [back]}}"}, "a network that keeps"),
        ("", {COMPOSE: "services: {db: {image: db, network_mode: none}}"}, "a network that keeps"),
        ('network_mode = "allowlist"', {}, "a network allowlist"),
    ],
)
def test_what_cannot_run_is_skipped_by_name(cli, tmp_path, config, files, need):
    write_task(tmp_path / "tasks/plain")
    write_task(tmp_path / "tasks/special", config, files=files)
    listed = cli("puzzles", "list", puzzles="tasks")
    assert (listed.code, listed.stdout.split()) == (0, ["plain"])
    assert "Skipping the unusable task special" in listed.stderr
    assert f"needs {need}" in " ".join(listed.stderr.split())
    assert cli("puzzles", "list", puzzles="tasks", task="special").code == 2


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"config": "cpus = "}, "not valid TOML"),
        ({"config": "cpus = -1"}, "cpus"),
        ({"image": None}, "has no image"),
        ({"files": {"tests/test.sh": None}}, "has no verifier"),
        ({"files": {"instruction.md": "# canary\n"}}, "is empty"),
        ({"config": '[[steps]]\nname = "../up"'}, "name"),
        ({"config": '[[steps]]\nname = "one"'}, "steps/one/instruction.md"),
        ({"files": {"tests/.harborignore": "*.sh"}}, "has no verifier"),
        ({"files": {COMPOSE: "services: {main: {depends_on: [db]}}"}}, "no service `db`"),
        ({"files": {COMPOSE: "services: {db: {command: x}}"}}, "has no `image`"),
    ],
)
def test_a_broken_task_is_named(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        load_harbor(write_task(tmp_path / "task", **changes))


@pytest.mark.parametrize(
    ("name", "content", "score"),
    [
        ("reward.txt", b"0.25\n", 0.25),
        ("reward.txt", b"-1", 0),
        ("reward.json", b'{"reward": 1, "style": 0}', 1),
        ("reward.json", b'{"right": 1, "fast": 0}', 0.5),
    ],
)
def test_rewards_become_a_score(name, content, score):
    assert grade_by_rewards(parse_rewards(name, content), "").score == score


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
    assert (offline.environment["network"], offline.steps[0].verifier().network) == (False, False)


def test_a_runtime_is_no_score():
    timed = {"runtime_sec": 1.23, "accuracy": 0.95}
    assert grade_by_rewards(timed, "", "accuracy").score == 0.95
    assert grade_by_rewards({"reward": 1}, "", "accuracy").score == 1
    for rewards, key in [(timed, None), (timed, "acuracy"), ({"reward": 12.5}, None)]:
        with pytest.raises(ValueError, match=r"--reward|Scale it"):
            grade_by_rewards(rewards, "", key)


@pytest.mark.parametrize(
    ("output", "seen"),
    [
        ("error: Failed to fetch the index", {"download_failed": True}),
        ("/tests/test.sh: line 3: uv: command not found", {"missing_program": "uv"}),
        ("/usr/bin/python3: No module named pytest", {"missing_program": "pytest"}),
        ("/tests/test.sh: line 3: greet: command not found", {}),
        ("ModuleNotFoundError: No module named 'solution'", {}),
    ],
)
def test_a_verifier_that_could_not_run_is_told_from_missing_work(output, seen):
    assert symptoms_of(output, unrouted=False, statement="Install a program `greet`.") == seen


def test_nested_tasks_are_found_and_a_broken_one_hides_none(cli, tmp_path):
    for place in ("top", "web/login", "web/api/same", "data/same", "data/bad", "data/lost"):
        write_task(tmp_path / "set" / place)
    write_files(tmp_path / "set", {"docs/notes.md": "", "data/bad/task.toml": "cpus = "})
    (tmp_path / "set/data/lost/task.toml").unlink()
    listed = cli("puzzles", "list", puzzles="set")

    assert listed.stdout.split() == ["data--same", "login", "top", "web--api--same"]
    assert [f"unusable task {x}" in listed.stderr for x in ("bad", "lost", "docs")] == [1, 1, 0]
    assert cli("puzzles", "list", puzzles="set", task="bad").code == 2


def test_harborignore_keeps_files_out_of_the_sandbox(tmp_path):
    files = {
        "tests/.harborignore": "*.log\r\ncache/\r\n",
        "tests/a.log": "",
        "tests/cache/b": "",
        "tests/deep/.harborignore": "!kept.log",
        "tests/deep/kept.log": "",
        "tests/deep/c.log": "",
    }
    packed = archive_of(write_task(tmp_path / "task", files=files) / "tests")
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        assert archive.getnames() == ["deep", "deep/kept.log", "test.sh"]


def test_a_compose_file_gets_only_the_variables_that_are_allowed(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "dummy-value")
    text = "services: {db: {image: db, environment: [MINE, 'A=${MINE:-none}', 'B=$$HOME', C=$OWN]}}"
    folder = write_task(tmp_path / "task", files={COMPOSE: text, "environment/.env": "OWN=1"})

    def given(permissions):
        return load_harbor(folder, permissions).environment["task_image"].services[0].env

    assert given(None) == {"A": "none", "B": "$HOME", "C": "1"}
    assert given(Permissions(variables=frozenset(["MINE"])))["MINE"] == "dummy-value"
    write_files(folder, {COMPOSE: text.replace(":-none", "")})
    with pytest.raises(InputError, match="--allow-env MINE"):
        given(None)


def test_a_plain_task_keeps_the_digests_that_stored_jobs_hold(tmp_path):
    config = '[verifier]\ntimeout_sec = 9\n[[verifier.collect]]\ncommand = "true"'
    task = load_harbor(write_task(tmp_path / "task", config))
    assert (task.setup_digest, task.key_digest) == ("a47e35337406", "d2110b1eaec1")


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
