import shutil

import pytest
from filelock import FileLock

import puzzletune
from testbed.puzzles import REFLECTION_MODEL, learner, write_puzzles
from testbed.server import SUBMIT, Run, ScriptedServer
from testbed.stored import duel, write_optimization
from tests.conftest import read
from tests.support.repositories import HALF_RIGHT, TESTS, write_task, writing


@pytest.fixture
def out(job, puzzles):
    """A finished run in which the key of p00 was wrong, and has since been corrected."""
    key = puzzles / "p00/meta.yaml"
    right = key.read_text()
    key.write_text("answer: 37073")
    assert puzzletune.evaluate(**job).passed == 2
    key.write_text(right)
    return job["out"]


def test_a_corrected_key_is_applied_once_and_the_run_resumes(cli, out, job, server, monkeypatch):
    settings, calls = read(out / "summary.json")["settings"], len(server.requests)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{out}/no-engine")
    result = cli("grade", out, "--sandbox", "docker")
    assert result.code == 0
    assert "p00/run-1: wrong (0) -> correct (1)" in result.stdout

    again = cli("grade", out, "--json").json
    assert (again["graded"], again["changes"], again["keys_changed"]) == (3, [], [])
    grade = read(out / "p00/run-1/grade.json")
    assert (grade["correct"], grade["steps"]) == (True, 1)
    assert [earlier["expected"] for earlier in grade["earlier_grades"]] == ["37073"]
    assert read(out / "p01/run-1/grade.json")["earlier_grades"] == []
    summary = read(out / "summary.json")
    assert (summary["passed"], summary["settings"]) == (3, settings)
    assert puzzletune.evaluate(**job).passed == 3
    assert len(server.requests) == calls


def test_moved_results_and_puzzles(cli, out, puzzles, tmp_path):
    out, puzzles = out.rename(tmp_path / "moved"), puzzles.rename(tmp_path / "elsewhere")
    lost = cli("grade", out)
    assert (lost.code, lost.stderr.count("--puzzles")) == (2, 3)
    assert cli("grade", out, "--json", puzzles=puzzles).json["keys_changed"] == ["p00"]


def test_refusals_change_nothing(cli, out, puzzles, tmp_path):
    def refused(folder, cause):
        result = cli("grade", folder)
        assert result.code == 2
        assert cause in result.stderr
        assert read(out / "p00/run-1/grade.json")["correct"] is False

    refused(tmp_path / "nowhere", "is not a folder")
    assert not (tmp_path / "nowhere").exists()
    with FileLock(out / ".lock"):
        refused(out, "Another puzzletune process")
    shutil.rmtree(out / "p00/run-1/workspace")
    refused(out, "SOLUTION.md is gone, and its key has changed")
    (puzzles / "p01/PUZZLE.md").write_text("Another question.")
    refused(out, "not those that the agent was given")


def test_a_repository_is_tested_again_in_a_sandbox(cli, job, server, tmp_path):
    task = write_task(tmp_path / "repositories/calc")
    server.script = lambda request: Run(f"{writing({'calc.py': HALF_RIGHT})} && {SUBMIT}")
    assert puzzletune.evaluate(**job | {"puzzles": task.parent}).mean_score == 0.5
    (task / "hidden/tests/test_calc.py").write_text(TESTS.replace("== 6", "== 4"))
    for changed in ([0.75], []):
        result = cli("grade", job["out"], "--json", sandbox="namespace").json
        assert [change["after"]["score"] for change in result["changes"]] == changed
    assert len(read(job["out"] / "calc/run-1/grade.json")["earlier_grades"]) == 1


def test_an_optimization_regrades_its_test_and_replays_its_search(cli, job, tmp_path):
    puzzles, out = write_puzzles(tmp_path / "five", 5), job["out"]
    with ScriptedServer(learner) as server:
        job |= {"puzzles": puzzles, "api_base": server.url, "reflection_model": REFLECTION_MODEL}
        job |= {"strategy": "stock", "max_rollouts": 14, "test_runs": 1}
        assert puzzletune.optimize(**job).best_rate == 1
        searched = {path: path.read_text() for path in out.glob("search/*/*/*/grade.json")}
        split, calls = read(out / "split.json"), len(server.requests)
        for name in (split["train"][0], split["test"][0]):
            key = puzzles / name / "meta.yaml"
            key.write_text(key.read_text().replace("answer: ", "answer: 9"))

        result = cli("grade", out, "--json").json
        assert (result["kind"], len(result["changes"])) == ("optimize", 1)
        assert searched
        assert all(path.read_text() == text for path, text in searched.items())
        assert read(out / "result.json")["best_rate"] == 0.5
        assert puzzletune.optimize(**job).best_rate == 0.5
        assert len(server.requests) == calls


def test_a_run_named_test_is_no_part_of_an_optimization(cli, out, tmp_path):
    (tmp_path / "runs").mkdir()
    result = cli("grade", out.rename(tmp_path / "runs/test"), "--json").json
    assert (result["kind"], result["keys_changed"]) == ("run", ["p00"])


def test_an_optimizations_settings_hold_when_its_test_folder_is_named(cli, tmp_path):
    folder = write_optimization(tmp_path / "tuned", duel(1, 0, 1))
    (folder / "result.json").write_text('{"settings": {"grading_network": true}}')
    assert "Pass --grading-network" in cli("grade", folder / "test").stderr
