"""What counts as a change to something that has stored rollouts."""

from puzzletune.store.batch import differences


def test_a_key_that_is_newly_set_is_a_change():
    assert list(differences({}, {"effort": "high"})) == ["effort was unset, and is now high"]


def test_a_new_key_at_its_default_is_none_at_any_depth():
    assert not list(
        differences({"rails": {"cost": 5}}, {"rails": {"cost": 5, "new": None}, "x": None})
    )


def test_a_nested_change_is_named():
    changes = differences({"rails": {"cost": 5, "turns": 2}}, {"rails": {"cost": 6, "turns": 2}})
    assert list(changes) == ["rails.cost was 5, and is now 6"]
