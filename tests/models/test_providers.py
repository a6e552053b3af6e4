"""Faults of a model provider, over real HTTP from a scripted server. None may become a score."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate

import pytest

import puzzletune
from puzzletune.config.settings import load_settings
from puzzletune.core.model import Prices
from puzzletune.errors import (
    ContextFull,
    InputError,
    OutOfTime,
    ProviderError,
    ProviderFault,
    ProviderRefusal,
)
from puzzletune.store.ledger import Ledger
from testbed.puzzles import solve
from testbed.server import Raw, Run, Say, ScriptedServer, error
from tests.conftest import read
from tests.support.caller import KEY, Caller, at_top, body, in_choice

PASSING = {
    **{f"http {code}": error(code, "busy") for code in (408, 429, 500, 502, 503, 529)},
    **{f"top {code}": at_top(code) for code in (429, 502, "server_error")},
    **{f"choice {code}": in_choice(code) for code in (429, 502)},
    "bare text": Raw(200, {"error": "trouble"}),
    "broke off": body({"finish_reason": "error"}),
    "no choices": body(),
    "no message": body({"message": None}),
    "empty object": Raw(200, {}),
    "html": Raw(200, b"<html>Gateway</html>", {"Content-Type": "text/html"}),
    "html 502": Raw(502, b"<html>Gateway</html>", {"Content-Type": "text/html"}),
    "torn json": Raw(200, b'{"id": "x", "cho'),
    "torn body": Raw(200, b'{"id": ', {"Content-Length": 500, "Connection": "close"}),
    "dropped": Raw(None),
}


@pytest.mark.parametrize("name", PASSING)
def test_a_passing_fault_is_tried_again_and_its_bill_counts(caller, server, name):
    fault, session = PASSING[name], caller.session()
    assert caller.ask(fault, fault, Say("fine"), session=session).text == "fine"
    assert (len(server.requests), len(caller.pauses)) == (3, 2)  # LiteLLM tried nothing itself.
    billed = 1.01 if isinstance(fault.body, dict) and "usage" in fault.body else 0.01
    assert Ledger(caller.folder).total.cost_usd == session.spend.cost_usd == billed


def test_backoff_grows_and_ends_in_a_fault(caller, server):
    with pytest.raises(ProviderFault, match="failed 5 times: busy"):
        caller.ask(error(503, "busy"))
    assert len(server.requests) == 5
    assert [2**n / 2 <= pause <= 2**n for n, pause in enumerate(caller.pauses)] == [True] * 4


def test_retry_after_is_kept_within_the_deadline(caller):
    waits = [(429, 7), (503, 2.5), (402, 3), (429, formatdate(time.time() + 600, usegmt=True))]
    caller.ask(*(error(code, "later", **{"Retry-After": s}) for code, s in waits), Say("fine"))
    assert caller.pauses == [7, 2.5, 3, pytest.approx(500, abs=100)]
    with pytest.raises(ProviderFault):
        caller.ask(error(429, "later", **{"Retry-After": 400}), session=caller.session(300))
    assert len(caller.pauses) == 4


@pytest.mark.parametrize("shape", [error, at_top, in_choice])
@pytest.mark.parametrize(
    ("code", "message", "remedy"),
    [
        (401, f"Bad key {KEY}", "Check the key"),
        (402, "Out of money", "Add credit"),
        (403, "Key limit exceeded", "Add credit"),
        (404, "Not here", "Check the model's name"),
        (400, "x is not a valid model ID", "Check the model's name"),
    ],
)
def test_a_lasting_fault_stops_at_once(caller, server, shape, code, message, remedy):
    with pytest.raises(ProviderError, match=remedy) as stopped:
        caller.ask(shape(code, message))
    assert message.replace(KEY, "[hidden]") in str(stopped.value) or code == 401
    assert KEY not in str(stopped.value)
    assert len(server.requests) == 1


def test_no_quota_is_not_taken_for_a_rate_limit(server, tmp_path):
    details = {"message": "You exceeded your current quota.", "code": "insufficient_quota"}
    with pytest.raises(ProviderError, match="Add credit"):
        Caller("openai/scripted", server, tmp_path).ask(Raw(429, {"error": details}))


@pytest.mark.parametrize("shape", [error, at_top, in_choice])
def test_a_full_context_is_an_outcome_and_a_flagged_text_is_not(caller, shape):
    caller.ask(Say("fine"), session=(session := caller.session()))
    with pytest.raises(ContextFull):
        caller.ask(shape(400, "The maximum context length is 8192 tokens."), session=session)
    with pytest.raises(ProviderRefusal, match="refused the content"):
        caller.ask(shape(403, "Your input was flagged."))


def test_a_refused_request_stops_the_job_only_if_none_ever_worked(caller, server):
    with pytest.raises(ProviderError, match="--actions text"):
        caller.ask(error(400, "tools are not supported"))
    caller.ask(Say("fine"))
    with pytest.raises(ProviderRefusal, match="refused a request"):
        Caller(caller.spec.name, server, caller.folder).ask(error(400, "odd message"))


@pytest.mark.parametrize(
    ("role", "flag"), [("agent", "and --api-base"), ("reflection", "--reflection-api-base")]
)
def test_a_wrong_path_names_the_flag_of_the_role(caller, server, role, flag):
    server.script = lambda request: error(404, "Not here")
    with pytest.raises(ProviderError, match=f"{flag}.*end in /v1.$"):
        caller.session().complete(role, caller.spec, [{"role": "user", "content": "Hello."}])


def test_a_wrong_address_stops_soon_but_an_outage_is_sat_out(caller):
    page = Raw(200, b"<html>Welcome</html>", {"Content-Type": "text/html"})
    with pytest.raises(ProviderError, match="--api-base"):
        caller.ask(page)
    assert sum(caller.pauses) <= 3
    caller.ask(Say("fine"))
    assert caller.ask(page, page, page, Say("back")).text == "back"

    unused = ScriptedServer()
    unused.server_close()
    lost = Caller(caller.spec.name, unused, caller.folder)
    with pytest.raises(ProviderError, match="--api-base"):
        lost.ask(Say("never"))
    assert sum(lost.pauses) <= 3


def test_our_own_mistakes_are_not_tried_again(caller, monkeypatch):
    monkeypatch.setattr("puzzletune.models.provider.Provider._bill", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        caller.ask(Say("fine"))
    assert caller.pauses == []


def test_a_key_that_cannot_be_sent_is_not_tried_again_or_shown(caller, monkeypatch):
    for name in ("OPENAI_API_KEY", "OPENROUTER_API_KEY"):
        monkeypatch.setenv(name, f"{KEY}\rmore")
    with pytest.raises(ProviderError, match="line end") as stopped:
        caller.ask(Say("fine"))
    assert KEY not in str(stopped.value)
    assert caller.pauses == []


def held(release, reply):
    return lambda: release.wait(120) and reply


def test_a_hanging_call_is_given_up_and_its_late_bill_counts(caller, server):
    caller.ask(Say("warm"))
    caller.models.request_timeout, release = 2, threading.Event()
    assert caller.ask(held(release, Say("late")), Say("fresh")).text == "fresh"
    release.set()
    caller.models.settle(60)
    assert Ledger(caller.folder).total.cost_usd == pytest.approx(0.01 * len(server.requests))
    assert "late" not in (caller.folder / "calls.jsonl").read_text()  # A replay must not take it.


@pytest.mark.parametrize(("shortest_hang", "ending"), [(60, OutOfTime), (0.1, ProviderFault)])
def test_at_the_deadline_a_hang_is_told_from_a_model_at_work(
    server, tmp_path, monkeypatch, shortest_hang, ending
):
    monkeypatch.setattr("puzzletune.models.retries._SHORTEST_HANG", shortest_hang)
    caller, release = Caller("openai/scripted", server, tmp_path), threading.Event()
    session = caller.session()
    caller.ask(Say("quick"), session=session)
    caller.models.provider(caller.spec).slowest_reply = 0.1
    session._time_limit = session.seconds + 1
    with pytest.raises(ending):
        caller.ask(held(release, Say("late")), session=session)
    release.set()
    caller.models.settle(60)
    assert caller.models.ledger.total.cost_usd == 0.02


def test_a_failed_reply_is_priced_by_its_tokens(caller):
    caller.spec = caller.spec.model_copy(update={"prices": Prices(input=1000, output=0)})
    caller.ask(body(cost=None), Say("fine"))
    assert caller.models.ledger.total.cost_usd == 0.11


def test_a_key_of_ones_own_at_openrouter_costs_the_fee_and_the_upstream_bill(caller):
    upstream = {"cost_details": {"upstream_inference_cost": 10}}
    assert caller.ask(body({}, is_byok=True, **upstream)).cost_usd == 10.5
    assert caller.ask(body({}, is_byok=False, **upstream)).cost_usd == 0.5


def test_options_that_would_hide_calls_are_refused():
    with pytest.raises(InputError, match="num_retries"):
        load_settings(model="a/b", model_options={"num_retries": 3}).arm.spec()


def test_a_role_at_another_provider_does_not_get_the_agents_key():
    settings = load_settings(model="gpt-4o", api_key_env="MINE", reflection_model="claude-x")
    assert settings.arm.spec().for_role(settings.reflection.connection).api_key_env is None


def test_an_outage_is_no_score_and_the_same_command_mends_it(cli, job, server, tmp_path):
    down = error(503, "down", **{"Retry-After": 0})
    server.script = lambda r: solve(r) if "1001" not in r.text else down if r.step else Run("true")
    stopped = cli("run", "--json", **job)
    assert (stopped.code, stopped.json["pass_rate"], stopped.json["unscored"]) == (1, 1, 1)
    grade = read(job["out"] / "p00/run-1/grade.json")
    assert (grade["correct"], grade["score"], grade["status"]) == (None, None, "provider_error")

    server.script, before = solve, len(server.requests)
    done = cli("run", "--json", **job)
    assert (done.code, done.json["rollouts"], done.json["cost_usd"]) == (0, 3, 0.04)
    assert [request.step for request in server.requests[before:]] == [1]


def test_a_lasting_outage_does_not_run_through_every_task(cli, job, server):
    server.script = lambda r: error(503, "down", **{"Retry-After": 0})
    stopped = cli("run", **job, runs=20)
    assert (stopped.code, "3 rollouts in a row failed" in stopped.stderr) == (1, True)
    assert len(list(job["out"].glob("*/run-*/grade.json"))) == 3


def test_what_an_agent_left_is_graded_when_its_context_is_full(job, server):
    full = error(400, "This model's maximum context length is 8192 tokens.")
    server.script = lambda r: full if r.step else Run("echo 37037 > SOLUTION.md")
    puzzletune.evaluate(**job, task="p00")
    grade = read(job["out"] / "p00/run-1/grade.json")
    assert (grade["correct"], grade["ended"]) == (True, "context_limit")


def test_150_calls_are_in_flight_at_once_and_each_is_sent_once(caller):
    """One shared httpx pool would let only 100 through."""
    calls = 150
    all_arrived = threading.Barrier(calls)

    def script(request):
        all_arrived.wait(100)
        return Say(request.text)

    def ask(text):
        messages = [{"role": "user", "content": text}]
        return caller.session().complete("agent", caller.spec, messages).text

    caller.server.script = script
    with ThreadPoolExecutor(calls) as pool:
        for turn in range(2):  # The second turn takes up the connections of the first.
            texts = [f"call {n} of turn {turn}" for n in range(calls)]
            assert list(pool.map(ask, texts)) == texts
    assert (len(caller.server.requests), caller.pauses) == (2 * calls, [])
