import pytest

from puzzletune.answers.choice import labels_chosen, letters_chosen


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("**Good**.", ["good"]),
        ("It is very good", ["very good"]),
        ("Not bad: I would call it good.", ["good"]),
        ("It could be bad.\nAnswer: good, because nothing is bad.", ["good"]),
        ("good or bad", ["good", "bad"]),
        ("It is good.\nAnswer: unsure", []),
        ("goodness", []),
    ],
)
def test_labels(reply, chosen):
    assert labels_chosen(reply, ["bad", "good", "very good"]) == chosen


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [
        ("(b)", ["B"]),
        ("A whale is no fish, so the answer is C.", ["C"]),
        ("A whale", ["C"]),
        ("Either A or B", ["A", "B"]),
        ("It is not A.", []),
        ("\\boxed{B}", ["B"]),
    ],
)
def test_letters(reply, chosen):
    assert letters_chosen(reply, "ABC", ["shark", "cod", "whale"]) == chosen
