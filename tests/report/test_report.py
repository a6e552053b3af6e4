"""`report` and `compare`, and the files that they write."""

import csv
import shutil

import pytest
from markdown_it import MarkdownIt

import puzzletune
from puzzletune.files.disk import write_json
from puzzletune.report import explorer
from puzzletune.report.build import write_reports
from puzzletune.report.prompts import prompt_diff
from puzzletune.report.result import OptimizeResult
from puzzletune.report.summary import summarize
from puzzletune.report.terminal import show_result, show_summary
from puzzletune.store.batch import Batch
from puzzletune.store.set_aside import SET_ASIDE, write_reasons
from testbed.puzzles import HABIT, REFLECTION_MODEL, learner, write_puzzles
from testbed.stored import (
    duel,
    outputs,
    write_batch,
    write_ledger,
    write_optimization,
    write_search,
    write_wide_search,
)
from tests.conftest import read


def rows(folder):
    with (folder / "report.csv").open(newline="") as file:
        return list(csv.DictReader(file))


def test_an_arms_figures(cli, tmp_path):
    scores = {"a": [1, 1, 0], "b": [0, 0, None], "c": [1, 1, 1]}
    done = cli("report", write_batch(tmp_path / "run", {"solo": scores}), "--json")
    arm = done.json["arms"]["solo"]
    assert done.json == read(tmp_path / "run/report.json")
    assert (done.code, done.json["verdict"], done.json["complete"]) == (0, None, False)
    assert (arm["rollouts"], arm["unscored"], arm["solved_at_least_once"]) == (8, 1, 2)
    assert arm["pass_rate"] == pytest.approx(5 / 9)
    assert arm["pass_at_k"] == pytest.approx({"1": 5 / 9, "2": 2 / 3})
    assert arm["pass_all_k"] == pytest.approx({"1": 5 / 9, "2": 4 / 9})
    assert arm["score_deviation"] == pytest.approx((5 / 8 * 3 / 8) ** 0.5)
    assert arm["cost_per_solve_usd"] == pytest.approx(1.8 / 5)
    assert arm["failures"] == {"early_guess": 3}
    assert "Unfinished: 8 of 9" in done.json["notes"][0]
    assert "1 unscored rollout" in done.json["notes"][1]
    assert [row["score"] for row in rows(tmp_path / "run")][3:6] == ["0.0", "0.0", ""]


def test_every_output_gives_the_verdict_and_none_the_partial_credit(cli, tmp_path):
    folder = write_optimization(tmp_path / "tuned", duel(8, 0, 12))
    done = cli("report", folder)
    texts = outputs(folder)
    del texts["report.csv"]
    for text in (done.stdout, *texts.values()):
        assert "best scored 40.0 points above baseline on 20 tasks" in text
        assert "77.7" not in text
        assert "71.0%" not in text
    assert "Total cost: $19.50 (agent $19.20, reflection $0.30)" in done.stdout
    assert read(folder / "report.json")["notes"] == []
    assert [row["phase"] for row in rows(folder)] == ["test"] * 40 + ["search"] * 2


def test_unknown_cost_is_not_zero(cli, tmp_path):
    folder = write_batch(tmp_path / "run", duel(1, 0, 1), cost_usd=lambda score: score or None)
    write_ledger(folder, [("agent", 1.0), ("agent", None)])
    done = cli("report", folder)
    assert "Total cost: unknown" in done.stdout
    assert "$0" not in done.stdout + outputs(folder)["report.md"]
    assert [row["cost_usd"] for row in rows(folder)] == ["", "", "1.0", ""]


def test_fractions_judges_and_journals_stand_beside_the_pass_rate(tmp_path):
    folder = write_batch(
        tmp_path / "run",
        {"plain": {"x": [0.2, 0.4]}, "notes": {"x": [0.5, 0.9]}},
        settings={"notes": {"files": {"NOTES.md": "1"}, "model": "other"}, "plain": {"files": {}}},
        details=lambda score: {"quality": {"overall": score * 10, "rationale": "Tidy."}},
        agent_details=lambda score: {"kept_journal": score > 0.6} if score > 0.4 else {},
    )
    report = write_reports(folder)
    arm = report.arms["notes"]
    assert (arm.pass_rate, arm.mean_score, arm.kept_journal) == (0, 0.7, 0.5)
    assert report.arms["plain"].kept_journal is None
    assert report.comparisons[0].difference == pytest.approx(0.4)
    assert "files (NOTES.md); model (scripted against other)" in report.notes[0]
    markdown = outputs(folder)["report.md"]
    assert "| Judge: overall | 3.0 ± 1.0 (n=2) | 7.0 ± 2.0 (n=2) |" in markdown
    assert "| 70.0% ± 20.0 (0/2), judge 7.0 ± 2.0 (n=2) | +40.0 |" in markdown


def test_a_mock_is_labelled_everywhere_and_gets_no_verdict(cli, tmp_path):
    folder = write_batch(tmp_path / "run", duel(10, 0, 0), settings={"best": {"mode": "mock"}})
    done = cli("report", folder)
    texts = outputs(folder)
    for text in (done.stdout, texts["report.md"], texts["report.html"]):
        assert "MOCK: a script stands in for a model in best" in text
        assert "best (mock)" in text
        assert "baseline (real)" in text
        assert "Improved" not in text
        assert "Most improved" not in text
        assert "+100" not in text
    assert read(folder / "report.json")["verdict"] == "no_evidence"
    assert {(row["arm"], row["mode"]) for row in rows(folder)} == {
        ("baseline", "real"),
        ("best", "mock"),
    }


def test_what_only_critics_approved_is_called_no_pass_rate(cli, tmp_path):
    folder = write_batch(tmp_path, {"loop": {"x": [1]}}, details={"verified_by": "critics only"})
    printed, texts = cli("report", folder).stdout, outputs(folder)
    for text in (printed, texts["report.md"], texts["report.html"]):
        assert "Verified rate" in text
        assert "loop has a verified rate of 100.0%" in text
        assert "Verified by critics only" in text
        assert "Pass rate" not in text


def test_redaction_leaves_the_figures_and_no_text(cli, tmp_path):
    loop = {"best": {"loop_goal": "PRIVATE", "loop_graph": [{"rubric": "PRIVATE"}]}}
    folder = write_optimization(tmp_path / "tuned", duel(8, 0, 0), text="PRIVATE", settings=loop)
    done = cli("report", folder, "--redact", out=tmp_path / "shared")
    assert "Improved" in done.stdout
    assert not any("PRIVATE" in text for text in outputs(tmp_path / "shared").values())
    assert not (folder / "report.html").exists()
    write_reports(folder)
    assert all("PRIVATE" in text for text in outputs(folder).values())


@pytest.mark.parametrize(
    "text",
    ["=1+1", " \t@SUM(A1)", "<b>x</b> ![x](y) *z* | `c`\n```\n# h", "\x1b[2J[red]x\u202e &amp;"],
)
def test_foreign_text_stays_text(cli, tmp_path, text):
    scores = {"baseline": {text: [0]}, "best": {text: [1]}}
    if "/" in text:
        scores = duel(1, 0, 0)
    settings = {"best": {"prompts": {"prompt": text}, "model": text}}
    folder = write_optimization(tmp_path / "tuned", scores, text=text, settings=settings)
    done = cli("report", folder)
    texts = outputs(folder)
    for shown in (done.stdout, texts["report.md"], texts["report.csv"], texts["report.html"]):
        assert not {"\x1b", "\u202e"} & set(shown)
    cells = [cell for row in rows(folder) for cell in row.values()]
    assert not [cell for cell in cells if cell.strip().startswith(("=", "@"))]
    html = MarkdownIt("commonmark").enable("table").render(texts["report.md"])
    assert not [tag for tag in ("<b>", "<img", "<a ", "<em>", "<code>") if tag in html]
    assert (html.count("<h1>"), html.count("<pre>")) == (1, 2)


@pytest.mark.parametrize(
    ("missing", "expected"),
    [
        (["search.json", "search", "ledger.jsonl"], "Improved"),
        (["test"], "no new prompt has been tested"),
        (["test", "search.json"], "no new prompt has been tested"),
        (["test/best-c4"], "no scored task in common"),
    ],
)
def test_an_optimization_with_parts_missing(tmp_path, missing, expected):
    folder = write_optimization(tmp_path / "tuned", duel(8, 0, 0))
    for path in (folder / name for name in missing):
        shutil.rmtree(path) if path.is_dir() else path.unlink()
    report = write_reports(folder)
    assert expected in report.sentence
    assert not report.complete
    assert (report.cost_usd is None) == ("ledger.jsonl" in missing)


@pytest.mark.parametrize("tasks", [{}, {"x": [1]}])
def test_a_search_that_found_nothing(tmp_path, tasks):
    write_batch(tmp_path / "test", {"baseline": tasks})
    write_search(tmp_path, best="c0", history=[])
    report = write_reports(tmp_path)
    assert report.verdict == "no_evidence"
    assert "found no prompt better" in report.sentence


def test_repeated_and_outdated_tests_are_named(tmp_path):
    folder = write_optimization(tmp_path / "tuned", duel(8, 0, 0))
    (folder / "test/best-c2").mkdir()
    write_search(folder, best="c5", stop_reason=None)
    notes = " ".join(write_reports(folder).notes)
    assert "2 winners have met these test tasks" in notes
    assert write_reports(folder).comparisons[0].p_value == 2 * 2 / 2**8
    assert "not of the present leader, c5" in notes
    assert "The search is unfinished" in notes


@pytest.mark.parametrize("test_tasks", [[], ["x"]])
def test_a_stopped_search_says_whether_it_holds_tasks_out(tmp_path, test_tasks):
    write_search(tmp_path, stop_reason=None)
    write_json(tmp_path / "split.json", {"train": ["y"], "test": test_tasks})
    assert write_reports(tmp_path).held_out == bool(test_tasks)
    assert ("No task was held out" in outputs(tmp_path)["report.md"]) == (not test_tasks)


def test_a_mock_search_that_kept_its_baseline_is_labelled(tmp_path, capsys):
    write_batch(
        tmp_path / "test", {"baseline": {"x": [1]}}, settings={"baseline": {"mode": "mock"}}
    )
    write_search(tmp_path, best="c0")
    texts = dict.fromkeys(("sentence", "baseline_prompt", "best_prompt"), "")
    rates = dict.fromkeys(("baseline_rate", "best_rate", "cost_usd"), 1)
    result = OptimizeResult.model_construct(held_out=True, comparison=None, **texts, **rates)
    show_result(result, write_reports(tmp_path))
    assert capsys.readouterr().out.startswith("MOCK")


def test_a_resumed_search_is_unfinished_whatever_its_earlier_test_said(cli, tmp_path):
    folder = write_optimization(tmp_path, duel(8, 0, 0))
    assert write_reports(folder).complete
    write_ledger(folder, [("agent", 25.0)])
    for changes in ({"stop_reason": None}, {"best": "c5"}):
        write_search(folder, **changes)
        report = write_reports(folder)
        assert (report.complete, report.verdict, report.cost_usd) == (False, "no_evidence", 25)
        for name in ("report.md", "report.html"):
            assert "so there is no result yet" in outputs(folder)[name]
        for text in (cli("report", folder).stdout, outputs(folder)["report.md"]):
            assert "The earlier test. Improved" in text
        assert "The earlier test. " in outputs(folder)["report.html"]


def test_a_worse_challenger_makes_the_headline_before_a_tied_one(tmp_path):
    scores = duel(0, 8, 0)
    report = write_reports(write_batch(tmp_path, scores | {"tied": scores["baseline"]}))
    assert (report.verdict, report.sentence[:11]) == ("worse", "Worse: best")


def test_a_task_set_aside_for_one_arms_refusal_is_that_arms_failure(tmp_path):
    """An earlier release wrote such folders."""
    scores = duel(8, 0, 0)
    scores["baseline"]["banned"], scores["best"]["banned"] = [1], [None]
    run = write_batch(tmp_path, scores, status=lambda score: "refused" * (score is None))
    write_reasons(run / SET_ASIDE, {"banned": "Policy."})
    for found in (write_reports(run), summarize(Batch.read(run), {}, 0)):
        assert (found.complete, found.set_aside, found.comparisons[0].losses) == (True, {}, 1)


def test_a_task_that_is_set_aside_is_in_no_figure(tmp_path, capsys):
    scores = duel(8, 0, 0)
    scores["baseline"]["banned"], scores["best"]["banned"] = [None], [None]
    run, search = write_batch(tmp_path / "run", scores), write_optimization(tmp_path / "o", scores)
    for folder in (run, search):
        write_reasons(folder / SET_ASIDE, {"banned": "PRIVATE policy."})
        report = write_reports(folder)
        assert (report.complete, report.arms["baseline"].mean_score) == (True, 0)
        assert [note[-24:] for note in report.notes] == [" banned. PRIVATE policy."]
        assert "all arms: banned" in write_reports(folder, redact=True).notes[0]
        assert not any("PRIVATE" in text for text in outputs(folder).values())
    assert list(write_reports(search / "test", tmp_path / "part").set_aside) == ["banned"]
    summary = summarize(Batch.read(run), {}, 0)
    assert (summary.complete, summary.unscored, summary.rollouts) == (True, 0, 16)
    show_summary(summary, write_reports(run))
    assert "banned. PRIVATE policy." in capsys.readouterr().out


def test_what_a_search_learned_is_in_every_output(cli, tmp_path):
    write_wide_search(tmp_path / "open", size=4)
    printed, texts = cli("report", tmp_path / "open").stdout, outputs(tmp_path / "open")
    for text in (printed, texts["report.md"], texts["report.html"]):
        for part in ("Check it.", "+0.20 (+0.10 to +0.30)", "It misreads grids.", "(2 dropped)"):
            assert part in text
        assert "own estimate" in text
        assert "2 winners have met these test tasks" in text
    assert "Dropped: it lost to its parent." in texts["report.md"]

    write_wide_search(tmp_path / "shut", size=4, text="PRIVATE")
    printed = cli("report", tmp_path / "shut", "--redact").stdout
    assert not any("PRIVATE" in text for text in (printed, *outputs(tmp_path / "shut").values()))


@pytest.mark.parametrize("separator", ["\n", " "])
def test_a_change_in_the_middle_of_a_long_prompt_is_shown(separator):
    rules = [f"Rule {number}." for number in range(9000)]
    changed = [*rules[:4500], "Check twice.", *rules[4501:]]
    diff = prompt_diff(*({"prompt": separator.join(each)} for each in (rules, changed)))
    [removed], [added] = ([line for line in diff if line[0] == sign] for sign in "-+")
    assert ("Rule 4500." in removed, "Check twice." in added, len(added) < 1000) == (True,) * 3


def test_the_page_is_bounded_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(explorer, "MOST_TRACES", 3)
    steps = [("", "yes", "first" + "y" * 100_000 + "last")] * 3
    write_reports(write_batch(tmp_path, duel(2, 0, 2), steps=steps))
    page = outputs(tmp_path)["report.html"]
    assert len(page) < 150_000
    assert "traces of 3 of 8 rollouts" in page
    assert page.count("characters left out") == page.count("ylast") == 9


def test_compare_two_folders(cli, tmp_path):
    scores = duel(8, 0, 2)
    old = write_batch(tmp_path / "old", {"baseline": scores["baseline"] | {"extra": [1]}})
    new = write_batch(tmp_path / "new", {"baseline": scores["best"]})
    manifest = new / "batch.json"
    manifest.write_text(manifest.read_text().replace('"key_digest": ""', '"key_digest": "x"', 1))
    done = cli("compare", old, new, "--json", out=tmp_path / "both")
    assert (done.json["verdict"], done.json["comparisons"][0]["tasks"]) == ("improved", 9)
    notes = " ".join(done.json["notes"])
    assert "text or answer key differs between the folders (task-00)" in notes
    assert "cover different tasks" in notes
    assert "run apart" in notes
    assert {row["arm"] for row in rows(tmp_path / "both")} == {"old", "new"}
    assert puzzletune.compare(new, old, out=tmp_path / "back").verdict == "worse"


def test_the_first_folder_is_the_baseline_whatever_its_name(cli, tmp_path):
    folder = write_batch(tmp_path / "run", duel(8, 0, 0))
    assert cli("compare", folder / "best", folder / "baseline", "--json").json["verdict"] == "worse"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["report", "nowhere"], "is not a folder"),
        (["report", "."], "holds no results. Did you mean `two`?"),
        (["grade", "twoo"], "is not a folder. Did you mean `two`?"),
        (["report", "two", "--out", "a.md"], "Cannot write to a.md"),
        (["compare", "two", "nowhere"], "nowhere does not exist"),
        (["compare", "two", "a.md"], "a folder and the other a file"),
        (["compare", "two", "two"], "has the arms baseline, best"),
        (["compare", "two/best", "two/baseline", "--runs", "2"], "Drop --runs"),
    ],
)
def test_bad_input(cli, tmp_path, arguments, message):
    write_batch(tmp_path / "two", duel(1, 0, 0))
    (tmp_path / "a.md").write_text("Solve it.")
    done = cli(*arguments)
    assert (done.code, done.stdout) == (2, "")
    assert message in done.stderr


def test_compare_runs_two_prompts_in_turns_and_once(cli, job, server, tmp_path):
    server.script = learner
    job["puzzles"] = write_puzzles(tmp_path / "six", 6)
    (tmp_path / "my prompt.md").write_text("Solve it.")
    (tmp_path / "careful.md").write_text(HABIT)
    assert (
        cli("compare", "my prompt.md", "careful.md", "--json", **job).json["verdict"] == "improved"
    )
    assert [HABIT in request.text for request in server.requests] == [False, True, True, False] * 3

    config = tmp_path / "arms.yaml"
    config.write_text(
        "arms: [{name: my-prompt, prompt: my prompt.md}, {name: careful, prompt: careful.md}]"
    )
    (job["out"] / "report.html").unlink()
    assert "Improved: careful scored 100.0 points above" in cli("run", **job, config=config).stdout
    assert len(server.requests) == 12
    assert "SOLUTION.md" in outputs(job["out"])["report.html"]


def test_a_real_optimization_gets_the_verdict_of_its_result(job, server, tmp_path, capsys):
    server.script = learner
    job["puzzles"] = write_puzzles(tmp_path / "six", 6)
    result = puzzletune.optimize(
        **job, reflection_model=REFLECTION_MODEL, strategy="stock", test_runs=1, max_rollouts=16
    )
    report = write_reports(job["out"].rename(tmp_path / "moved"))
    show_result(result, report)
    assert "Held-out pass rate: baseline 0.0%, best 100.0%" in capsys.readouterr().out
    show_result(result.model_copy(update={"fractional_scores": True}), report)
    assert "Held-out mean score" in capsys.readouterr().out
    assert (report.sentence, report.cost_usd) == (result.sentence, result.cost_usd)
    assert report.complete
    assert f"+{HABIT}" in outputs(tmp_path / "moved")["report.md"]
