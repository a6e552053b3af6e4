"""Edits, the rules that they become, and the model of their effects."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.edits import Edit
from puzzletune.optimization.gepa_search.rule_model import Evidence, fit
from puzzletune.optimization.gepa_search.rules import RuleBook
from puzzletune.optimization.gepa_search.scope import Scopes
from puzzletune.optimization.gepa_search.screening import Screening
from puzzletune.optimization.gepa_search.state import SearchState
from puzzletune.optimization.gepa_search.view import View
from puzzletune.optimization.gepa_search.words import words_in
from puzzletune.store.decisions import Rule
from puzzletune.tasks.puzzle.meta import Meta
from puzzletune.tasks.puzzle.task import Puzzle
from testbed.worlds import simulated_search

OLD = "Solve it.\nCheck the units."
ADD = {"op": "add", "text": "Draw a picture."}


def view_of(text, book=None, rules=frozenset()):
    return View(book or RuleBook({"p": text}), rules)


@pytest.mark.parametrize(
    "reply",
    [
        json.dumps({"edits": [ADD]}),
        f"Because {{reasons}}:\n```json\n{json.dumps({'edits': [ADD]}, indent=2)}\n```\nDone.",
        '{"Edits": [{"Op": "ADD", "Text": " Draw a picture. ", "why": 1}]}',
        json.dumps([ADD | {"for": []}]),
        json.dumps({"edits": [{"op": "delete", "rule": "T2"}, ADD]}),
        json.dumps({"edits": [{"op": "delete", "rule": 9}, {"op": "dance"}, [3], ADD]}),
        "```\nSolve it.\nCheck the units.\nDraw a picture.\n```",
        "```\n1. Solve it.\n2. Check the units.\n3. Draw a picture.\n```",
        "Why:\n```\nold\n```\nNew:\n```text\nSolve it!\ncheck the units\nDraw a picture.\n```",
        "<think>```\nhm</think>Solve it.\nCheck the units.\nDraw a picture.",
        json.dumps({"new_instruction": "Solve it.\nCheck the units.\nDraw a picture."}),
    ],
)
def test_a_reply_in_any_form_gives_the_same_edit(reply):
    assert view_of(OLD).read(reply) == [Edit(**ADD)]


@pytest.mark.parametrize(
    "reply",
    [
        "",
        '{"edits": [{"op": "add", "text": "Dra',
        "```\nSolve it and",
        "I cannot help.",
        '{"a": 1}',
        "billing",
        "Answer: 42",
    ],
)
def test_a_broken_reply_gives_no_edit(reply):
    assert view_of(OLD).read(reply) is None


@pytest.mark.parametrize(
    ("reply", "deleted"),
    [
        ("Draw a picture.", []),
        ("Solve it.\nDraw a picture.", [2]),
        ("```\nDraw a picture.\n```", [1, 2]),
    ],
)
def test_plain_text_that_keeps_no_line_deletes_none(reply, deleted):
    deletions = [Edit(op="delete", rule=number) for number in deleted]
    assert view_of(OLD).read(reply) == [Edit(**ADD), *deletions]


def test_half_a_character_is_replaced():
    assert view_of(OLD).read('{"edits": [{"op": "add", "text": "a\\ud83d"}]}')[0].text == "a?"


@given(st.text('{}[]":,` \nedits1opfr', max_size=80))
def test_no_reply_crashes_the_reader(reply):
    assert all(isinstance(edit, Edit) for edit in view_of(OLD).read(reply) or [])


def puzzles(*statements):
    return [
        Puzzle(f"t{n}", Path(), text, "", {}, Meta(answer=str(7318452 + n)), "")
        for n, text in enumerate(statements)
    ]


def screened(baseline, reply):
    """The text with all that the reply brings, and each rule's kind."""
    world = SimpleNamespace(seed=0, tasks=puzzles("One", "Two"), easier=[])
    search = simulated_search(world, 10)
    search.baseline = Candidate({"p": baseline})
    state = SearchState(search)
    view = view_of(baseline, state.book)
    screening = Screening(state, view, ["t0"], "p")
    for edit in view.read(reply if isinstance(reply, str) else json.dumps({"edits": reply})):
        screening.take(edit)
    state.add_rules(screening.rules)
    everything = state.book.candidate(frozenset(range(len(screening.rules))))
    return everything.text, [rule.kind for rule in screening.rules]


@pytest.mark.parametrize("as_edit", [True, False])
@pytest.mark.parametrize(
    ("new", "wanted", "kinds"),
    [
        ("Sort the ticket. Be brief.", "Sort the ticket.\nBe brief.", ["habit"]),
        ("Sort the ticket by topic.", "Sort the ticket.\nSort the ticket by topic.", ["habit"]),
        ("Draw a picture.", "Draw a picture.", ["habit", "change"]),
    ],
)
def test_what_is_new_in_a_line_is_measured_apart_from_what_is_lost(new, wanted, kinds, as_edit):
    reply = [{"op": "replace", "rule": 1, "text": new}] if as_edit else f"```\n{new}\n```"
    assert screened("Sort the ticket.", reply) == (wanted, kinds)


def test_another_label_in_the_users_line_is_a_change():
    new = "Rate mixed films as negative."
    assert screened("Rate mixed films as positive.", new) == (new, ["change"])


def test_a_long_rewrite_gives_a_rule_for_each_line():
    lines = [f"Mind topic{a}{b}." for a in "abcde" for b in "abcdefgh"]
    assert screened(OLD, "\n".join([OLD, *lines]))[1] == ["habit"] * 40


def test_edits_leave_headings_blocks_and_other_lines_as_they_are():
    text = (
        "---\nname: x\n---\n# Title\n\nFirst.  \n```sh\nmake\n\nmake test\n```\nSecond.\n\tThird."
    )
    assert "1. First.  \n2. ```sh\nmake\n\nmake test\n```\n3. Second." in view_of(text).block
    edits = [{"op": "delete", "rule": n} for n in (2, 3)] + [ADD | {"after": 1}]
    wanted = text.replace("Second.\n", "").replace("First.  \n", "First.  \n\nDraw a picture.\n")
    assert screened(text, edits) == (wanted, ["change", "habit"])


def groups_of(*texts):
    book = RuleBook({"p": "Solve it."})
    book.add(Rule(kind="habit", prompt="p", text=text) for text in texts)
    return book.relations.groups


def test_a_phrasing_that_recurs_stops_hiding_the_advice_in_any_language():
    for phrasings in [
        ("Mind the {} always.", "One trap is the {}."),
        ("Prüfe die {}.", "Denk an die {}."),
    ]:
        texts = [each.format(topic) for each in phrasings for topic in ("parity", "bounds")]
        assert groups_of(*texts) == [0, 1, 0, 1]


def test_rules_that_differ_in_a_label_or_a_number_are_two_rules():
    assert groups_of("Rate mixed films as positive.", "Rate mixed films as negative.") == [0, 1]
    assert groups_of("Run at least 3 trial cases.", "Run at least 30 trial cases.") == [0, 1]


def test_text_without_spaces_has_words():
    assert words_in("退款请求 OK") == ("退款", "款请", "请求", "ok")


TICKETS = puzzles(
    "The parcel from Tromsø is late",
    "My parcel to Tromsø came broken",
    *(f"The parcel number {n} is lost" for n in range(10)),
)


def test_a_fact_touches_the_tasks_that_read_like_its_source():
    scopes, rule = Scopes(TICKETS), "Anything about Tromsø goes to the north desk."
    origin = scopes.origin(rule, ["t0", "t5"], (), None)

    assert origin == (True, {"t0": 1})
    assert scopes.of_fact(rule, origin.sources).round().tolist() == [1, 1] + [0] * 10


@pytest.mark.parametrize("rule", ["Think before answering.", "Read the parcel's history."])
def test_advice_that_fits_no_task_or_every_task_is_a_habit(rule):
    assert Scopes(TICKETS).origin(rule, ["t0", "t5"], (), None) == (False, {"t0": 0.5, "t5": 0.5})


def test_the_reflection_models_word_for_a_scope_is_taken():
    scopes = Scopes(TICKETS)
    rule = "If it is late, or lost, broken or without a number, it goes north."
    assert not scopes.origin(rule, ["t5"], (), None).is_fact
    assert scopes.origin(rule, ["t0", "t5"], ["t0"], True) == (True, {"t0": 1})
    assert not scopes.origin("Hurry up.", ["t0", "t5"], ["t0"], True).is_fact
    assert not scopes.origin("Think of Tromsø.", ["t0", "t5"], (), False).is_fact


def fitted(holds, tasks, scores, kinds=None, scopes=None):
    rules = holds.shape[1]
    scopes = np.zeros((rules, tasks.max() + 1)) if scopes is None else scopes
    kinds = kinds or ["habit"] * rules
    held, candidates = np.unique(holds * 1.0, axis=0, return_inverse=True)
    priors = kinds, np.zeros(rules), np.eye(rules)
    return fit(Evidence(held, candidates.ravel(), tasks, scores * 1.0, scopes, *priors))


@pytest.mark.parametrize("seed", range(5))
def test_the_model_recovers_effects_beside_hopeless_and_trivial_tasks(seed):
    random, truth = np.random.default_rng(seed), np.array([1.0, -1.0, 0.0])
    holds, tasks = random.random((3000, 3)) < 0.5, random.integers(30, size=3000)
    odds = np.array([-12, 0, 12] * 10)[tasks] + holds @ truth
    estimates = fitted(holds, tasks, random.random(3000) < expit(odds))
    deviations = np.sqrt(estimates.covariance.of_sums(np.ones(3), np.zeros(3)).diagonal())
    assert (abs(estimates.everywhere - truth) < 3.5 * deviations).all()
    assert (deviations < 0.2).all()
    noise = estimates.noise(())
    assert noise[1::3].min() > 5 * max(noise[0::3].max(), noise[2::3].max())


def test_easy_tasks_do_not_flatter_a_rule():
    tasks = np.array([*range(10)] * 6 + [*range(5)] * 2)
    holds = (np.arange(len(tasks)) >= 60)[:, None]
    assert fitted(holds, tasks, tasks < 5).chance_better([0], []) < 0.8


@pytest.mark.parametrize("seed", range(3))
def test_a_fact_is_judged_in_its_scope_and_watched_outside_it(seed):
    """The first mends 2% of the tasks, the second spoils its own, and the third harms all."""
    random, scopes = np.random.default_rng(seed), np.eye(3, 50)
    holds, tasks = random.random((1500, 3)) < 0.5, random.integers(50, size=1500)
    odds = (holds * scopes[:, tasks].T) @ [4, -4, 3] - holds[:, 2]
    estimates = fitted(holds, tasks, random.random(1500) < expit(odds), ["fact"] * 3, scopes)

    assert np.sign(estimates.gains / estimates.deviations).tolist() == [1, -1, -1]
    assert estimates.chance_better([0], []) > 0.95
    assert (estimates.kinds[0], estimates.kinds[2]) == ("fact", "suspect fact")


def test_graded_scores_show_a_gain_that_no_pass_does():
    random = np.random.default_rng(0)
    holds, tasks = random.random((80, 1)) < 0.5, random.integers(20, size=80)
    scores = (0.4 + 0.3 * holds[:, 0] + random.normal(0, 0.08, 80)).clip(0.01, 0.99)
    assert fitted(holds, tasks, scores).chance_better([0], []) > 0.999
