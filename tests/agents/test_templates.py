"""Placeholders in a prompt are filled from the row. The model is scripted."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import puzzletune
from puzzletune.config.arms import load_arms
from puzzletune.config.settings import load_settings
from puzzletune.optimization.setup import set_up
from puzzletune.prompts.examples import example_line
from puzzletune.prompts.templates import Template
from puzzletune.report.data import read_pair
from testbed.server import Say, submit
from testbed.tables import write_csv
from tests.conftest import read

ROW = {"id": "t", "text": "I paid twice.", "Plan Name": "gold", "label": "billing"}
HOSTILE = "{text} {{ 7 * 7 }} {% raw %} \\1 $HOME\n" + example_line("a", "b")


@pytest.fixture
def sent(job, server):
    """The messages that a prompt gives for a table of one row."""

    def run(prompt, row=ROW, **settings):
        server.script = lambda request: Say("billing")
        puzzletune.evaluate(**job | {"puzzles": [row], "agent": "direct"} | settings, prompt=prompt)
        return [(each["role"], each["content"]) for each in server.requests[-1].messages]

    return run


@pytest.mark.parametrize(
    ("prompt", "filled"),
    [
        ("{plan} {{plan}} {{ plan }}, ${plan}", "gold gold gold, $gold"),
        ('{"plan": "{plan}", "more": {"a": {plan}}}', '{"plan": "gold", "more": {"a": gold}}'),
        ('{"plan"} { plan } {today} {{today}} {} {{', None),
        (r"\boxed{plan} \text{{plan}}", None),
        (r"Plan:\n{plan}", r"Plan:\ngold"),
        (example_line("{plan}", "a"), None),
    ],
)
def test_only_a_columns_name_in_braces_is_filled(prompt, filled):
    assert Template({"plan": "plan"}).filled(prompt, {"plan": "gold"}.get) == (filled or prompt)


@given(st.text(), st.text())
def test_any_cell_goes_in_as_it_is(first, second):
    cells = {"a": first, "b": second}

    assert Template({"a": "a", "b": "b"}).filled("<{a}|{{b}}>", cells.get) == f"<{first}|{second}>"


def test_a_prompt_that_holds_the_question_is_the_one_message(sent):
    prompt = 'Plan: {plan_name}\nTicket: {{Text}}\nReply as {"team": "..."}, by {today}.'
    filled = 'Plan: gold\nTicket: I paid twice.\nReply as {"team": "..."}, by {today}.'

    assert sent(prompt) == [("user", filled)]


def test_another_prompt_stays_the_system_message_and_a_cell_stays_text(sent):
    messages = sent(f"{{Plan Name}}\n{example_line('Hi', 'bug')}", ROW | {"Plan Name": HOSTILE})

    assert messages == [
        ("system", HOSTILE),
        ("user", "Hi"),
        ("assistant", "bug"),
        ("user", "I paid twice."),
    ]


def test_a_template_names_the_input_columns(sent, cli, job, tmp_path):
    row = {"heading": "Refund", "message": "I paid twice.", "label": "billing"}
    table = write_csv(tmp_path / "t.csv", [row])

    assert sent("{heading}: {message}", puzzles=table) == [("user", "Refund: I paid twice.")]
    assert cli("grade", job["out"], "--json").json["graded"] == 1


def test_an_agent_in_a_sandbox_gets_the_filled_prompt(job, server):
    server.script = lambda request: submit("billing")
    row = ROW | {"Plan Name": HOSTILE}
    summary = puzzletune.evaluate(**job | {"puzzles": [row]}, prompt="The plan is {plan_name}.")

    assert summary.passed == 1
    assert f"The plan is {HOSTILE}." in server.requests[0].text


@pytest.mark.parametrize("placeholder", ["{label}", "{{ Label }}", "{reasoning}"])
def test_a_placeholder_for_the_key_is_refused(sent, server, placeholder):
    with pytest.raises(puzzletune.InputError, match="gives away the answer"):
        sent(f"Reply with {placeholder}.", ROW | {"reasoning": "It is about money."})
    assert not server.requests


def test_a_chats_own_answer_is_not_filled_in(sent):
    chat = [
        {"role": "user", "content": "I paid twice."},
        {"role": "assistant", "content": "billing"},
    ]

    assert sent("Sort: {messages}", {"messages": chat}) == [("user", "Sort: I paid twice.")]


def test_a_resume_notices_a_changed_cell_that_was_filled_in(sent):
    sent("The plan is {plan_name}.")
    with pytest.raises(puzzletune.InputError, match="a cell of t changed"):
        sent("The plan is {plan_name}.", ROW | {"Plan Name": "free"})


def test_grading_again_does_not_hide_a_changed_cell(sent, job):
    changed = ROW | {"Plan Name": "free"}
    sent("The plan is {plan_name}.")
    puzzletune.grade(job["out"], puzzles=[changed])
    with pytest.raises(puzzletune.InputError, match="a cell of t changed"):
        sent("The plan is {plan_name}.", changed)


@pytest.mark.parametrize(("prompt", "kept"), [("Sort it.", ["a", "b"]), ("Plan {plan}.", ["a"])])
def test_rollouts_on_a_changed_cell_are_not_compared_or_taken_over(job, server, prompt, kept):
    server.script = lambda request: Say("billing")
    folders = job["out"] / "old", job["out"] / "new"
    for out, plan in zip(folders, ("gold", "free"), strict=True):
        rows = [
            {"id": "a", "text": "I paid twice.", "plan": "gold", "label": "billing"},
            {"id": "b", "text": "Where is my parcel?", "plan": plan, "label": "shipping"},
        ]
        settings = job | {"puzzles": rows, "agent": "direct", "prompt": prompt}
        puzzletune.evaluate(**settings | {"out": out})

    compared = read_pair(*folders, redact=False).measured.rollouts
    del settings["out"]
    chosen = load_settings(**settings, from_result=folders[0], test_fraction=0)
    setup = set_up(chosen, load_arms(chosen), job["out"] / "search")
    inherited = setup.earlier.pool(setup.baseline, setup.split.train)

    assert sorted({rollout.task for rollout in compared}) == kept
    assert sorted(each.traced.rollout.task for each in inherited) == kept


def test_a_missing_prompt_file_is_not_taken_for_text(sent):
    with pytest.raises(puzzletune.InputError, match=r"my prompt\.md"):
        sent("prompts/my prompt.md")


def test_two_texts_are_compared(job, server):
    server.script = lambda request: Say("billing" if "gold" in request.text else "bug")
    settings = job | {"puzzles": [ROW], "agent": "direct"}
    report = puzzletune.compare("Sort it.", "Sort it. See https://a.b/{plan_name}/", **settings)

    assert [arm.pass_rate for arm in report.arms.values()] == [0, 1]
    assert any("https://a.b/gold/" in request.text for request in server.requests)


def test_a_search_keeps_the_template_and_cannot_fill_in_another_column(job, server):
    rule, prying = "Look twice.", "Mind the {note}."

    def script(request):
        if request.model == "reflector":
            edits = [{"op": "add", "text": text} for text in (prying, rule)]
            return Say(json.dumps({"edits": edits, "cause": "careless"}))
        number = int(request.text.partition("Double ")[2].split()[0])
        return Say(str(number * 2 if rule in request.text else 0))

    server.script = script
    rows = [{"question": str(100 + n), "note": "PRIVATE", "answer": 200 + 2 * n} for n in range(16)]
    result = puzzletune.optimize(
        **job | {"puzzles": rows, "agent": "direct"},
        prompt="Double {question} now.",
        reflection_model="openai/reflector",
        max_rollouts=20,
        test_runs=1,
    )

    assert (result.best_rate, "{question}" in result.best_prompt) == (1, True)
    assert not any("PRIVATE" in request.text for request in server.requests)
    assert read(job["out"] / "best_messages.json") == [
        {"role": "user", "content": result.best_prompt}
    ]
