import pytest
from stockbook.money import show, to_cents


@pytest.mark.parametrize(
    ("text", "cents"),
    [(" 12 ", 1200), ("12.5", 1250), ("-0.07", -7), ("90071992547409.93", 9007199254740993)],
)
def test_to_cents(text, cents):
    assert to_cents(text) == cents


@pytest.mark.parametrize("text", ["1.234", "1e3", ".5"])
def test_a_bad_amount_is_refused(text):
    with pytest.raises(ValueError):
        to_cents(text)


def test_show():
    assert [show(cents) for cents in (0, -5, 123450)] == ["0.00", "-0.05", "1234.50"]
