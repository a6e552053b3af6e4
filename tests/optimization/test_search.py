"""What every strategy guarantees, on simulated agents and reflection."""

import itertools
from dataclasses import replace

import pytest

from puzzletune.core.model import Reply
from puzzletune.errors import ContextFull, ProviderError
from puzzletune.optimization.budget import Budget, Stage
from puzzletune.optimization.reflection import ReflectionExample, add_rule
from puzzletune.optimization.strategies import STRATEGIES
from testbed.worlds import BASELINE, KINDS, Kind, World, reply_to, simulated_search


class Watched(World):
    def __init__(self, kind, seed=0, replies=None):
        super().__init__(KINDS.get(kind, kind), seed)
        self.started, self.replies = [], replies

    def start(self, candidate, task, run):
        self.started.append((candidate.id, task.name, run))
        return super().start(candidate, task, run)

    def reflect(self, messages, draw, **options):
        if self.replies is None:
            return super().reflect(messages, draw)
        return self.replies(messages[-1]["content"])


def says(text, finish_reason="stop"):
    return lambda request: Reply({"content": text}, finish_reason, 0.0, 0, 0)


def searched(strategy, world, rollouts, **changes):
    search = simulated_search(world, rollouts, **changes)
    STRATEGIES[strategy](search)
    return search


@pytest.mark.parametrize("strategy", STRATEGIES)
@pytest.mark.parametrize(("rollouts", "parallel"), [(1, 1), (7, 16), (23, 3), (61, 16)])
def test_the_ceiling_holds_and_no_rollout_is_bought_twice(strategy, rollouts, parallel):
    world = Watched("noisy")
    search = searched(strategy, world, rollouts, parallel=parallel)
    assert len(set(world.started)) == len(world.started) == search.budget.used == rollouts


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_a_raised_budget_first_repeats_the_same_decisions(strategy):
    first, second = Watched("noisy"), Watched("noisy")
    earlier = searched(strategy, first, 50)
    search = simulated_search(second, 50, decisions=earlier.decisions)
    search.budget = Budget([Stage(max_rollouts=n, max_cost=None) for n in (50, 80)])
    search.__post_init__()
    STRATEGIES[strategy](search)
    assert set(second.started[:50]) == set(first.started)
    assert len(second.started) == 80


def test_it_learns_where_stock_finds_nothing():
    world = Watched("sparse")
    assert world.truth(searched("gepa", world, 160).best.text) > 0.3
    assert world.truth(searched("stock", world, 160).best.text) < 0.05


def test_easier_tasks_come_in_only_when_everything_scores_alike():
    barren, hopeful = Watched("barren"), Watched(Kind(0.8, 0.9, ladder=True))
    for world in (barren, hopeful):
        searched("gepa", world, 40)
    assert any(name.startswith("e") for _, name, _ in barren.started)
    assert not any(name.startswith("e") for _, name, _ in hopeful.started)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [(Kind(1, 1), "solves every training task"), (Kind(1e-9, 1e-9), "nothing can be learned")],
)
def test_it_stops_early_and_says_why(kind, reason):
    search = searched("gepa", Watched(kind), 500)
    assert reason in search.stop_reason
    assert search.budget.used <= 70
    assert search.best.text == BASELINE


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (f"```\n{BASELINE.upper()}\n```", "adds nothing"),
        (f"```\n{BASELINE}\n{'Think ' * 9999}\n```", "limit"),
    ],
)
def test_a_rejected_proposal_gets_no_rollout(reply, reason):
    world = Watched("noisy", replies=says(reply))
    search = searched("gepa", world, 200)
    assert all(reason in rejected.reason for rejected in search.rejected)
    assert "rejected" in search.stop_reason
    assert reason in search.stop_reason
    assert {candidate for candidate, _, _ in world.started} == {search.baseline.id}


@pytest.mark.parametrize(
    ("strategy", "reply"),
    [
        ("gepa", says("```\nSolve it and", "length")),
        ("gepa", says("```\nSolve it and")),
        ("gepa", says("")),
        ("stock", says("I have no idea.")),
    ],
)
def test_a_useless_reflection_model_is_not_swallowed(strategy, reply):
    with pytest.raises(ProviderError, match="no usable prompt"):
        searched(strategy, Watched("noisy", replies=reply), 500)


@pytest.mark.parametrize(("fence", "warnings"), [("", 1), ("```", 0)])
def test_a_reply_in_plain_text_is_pointed_out_once(fence, warnings, capsys):
    world = Watched("noisy", replies=says(f"{fence}\nThe weather is nice today.\n{fence}"))
    assert searched("gepa", world, 40).reflections.calls > 1
    assert capsys.readouterr().err.count('asked for: "The weather is nice today."') == warnings


def test_the_request_shrinks_until_it_fits():
    def small_context(request):
        if len(request) > 6000:
            raise ContextFull
        return says(f"{BASELINE}\nBe exact.")(request)

    world = Watched("noisy", replies=small_context)
    world.tasks = [
        replace(task, statement=task.statement + " and so on" * 900) for task in world.tasks
    ]
    assert [rule.text for rule in searched("gepa", world, 8).rules] == ["Be exact."]


@pytest.mark.parametrize("reply", [" check twice.", "Rule: Always check twice."])
def test_a_small_model_adds_one_rule(reply):
    search = simulated_search(Watched("noisy", replies=says(reply)), 1)
    attempts = [ReflectionExample("", "Failed (wrong). It was wrong.")]
    assert add_rule(search, "Old.", attempts, draw=0)[0] == "Old.\nAlways check twice."


def test_optuna_finds_the_setting_that_helps():
    class Warm(Watched):
        def start(self, candidate, task, run):
            self.kind = Kind(*[0.95 if candidate.settings.get("temperature") == 0.7 else 0.7] * 2)
            return super().start(candidate, task, run)

    search = simulated_search(Warm("noisy"), 100)
    search.settings = search.settings.model_copy(update={"tune": {"temperature": [0, 0.7]}})
    STRATEGIES["optuna"](search)
    tried = {entry.candidate.settings.get("temperature") for entry in search.entries.values()}
    assert (tried, search.best.settings) == ({None, 0, 0.7}, {"temperature": 0.7})


def test_a_lucky_streak_on_few_tasks_is_not_perfection():
    for seed in range(4):
        world = Watched(Kind(0.84, 0.84), seed)
        world.tasks = world.tasks[:3]
        assert "solves every" not in searched("gepa", world, 60, parallel=8).stop_reason


def test_a_reflection_model_that_fails_later_leaves_what_was_found():
    replies = iter([f"```\n{BASELINE}\nMind the parity.\n```"])
    search = searched("gepa", Watched("noisy", replies=lambda r: says(next(replies, ""))(r)), 200)
    assert search.best.lines == [BASELINE, "Mind the parity."]


@pytest.mark.parametrize("strategy", ["gepa", "optuna"])
def test_no_candidate_passes_the_length_limit(strategy):
    search = simulated_search(Watched("noisy"), 60)
    search.settings = search.settings.model_copy(update={"max_prompt_chars": 70})
    STRATEGIES[strategy](search)
    assert 50 < max(len(entry.candidate.text) for entry in search.entries.values()) <= 70


def test_stock_validates_on_few_tasks_of_a_large_set():
    world = Watched("noisy")
    world.tasks += [world._puzzle(f"more{n}", 4) for n in range(660)]
    assert searched("stock", world, 60).reflections.calls > 0


def test_a_small_models_rewordings_never_stand_together():
    verbs = itertools.cycle(["write", "append", "save", "put"])
    world = World(KINDS["no effect"], 0)
    world.reflect = lambda *_, **__: reply_to("", f"Always {next(verbs)} the answer to the file.")
    STRATEGIES["gepa"](search := simulated_search(world, 40, one_rule_at_a_time=True))

    reflections = [each for one in search.decisions.iterations for each in one.reflections]
    causes = {rule.text: rule.cause for each in reflections for rule in each.rules}
    assert len(set(causes.values())) < len(causes) == 4
    for entry in search.entries.values():
        held = [causes[line] for line in entry.candidate.lines[1:]]
        assert len(held) == len(set(held))


def test_a_small_models_rule_that_breaks_off_is_not_tried():
    replies = itertools.cycle([" open the file, like this:", " check twice."])
    world = World(KINDS["no effect"], 0)
    world.reflect = lambda *_, **__: reply_to("", next(replies))
    STRATEGIES["gepa"](search := simulated_search(world, 20, one_rule_at_a_time=True))
    assert [rule.text for rule in search.rules] == ["Always check twice."]
