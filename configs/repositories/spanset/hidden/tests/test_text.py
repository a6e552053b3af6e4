import pytest
from spanset import SpanError, SpanSet, parse, render


@pytest.mark.parametrize(
    ("text", "spans"), [("7,1-3", ((1, 3), (7, 7))), (" 0 - 2 , 3", ((0, 3),)), ("  ", ())]
)
def test_parse(text, spans):
    assert parse(text).spans == spans


@pytest.mark.parametrize("text", ["1,,2", "-4", "5-2", "1_0"])
def test_bad_text_is_refused(text):
    with pytest.raises(SpanError):
        parse(text)


def test_the_error_names_the_item():
    with pytest.raises(SpanError, match="4-x"):
        parse("1,4-x")


def test_render():
    assert render(SpanSet([(9, 9), (1, 2)])) == "1-2,9"
    assert render(SpanSet()) == ""
