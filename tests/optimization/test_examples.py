"""Which training tasks may be shown as examples, and which tasks an example answers."""

from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from puzzletune.core.examples import example_line, split_examples
from puzzletune.core.prompts import clean_prompt
from puzzletune.optimization.gepa_search.examples import Examples


def tasks(statements):
    return [
        SimpleNamespace(name=f"t{n}", statement=text, label="yes", images=(), duplicate_key=None)
        for n, text in enumerate(statements)
    ]


def test_an_example_answers_its_task_and_its_copies_only():
    train = tasks(["same", "same", *map(str, range(30))])
    examples = Examples(train)

    text = examples.of(train[0], set(), planned=["t2"])

    assert text == 'Example: {"user": "same", "assistant": "yes"}'
    assert examples.answered_by([text, "Be careful."]) == {"t0", "t1"}
    assert examples.of(train[0], set(), planned=["t1"]) is None
    assert examples.of(train[1], {"t0", "t1"}, planned=[]) is None


@given(st.text(), st.text())
def test_any_text_comes_back_from_an_example_line(user, assistant):
    instructions, turns = split_examples(clean_prompt(f"Sort.\n{example_line(user, assistant)}"))

    assert (instructions, [turn["content"] for turn in turns]) == ("Sort.", [user, assistant])


def test_twenty_tasks_are_always_left_to_run():
    train = tasks(["same"] * 30 + list(map(str, range(19))))
    examples = Examples(train)

    assert examples.of(train[0], set(), planned=[]) is None
    assert examples.of(train[-1], set(), planned=[])
