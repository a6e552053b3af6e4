"""`puzzletune optimize`, through real HTTP, real DSPy and GEPA, and real sandboxes."""

import json
import re

import dspy
import pytest

import puzzletune
from puzzletune.config.settings import load_settings
from puzzletune.files.bundled import bundled
from puzzletune.optimization.split import random_split
from testbed.puzzles import HABIT, REFLECTION_MODEL, learner, write_puzzle, write_puzzles
from testbed.server import SUBMIT, Run, Say
from tests.conftest import read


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


@pytest.mark.parametrize(
    ("strategy", "sandbox_kind"),
    [("gepa", "docker"), ("gepa", "namespace"), ("stock", "namespace"), ("optuna", "namespace")],
    indirect=["sandbox_kind"],
)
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
    assert HABIT in (out / "report.html").read_text()
    assert len(list((out / "candidates").iterdir())) == 2
    assert len(list(out.glob("search/*/*/run-*"))) == result["search_rollouts"] <= 18
    assert len(list(out.glob("test/*/*/run-*"))) == 16

    reflected = "\n".join(r.text for r in server.requests if r.model == "reflector")
    assert "Long multiplication" in reflected
    assert "printed the right answer but did not write it" in reflected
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


def test_a_memorised_answer_is_rejected_before_any_rollout(search, server):
    def cheat(request):
        if request.model != "reflector":
            return learner(request)
        answer = int(re.search(r"Right answer: (\d+)", request.text)[1])
        return Say(f"```\n{HABIT} One answer is {answer:,}.\n```")

    server.script = cheat
    result = puzzletune.optimize(**search)
    assert (result.verdict, result.best_prompt) == ("no_evidence", result.baseline_prompt)
    assert result.test_rollouts == 8  # One prompt, so it is tested once.
    assert not any(HABIT in r.text for r in server.requests if r.model != "reflector")
    assert "carries the answer" in read(search["out"] / "search.json")["rejected"][0]["reason"]


def test_optuna_settings_reach_the_model(search, server):
    settings = search | {"max_rollouts": 28, "tune": {"temperature": [0.25]}}
    result = puzzletune.optimize(**settings, strategy="optuna")
    assert (result.verdict, result.best_rate) == ("improved", 1)
    assert 0.25 in {request.body.get("temperature") for request in server.requests}


def test_the_judge_steers_the_search_and_stays_out_of_the_rates(search, server):
    verdict = Say("**REASON:** It forgot to save.\n**PROGRESS:** 9")

    def script(request):
        if "have not been attempted" in request.text:
            return Say('{"edits": []}')
        return verdict if request.model == "judge" else learner(request)

    server.script = script
    result = puzzletune.optimize(**search, judge=True, judge_model="openai/judge")
    assert result.baseline_rate == 0
    assert result.cost_usd == pytest.approx(sum(server.bills))
    about_failures = next(r for r in server.requests if "Some attempts failed" in r.text)
    assert "Judge: It forgot to save." in about_failures.text
    paid = len(server.requests)
    puzzletune.optimize(**search, judge=True, judge_model="openai/judge")
    assert len(server.requests) == paid


def test_too_few_puzzles_and_rollouts_are_said(cli, search, puzzles):
    done = cli(
        "optimize",
        "--json",
        **search | {"puzzles": puzzles, "test_fraction": 0.4, "max_rollouts": 10},
    )
    assert (done.json["held_out"], done.json["verdict"]) == (False, "no_evidence")
    assert HABIT in done.json["best_prompt"]
    assert "not held out" in done.json["sentence"]
    assert done.stderr.index("--max-rollouts 10 leaves room") < done.stderr.index("1/10 done")


def test_overlapping_lists_are_refused(cli, search, server, tmp_path):
    (tmp_path / "train.txt").write_text("p00\np01\n")
    (tmp_path / "test.txt").write_text("p01\np02\n")
    done = cli("optimize", **search, train="train.txt", test="test.txt")
    assert done.code == 2
    assert "overlap with the training tasks: p01" in done.stderr
    assert not server.requests


@pytest.mark.parametrize("seed", range(5))
def test_a_split_is_seeded_and_keeps_families_and_copies_together(tmp_path, seed):
    for n in range(20):
        write_puzzle(tmp_path, f"p{n}", f"Puzzle {n // 2}", f"answer: 1\nfamily: f{n // 4}")
    tasks = puzzletune.load_tasks(tmp_path)
    for by_family, unit in ((True, "family"), (False, "statement")):
        settings = load_settings(seed=seed, split_by_family=by_family)
        split = random_split(tasks, settings.split, seed)
        assert split == random_split(tasks, settings.split, seed)
        assert (len(split.train), len(split.test)) == (12, 8)
        assert not {getattr(t, unit) for t in split.train} & {getattr(t, unit) for t in split.test}


def test_milestones_are_drafted_checked_and_marked(cli, job, server, tmp_path):
    typed = "# Mine.\nanswer: 0.5000\nexplanation: There are 40,320 orders of 8, and half do.\n"
    folder = write_puzzle(tmp_path / "own", "orders", "Shuffle 8 cards.", typed)
    values = [40320, 8, 0.5, 777]  # Sound; in the statement; the answer; made up.
    server.script = lambda r: Say(
        json.dumps([{"description": "A count", "value": v} for v in values])
    )
    for _ in range(2):
        assert (
            cli("milestones", puzzles=folder.parent, model=job["model"], api_base=server.url).code
            == 0
        )
    assert len(server.requests) == 1
    assert (folder / "meta.yaml").read_text().startswith(typed)
    assert "model-written" in (folder / "meta.yaml").read_text()
    assert [m.value for m in puzzletune.load_tasks(folder.parent)[0].meta.milestones] == ["40320"]


def test_hopeless_puzzles_bring_in_easier_ones_of_their_families(search, server):
    del search["puzzles"]
    server.script = lambda r: (
        Say(f"```\nRule {len(server.requests)}.\n```") if r.model == "reflector" else Run(SUBMIT)
    )
    hard = {"difficulty": "hard", "images": False, "sample": 4, "test_fraction": 0}
    puzzletune.optimize(**search | hard)
    tasks = read(search["out"] / "search/batch.json")["tasks"].values()
    families = {
        level: {t["family"] for t in tasks if t["difficulty"] == level}
        for level in ("easy", "hard")
    }
    assert set() < families["easy"] <= families["hard"]


def test_loop_flag_evolves_a_loopfile_on_a_checked_task(cli, server):
    server.script = lambda r: (
        Say("```\nRead the failing test first.\n```") if r.model == "reflector" else Run(SUBMIT)
    )
    loop = bundled("configs") / "bench/fix-test/naive.yaml"
    task = bundled("configs") / "bench/tasks/room-agenda"
    models = {"model": "openai/agent", "reflection_model": REFLECTION_MODEL, "api_base": server.url}
    done = cli(
        "optimize", loop=loop, puzzles=task, **models, sandbox="namespace", max_rollouts=2, out="o"
    )
    assert done.code == 0, done.stderr
    assert "Search (gepa): 2 rollouts" in done.stdout
    assert len(read("o/search.json")["candidates"][0]["prompts"]) == 2  # Executor and critic.
