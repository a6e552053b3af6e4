"""The manual's commands work as they are written. The model is a scripted server."""

import json
import re
import shlex
import tarfile
from pathlib import Path

import pytest

import puzzletune
from puzzletune.cli.reference import reference_page
from puzzletune.store.recording import ARCHIVE
from testbed.puzzles import HABIT
from testbed.server import SUBMIT, Run, Say, submit
from testbed.tables import write_csv
from tests.conftest import ROOT, read

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
TEAMS = ("billing", "bug", "request")


def blocks(page, language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", (ROOT / page).read_text())


@pytest.fixture
def follow(cli, server, monkeypatch):
    """Types a page's `sh` blocks, with OpenRouter's address set to the scripted server."""
    monkeypatch.setenv("OPENROUTER_API_KEY", "dummy")
    monkeypatch.setenv("OPENROUTER_API_BASE", server.url)
    monkeypatch.setenv("DOCKER_HOST", "unix:///nonexistent")  # Namespaces are quicker.

    def type_commands(page):
        printed = []
        for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
            program, *words = shlex.split(re.sub(r"\$(\w*MODEL)", r"openrouter/scripted/\1", line))
            done = cli(*words)
            assert (program, done.code) == ("puzzletune", 0), f"{line}\n{done.stderr}"
            printed.append(done.stdout)
        return printed

    return type_commands


def learner(solve):
    def script(request):
        if "Diagnose the failure" in request.text:
            return Say('{"step": 1, "cause": "saved nothing", "reason": "It gave no answer."}')
        if '"edits"' in request.text:
            return Say(json.dumps({"edits": [{"op": "add", "text": HABIT}]}))
        return solve(request)

    return script


def test_the_tutorial(follow, server, tmp_path):
    keys = {task.statement: task.meta.answer for task in puzzletune.load_tasks()}

    def solve(request):
        key = next((key for statement, key in keys.items() if statement in request.text), None)
        return submit(shlex.quote(key)) if key and HABIT in request.text else Run(SUBMIT)

    server.script = learner(solve)
    recorded, *_, last = follow("docs/tutorial.md")

    for page in ("README.md", "docs/tutorial.md"):
        [shown] = blocks(page, "text")
        for passage in shown.split("...\n"):
            assert " ".join(passage.split()) in " ".join(recorded.split())
    assert read(tmp_path / "runs/tuned/result.json")["verdict"] == "improved"
    assert "100.0% (4/4)" in last


def test_the_guides_to_tables_and_to_ci(follow, server, tmp_path):
    def solve(request):
        number = int(re.search(r"Ticket (\d+)", request.text)[1])
        return Say(f"It is for {TEAMS[number % 3]}." if HABIT in request.text else "Hello.")

    server.script = learner(solve)
    rows = [{"question": f"Ticket {n}", "answer": TEAMS[n % 3]} for n in range(21)]
    write_csv(tmp_path / "tickets.csv", rows)
    for name in ("prompt.md", "main.md"):
        (tmp_path / name).write_text("Sort the ticket.")
    (tmp_path / "score.py").write_text(blocks("docs/guides/table.md", "python")[0])

    follow("docs/guides/table.md")
    assert read(tmp_path / "runs/tickets/result.json")["verdict"] == "improved"
    assert {read(path)["score"] for path in tmp_path.glob("runs/scored/*/*/grade.json")} == {0.5}

    (tmp_path / "runs/tickets/best_prompt.md").rename(tmp_path / "prompt.md")
    follow("docs/guides/ci.md")
    assert read(tmp_path / "runs/ci/report.json")["verdict"] == "improved"

    (tmp_path / "held-out.txt").write_text(
        "\n".join(read(tmp_path / "runs/tickets/split.json")["test"])
    )
    follow("docs/guides/cheaper.md")
    assert read(tmp_path / "runs/move/report.json")["comparisons"][0]["cost"]


def test_the_recorded_run_is_labelled_in_every_report(cli, tmp_path):
    assert "Recorded:" in cli("demo", "--recorded").stdout
    assert cli("demo", "--recorded", "--json").json["held_out"]
    assert "Recorded:" in cli("report", "runs/recorded-demo/test", out="again").stdout
    for name in ("report.html", "report.md", "report.json"):
        assert "Recorded:" in (tmp_path / "runs/recorded-demo" / name).read_text()
    assert "No task here is held out" in cli("report", "runs/recorded-demo/search").stdout

    refused = cli("demo", "--recorded", out="again")
    assert (refused.code, "is in use" in refused.stderr) == (2, True)
    assert "Drop --seed" in cli("demo", "--recorded", seed=1).stderr
    with tarfile.open(ARCHIVE) as archive:
        assert all(member.isfile() and ".." not in member.name for member in archive)


def test_the_reference_is_current():
    assert (ROOT / "docs/reference.md").read_text() == reference_page(), "Run `make reference`."


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for target, heading in re.findall(r"\]\((?!https?:)([\w./-]*)#?([\w-]*)\)", page.read_text()):
        path = Path(page.parent, target) if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"(?m)^#+ (.*)", path.read_text().lower())
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]
