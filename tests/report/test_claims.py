"""A report says no more than its figures show."""

import re

import pytest

from puzzletune.report.build import write_reports
from puzzletune.report.search_tables import listed_candidates, rules_table
from puzzletune.stats.power import detectable_gain
from puzzletune.store.search import CandidateRecord, RuleRecord, SearchRecord
from testbed.server import error
from testbed.stored import duel, outputs, write_batch, write_search, write_wide_search


@pytest.mark.parametrize(
    ("interval", "rollouts", "words"),
    [
        ((-0.06, 0.01), 30, "(-0.06 to +0.01), not known"),
        ((-0.06, -0.004), 30, "(-0.06 to +0.00), not known"),
        ((-0.06, -0.01), 30, "likely did harm"),
        ((0.01, 0.06), 30, "likely helped"),
        ((0.01, 0.06), 0, "not known"),
    ],
)
def test_a_rules_words_follow_from_its_figures(interval, rollouts, words):
    for fate in ("kept", "harmful", "idle"):
        figures = {"rollouts": rollouts, "effect": sum(interval) / 2, "interval": interval}
        rule = RuleRecord(text="Hurry.", prompt="prompt", cause="", fate=fate, **figures)
        assert rules_table([rule], kept=fate == "kept").rows[0][3].endswith(words)


@pytest.mark.parametrize(
    ("old", "new", "change"),
    [
        ("a", "a\nb", "+ b"),
        ("Be brief.\nBe", "Be brief.", "− Be"),
        ("\n".join("abcdefg"), "a\nx\ny", "adds 2 lines (“x”, …) and removes 6 lines (“b”, …)"),
        ("a\nb", "b\na", "changes only the order or spacing of lines"),
    ],
)
def test_a_candidate_is_summed_up_by_all_that_it_changes(old, new, change):
    rest = {"reflection": "", "rollouts": 0, "pass_rate": None, "estimate": None}
    family = [
        CandidateRecord(id=name, parent=parent, prompts={"prompt": text}, **rest)
        for name, parent, text in (("old", None, old), ("new", "old", new))
    ]
    search = SearchRecord.model_construct(candidates=family, best="new", stop_reason="Done.")
    assert listed_candidates(search)["new"].change == change


@pytest.mark.parametrize(
    ("changed", "change"),
    [
        ({"rank": "b\n{c}"}, "+ rank: {c}"),
        ({"find": "a\nc", "rank": ""}, "adds 1 line (find: “c”) and removes 1 line (rank: “b”)"),
    ],
)
def test_a_change_to_one_of_several_texts_names_it(changed, change):
    rest = {"reflection": "", "rollouts": 0, "pass_rate": None, "estimate": None}
    old = CandidateRecord(id="old", parent=None, prompts={"find": "a", "rank": "b"}, **rest)
    new = CandidateRecord(id="new", parent="old", prompts=old.prompts | changed, **rest)
    search = SearchRecord.model_construct(candidates=[old, new], best="new", stop_reason="Done.")
    assert listed_candidates(search)["new"].change == change


def test_a_redacted_report_quotes_no_rejection_and_takes_no_setting_for_a_file(tmp_path):
    reason = 'The last 4 proposals were all rejected, most often with "It quotes "Oslo"." Try on.'
    figures = {"rollouts": 9, "effect": 0.1, "interval": (0.0, 0.2), "fate": "kept"}
    rule = {"text": "step_limit: 9", "prompt": "", "cause": "", "kind": "setting", **figures}
    write_search(tmp_path, stop_reason=reason, rules=[rule])
    write_reports(tmp_path)
    assert "Oslo" in outputs(tmp_path)["report.md"]
    assert "| : " not in outputs(tmp_path)["report.md"]
    assert write_reports(tmp_path, redact=True).search.stop_reason.startswith("The last 4")
    for text in outputs(tmp_path).values():
        assert "Oslo" not in text
        assert "new file" not in text


def test_a_stopped_job_says_why_until_it_goes_on(cli, job, server):
    solve, out = server.script, job["out"]
    assert cli("run", **job, max_cost=0.01).code == 1
    texts = outputs(out)
    for text in (cli("report", out).stdout, texts["report.md"], texts["report.html"]):
        assert "Raise --max-cost to go on. To resume it, run the same command" in text
    server.script = lambda request: error(402, "PRIVATE has no credit.")
    assert cli("run", **job).code == 1
    assert "PRIVATE" in write_reports(out).stopped
    assert "reason is left out" in write_reports(out, redact=True).stopped
    assert not any("PRIVATE" in text for text in outputs(out).values())
    server.script = solve
    assert cli("run", **job).code == 0
    assert (write_reports(out).stopped, (out / "stopped.json").exists()) == (None, False)


def test_a_job_that_left_no_reason(tmp_path):
    unscored = write_batch(tmp_path / "unscored", {"solo": {"x": [1, None]}})
    killed = write_batch(tmp_path / "killed", {"solo": {"x": [1], "y": []}})
    assert write_reports(unscored).stopped.startswith("Stopped: 1 rollout got no score.")
    assert "still be running, or it was killed" in write_reports(killed).stopped


def test_each_text_of_a_program_is_copied_by_itself(tmp_path):
    rest = {"parent": None, "reflection": "", "rollouts": 0, "pass_rate": None, "estimate": None}
    candidate = {"id": "c0", "prompts": {"label": "Sort it.", "gist": "Sum it up."}} | rest
    write_search(tmp_path, candidates=[candidate], best="c0", history=[], rejected=[])
    write_reports(tmp_path)
    for text in candidate["prompts"].values():
        assert f'data-text="&#34;{text}&#34;"' in outputs(tmp_path)["report.html"]


def test_a_searchs_own_batch_is_not_called_unfinished(tmp_path):
    write_wide_search(tmp_path, size=4)
    assert write_reports(tmp_path / "search").stopped is None


def test_a_stopped_search_has_one_count_of_rollouts(tmp_path):
    write_batch(tmp_path / "search", {"c0": duel(5, 0, 0)["best"] | {"lost": [None]}})
    write_search(tmp_path, stop_reason=None, rollouts=3)
    write_reports(tmp_path)
    page = outputs(tmp_path)["report.html"]
    for place in ("has taken 5 rollouts", "5 rollouts in the search", "(racing): 5 rollouts"):
        assert place in page


def said_about(cli, folder):
    """What the terminal, the Markdown and the page say, each as one line."""
    printed, texts = cli("report", folder).stdout, outputs(folder)
    return [" ".join(text.split()) for text in (printed, texts["report.md"], texts["report.html"])]


def test_more_runs_are_never_advised_for_a_model_that_repeats_itself(cli, tmp_path):
    scores = {arm: {t: r * 3 for t, r in own.items()} for arm, own in duel(2, 1, 3).items()}
    for text in said_about(cli, write_batch(tmp_path / "run", scores, replies_digest="same")):
        assert "more tasks (not more runs, which repeat the same replies) would settle" in text
        assert (text.count("more runs"), "runs of each" in text) == (1, False)
    # Before a job, nobody knows whether they will.
    assert detectable_gain(3, 1).sentence.endswith("runs of each task if the model's replies vary.")


def test_a_figure_that_is_the_same_in_both_arms_is_called_so(cli, tmp_path):
    *plain, page = said_about(cli, write_batch(tmp_path / "run", duel(1, 1, 4)))
    for text in (*plain, page):
        assert "scored the same as baseline on 6 tasks (won 1, tied 4, lost 1); about" in text
        assert not re.search(r"could be chance|\+0%|\+0\.0\b", text.partition("<script")[0])
    assert all("Same cost: a rollout of either arm cost " in text for text in plain)
    assert page.count('<dd class="value">Same</dd>') == 2


def test_a_small_difference_in_cost_is_not_rounded_away(cli, tmp_path):
    folder = write_batch(tmp_path / "run", duel(6, 0, 0), cost_usd=lambda score: 1 + score / 250)
    assert all("+0.4%" in text for text in said_about(cli, folder))
