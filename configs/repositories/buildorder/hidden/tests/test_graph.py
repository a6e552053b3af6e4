import pytest
from buildorder import CycleError, Graph


def graph_of(**needs):
    graph = Graph()
    for step, letters in needs.items():
        graph.add(step, *letters)
    return graph


def test_order_takes_the_first_ready_step():
    assert graph_of(a="c", b="", d="").order() == ["b", "c", "a", "d"]


def test_adding_again_adds_needs():
    graph = graph_of(a="z")
    graph.add("a", "b", "z")
    assert graph.order() == ["b", "z", "a"]


def test_stages():
    assert graph_of(a="cd", c="d", b="").stages() == [["b", "d"], ["c"], ["a"]]


def test_an_empty_graph():
    assert (Graph().order(), Graph().stages(), Graph().duration({})) == ([], [], 0)


def test_affected():
    assert graph_of(a="b", b="c", c="d", e="d").affected("c") == {"a", "b"}


def test_affected_by_an_unknown_step():
    with pytest.raises(KeyError):
        graph_of(a="b").affected("x")


def test_duration_follows_the_slowest_path():
    assert graph_of(a="bc", b="d", c="de").duration({"a": 1, "b": 2, "c": 5, "d": 3}) == 9


@pytest.mark.parametrize("method", ["order", "stages"])
def test_a_cycle_names_all_that_it_blocks(method):
    with pytest.raises(CycleError) as caught:
        getattr(graph_of(c="b", b="ce", a="c"), method)()
    assert caught.value.steps == ["a", "b", "c"]


def test_a_step_that_needs_itself():
    with pytest.raises(ValueError):
        graph_of(a="a").duration({})


def test_a_long_chain():
    graph = Graph()
    for number in range(3000):
        graph.add(f"s{number}", f"s{number + 1}")
    assert (len(graph.stages()), len(graph.affected("s3000"))) == (3001, 3000)
