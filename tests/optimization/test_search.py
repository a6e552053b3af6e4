"""The strategies' decisions, on simulated agents and reflection, and the model of the evidence."""

import random

import pytest

from benchmarks.worlds import BASELINE, KINDS, Kind, World, simulated_search
from puzzletune.core.errors import ContextFull, ProviderError
from puzzletune.core.model import Reply
from puzzletune.optimization.budget import Budget, Stage
from puzzletune.optimization.candidate import Candidate
from puzzletune.optimization.racing.edits import Addition, Draft, edited, merged
from puzzletune.optimization.racing.task_picker import TaskPicker
from puzzletune.optimization.reflection import ReflectionExample, add_rule, rewrite
from puzzletune.optimization.score_model import ScoreModel
from puzzletune.optimization.strategies import STRATEGIES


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
    search.budget = Budget([Stage(max_rollouts=n, max_cost=None, parallel=1) for n in (50, 80)])
    search.__post_init__()
    STRATEGIES[strategy](search)
    assert set(second.started[:50]) == set(first.started)
    assert len(second.started) == 80


def test_racing_learns_where_stock_finds_nothing():
    world = Watched("sparse")
    assert world.truth(searched("racing", world, 160).best.text) > 0.3
    assert world.truth(searched("stock", world, 160).best.text) < 0.05


def test_easier_tasks_come_in_only_when_everything_scores_alike():
    barren, hopeful = Watched("barren"), Watched(Kind(0.8, 0.9, ladder=True))
    for world in (barren, hopeful):
        searched("racing", world, 40)
    assert any(name.startswith("e") for _, name, _ in barren.started)
    assert not any(name.startswith("e") for _, name, _ in hopeful.started)


@pytest.mark.parametrize(
    ("kind", "reason"),
    [(Kind(1, 1), "solves every training task"), (Kind(1e-9, 1e-9), "nothing can be learned")],
)
def test_it_stops_early_and_says_why(kind, reason):
    search = searched("racing", Watched(kind), 500)
    assert reason in search.stop_reason
    assert search.budget.used <= 70
    assert search.best.text == BASELINE


@pytest.mark.parametrize(
    ("reply", "reason"),
    [(f"```\n{BASELINE.upper()}\n```", "repeats"), (f"```\n{'Think. ' * 999}\n```", "limit")],
)
def test_a_rejected_proposal_gets_no_rollout(reply, reason):
    world = Watched("noisy", replies=says(reply))
    search = searched("racing", world, 200)
    assert all(reason in rejected.reason for rejected in search.rejected)
    assert "rejected" in search.stop_reason
    assert reason in search.stop_reason
    assert {candidate for candidate, _, _ in world.started} == {search.baseline.id}


@pytest.mark.parametrize(
    ("strategy", "reply"),
    [
        ("racing", says("```\nSolve it and", "length")),
        ("racing", says("```\nSolve it and")),
        ("racing", says("")),
        ("stock", says("I have no idea.")),
    ],
)
def test_a_useless_reflection_model_is_not_swallowed(strategy, reply):
    with pytest.raises(ProviderError, match="no usable prompt"):
        searched(strategy, Watched("noisy", replies=reply), 500)


@pytest.mark.parametrize(
    ("reply", "prompt"),
    [
        ("Why:\n```\nold\n```\nNew:\n```text\nBe exact.\n```\nGood luck.", "Be exact."),
        (
            "```\nRun:\n```python\nx = 1\n```\nThen stop.\n```",
            "Run:\n```python\nx = 1\n```\nThen stop.",
        ),
        ("```\nRun:\n```\nx = 1\n```\nThen stop.\n```", "Run:\n```\nx = 1\n```\nThen stop."),
        ("I'm sorry, I can't help with that.", ""),
        ('{"new_instruction": "Be exact."}', "Be exact."),
        ("<think>```\nhm</think>Be exact.", "Be exact."),
    ],
)
def test_the_new_prompt_is_found_in_the_reply(reply, prompt):
    search = simulated_search(Watched("noisy", replies=says(reply)), 1)
    proposal = rewrite(
        search, "Old.", [ReflectionExample("s", "f")], role=None, setbacks=[], draw=0
    )
    assert (proposal.prompt, proposal.cut_off) == (prompt, False)


def test_the_request_shrinks_until_it_fits():
    def small_context(request):
        if len(request) > 4000:
            raise ContextFull
        return says("Be exact.")(request)

    search = simulated_search(Watched("noisy", replies=small_context), 1)
    attempts = [ReflectionExample("s" * 9000, "f" * 7000)] * 5
    assert rewrite(search, "Old.", attempts, role=None, setbacks=[], draw=0).prompt == "Be exact."


@pytest.mark.parametrize("reply", [" check twice.", "Rule: Always check twice."])
def test_a_small_model_adds_one_rule(reply):
    search = simulated_search(Watched("noisy", replies=says(reply)), 1)
    attempts = [ReflectionExample("", "Failed (wrong). It was wrong.")]
    assert add_rule(search, "Old.", attempts, draw=0).prompt == "Old.\nAlways check twice."


def test_optuna_shortens_a_prompt_and_tunes_settings():
    world = Watched(Kind(0.97, 0.97))
    search = simulated_search(world, 120)
    search.baseline = Candidate(
        {"prompt": "\n".join([BASELINE, *(f"Note {c}." for c in "abcdefgh")])}
    )
    search.settings = search.settings.model_copy(update={"tune": {"temperature": [0, 0.7]}})
    search.__post_init__()
    STRATEGIES["optuna"](search)
    assert len(search.best.lines) < len(search.baseline.lines)
    tried = {entry.candidate.settings.get("temperature") for entry in search.entries.values()}
    assert tried == {None, 0, 0.7}


def test_a_lucky_streak_on_few_tasks_is_not_perfection():
    for seed in range(4):
        world = Watched(Kind(0.84, 0.84), seed)
        world.tasks = world.tasks[:3]
        assert "solves every" not in searched("racing", world, 60, parallel=8).stop_reason


def test_a_reflection_model_that_fails_later_leaves_what_was_found():
    replies = iter([f"```\n{BASELINE}\nMind the parity.\n```"])
    search = searched("racing", Watched("noisy", replies=lambda r: says(next(replies, ""))(r)), 200)
    assert "no usable prompt" in search.stop_reason
    assert len(search.entries) == 2


def test_optuna_keeps_to_the_length_limit():
    search = simulated_search(Watched("noisy"), 100)
    search.settings = search.settings.model_copy(update={"max_prompt_chars": 70})
    STRATEGIES["optuna"](search)
    assert max(len(entry.candidate.text) for entry in search.entries.values()) <= 70


def test_a_changed_width_applies_from_its_rollout_on():
    budget = Budget([Stage(max_rollouts=9, max_cost=None, parallel=1, parallel_from={2: 16})])
    widths = [(budget.parallel, budget.spend())[0] for _ in range(4)]
    assert widths == [1, 1, 16, 16]


def test_well_formed_failures_are_no_signal():
    picker = TaskPicker(tasks := Watched("noisy").tasks, 0)
    for score in (0, 0.05, 0):
        picker.observe(tasks[0], score)
    assert picker.flat
    picker.observe(tasks[0], 0.2)
    assert not picker.flat


def evidence_of(*candidates):
    score_model = ScoreModel()
    for parts, scores in candidates:
        index = score_model.add_candidate(parts)
        for task, score in scores:
            score_model.observe(index, task, score)
    return score_model.posterior


def test_a_short_lucky_streak_does_not_beat_a_long_record():
    draw = random.Random(0)
    record = lambda rate: [(f"t{n}", float(draw.random() < rate)) for n in range(60)]  # noqa: E731
    posterior = evidence_of(
        ([], record(0.3)), (["a"], record(0.8)), (["b"], [("t0", 1), ("t1", 1)])
    )
    assert posterior.mean.argmax() == 1
    assert posterior.chance_better(1, 0) > 0.99


def test_easy_tasks_do_not_flatter_a_candidate():
    both = [(f"{kind}{n}", float(kind == "easy")) for kind in ("easy", "hard") for n in range(5)]
    paired = evidence_of(([], both * 6), (["a"], both[:5]))
    assert paired.mean[1] - paired.mean[0] < 0.15  # The raw means differ by 0.5.


def test_tasks_that_tell_nothing_are_picked_less():
    dull, telling = Watched("noisy").tasks[:2]
    picker = TaskPicker([dull, telling], 0)
    for n in range(20):
        picker.observe(dull, 0)
        picker.observe(telling, n % 2)
    assert sum(picker.pick(candidate) is telling for candidate in range(200)) > 150


def test_rules_move_between_candidates_but_a_rewrite_does_not():
    root = Draft(Candidate({"prompt": "Solve it."}), ())
    careful = edited(root, "prompt", "Solve it.\nRead twice.")
    hasty = edited(root, "prompt", "Solve it.\nGuess early.")
    rewritten = edited(careful, "prompt", "Work it out, reading with care.")
    assert careful.parts == (Addition("prompt", ("Read twice.",)),)
    assert edited(careful, "prompt", "Solve it.").parts == ()
    effects = {careful.parts[0]: 0.2, hasty.parts[0]: -0.2, rewritten.parts[-1]: 0.9}
    assert merged(hasty, effects) == careful
    assert merged(rewritten, effects) == rewritten
