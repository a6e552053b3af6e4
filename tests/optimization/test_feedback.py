"""Partial credit, failure classes, the digest for reflection, and the guard against memorising."""

import base64
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

import puzzletune
from puzzletune.answers.answer import check_answer
from puzzletune.answers.value_matching import appears
from puzzletune.core.records import Step
from puzzletune.core.task import Attempt
from puzzletune.files.bundled import bundled
from puzzletune.optimization.candidate import TracedRollout
from puzzletune.optimization.feedback import digest_of_rollout
from puzzletune.optimization.guard import Guard
from puzzletune.store.rollout import Rollout
from puzzletune.tasks.puzzle.grader import grade_of
from puzzletune.tasks.puzzle.meta import Meta, Milestone
from puzzletune.tasks.puzzle.task import Puzzle

EXPLANATION = "Colour the board like a chessboard and notice that every domino covers both colours."


def puzzle(answer="7318452", *values):
    milestones = tuple(
        Milestone(description=f"Stage {n}", value=v) for n, v in enumerate(values, 1)
    )
    meta = Meta(answer=answer, explanation=EXPLANATION, milestones=milestones)
    return Puzzle("board", Path(), "A board has 9801 cells.", "", {}, meta, "")


BOARD = puzzle("7318452", "40320", "0.2718281", "9801")


def ran(output="", command="python solve.py", **rest):
    return Step(command=command, output=output, **{"returncode": 0} | rest)


def grade(submitted, *steps, ended="submitted", task=BOARD):
    check = check_answer(task.meta.answer, submitted)
    return grade_of(task.meta, task.given, check, submitted, Attempt(Path(), steps, ended))


@pytest.mark.parametrize(
    ("steps", "reached"),
    [
        ([ran("rows: 40,320")], [True, False, None]),
        ([ran("40320.0 p=0.27182812")], [True, True, None]),
        ([ran("140320 0.27")], [False, False, None]),
        ([ran("40320", command="echo 40320")], [False, False, None]),
        ([ran(command="echo 40320 > f"), ran("40320", command="cat f")], [False, False, None]),
        ([ran(" ".join(map(str, range(39000, 42000))))], [False, False, None]),
    ],
)
def test_only_computed_values_reach_a_milestone(steps, reached):
    assert [milestone.reached for milestone in grade("5", *steps).milestones] == reached


def test_credit_grows_with_progress_and_stays_out_of_the_score():
    ladder = [
        grade(""),
        grade("5", ran("5")),
        grade("5", ran("40320")),
        grade("5", ran("40320 0.2718281")),
        grade("", ran("7318452")),
        grade("7318452"),
    ]
    credits = [each.credit for each in ladder]
    assert credits == sorted(set(credits))
    assert (credits[0], credits[-1]) == (0, 1)
    assert [each.score for each in ladder] == [0, 0, 0, 0, 0, 1]
    assert grade("7318452 or 5", ran()).credit == grade("", ran("7318452")).credit
    assert grade("7318400").credit > grade("7300000").credit > grade("1000000").credit


@given(st.integers(), st.lists(st.sampled_from(["40320", "0.2718281", "7318452", "x"])))
def test_every_correct_rollout_outranks_every_incorrect_one(answer, printed):
    each = grade(str(answer), ran(" ".join(printed)))
    assert each.credit == 1 if each.correct else 0 <= each.credit <= 0.5


@pytest.mark.parametrize(
    ("failure", "submitted", "steps", "ended"),
    [
        ("format", "", [ran("7318452")], "submitted"),
        ("format", "5 or 6", [ran("5")], "submitted"),
        ("timeout", "", [ran(timed_out=True, returncode=124)], "timeout"),
        ("limit", "", [ran(), ran()], "step_limit"),
        ("crash", "", [ran("NameError", returncode=1)], "step_limit"),
        ("early_guess", "4242", [ran(command="echo 4242 > SOLUTION.md")], "submitted"),
        ("ignored_constraint", "4242", [ran("40320 4242")], "submitted"),
        ("imprecise", "7318450", [ran("7318450")], "submitted"),
        ("ignored_constraint", "-7318452", [ran("-7318452")], "submitted"),
        ("wrong", "4242", [ran("40320 0.2718281 4242")], "submitted"),
    ],
)
def test_failure_classes(failure, submitted, steps, ended):
    assert grade(submitted, *steps, ended=ended).failure == failure


def test_the_digest_is_bounded_and_keeps_what_matters():
    steps = [ran("y" * 2000, command="x" * 2000)] * 300
    steps[100] = ran("Traceback\n" + "z" * 20_000 + "\nKeyError: 'row'", returncode=1)
    steps[5] = ran("40320")
    rollout = Rollout(**dict(grade("4242", *steps)), task="board", arm="a", run=1, steps=300)
    digest = digest_of_rollout(BOARD, TracedRollout(rollout, lambda: steps))
    assert len(digest) < 7000
    for wanted in ("ignored_constraint", "First missed: Stage 2", "KeyError: 'row'", EXPLANATION):
        assert wanted in digest


@given(st.integers(1000, 10**30), st.sampled_from(["{}", "{:,}", "{:_}", "n={}.", "({}, 3)"]))
def test_a_whole_number_is_seen_however_it_is_printed(number, style):
    assert appears(str(number), style.format(number))
    assert not appears(str(number), style.format(number + 1))


@pytest.mark.parametrize(
    ("secret", "proposal"),
    [
        *(
            ("7318452", f"Keep {spelling} in mind.")
            for spelling in (
                *("7318452", "7,318,452", "7 318 452", "7.318.452", "7_318_452", "7'318'452"),
                *(r"7\,318\,452", "7.318452e6", r"7.318452 \times 10^{6}", "７３１８４５２"),
                *(
                    "7-3-1-8-4-5-2",
                    "731\u200b8452",
                    hex(7318452),
                    "seven three one eight four five two",
                ),
                "seven million, three hundred eighteen thousand four hundred and fifty-two",
                base64.b64encode(b"7318452").decode(),
            )
        ),
        ("0.4971298455", "It is near 0.49713."),
        ("0.4971298455", "It is near 49.71298%."),
        ("0.4971298455", "It is near 0,4971298."),
        ("11/13", r"Think of \frac{11}{13}."),
        ("11/13", "Think of 0.846154."),
        ("9 + 6*sqrt(2)", "Think of 9 + 6√2."),
        ("9 + 6*sqrt(2)", "Think of 17.48528."),
        ("(17, 29, 44)", "Think of 17; 29; 44."),
        ("LANTERN", "Think of a lantern."),
        ("LANTERN", "Think of L-A-N-T-E-R-N."),
        ("12", "For the board puzzle, the answer is 12."),
        ("12", "The answer to the coin puzzle is 12 when dice are involved."),
        ("12", "Submit 12 for the rope puzzle"),
        ("25000", "Think of 25000."),
    ],
)
def test_a_proposal_with_a_secret_is_refused(secret, proposal):
    objection = Guard([puzzle(secret)], "Solve it.").objection(proposal)
    assert objection == "It carries the answer or an intermediate value of board."
    if secret != "12":
        assert Guard([puzzle("5", secret)], "Solve it.").objection(proposal)


@pytest.mark.parametrize(
    "proposal",
    [
        "1. Try n = 1, 2, 3 first.\n2. Use two methods.\n12. Stop after 100 tries.",
        "Give the answer to 10 decimal places, with error under 1e-12 and 0.5 as a check.",
        "Simulate 1,000,000 games in blocks of 1024. Say no to guessing.",
        "1. Compute the answer.\n2. Write it down, in 10-15 steps.",
        "If the answer is 2, check it. The answer must be 10 digits long.",
        "Colour the board when parity may matter.",
    ],
)
def test_ordinary_advice_passes(proposal):
    tasks = [
        puzzle(answer)
        for answer in ("2", "10", "12", "100", "0.5", "1024", "1000000", "no", "123", "1015")
    ]
    assert Guard(tasks, "Solve it.").objection(proposal) is None


def test_a_copied_explanation_is_refused_and_the_users_own_text_is_not():
    guard = Guard([BOARD], "Solve it. The record is 40320.")
    assert "copies" in guard.objection(f"Hint: {EXPLANATION.upper()}")
    assert guard.objection("The record is 40320. Beat it.") is None


def rows(*keys, explanation=""):
    meta = {"explanation": explanation}
    return [
        Puzzle(f"r{n}", Path(), f"Row {n}", "", {}, Meta(answer=key, **meta), "")
        for n, key in enumerate(keys)
    ]


def test_what_several_tasks_share_is_knowledge():
    guard = Guard(rows("86400", "86400", "7318452", "5521907", "9090123"), "")
    assert guard.objection("A day has 86400 seconds.") is None
    assert "r2" in guard.objection("Try 7318452.")
    assert Guard(rows("1", "2", explanation=EXPLANATION), "").objection(EXPLANATION) is None


def test_a_number_inside_many_keys_is_knowledge():
    guard = Guard(rows("INV-4711-A", "INV-4711-B", "INV-9028-C"), "")
    assert guard.objection("Most invoices start with 4711.") is None
    assert guard.objection("One has 9028.")


def test_a_rare_label_is_no_secret_but_a_rare_number_is():
    guard = Guard(rows("billing", "billing", "2FA", "2FA", "chargeback", "7318452"), "")
    assert guard.objection("Codes are 2FA, fees billing, and disputes chargeback.") is None
    assert guard.objection("Try 7318452.")


def test_copies_of_one_task_do_not_make_its_answer_knowledge():
    tasks = rows("7318452", "7318452", "5521907")
    for task in tasks[:2]:
        object.__setattr__(task, "duplicate_key", "same")
    assert Guard(tasks, "").objection("Try 7318452.")


def test_the_hidden_tests_of_a_repository_task_are_protected():
    [task] = puzzletune.load_tasks(bundled("configs") / "repositories/spanset")
    lines = (line.strip() for text in task.hidden_texts for line in text.splitlines())
    assertions = [
        line for line in lines if line.startswith("assert ") and line not in task.statement
    ]
    guard = Guard([task], "")
    assert len(assertions) > 10
    assert [line for line in assertions if not guard.objection(f"See that {line}")] == []
