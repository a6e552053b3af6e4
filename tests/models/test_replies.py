"""Replies and errors in the words that providers use. Only the agent's own doing is a score."""

import pytest

import puzzletune
from puzzletune.errors import ContextFull, ProviderError, ProviderRefusal
from puzzletune.models.failures import Failure, Remedies, failure_in, raise_unless_passing
from testbed.server import SUBMIT, Raw, Run, Say, error, event_stream, submit
from tests.support.caller import Caller, body


def said(**message):
    return {"message": {"role": "assistant", "content": None, **message}}


def outcome(text, status):
    try:
        raise_unless_passing(Failure(text, status), "m", Remedies(), has_worked=True)
    except (ContextFull, ProviderRefusal) as ending:
        return type(ending)
    return "retry"


@pytest.mark.parametrize(
    "text",
    [
        "input length and `max_tokens` exceed context limit: 190000 + 32000 > 200000",
        "Input tokens exceed the configured limit of 272000 tokens. Please reduce the length.",
        "The input token count (1100000) exceeds the maximum number of tokens allowed (1048576).",
        "Input is too long for requested model.",
        "This model's maximum prompt length is 131072 but the request contains 140000 tokens.",
        "`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 4000 and 512",
        "Range of input length should be [1, 30720]",
        "Your request exceeded model token limit: 262144",
        "request (9000 tokens) exceeds the available context size (8192 tokens), try increasing it",
    ],
)
def test_a_full_context_is_known_in_any_wording(text):
    assert outcome(text, 400) is outcome(text, 0) is ContextFull


@pytest.mark.parametrize(
    ("text", "status", "expected"),
    [
        ("Too many tokens, please wait and try again.", 0, "retry"),
        ("ThrottlingException: Too many tokens per day", 400, "retry"),
        ("context deadline exceeded", 0, "retry"),
        ("Request too large on tokens per minute (TPM): Limit 6000", 413, ProviderRefusal),
        ("max_tokens is too large: at most 16384 completion tokens", 400, ProviderRefusal),
        ("messages.1.content.0: image exceeds 5 MB maximum", 400, ProviderRefusal),
    ],
)
def test_other_limits_are_not_taken_for_the_context(text, status, expected):
    assert outcome(text, status) == expected


@pytest.mark.parametrize("limit", [None, 120_000])
def test_a_refusal_with_no_reason_is_a_full_context_at_the_listed_size(server, tmp_path, limit):
    caller = Caller("openai/gpt-4o", server, tmp_path, max_tokens=limit)
    session = caller.session()
    history = [{"role": role, "content": "a"} for role in ("user", "assistant", "user")]
    for tokens, ending in ((1000, ProviderRefusal), (127_000, ContextFull)):
        caller.ask(body({}, prompt_tokens=tokens), session=session)
        server.script = lambda request: error(400, "Bad request")
        with pytest.raises(ending):
            session.complete("agent", caller.spec, history)


def test_a_first_request_that_cannot_fit_is_no_score(caller):
    full = error(400, "The maximum context length is 32768 tokens. You requested 33000.")
    with pytest.raises(ProviderError, match="Lower `max_tokens`"):
        caller.ask(full)
    caller.ask(Say("another task fits"))
    with pytest.raises(ProviderRefusal, match="This task does not fit"):
        caller.ask(full)


def test_an_empty_reply_with_no_tokens_is_booked_and_tried_again(caller):
    assert (
        caller.ask(body(said(), completion_tokens=0, total_tokens=100), Say("fine")).text == "fine"
    )
    assert caller.models.ledger.total.cost_usd == 0.51
    assert caller.ask(body(said(content=""))).text == ""  # The model chose to say nothing.


@pytest.mark.parametrize(
    "choice",
    [
        said(refusal="I cannot help with that."),
        said() | {"finish_reason": "content_filter"},
        said() | {"finish_reason": "error", "native_finish_reason": "RECITATION"},
    ],
)
def test_a_refusal_inside_a_200_is_booked_and_is_no_score(caller, server, choice):
    with pytest.raises(ProviderRefusal):
        caller.ask(body(choice))
    assert (len(server.requests), caller.models.ledger.total.cost_usd) == (1, 0.5)


@pytest.mark.parametrize(
    "reply",
    [
        {"stop_reason": "refusal"},
        {"candidates": [{"finishReason": "SAFETY"}]},
        {"promptFeedback": {"blockReason": "PROHIBITED_CONTENT"}},
        {"incomplete_details": {"reason": "content_filter"}},
        {"output": [{"type": "reasoning"}, {"content": [{"type": "refusal", "refusal": "No."}]}]},
    ],
)
def test_refusals_of_the_other_protocols(reply):
    assert failure_in(reply).refused


def test_content_may_be_a_list_of_parts(caller):
    parts = [{"type": "thinking", "thinking": "hm"}, {"type": "text", "text": "ok"}]
    reply = caller.ask(body(said(content=parts)))
    assert (reply.reasoning, reply.text) == ("hm", "ok")


def test_an_emoji_may_be_cut_in_two_by_a_stream(caller):
    pieces = [{"choices": [{"delta": {"content": half}}]} for half in ("\ud83d", "\ude00\u2028")]
    assert caller.ask(event_stream([*pieces, b"data: [DONE]"])).text == "😀\u2028"
    torn = body(said(content="é")).body
    assert caller.ask(Raw(200, str(torn).replace("'", '"').encode("latin-1"))).text == "\ufffd"


@pytest.mark.parametrize(
    ("actions", "replies"),
    [
        ("tools", [Say("half \ud83d"), Run("echo \ud83d"), submit(37037)]),
        ("text", [Say(f"```bash\nls\n```\n</think>\n```bash\n{submit(37037).command}\n```")]),
        ("text", [Say(f"<think>\n```bash\n{SUBMIT}\n```", "length"), submit(37037)]),
        ("text", [Run(f"cat > a.md <<'E'\n```\nls\n```\nE\n{submit(37037).command}")]),
    ],
)
def test_odd_replies_do_not_cost_the_agent_its_score(job, server, actions, replies):
    server.script = lambda request: replies[request.step]
    assert puzzletune.evaluate(**job, task="p00", actions=actions).pass_rate == 1
    assert len(server.requests) == len(replies)
