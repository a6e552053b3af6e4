import pytest
from spanset import SpanError, SpanSet


@pytest.mark.parametrize(
    ("given", "kept"),
    [
        ([(7, 9), (1, 2)], ((1, 2), (7, 9))),
        ([(1, 2), (3, 4)], ((1, 4),)),
        ([(1, 9), (2, 3), (8, 12)], ((1, 12),)),
    ],
)
def test_spans_are_sorted_and_merged(given, kept):
    assert SpanSet(iter(given)).spans == kept


def test_a_backward_span_is_refused():
    assert issubclass(SpanError, ValueError)
    with pytest.raises(SpanError):
        SpanSet([(3, 2)])


def test_it_acts_as_a_collection():
    numbers = SpanSet([(5, 5), (-1, 1)])
    assert (list(numbers), len(numbers)) == ([-1, 0, 1, 5], 4)
    assert (5 in numbers, 2 in numbers, bool(SpanSet())) == (True, False, False)


def test_equality():
    assert len({SpanSet([(1, 2)]), SpanSet([(2, 2), (1, 1)]), SpanSet([(1, 3)])}) == 2
    assert SpanSet([(1, 2)]) != ((1, 2),)


def test_union():
    assert (SpanSet([(1, 2), (8, 9)]) | SpanSet([(3, 5)])).spans == ((1, 5), (8, 9))


def test_intersection():
    assert (SpanSet([(1, 4), (8, 9)]) & SpanSet([(4, 8)])).spans == ((4, 4), (8, 8))


def test_difference():
    assert (SpanSet([(1, 9)]) - SpanSet([(0, 1), (4, 5)])).spans == ((2, 3), (6, 9))
    assert (SpanSet() - SpanSet()).spans == ()


def test_gaps():
    assert SpanSet([(1, 2), (4, 4), (9, 9)]).gaps().spans == ((3, 3), (5, 8))
    assert SpanSet().gaps().spans == ()


def test_long_spans_cost_nothing():
    assert len(SpanSet([(1, 10**15)]) - SpanSet([(2, 10**15 - 1)])) == 2
