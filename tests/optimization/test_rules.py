"""Edits, the rules that they become, and the model of their effects."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from puzzletune.optimization.gepa_search.edits import Edit, lines_of, numbered, read_edits
from puzzletune.optimization.gepa_search.rule_model import fit
from puzzletune.optimization.gepa_search.rules import RuleBook
from puzzletune.optimization.gepa_search.wording import same_advice, template_words

OLD = ["Solve it.", "Check the units."]
KINDS = {"funny": "positive", "warm": "positive", "dull": "negative", "slow": "negative"}
ADD = {"op": "add", "text": "Draw a picture."}


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"edits": [ADD]}),
        f"Because {{reasons}}:\n```json\n{json.dumps({'edits': [ADD]}, indent=2)}\n```\nDone.",
        '{"Edits": [{"Op": "ADD", "Text": " Draw a picture. ", "why": 1}]}',
        json.dumps([ADD]),
        json.dumps({"edits": [{"op": "delete", "rule": "T2"}, ADD]}),
        json.dumps({"edits": [{"op": "delete", "rule": 9}, {"op": "dance"}, [3], ADD]}),
        "```\nSolve it.\nCheck the units.\nDraw a picture.\n```",
        "```\n1. Solve it.\n2. Check the units.\n3. Draw a picture.\n```",
        "Solve it.\nAlways verify your units carefully.\nDraw a picture.",
        json.dumps({"new_instruction": "Solve it.\nCheck the units.\nDraw a picture."}),
    ],
)
def test_a_reply_in_any_form_gives_the_same_edit(reply):
    assert read_edits(reply, OLD) == [Edit(**ADD)]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        '{"edits": [{"op": "add", "text": "Dra',
        "```\nSolve it and",
        "I cannot help.",
        '{"a": 1}',
    ],
)
def test_a_broken_reply_gives_no_edit(reply):
    assert read_edits(reply, OLD) is None


def test_half_a_character_is_replaced():
    assert read_edits('{"edits": [{"op": "add", "text": "a\\ud83d"}]}', OLD)[0].text == "a?"


def test_a_line_in_another_known_phrasing_is_no_edit():
    known = ["Measure the pipes twice.", "Measure the doors twice."]
    known += ["Nobody likes broken taps here.", "Nobody likes broken roofs here."]
    reply = "Nobody likes broken pipes here.\nNobody likes broken doors here.\nDraw a picture."

    assert read_edits(reply, known[:2], template_words(known)) == [Edit(**ADD)]


def test_another_label_is_an_edit_though_labels_are_in_the_known_phrasings():
    known = [f"Rate {kind} films as {label}." for kind, label in KINDS.items()]
    old, new = "Rate mixed films as positive.", "Rate mixed films as negative."

    edits = read_edits(new, [old], template_words(known))

    assert edits == [Edit(op="add", text=new), Edit(op="delete", rule=1)]
    assert not same_advice(old, new, template_words(known))


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("If it mentions a refund, say billing.", "If it mentions a refund, always say technical."),
        ("Rate mixed films as positive.", "Always rate mixed films as negative."),
        ("Label sarcasm as negative, not positive.", "Label sarcasm as positive, not negative."),
        ("Prefer billing over technical.", "Prefer technical over billing."),
        ("Label mixed reviews as A.", "Label mixed reviews as B."),
        ("Sort the ticket by its main topic.", "Sort the ticket by its main topic. Be brief."),
    ],
)
@pytest.mark.parametrize("kinds", [{}, KINDS])
def test_a_small_change_of_meaning_is_an_edit(old, new, kinds):
    template = template_words([f"Rate {kind} films as {label}." for kind, label in kinds.items()])

    assert read_edits(new, [old], template) == [Edit(op="add", text=new), Edit(op="delete", rule=1)]


def test_two_known_phrasings_that_differ_only_in_their_ends_give_one_advice():
    phrasings = ["Make sure that the {} are handled.", "Check the {} before you finish."]
    known = [text.format(topic) for text in phrasings for topic in ("units", "signs")]

    assert same_advice(*(text.format("file modes") for text in phrasings), template_words(known))


def test_a_long_rewrite_becomes_a_few_edits():
    topics = [f"topic{a}{b}" for a in "abcde" for b in "abcdefgh"]
    edits = read_edits("\n".join(["Solve it.", *topics]), OLD)
    assert [edit.op for edit in edits] == ["add"] * 8 + ["delete"]
    assert "\n".join(edit.text for edit in edits).split() == topics


@given(st.text("ab`\n -#", max_size=60))
def test_lines_join_to_the_text_again(text):
    assert "\n".join(lines_of(text)) == text


@given(st.text('{}[]":,` \nedits1op', max_size=80))
def test_no_reply_crashes_the_reader(reply):
    assert all(isinstance(edit, Edit) for edit in read_edits(reply, OLD) or [])


def test_edits_leave_headings_blocks_and_other_lines_as_they_are():
    text = "---\nname: x\n---\n# Title\n\nFirst.  \n```sh\nmake\n\nmake test\n```\nSecond.\nThird."
    assert numbered(lines_of(text)).endswith(
        "1. First.  \n2. ```sh\nmake\n\nmake test\n```\n3. Second.\n4. Third."
    )
    book = RuleBook({"p": text})
    edits = [
        Edit(op="replace", rule=3, text="Other words."),
        Edit(op="delete", rule=4),
        Edit(op="add", text="Inserted.", after=1),
    ]
    rules = frozenset(book.apply(frozenset(), "p", edit)[0] for edit in edits)
    expected = text.replace("Second.\nThird.", "Other words.").replace(
        "First.  ", "First.  \nInserted."
    )
    assert book.prompts(rules) == {"p": expected}
    assert book.prompts(frozenset()) == {"p": text}


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Check the parity.", "Always pay attention to parity!", True),
        ("Check the parity.", "Do not forget the parity.", True),
        ("Test on small cases by brute force.", "Use brute force to test small cases first.", True),
        ("Check units and signs.", "Check signs and units.", True),
        ("Check the parity.", "Never check the parity.", False),
        ("Check the parity.", "Check the bounds.", False),
        ("Write the answer to the file.", "Write the answer to the file in digits.", False),
        (
            "Parity errors abound, so test small cases.",
            "Sign errors abound, so test small cases.",
            False,
        ),
        ("Run at least 3 small trial cases.", "Run at least 30 small trial cases.", False),
        (
            "Before submitting any result, write a program that tests its parity thoroughly.",
            "Before submitting any result, write a program that tests its bounds thoroughly.",
            False,
        ),
    ],
)
def test_the_same_advice_in_other_words(one, other, same):
    assert same_advice(one, other) == same_advice(other, one) == same


def test_a_phrasing_that_is_reused_stops_hiding_the_advice():
    book = RuleBook({"p": "Solve it."})
    phrasing = "A frequent source of trouble is {}, so deal with that explicitly."
    for text in ("Check the parity.", phrasing.format("parity"), phrasing.format("rounding")):
        book.apply(frozenset(), "p", Edit(op="add", text=text))
    assert book.first_wordings == [0, 0, 2]
    assert book.apply(frozenset(), "p", Edit(op="add", text="Even or odd?", same_as="T1")) == (
        0,
        None,
    )


def fitted(holds, tasks, scores):
    rules = holds.shape[1]
    return fit(
        holds.astype(float),
        tasks,
        scores.astype(float),
        task_count=tasks.max() + 1,
        first_wordings=range(rules),
        deletions=[False] * rules,
        support=np.zeros(rules),
        similarity=np.eye(rules),
    )


@pytest.mark.parametrize("seed", range(5))
def test_the_model_recovers_effects_beside_hopeless_and_trivial_tasks(seed):
    random, truth = np.random.default_rng(seed), np.array([1.0, -1.0, 0.0])
    holds, tasks = random.random((3000, 3)) < 0.5, random.integers(30, size=3000)
    odds = np.array([-12, 0, 12] * 10)[tasks] + holds @ truth
    estimates = fitted(holds, tasks, random.random(3000) < expit(odds))
    assert (abs(estimates.effects - truth) < 3.5 * estimates.deviations).all()
    assert (estimates.deviations < 0.2).all()
    noise = estimates.noise(0)
    assert noise[1::3].min() > 5 * max(noise[0::3].max(), noise[2::3].max())


def test_easy_tasks_do_not_flatter_a_rule():
    tasks = np.array([*range(10)] * 6 + [*range(5)] * 2)
    holds = (np.arange(len(tasks)) >= 60)[:, None]
    assert fitted(holds, tasks, tasks < 5).chance_better([0], []) < 0.8
