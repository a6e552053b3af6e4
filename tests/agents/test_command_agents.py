"""Command-line agents in real sandboxes, through the relay, against scripted servers."""

import json
import os
from pathlib import Path

import pytest

import puzzletune
from puzzletune.agents.command.agent import CommandAgent
from puzzletune.config.arms import load_arms
from puzzletune.config.settings import load_settings
from puzzletune.errors import CostCapReached, InputError, ProviderError
from puzzletune.files.disk import read_lines
from puzzletune.store.rollout import read_steps
from testbed.puzzles import write_puzzle
from testbed.server import Run, Say, error
from tests.conftest import read
from tests.support.anthropic import MODEL, PRICE, Broken, anthropic_server
from tests.support.repositories import RIGHT, write_files, write_task, writing

KEY = "dummy-key-that-stays-outside"

# Posts each argument's JSON over a usual body, and logs the replies. It ignores every error.
AGENT = """\
#!/usr/bin/env python3
import json, os, sys, urllib.error, urllib.request
messages = [{"role": "user", "content": sys.stdin.read()}]
for number, extra in enumerate(map(json.loads, sys.argv[1:])):
    url = os.environ["ANTHROPIC_BASE_URL"] + extra.pop("path", "/v1/messages")
    body = {"model": "dearest", "messages": messages, "max_tokens": number + 1, **extra}
    request = urllib.request.Request(url, json.dumps(body).encode(), {"x-api-key": "mine"})
    try:
        reply = urllib.request.urlopen(request)
    except urllib.error.HTTPError as error:
        reply = error
    with open("log", "a") as log:
        print(reply.status, reply.read().decode().replace("\\n", " "), file=log)
"""


@pytest.fixture
def provider(monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", KEY)
    with anthropic_server(lambda request: Say("Hello.")) as server:
        yield server


@pytest.fixture
def run(provider, tmp_path):
    """Runs one rollout, and gives its grade.json. A puzzle is graded without another sandbox."""
    program = write_files(tmp_path / "program", {"agent": AGENT})
    (program / "agent").chmod(0o755)
    puzzle = write_puzzle(tmp_path / "puzzles", "calc", "What is 6 times 7?", "answer: 42")

    def call(*requests, then="true", **settings):
        command = "agent " + " ".join(f"'{json.dumps(request)}'" for request in requests)
        usual = {
            "agent": "command",
            "agent_command": f"echo 42 > SOLUTION.md; {command}; {then}",
            "puzzles": puzzle,
            "agent_path": program,
            "model": f"anthropic/{MODEL}",
            "api_base": provider.url,
            "sandbox": "namespace",
        }
        puzzletune.evaluate(out=tmp_path / "out", **usual | settings)
        return read(call.folder / "grade.json")

    call.folder = tmp_path / "out/calc/run-1"
    return call


def spent(tmp_path):
    return [entry["cost_usd"] for entry in read_lines(tmp_path / "out/ledger.jsonl")]


def stored_text(tmp_path):
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    return "".join(path.read_text(errors="replace") for path in files)


def test_the_relay_adds_the_key_pins_the_model_and_meters(run, provider, sandbox_kind, tmp_path):
    look = "env > env; ls -A ~ > home; tail -n +3 /proc/net/dev | cut -d: -f1 > interfaces"
    grade = run({"system": "cut \ud83d"}, {"stream": True}, then=look, sandbox=sandbox_kind)
    assert (grade["score"], grade["ended"], grade["steps"]) == (1, "submitted", 2)
    assert (grade["input_tokens"], grade["output_tokens"]) == (6200, 20)
    assert [*spent(tmp_path), grade["cost_usd"]] == pytest.approx([PRICE, PRICE, 2 * PRICE])
    seen = {(r.path, r.model, r.headers["x-api-key"]) for r in provider.requests}
    assert seen == {("/v1/messages", MODEL, KEY)}
    assert "6 times 7" in provider.requests[0].text
    assert (run.folder / "workspace/home").read_text() == ""
    assert (run.folder / "workspace/interfaces").read_text().split() == ["lo"]
    assert KEY not in stored_text(tmp_path)


def test_an_openai_style_agent_is_metered_too(run, server, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    server.script = lambda request: Say("Hello.")
    request = {"path": "/v1/chat/completions", "max_completion_tokens": 900}
    grade = run(request, model="openai/scripted", api_base=server.url, max_tokens=50)
    assert server.requests[0].body["max_completion_tokens"] == 50
    assert (grade["cost_usd"], grade["input_tokens"]) == (0.01, 100)
    assert server.requests[0].headers["authorization"] == f"Bearer {KEY}"


def test_nothing_but_model_calls_is_passed_on(run, provider):
    search = {"tools": [{"type": "web_search_20250305", "name": "web_search"}]}
    run({"path": "/v1/files"}, {"path": "/v1/messages/../files"}, search, {"mcp_servers": [{}]})
    log = (run.folder / "workspace/log").read_text().splitlines()
    assert [line[:3] for line in log] == ["404", "404", "400", "400"]
    assert provider.requests == []


def test_passing_failures_are_retried_and_a_broken_stream_is_billed(run, provider, tmp_path):
    replies = [error(529, "overloaded"), Broken(), Say("Hello.")]
    provider.script = lambda request: replies.pop(0)
    assert run({"stream": True})["score"] == 1
    assert len(spent(tmp_path)) == 2


def test_a_failing_provider_is_no_score(run, provider):
    provider.script = lambda request: error(500, "down")
    grade = run({}, then="sleep 999", retries=1)
    assert (grade["correct"], grade["status"]) == (None, "provider_error")


@pytest.mark.parametrize(
    ("status", "text"), [(401, f"bad key {KEY}"), (400, "Your credit balance is too low")]
)
def test_a_refused_account_stops_the_job(run, provider, tmp_path, status, text):
    provider.script = lambda request: error(status, text)
    with pytest.raises(ProviderError) as stopped:
        run({})
    assert KEY not in f"{stopped.value}{stored_text(tmp_path)}"
    assert not (run.folder / "grade.json").exists()


def test_a_server_that_answered_an_earlier_rollout_is_no_wrong_address(run, provider):
    def answer_and_go_down(request):
        provider.shutdown()
        provider.socket.close()
        return Say("Hello.")

    provider.script = answer_and_go_down
    assert run({}, runs=2, retries=0)["score"] == 1
    assert read(run.folder.with_name("run-2") / "grade.json")["status"] == "provider_error"


@pytest.mark.parametrize(("calls", "ended"), [(2, "context_limit"), (3, "submitted")])
def test_an_agent_may_recover_from_a_full_context(run, provider, calls, ended):
    replies = [Say("Hello."), error(400, "prompt is too long"), Say("Hello.")]
    provider.script = lambda request: replies.pop(0)
    assert run(*[{}] * calls)["ended"] == ended


def test_a_continued_conversation_that_has_filled_the_context_is_graded(run, provider, monkeypatch):
    monkeypatch.setattr(CommandAgent, "continuing_command", "agent {}")
    with pytest.raises(CostCapReached):
        run({}, {}, max_cost=PRICE / 2)
    provider.script = lambda request: error(400, "prompt is too long")
    grade = run({}, {})
    assert (grade["ended"], grade["score"], len(provider.requests)) == ("context_limit", 1, 2)


def test_the_cost_cap_stops_it_and_resuming_pays_nothing_twice(run, provider):
    with pytest.raises(CostCapReached):
        run({}, {}, {}, max_cost=1.5 * PRICE)
    assert len(provider.requests) == 2
    assert run({}, {}, {})["cost_usd"] == pytest.approx(3 * PRICE)
    assert len(provider.requests) == 3


@pytest.mark.parametrize(
    ("settings", "ended"),
    [
        ({"step_limit": 1, "then": "sleep 999"}, "step_limit"),
        ({"rollout_cost_limit": PRICE / 2, "then": "sleep 999"}, "cost_limit"),
        ({"timeout": 6, "then": "sleep 999"}, "timeout"),
        ({"then": "exit 3"}, "crashed"),
    ],
)
def test_work_that_is_cut_short_is_still_graded(run, settings, ended):
    grade = run({}, {}, **settings)
    assert (grade["ended"], grade["score"]) == (ended, 1)


def test_an_agent_that_cannot_start_is_no_score(run):
    grade = run(agent_command="no-such-agent")
    assert (grade["correct"], grade["status"]) == (None, "agent_error")
    assert "command not found" in grade["feedback"]
    with pytest.raises(InputError, match="--agent-command"):
        run(agent_command=None)


def test_a_program_must_be_executable_unless_an_interpreter_runs_it(tmp_path):
    write_files(tmp_path, {"agent.py": "pass"})

    def arms(command):
        usual = {"agent": "command", "agent_path": tmp_path / "agent.py", "model": "openai/m"}
        return load_arms(load_settings(agent_command=command, **usual))

    assert len(arms("python3 /opt/agent/agent.py")) == 1
    with pytest.raises(InputError, match="chmod"):
        arms("agent.py --fast")


def test_an_edit_that_keeps_a_programs_size_makes_another_arm(tmp_path):
    settings = load_settings(
        agent="command", agent_command="agent", agent_path=tmp_path, model="openai/m"
    )

    def described(text):
        write_files(tmp_path, {"agent": text})
        return load_arms(settings)[0].describe()

    assert described("retries = 1") == described("retries = 1") != described("retries = 5")


@pytest.fixture
def claude(provider, tmp_path):
    """The real program. It is only ever run inside a sandbox."""
    if not (path := os.environ.get("PUZZLETUNE_TEST_CLAUDE")):
        pytest.skip("set PUZZLETUNE_TEST_CLAUDE to Claude Code's Linux binary, from npm")
    work = writing({"calc.py": RIGHT, ".journal/01.md": "Done."}) + " && env > env && echo saved"
    provider.script = lambda request: Say("Done.") if request.step else Run(work)
    return {
        "agent": "claude-code",
        "agent_path": Path(path),
        "agent_command": None,
        "model": MODEL,
        "puzzles": write_task(tmp_path / "calc"),
    }


def test_claude_code_writes_a_repository(run, claude, provider, sandbox_kind, tmp_path):
    grade = run(**claude, condition="journaling", sandbox=sandbox_kind)
    assert (grade["score"], grade["ended"]) == (1, "submitted"), grade["feedback"]
    details = grade["agent_details"]
    assert (details["turns"], details["kept_journal"]) == (2, True)
    assert details["reported_tokens"]["output_tokens"] == grade["output_tokens"] == 20
    assert [grade["cost_usd"], details["reported_cost_usd"]] == pytest.approx([2 * PRICE] * 2)
    assert [(step.output, step.returncode) for step in read_steps(run.folder)] == [("saved", 0)]
    assert {request.headers["x-api-key"] for request in provider.requests} == {KEY}
    assert KEY not in stored_text(tmp_path)


def test_claude_code_continues_its_conversation_after_the_cost_cap(run, claude, provider):
    write = provider.script
    draw = Run("date +%N | tee drawn")
    provider.script = lambda r: write(r) if r.step else Run(f"{draw.command}; {write(r).command}")
    with pytest.raises(CostCapReached):
        run(**claude, max_cost=PRICE / 2)
    grade = run(**claude)
    assert (grade["score"], grade["steps"], len(provider.requests)) == (1, 2, 2)
    assert grade["cost_usd"] == pytest.approx(2 * PRICE)
    drawn = (run.folder / "workspace/drawn").read_text().strip()
    assert drawn in provider.requests[1].text
    assert drawn in read_steps(run.folder)[0].output


def test_an_allowed_value_reaches_neither_the_model_nor_the_results(
    run, provider, tmp_path, monkeypatch
):
    value = "dummy-planted-42"
    environment = {"env": {"MINE": value}, "secrets": {"MINE": value}}
    monkeypatch.setattr(
        type(puzzletune.load_tasks(tmp_path / "puzzles")[0]), "environment", environment
    )
    grade = run(agent_command='env | tee seen | agent {}; echo "$MINE"; echo 42 > SOLUTION.md')
    assert grade["score"] == 1
    assert "MINE=[MINE]" in provider.requests[0].text
    assert "MINE=[MINE]" in (run.folder / "workspace/seen").read_text()
    assert value not in stored_text(tmp_path)


def test_claude_code_meets_claudes_rules_for_thinking(run, claude, provider):
    work = provider.script

    def strict(request):
        thinks = request.body.get("thinking", {}).get("type", "disabled") != "disabled"
        if thinks or "clear_thinking" in str(request.body.get("context_management")):
            return error(400, "`temperature` may only be set to 1 when thinking is enabled.")
        return work(request)

    provider.script = strict
    assert run(**claude, temperature=0)["score"] == 1
    assert {request.body["temperature"] for request in provider.requests} == {0}


def test_the_provider_fetches_nothing_for_the_agent(run, provider):
    link = f"{provider.url}/answers"
    document = {"type": "document", "source": {"type": "url", "url": link}}
    parts = [
        {"type": "tool_result", "content": [document]},
        {"type": "image_url", "image_url": {"url": link}},
        {"type": "input_file", "file_url": link},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "tool_use", "input": {"url": link}},
        {"type": "text", "text": link},
    ]
    run(*({"messages": [{"role": "user", "content": [part]}]} for part in parts))
    log = (run.folder / "workspace/log").read_text().splitlines()
    assert [line[:3] for line in log] == ["400"] * 3 + ["200"] * 3
