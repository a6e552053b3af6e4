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
        ("It has no bad parts, so it is good.", ["good"]),
        ('{"label": "good", "why": "bad acting aside"}', ["good"]),
        ("Good\n\nThis answer is based on its tone.", ["good"]),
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
        ("答案是B。", ["B"]),
        ("不是B。", []),
        ("B 因为橙子富含维生素C。", ["B"]),
        ("Either A or B", ["A", "B"]),
        ("It is not A.", []),
        ("The answer is B. A is wrong.", ["B"]),
        ("The correct option is (B). Option A is wrong.", ["B"]),
        ("Answer: A. Shark or B. Cod", ["A", "B"]),
        ("Answer: A. Shark B. Cod", ["A", "B"]),
        ("Answer: B\n\nThis answer is based on biology.", ["B"]),
        ("\\boxed{B}", ["B"]),
    ],
)
def test_letters(reply, chosen):
    assert letters_chosen(reply, "ABC", ["shark", "cod", "whale"]) == chosen


def test_a_label_is_found_in_a_chinese_sentence():
    assert labels_chosen("这条评论不是负面的。它是非常正面的。", ["正面", "负面"]) == ["正面"]
    assert labels_chosen("这不是一条正面评论。", ["正面", "负面"]) == []
    assert labels_chosen("这是错的", ["是", "否"]) == []


def test_a_letter_in_the_text_of_a_choice_is_no_choice():
    assert letters_chosen("B. Vitamin C", "ABC", ["Iron", "Vitamin C", "Zinc"]) == ["B"]


@pytest.mark.parametrize(
    ("reply", "chosen"),
    [("Yes, there is no doubt.", ["yes"]), ("No it is not", ["no"]), ("no or yes", ["no", "yes"])],
)
def test_no_before_a_noun_is_no_answer(reply, chosen):
    assert labels_chosen(reply, ["yes", "no"]) == chosen
