"""A function of texts and a row, in `run`, `compare` and `optimize`."""

import json
import subprocess
from pathlib import Path

import pytest

import puzzletune
from testbed.programs import ROWS, RULE, adder, app_source
from tests.conftest import read
from tests.programs.conftest import chat
from tests.programs.test_calls import clients


@pytest.fixture
def app(server, job):
    ask = clients(server.url)["openai"]
    return lambda texts, row: ask(chat(texts, row))


@pytest.fixture
def project(tmp_path, server, job):
    (tmp_path / "app.py").write_text(app_source(server.url))
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, ROWS)))
    (tmp_path / "system.md").write_text("Add the numbers.\n")
    return {"program": "app.py:app", "puzzles": "rows.jsonl", "out": "out"}


def test_the_row_lacks_the_key_and_the_explanation(job):
    seen, more = [], "Row {id} has these words, which no column's name explains."
    job["puzzles"] = [row | {"gold": row["answer"], "memo": more.format(**row)} for row in ROWS[:3]]
    puzzletune.evaluate(program=lambda texts, row: seen.append((texts, row)) or "1", **job)
    [texts, row] = seen[0]
    assert (texts, list(row)) == ({"system": RULE}, ["id", "question", "memo"])


def test_a_resume_notices_an_edit_to_any_cell_that_the_program_gets(job):
    def evaluate(tier):
        rows = [row | {"tier": tier} for row in ROWS[:2]]
        return puzzletune.evaluate(program=program, **job | {"puzzles": rows})

    def program(texts, row):
        return row["tier"]

    assert evaluate("gold").rollouts == evaluate("gold").rollouts == 2
    with pytest.raises(puzzletune.InputError, match="a cell of q11 changed"):
        evaluate("iron")


def test_a_resume_takes_equal_sets_and_objects_for_unchanged_cells(job):
    def program(texts, row):
        return "1"

    # These two sets are equal, and list their items in different orders.
    for cell in ([{0, 8}, object()], [{8, 0}, object()]):
        rows = [ROWS[0] | {"extra": cell}]
        assert puzzletune.evaluate(program=program, **job | {"puzzles": rows}).rollouts == 1


def test_a_program_that_edits_its_row_spoils_no_later_rollout(job):
    def program(texts, row):
        row["history"].append(texts["system"])
        return str(len(row["history"]))

    job["puzzles"] = [{"question": "How many?", "history": ["Hello."], "answer": "2"}]
    assert puzzletune.evaluate(program=program, runs=2, **job).pass_rate == 1


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_string_that_names_a_file_stands_for_its_text(encoding, job, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("system.md").write_text(RULE, encoding)
    Path("search").mkdir()
    seen, job["texts"] = [], {"system": "system.md", "tool": "search"}
    puzzletune.evaluate(program=lambda texts, row: seen.append(texts) or "1", **job)
    assert seen[0] == {"system": RULE, "tool": "search"}


def test_a_dict_is_submitted_as_json(job):
    job["puzzles"] = [{"question": "Who?", "answer": {"name": "Ada", "age": 36}}]
    program = lambda texts, row: {"age": 36, "name": "Ada"}  # noqa: E731
    assert puzzletune.evaluate(program=program, scorer="json", **job).pass_rate == 1


def test_only_the_blamed_text_is_edited_and_its_file_gets_a_patch(
    searching, app, server, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    server.script = adder("system")
    (file := Path("system.md")).write_bytes(b"\xef\xbb\xbfAdd the numbers.\r\nBe brief.\r\n")
    searching["texts"] = {"other": "  Unused {text}.\n", "system": file}
    result = puzzletune.optimize(program=app, **searching)
    assert result.verdict == "improved"
    assert result.best_texts["other"] == "  Unused {text}.\n"
    subprocess.run(["git", "apply", "out/best.patch"], check=True)
    assert file.read_bytes().startswith(b"\xef\xbb\xbfAdd the numbers.\r\nBe brief.\r\n")
    assert file.read_text("utf-8-sig").strip() == result.best_texts["system"].strip()
    assert not any("SOLUTION.md" in request.text for request in server.requests)


def test_the_command_line_tunes_files(cli, project, server, tmp_path):
    reflection = {"reflection_model": "openai/reflector", "reflection_api_base": server.url}
    ran = cli("optimize", "--json", evolve="system.md", max_rollouts=40, **project, **reflection)
    assert (ran.code, ran.json["verdict"]) == (0, "improved"), ran.stderr
    assert ran.json["cost_usd"] == pytest.approx(sum(server.bills))
    assert f"+{RULE}" in (tmp_path / "out" / "best.patch").read_text().replace("+- ", "+")


def test_run_and_compare_take_a_program(cli, project, tmp_path):
    (tmp_path / "better.md").write_text(RULE)
    ran = cli("run", "--json", instructions="better.md", sample=2, **project)
    assert ran.json["pass_rate"] == 1
    project["out"] = "compared"
    ran = cli("compare", "system.md", "better.md", "--json", sample=8, **project)
    assert ran.json["comparisons"][0]["verdict"] == "improved"


def test_compare_takes_two_sets_of_texts(app, tmp_path):
    sides = {"system": "Add."}, {"system": RULE}
    report = puzzletune.compare(*sides, program=app, puzzles=ROWS[:8], out=tmp_path / "out")
    assert report.comparisons[0].verdict == "improved"
    shown = report._repr_html_()
    assert report.sentence in shown and "-Add." in shown and f"+{RULE}" in shown


def test_a_changed_program_is_noticed_and_a_folder_never_runs_it(cli, project, tmp_path):
    assert cli("run", sample=2, **project).code == 0
    (tmp_path / "app.py").write_text("open('ran', 'w')\napp = lambda texts, row: '1'")
    assert cli("grade", "out").code == cli("report", "out").code == 0
    assert not (tmp_path / "ran").exists()
    ran = cli("run", sample=2, **project)
    assert ran.code == 2 and "program_code was" in ran.stderr
    assert read(tmp_path / "out" / "summary.json")["rollouts"] == 2


def test_another_model_in_an_object_or_a_dict_is_noticed_and_a_log_is_not(job):
    config, log = {"temperature": 0}, {}

    class Bot:
        def __init__(self, model):
            self.model, self.calls = model, 0

    def program(texts, row):
        bot.calls += 1
        log[row["id"]] = {"model": bot.model, "usage": config["temperature"]}
        return "1"

    bot = Bot("small")
    for _ in range(2):
        puzzletune.evaluate(program=program, **job)
    bot.model, config["temperature"] = "large", 1
    change = "was model=small, temperature=0, and is now model=large, temperature=1"
    with pytest.raises(puzzletune.InputError, match=change):
        puzzletune.evaluate(program=program, **job)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"program": lambda row: ""}, r"must take \(texts, row\)"),
        ({"program": dict}, "is a class"),
        ({"program": None, "model": "openai/x"}, "are for a `program`"),
        ({"agent": "direct"}, "`agent` does not apply"),
        ({"reflection_model": None}, "--reflection-model"),
        ({"texts": {"system": Path("absent.md")}}, "Cannot read absent.md"),
    ],
)
def test_a_mistake_is_named_before_anything_is_spent(changes, message, searching, app, server):
    with pytest.raises(puzzletune.InputError, match=message):
        puzzletune.optimize(**searching | {"program": app} | changes)
    assert not server.requests
