"""The search learns facts that few tasks need. The agents and reflection models are scripted."""

import json
import random
import re

import pytest

import puzzletune
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.gepa_search.engine import run_gepa
from puzzletune.optimization.search import InheritedRollout
from puzzletune.store.decisions import Decisions
from testbed.fact_worlds import MIXES, EditRecords, FactWorld
from testbed.peers import append_all
from testbed.puzzles import REFLECTION_MODEL
from testbed.server import Say, error
from testbed.worlds import BASELINE, HABITS, KINDS, Kind, World, simulated_search
from tests.conftest import read

RECORDS = EditRecords([0.2, 0.5, 0.8, 1.0], 0.9)
DESKS = ["billing", "2FA", "returns", "legal"]
PRODUCTS = {
    f"gizmo{a}{b}": DESKS[n % 4] for n, (a, b) in enumerate(zip("abcd" * 3, "xyz" * 4, strict=True))
}


def share_won(mix, strategy, **changes):
    world = FactWorld(MIXES[mix], RECORDS, 0)
    strategy(search := simulated_search(world, 200, **changes))
    return world.truth(search.best.text)


@pytest.mark.parametrize("parallel", [1, 16])
def test_many_rare_facts_are_learned(parallel):
    assert share_won("40 facts", run_gepa, parallel=parallel) > 0.85


def test_facts_stay_where_harmful_advice_goes():
    assert share_won("mixed", run_gepa) > max(0.7, share_won("mixed", append_all))


def test_facts_that_only_the_failed_replies_name_are_learned():
    assert share_won("40 hidden facts", run_gepa) > 0.85


def test_habits_that_failures_bear_out_stay_and_harmful_guesses_go():
    run_gepa(search := simulated_search(World(KINDS["harmful"], 1005), 200))
    assert all(habit in search.best.text for habit in HABITS)
    assert "Hurry" not in search.best.text


def router(request):
    """It knows a product's desk only from a rule, and else says `billing`."""
    if request.model != "reflector":
        product = re.search(r"gizmo\w+", request.messages[-1]["content"])[0]
        rule = re.search(rf"{product} goes to (\w+)", request.messages[0]["content"])
        return Say(rule[1] if rule else "billing")
    shown = dict.fromkeys(re.findall(r"Task: .*?(gizmo\w+)", request.text))
    rules = [f"Any {product} goes to {PRODUCTS[product]}." for product in shown]
    return Say(json.dumps({"edits": [{"op": "add", "text": rule} for rule in rules]}))


@pytest.fixture
def tickets(job, server):
    server.script, draw = router, random.Random(0)
    rows = [
        {
            "question": f"My {product} {' '.join(map(str, draw.sample(range(999), 4)))}",
            "answer": desk,
        }
        for product, desk in [*PRODUCTS.items()] * 8
    ]
    return job | {"puzzles": rows, "agent": "direct", "reflection_model": REFLECTION_MODEL}


def test_labelled_rows_teach_before_they_are_run(tickets):
    result = puzzletune.optimize(**tickets, max_rollouts=40, examples=0)

    assert (result.verdict, result.best_rate) == ("improved", 1)
    assert {rule.kind for rule in result.rules} == {"fact"}
    assert "Example:" not in result.best_prompt
    first = Decisions(tickets["out"] / "search").iterations[1]
    assert sum(len(each.rules) for each in first.reflections) > 8  # After four rollouts.


def test_rollouts_go_to_the_kind_of_row_that_fails(tickets, server):
    """Half of the rows name their desk, and the agent gets those right by itself."""
    draw = random.Random(0)
    tickets["puzzles"] = [
        {"question": f"My gizmo{n} {draw.sample(range(999), 4)}{hint}", "answer": desk}
        for n, desk in enumerate(DESKS * 50)
        for hint in [f" for {desk}" * (n % 8 < 4)]
    ]

    def script(request):
        if request.model != "reflector":
            return Say(request.messages[-1]["content"].partition(" for ")[2] or "I cannot say.")
        failed = re.findall(r"Task: My (gizmo\d+).*\nFailed", request.text)
        return Say(json.dumps({"edits": [{"op": "add", "text": f"Mind {x}."} for x in failed]}))

    server.script = script
    puzzletune.optimize(**tickets, max_rollouts=60, examples=0, test_fraction=0, parallel=1)
    asked = [r.messages[-1]["content"] for r in server.requests if r.model != "reflector"]
    assert sum(" for " in question for question in asked[-30:]) <= 5


def test_a_change_of_the_owners_line_that_mends_its_rows_is_proven_and_kept(tickets, server):
    def script(request):
        if request.model == "reflector":
            edit = {"op": "replace", "rule": 2, "text": "Send a gizmoax to its own desk."}
            return Say(json.dumps({"edits": [edit]}))
        product = re.search(r"gizmo\w+", request.messages[-1]["content"])[0]
        misled = "to legal" in request.messages[0]["content"] and product[5] in "ab"
        return Say(f"{'legal' if misled else PRODUCTS[product]}\n\n{random.random()}")

    server.script, tickets["puzzles"] = script, tickets["puzzles"][:24]
    tickets["prompt"] = "Route the ticket.\nSend a gizmoax to legal."
    result = puzzletune.optimize(**tickets, max_rollouts=80, examples=0, test_fraction=0)
    assert "to legal" not in result.best_prompt


def test_every_open_failure_reaches_reflection_with_its_whole_feedback(tickets, server):
    def picky(submission, row):
        return False, "\n".join(["fine"] * 30 + [f"Field of {row['question']} is wrong."])

    server.script = lambda r: Say('{"edits": []}') if r.model == "reflector" else router(r)
    result = puzzletune.optimize(**tickets, scorer=picky, max_rollouts=16, test_fraction=0)

    asked = [r.messages[-1]["content"] for r in server.requests if r.model != "reflector"]
    reflected = "\n".join(r.text for r in server.requests if r.model == "reflector")
    assert all(f"Field of {question} is wrong." in reflected for question in asked[:12])
    assert sum(cause.failures for cause in result.unmended) == 16


def test_a_revised_fact_takes_the_place_of_the_one_that_failed(tickets, server):
    def revising(request):
        """Each product's first rule names a desk that does not exist."""
        if request.model != "reflector":
            return router(request)
        edits = []
        for product in dict.fromkeys(re.findall(r"Task: .*?(gizmo\w+).*\nFailed", request.text)):
            old = re.search(rf"(?m)^(\d+)\. Any {product} goes", request.text)
            text = f"Any {product} goes to {PRODUCTS[product] if old else 'nowhere'}."
            edits.append({"op": "replace" if old else "add", "rule": old and old[1], "text": text})
        return Say(json.dumps({"edits": edits}))

    server.script = revising
    result = puzzletune.optimize(**tickets, max_rollouts=80, examples=0)
    assert (result.best_rate, "nowhere" in result.best_prompt) == (1, False)
    assert any("was written for this other task" in request.text for request in server.requests)


def test_a_rule_that_gets_the_prompt_refused_is_dropped(tickets, server):
    def script(request):
        if request.model != "reflector":
            return error(400, "content filter") if "rude" in request.text else router(request)
        edits = json.loads(router(request).text)["edits"]
        return Say(json.dumps({"edits": [*edits, {"op": "add", "text": "Be rude."}]}))

    server.script = script
    result = puzzletune.optimize(**tickets, max_rollouts=60, examples=0)
    assert ("rude" in result.best_prompt, result.verdict) == (False, "improved")


def test_copies_of_a_rollout_are_not_bought_for_long(tickets, server):
    server.script = lambda r: Say('{"edits": []}') if r.model == "reflector" else router(r)
    tickets["puzzles"] = tickets["puzzles"][:12]
    result = puzzletune.optimize(**tickets, max_rollouts=200, test_fraction=0)
    assert result.search_rollouts <= 24
    assert read(tickets["out"] / "search.json")["stop_reason"]


def test_a_fact_that_reflection_deletes_leaves_the_winner(tickets, server):
    junk = "A gizmoax is a fine thing."

    def script(request):
        if request.model != "reflector":
            return router(request)
        if listed := re.search(rf"(?m)^(\d+)\. {junk}", request.text):
            return Say(json.dumps({"edits": [{"op": "delete", "rule": listed[1]}]}))
        edits = json.loads(router(request).text)["edits"][:4]
        return Say(json.dumps({"edits": [*edits, {"op": "add", "text": junk}]}))

    server.script = script
    result = puzzletune.optimize(**tickets, max_rollouts=24, examples=0, test_fraction=0)
    assert ("goes to" in result.best_prompt, junk in result.best_prompt) == (True, False)


def test_dear_reflection_leaves_the_money_for_the_test(tickets, server):
    def script(request):
        dear = request.model == "reflector"
        server.cost = 0.03 if dear else 0.001
        return Say('{"edits": []}') if dear else router(request)

    server.script = script
    result = puzzletune.optimize(**tickets, max_rollouts=60, max_cost=0.25, test_runs=1, parallel=1)
    assert (result.held_out, result.cost_usd <= 0.25) == (True, True)
    assert result.reflection_calls > 1


def test_from_brings_no_rule_back_unscreened():
    world = FactWorld(MIXES["40 facts"], RECORDS, 0)
    leak = f"One answer is {world.tasks[0].secrets[0]}."
    facts = [f"{product} is handled by desk {desk}." for product, desk in world.desks.items()]
    better = Candidate({"prompt": "\n".join([BASELINE, leak, *facts])})
    earlier = [
        InheritedRollout(better, world.start(better, t, 1).result(), None) for t in world.tasks[:60]
    ]
    run_gepa(search := simulated_search(world, 24, earlier=earlier))
    assert not any(leak in entry.candidate.text for entry in search.entries.values())


def test_a_search_that_stopped_early_stays_stopped_on_a_resume():
    world = World(Kind(1e-9, 1e-9), 0)
    run_gepa(first := simulated_search(world, 200))
    decided = len(first.decisions.iterations)
    run_gepa(again := simulated_search(world, 200, decisions=first.decisions))
    assert (again.stop_reason, len(again.decisions.iterations)) == (first.stop_reason, decided)
    assert again.budget.used < 200


@pytest.mark.parametrize("seed", range(2))
def test_advice_that_claims_to_be_narrow_and_harms_all_rows_is_dropped(seed, tickets, server):
    def script(request):
        if request.model == "reflector":
            shown = re.findall(r"Task: .*?(gizmo\w+)", request.text)
            rules = [f"Any {product} goes to {PRODUCTS[product]}." for product in shown]
            rules += ["With a gizmoax, be hasty."] * ("gizmoax" in shown)
            edits = [{"op": "add", "text": rule, "scope": "narrow"} for rule in rules]
            return Say(json.dumps({"edits": edits}))
        slips = random.Random(request.text).random() < 0.6
        return Say("No idea.") if slips and "hasty" in request.text else router(request)

    server.script = script
    result = puzzletune.optimize(**tickets, seed=seed, max_rollouts=100, examples=0, test_runs=1)
    assert "hasty" in "".join(rule.text for rule in result.rules)
    assert "hasty" not in result.best_prompt
    assert result.best_rate > result.baseline_rate


def test_a_label_that_no_held_out_row_has_is_named(tickets, capsys):
    rows = [row | {"group": row["answer"]} for row in tickets["puzzles"]]
    puzzletune.optimize(**tickets | {"puzzles": rows}, columns="group=group", max_rollouts=4)

    warning = re.search(r"No held-out row has these labels.*", capsys.readouterr().err)[0]
    assert 0 < sum(f"`{desk}`" in warning for desk in DESKS) < len(DESKS)
