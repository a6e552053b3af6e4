"""Each expert family against a second solver, which reads only what the agent is given."""

import csv
import re
from fractions import Fraction
from itertools import islice

import mpmath
import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from puzzletune.core.bundled import bundled
from puzzletune.tasks.families.base import EXPERT
from puzzletune.tasks.families.catalogue import FAMILIES
from puzzletune.tasks.families.instances import instances
from puzzletune.tasks.puzzle.task import load_puzzle

EXPERTS = [name for name, family in FAMILIES.items() if EXPERT in family.levels]


def rows_of(puzzle):
    [data] = puzzle.assets.values()
    return list(csv.reader(data.decode().splitlines()))[1:]


def stated(pattern, puzzle):
    return re.search(pattern, puzzle.statement)[1]


def sinks_first(links):
    """The strongly connected components, each after all those that it leads to."""
    nodes = list(links)
    index = {node: at for at, node in enumerate(nodes)}
    matrix = np.zeros((len(nodes), len(nodes)))
    for node in nodes:
        matrix[index[node], [index[other] for other in links[node] if other in index]] = 1
    count, labels = connected_components(matrix, connection="strong")
    left = [{nodes[at] for at in np.flatnonzero(labels == label)} for label in range(count)]
    waiting = set(nodes)
    while left:
        part = next(p for p in left if all(set(links[node]) & waiting <= p for node in p))
        left.remove(part)
        waiting -= part
        yield sorted(part)


def lever_maze(puzzle):
    """Policy iteration by plain elimination in long floats, one component at a time."""
    levers = {}
    for room, _, *places in rows_of(puzzle):
        levers.setdefault(room, []).append(places)
    value = {"EXIT": 1, "PIT": 0}
    with mpmath.workdps(200):
        # A leak far smaller than any chance in the maze makes endless wandering worth nothing.
        share = (1 - mpmath.mpf(10) ** -110) / 6
        for part in sinks_first({room: a + b for room, (a, b) in levers.items()}):
            inside = set(part)
            policy = {
                r: max(levers[r], key=lambda p: sum(map(inside.__contains__, p))) for r in part
            }
            while True:
                value |= eliminated(policy, share, {p: value[p] for p in value.keys() - inside})
                better = {
                    room: places
                    for room in part
                    for places in levers[room]
                    if share * sum(value[p] for p in places) > value[room] + mpmath.mpf(10) ** -85
                }
                if not better:
                    break
                policy |= better
    return float(value[stated(r"start in room (\d+)", puzzle)])


def eliminated(policy, share, known):
    rows = {room: {p: places.count(p) * share for p in places} for room, places in policy.items()}
    done = []
    while rows:
        users = {room: [r for r, row in rows.items() if room in row] for room in rows}
        room = min(rows, key=lambda r: len(users[r]) * len(rows[r]))
        row = rows.pop(room)
        stay = row.pop(room, 0)
        done.append((room, row := {p: weight / (1 - stay) for p, weight in row.items()}))
        for user in set(users[room]) - {room}:
            weight = rows[user].pop(room)
            for p in row:
                rows[user][p] = rows[user].get(p, 0) + weight * row[p]
    for room, row in reversed(done):
        known[room] = sum(weight * known[p] for p, weight in row.items())
    return known


def favours(puzzle):
    """Floats that cannot underflow. Each component is rescaled while it is tiny and growing."""
    replies = {rank: [face.split() for face in faces] for rank, *faces in rows_of(puzzle)}
    chance = dict.fromkeys(replies, mpmath.mpf(0))

    def signs(word, *asked):
        if not asked:
            return word == "yes"
        a, b = map(chance.get, asked)
        return a * b if word == "both" else a + b - a * b

    links = {rank: [r for face in faces for r in face[1:]] for rank, faces in replies.items()}
    for part in sinks_first(links):
        for turn in range(5000):
            before = sum(chance[rank] for rank in part)
            for rank in part:
                chance[rank] = mpmath.fsum(signs(*face) for face in replies[rank]) / 4
            total = sum(chance[rank] for rank in part)
            if total <= before * (1 + 1e-15):
                break
            if turn > 200 and total < 1e-20 and total > 1.01 * before:
                chance |= {rank: chance[rank] / total * 1e-20 for rank in part}
    return float(chance[stated(r"You ask a clerk of rank (\d+)", puzzle)])


def assert_solved(puzzle):
    found = globals()[puzzle.family.replace("-", "_")](puzzle)
    slack = 0.6 * 10**-puzzle.meta.decimals if puzzle.meta.decimals else 0
    assert abs(Fraction(puzzle.meta.answer) - Fraction(found)) <= slack, (puzzle, found)


@pytest.mark.parametrize("family", EXPERTS)
def test_a_second_solver_agrees_on_the_bundled_instances(family):
    first, second = bundled("puzzles").glob(f"{family}-expert-*")
    assert_solved(load_puzzle(first))
    assert_solved(load_puzzle(second))


@pytest.mark.parametrize("family", EXPERTS)
def test_a_second_solver_agrees_on_easy_relatives(family):
    for _, puzzle in islice(instances(family, "easy", 7), 2):
        assert_solved(puzzle)
