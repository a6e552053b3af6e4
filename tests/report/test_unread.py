"""A result says first if many replies failed for their form. The model is scripted."""

import re

import pytest

import puzzletune
from puzzletune.report.build import read_report
from puzzletune.report.terminal import show_result
from testbed.server import Raw, Say
from testbed.tables import write_csv
from tests.conftest import read
from tests.support.grading import rows_of


@pytest.fixture
def run(cli, server, tmp_path):
    def call(replies):
        server.script = lambda request: replies[int(re.search(r"\((\d+)\)", request.text)[1])]
        table = write_csv(tmp_path / "t.csv", rows_of(["bug", "billing"] * (len(replies) // 2)))
        job = {"agent": "direct", "model": "openai/scripted", "api_base": server.url}
        done = cli("run", puzzles=table, out=tmp_path / "out", **job)
        return " ".join(done.stdout.split()), read(tmp_path / "out/report.json")["notes"]

    return call


def cut_off(text):
    choice = {"index": 0, "finish_reason": "length", "message": {"content": text}}
    return Raw(200, {"choices": [choice], "usage": {"prompt_tokens": 9, "completion_tokens": 9}})


def test_the_first_note_counts_them_and_gives_samples_and_remedies(run, cli, tmp_path):
    printed, notes = run([Say("bug")] * 4 + [Say("Dear customer"), *[cut_off("First, bug")] * 3])

    assert notes[0].startswith("baseline fails 4 of 8 rollouts for the reply's form: 3 cut off")
    for part in ("`max_tokens`", "1 with no clear answer", "2 of the other 4", "“Dear customer”"):
        assert part in notes[0]
    assert printed.startswith(notes[0])
    page = (tmp_path / "out/report.html").read_text()
    assert "fails 4 of 8 rollouts" in page.partition("<h1")[0]
    assert re.search("<h1[^>]*>Many replies failed for their form. baseline has", page)
    assert "fails 4 of 8 rollouts" in (tmp_path / "out/report.md").read_text().split("\n\n")[1]

    cli("report", tmp_path / "out", "--redact", out="shared")
    for name in ("report.json", "report.md", "report.html"):
        assert "Dear customer" not in (tmp_path / "shared" / name).read_text()


def test_wrong_answers_and_a_few_unread_ones_bring_no_note(run):
    assert run([Say("bug")] * 7 + [Say("Hm.")])[1] == []


def test_the_result_of_a_search_opens_with_it(server, tmp_path, capsys):
    server.script = lambda request: Say("Dear customer")
    result = puzzletune.optimize(
        puzzles=rows_of(["bug", "billing"] * 6),
        agent="direct",
        model="openai/scripted",
        api_base=server.url,
        max_rollouts=4,
        out=tmp_path / "out",
    )
    capsys.readouterr()
    show_result(result, read_report(tmp_path / "out"))

    assert capsys.readouterr().out.startswith("baseline fails ")
    assert "<p><b>baseline fails " in result._repr_html_()
