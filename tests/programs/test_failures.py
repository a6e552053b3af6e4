"""What becomes of a program that raises, hangs or runs away."""

import asyncio
import json
import os
import socket
import threading

import dspy
import pytest

import puzzletune
from puzzletune.errors import ProviderError
from testbed.programs import ROWS
from testbed.server import ScriptedServer, error
from tests.conftest import read
from tests.programs.conftest import chat
from tests.programs.test_calls import clients


@pytest.fixture
def ask(server, job):
    return clients(server.url)["openai"]


def grade_of(job, task):
    return read(job["out"] / task / "run-1" / "grade.json")


def test_an_exception_on_one_row_is_that_rollouts_failure(job, ask):
    def program(texts, row):
        return ask(chat(texts, row)) if row["id"] != "q11" else str(1 / 0)

    summary = puzzletune.evaluate(program=program, **job)
    assert (summary.rollouts, summary.unscored, summary.cost_usd) == (3, 0, 0.02)
    failed = grade_of(job, "q11")
    assert failed["score"] == 0
    assert failed["feedback"] == "The program raised ZeroDivisionError: division by zero"
    assert not puzzletune.grade(job["out"], puzzles=job["puzzles"]).changes
    assert grade_of(job, "q11") == failed


def test_replies_that_cannot_be_parsed_are_failures_on_every_row(job, ask):
    def program(texts, row):
        return json.loads(f"It is {ask(chat(texts, row))}")

    assert puzzletune.evaluate(program=program, **job | {"puzzles": ROWS[:8]}).pass_rate == 0
    assert "JSONDecodeError" in grade_of(job, "q18")["feedback"]


@pytest.mark.parametrize("rows", [3, 30])
def test_a_broken_program_stops_early_and_its_mended_self_takes_the_folder(rows, job, ask, server):
    def broken(texts, row):
        return ask(chat(texts, row)) + row["typo"]

    job["puzzles"] = ROWS[:rows]
    with pytest.raises(puzzletune.JobStopped, match="failed on every row") as stopped:
        puzzletune.evaluate(program=broken, **job)
    assert 'row["typo"]' in str(stopped.value) and "agents/program" not in str(stopped.value)
    assert len(server.requests) == min(rows, 5)

    mended = puzzletune.evaluate(program=lambda texts, row: ask(chat(texts, row)), **job)
    assert (mended.pass_rate, len(server.requests)) == (1, rows)


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_hang_stops_the_job_and_shows_where(kind, job):
    released = threading.Event()

    def stuck(texts, row):
        released.wait()

    async def stuck_async(texts, row):
        await asyncio.Event().wait()

    with pytest.raises(puzzletune.JobStopped, match=r"(?s)hung.*in stuck.*\.wait\(\)"):
        puzzletune.evaluate(program=stuck if kind == "sync" else stuck_async, timeout=0.5, **job)
    released.set()
    assert not list(job["out"].rglob("grade.json"))


def test_a_service_that_is_down_gives_no_score(job, ask):
    def program(texts, row):
        if row["id"] == "q12":
            raise ConnectionRefusedError("the retriever")
        return ask(chat(texts, row))

    summary = puzzletune.evaluate(program=program, **job)
    assert (summary.pass_rate, summary.unscored) == (1, 1)


def test_a_loop_that_catches_everything_ends_at_the_step_limit(job, ask, server):
    def program(texts, row):
        while True:
            try:
                ask(chat(texts, row))
            except Exception:
                continue

    assert puzzletune.evaluate(program=program, step_limit=2, **job).pass_rate == 0
    assert (grade_of(job, "q11")["ended"], len(server.requests)) == ("step_limit", 6)


@pytest.mark.parametrize("client", ["openai", "litellm", "dspy", "dspy through litellm"])
def test_a_model_server_that_is_down_is_named_with_a_remedy_for_a_program(client, job, monkeypatch):
    def loopback_only(host, *rest, real=socket.getaddrinfo, **named):
        if host != "127.0.0.1":  # DSPy takes the login for a part of the host's name.
            raise socket.gaierror
        return real(host, *rest, **named)

    monkeypatch.setattr(socket, "getaddrinfo", loopback_only)
    closed = ScriptedServer()
    closed.server_close()
    ask = clients(closed.url.replace("//", "//me:dummy-password@"))[client]
    with pytest.raises(ProviderError, match="your code gives") as stopped:
        puzzletune.evaluate(program=lambda texts, row: ask(chat(texts, row)), retries=0, **job)
    message = str(stopped.value)
    assert closed.url.removeprefix("http://") in message
    assert "--api-base" not in message and "dummy-password" not in message


def test_a_wrong_path_is_named_with_a_remedy_for_a_program(job, ask, server):
    server.script = lambda request: error(404, "Not found")
    with pytest.raises(ProviderError, match=f"(?s){server.url}.*your code gives"):
        puzzletune.evaluate(program=lambda texts, row: ask(chat(texts, row)), **job)


@pytest.mark.parametrize("client", ["openai", "dspy"])
def test_a_key_in_the_address_is_hidden(client, job, server):
    server.script = lambda request: error(404, "Not found")
    key = os.environ["OPENAI_API_KEY"]
    ask = clients(server.url.replace("/v1", f"/{key}/v1"))[client]
    with pytest.raises(ProviderError, match=r"/\[hidden\]/v1") as stopped:
        puzzletune.evaluate(program=lambda texts, row: ask(chat(texts, row)), **job)
    assert key not in str(stopped.value)


def test_a_server_without_the_responses_api_gets_dspys_remedy(job, server):
    server.script = lambda request: error(404, "Not found")
    lm = dspy.LM("openai/scripted", api_base=server.url)
    with pytest.raises(ProviderError, match='model_type="chat"'):
        puzzletune.evaluate(program=lambda texts, row: lm(row["question"])[0], **job)
