"""`puzzletune optimize`, through real HTTP, real DSPy and GEPA, and real sandboxes."""

import dspy
import pytest

import puzzletune
from tests.conftest import read
from tests.support.world import HABIT, REFLECTION_MODEL, learner, write_puzzles


@pytest.fixture
def search(job, server, tmp_path):
    server.script = learner
    return job | {
        "puzzles": write_puzzles(tmp_path / "many", 16),
        "reflection_model": REFLECTION_MODEL,
        "test_fraction": 0.5,
        "test_runs": 1,
        "max_rollouts": 18,
    }


@pytest.mark.parametrize("strategy", ["stock", "racing"])
def test_end_to_end(cli, search, server, sandbox_kind, strategy):
    done = cli("optimize", **search | {"sandbox": sandbox_kind}, strategy=strategy, parallel=2)

    assert done.code == 0, done.stderr
    assert f"+{HABIT}" in done.stdout
    assert "baseline 0.0%, best 100.0%" in done.stdout
    assert "+100.0 points" in done.stdout
    out = search["out"]
    result, split = read(out / "result.json"), read(out / "split.json")
    assert result["verdict"] == "improved"
    assert result["cost_usd"] == pytest.approx(sum(server.bills))
    assert HABIT in (out / "best_prompt.md").read_text()
    assert len(list((out / "candidates").iterdir())) == 2
    assert len(list(out.glob("search/*/*/run-*"))) == result["search_rollouts"] <= 18
    assert len(list(out.glob("test/*/*/run-*"))) == 16

    reflected = "\n".join(r.text for r in server.requests if r.model == "reflector")
    assert "Long multiplication" in reflected
    assert "printed the right answer but never opened the file" in reflected
    for name in split["test"]:
        assert f"sheet {name[1:]}" not in reflected
        assert not list(out.glob(f"search/*/{name}"))


def test_program_and_metric_work_with_plain_dspy(search, server):
    tasks = puzzletune.examples(puzzletune.load_tasks(search.pop("puzzles"))[:4])

    def propose(candidate, reflective_dataset, components_to_update):
        assert "Right answer" in reflective_dataset["prompt"][0]["Feedback"]
        return {"prompt": HABIT}

    with puzzletune.AgentProgram(**search) as program:
        evaluate = dspy.Evaluate(devset=tasks, metric=puzzletune.metric, num_threads=2)
        assert evaluate(program).score == 0
        gepa = dspy.GEPA(puzzletune.metric, max_metric_calls=12, instruction_proposer=propose)
        tuned = gepa.compile(program, trainset=tasks)
        assert tuned.prompts == {"prompt": HABIT}
        assert evaluate(tuned).score == 100
