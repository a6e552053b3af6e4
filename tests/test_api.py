"""The Python API takes objects wherever the command line takes paths."""

import pytest

import puzzletune
from tests.conftest import read
from tests.support.server import Say

ROWS = [{"id": f"q{n}", "question": f"What is {n} + 100?", "answer": n + 100} for n in range(6)]


@pytest.fixture
def direct(job, server):
    server.script = lambda request: Say("100")
    return job | {"agent": "direct", "puzzles": puzzletune.load_tasks(ROWS)}


def test_tasks_and_lists_of_names_stand_for_files(direct):
    summary = puzzletune.evaluate(**direct, tasks_from=["q0", direct["puzzles"][1]])
    assert (summary.rollouts, summary.pass_rate) == (2, 0.5)


def test_the_test_split_is_a_list_of_tasks(direct):
    puzzletune.optimize(**direct, test=direct["puzzles"][4:], max_rollouts=4, test_runs=1)
    assert read(direct["out"] / "split.json")["test"] == ["q4", "q5"]


def test_a_scorer_is_not_dropped_for_tasks_that_have_one(direct):
    with pytest.raises(puzzletune.InputError, match="tasks already"):
        puzzletune.evaluate(**direct, scorer="exact")
