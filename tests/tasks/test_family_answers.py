"""Each family against a second method, and against the reading that its twist is meant to catch.

Every oracle takes the parameters of an instance (but a picture from its pixels), and gives the
answer to the careful reading or, with `hasty`, to the careless one.
"""

import io
import re
from collections import Counter
from dataclasses import replace
from functools import cache
from itertools import combinations, count, islice, pairwise, permutations, product
from math import factorial, gcd, prod, sqrt

import numpy as np
import pytest
from PIL import Image
from scipy.integrate import trapezoid
from scipy.optimize import brentq, linprog

from puzzletune.tasks.families.catalogue import FAMILIES
from puzzletune.tasks.families.instances import instances
from puzzletune.tasks.families.picture import CELL
from puzzletune.tasks.families.transfer import MODULUS
from puzzletune.tasks.families.turning_tray import TurningTray


def some(family, level="easy", how_many=3):
    return list(islice(instances(family, level, 7), how_many))


def lamplighter(p, puzzle, hasty):
    """A Markov chain on every set of lit lamps and every last lamp."""
    states = list(product(range(2**p.lamps - 1), range(-1, p.lamps)))
    index = {state: at for at, state in enumerate(states)}
    system, cost = np.eye(len(states)), np.zeros(len(states))
    for at, (lit, last) in enumerate(states):
        choices = [lamp for lamp in range(p.lamps) if hasty or lamp != last]
        for lamp in choices:
            cost[at] += (p.to_snuff if lit >> lamp & 1 else p.to_light) / len(choices)
            if (after := (lit ^ 1 << lamp, lamp)) in index:
                system[at, index[after]] -= 1 / len(choices)
    return np.linalg.solve(system, cost)[index[0, -1]]


def spliced_rope(p, puzzle, hasty):
    """Simulation."""
    marks = np.sort(np.random.default_rng(0).uniform(0, p.length, (150_000, p.cuts)))
    pieces = np.diff(marks, prepend=0, append=p.length)
    ends = (np.maximum if hasty else np.add)(pieces[:, 0], pieces[:, -1])
    return np.mean((ends <= p.spliced_limit) & (pieces[:, 1:-1].max(axis=1) <= p.inner_limit))


def smugglers_coves(p, puzzle, hasty):
    """A linear program over every patrol, inside a search for the fixed point."""
    prices = [price for coves, price in p.coves for _ in range(coves)]
    patrols = list(combinations(range(len(prices)), p.boats))

    def night(caught):
        pays = [[caught if c in patrol else v for c, v in enumerate(prices)] for patrol in patrols]
        return 1 / linprog(np.ones(len(prices)), -np.array(pays), -np.ones(len(patrols))).fun

    if hasty:
        return night(0)
    if p.insurance:
        return night(p.insurance)
    return brentq(lambda value: night(float(p.kept) * value) - value, 1, max(prices))


def no_echo(p, puzzle, hasty):
    """The game tree."""

    @cache
    def wins(pile, last):
        legal = [move for move in p.moves if move <= pile and (hasty or move != last)]
        return any(not wins(pile - move, move) for move in legal)

    return sum(pile for pile in range(1, p.largest + 1) if not wins(pile, None))


def shy_grid(p, puzzle, hasty):
    """Every top row, each forcing the rest; the sums of all the grids that fit."""
    clues = np.array([row.split() for row in fenced(puzzle).splitlines()], dtype=int)
    rows, columns = clues.shape
    grids = np.zeros((10**columns, rows + 2, columns + 2), dtype=np.int8)
    grids[:, 1, 1:-1] = np.indices((10,) * columns).reshape(columns, -1).T
    for r in range(1, rows + 1):
        known = grids[:, r - 1, 1:-1] + grids[:, r, :-2] + grids[:, r, 2:]
        grids[:, r + 1, 1:-1] = (clues[r - 1] - known - hasty * grids[:, r, 1:-1]) % 10
    fitting = grids[~grids[:, -1].any(axis=1), 1:-1, 1:-1]
    return " or ".join(str(sum(int("".join(map(str, row))) for row in grid)) for grid in fitting)


def turning_tray(p, puzzle, hasty):
    """Every layout; then, for those that a half turn keeps, the colourings that it keeps too."""

    def layouts(free):
        if not free:
            yield frozenset()
            return
        r, c = min(free)
        for tile in ({(r, c)}, {(r, c), (r + 1, c)}, {(r, c), (r, c + 1)}):
            if tile <= free:
                yield from (rest | {frozenset(tile)} for rest in layouts(free - tile))

    def turned(tile):
        return frozenset((1 - r, p.length - 1 - c) for r, c in tile)

    def colourings(tiles):
        return prod(p.domino_colours if len(tile) == 2 else p.square_colours for tile in tiles)

    every = list(layouts(set(product(range(2), range(p.length)))))
    total = sum(map(colourings, every))
    kept = [layout for layout in every if layout == set(map(turned, layout))]
    alone = sum(colourings({min(t, turned(t), key=sorted) for t in layout}) for layout in kept)
    return total if hasty else alone + (total - alone) // 2


def zero_tail(p, puzzle, hasty):
    """The ledger itself, with its zeros struck off as they come."""
    base = p.factors[-1][0] ** p.factors[-1][1] if hasty else prod(a**b for a, b in p.factors)
    ledger, zeros = 1, 0
    for day in count(1):
        ledger *= gcd(factorial(day), base**day)  # The rest is coprime.
        while ledger % base == 0:
            ledger, zeros = ledger // base, zeros + 1
        if zeros >= p.zeros:
            return day
    return None


def mule_train(p, puzzle, hasty):
    """A table of every load, built from whole mules."""
    mules = [(a + b, x + y) for (a, x), (b, y) in product(p.crates, repeat=2)]
    cost = [0]
    for load in range(1, p.order + 1):
        options = [cost[load - n] + x for n, x in (p.crates if hasty else mules) if n <= load]
        cost.append(min(options, default=float("inf")))
    return cost[-1]


def vowel_drift(p, puzzle, hasty):
    """Deciphers from the statement alone; all the passwords that fit."""
    cipher, text = fenced(puzzle), puzzle.statement
    crib = "".join(re.findall(r"the letters ([A-Z]+)", text))
    given = [int(shift) for shift in re.findall(r"base shift is (\d+)", text)]
    period = 1 if given else int(re.search(r"list of (\d+)", text)[1])
    drifts = [int(drift) for drift in re.findall(r"drift is (\d+)", text)] or range(26)
    found = []
    for start, drift in product(range(len(cipher) if "idle" in text else 1), drifts):
        key, plain, moved = list(given), "", 0
        for at, letter in enumerate(cipher[start:]):
            if len(key) < period:
                key.append(ord(letter) - ord(crib[at]) - moved)
            plain += chr((ord(letter) - 65 - key[at % period] - moved) % 26 + 65)
            moved += drift * ((letter if hasty else plain[-1]) in "AEIOU")
            if not crib.startswith(plain[: len(crib)]):
                break
        if plain.startswith(crib):
            found.append(plain.removeprefix(crib))
    return " or ".join(found)


def stutter_free(p, puzzle, hasty):
    """The whole dictionary."""
    rows = sorted(set(permutations(fenced(puzzle).split())))
    words = [row for row in rows if hasty or all(a != b for a, b in pairwise(row))]
    return "".join(words[p.entry - 1])


def pond_park(p, puzzle, hasty):
    """Walks square by square, remembering only the last step."""
    lawn = seen(puzzle, 0.5, 0.5).min(axis=2) == 255
    park = np.hstack([lawn[::-1] if n % 2 and not hasty else lawn for n in range(p.copies)])
    walkers, routes = Counter({(0, 0, 0): 1}), 0
    while walkers:
        before, walkers = walkers, Counter()
        for (r, c, last), ways in before.items():
            if 0 <= r < len(park) and c < park.shape[1] and park[r, c]:
                routes += ways * ((r + 1, c + 1) == park.shape)
                for down in {-1, 0, 1} - ({-last} if last else set()):
                    walkers[r + down, c + (down == 0), down] += ways
    return routes % MODULUS if "remainder" in puzzle.statement else routes


def mirror_floor(p, puzzle, hasty):
    """Follows the ray all the way."""
    centre, top_left = seen(puzzle, 0.5, 0.5), seen(puzzle, 0.25, 0.25)
    [lamp] = np.argwhere(centre[:, :, 1] > centre[:, :, [0, 2]].max(axis=2))
    place, heading, left = 0j, 1, p.bounces
    while left:
        place += heading
        at = int(lamp[0] - place.imag) % len(centre), int(lamp[1] + place.real) % len(centre)
        red, green, blue = centre[at]
        if blue > max(red, green) or (hasty and red > max(green, blue)):
            heading = heading.conjugate() * (1j if top_left[at].min() == 255 else -1j)
            left -= 1
    return int(place.real), int(place.imag)


def fenced(puzzle):
    return puzzle.statement.split("```")[1].strip()


def seen(puzzle, down, across):
    """The colour at one spot of each square of the picture."""
    pixels = np.array(Image.open(io.BytesIO(puzzle.assets[puzzle.images[0]])))
    lines = np.argwhere(pixels.max(axis=2) == 0)
    (top, left), (bottom, right) = lines.min(axis=0), lines.max(axis=0)
    return pixels[top + int(down * CELL) : bottom : CELL, left + int(across * CELL) : right : CELL]


def agrees(key, value, family):
    if not isinstance(value, float):
        return key == str(value)
    tolerance = {"abs": 0.005} if family == "spliced-rope" else {"rel": 1e-7}
    return eval(key, {"sqrt": sqrt}) == pytest.approx(value, **tolerance)  # The key is our own.


WITHIN_REACH = [
    *((family, "easy") for family in FAMILIES if "hard" in FAMILIES[family].levels),
    *((family, "medium") for family in ("spliced-rope", "smugglers-coves", "vowel-drift")),
    ("vowel-drift", "hard"),
    ("spliced-rope", "hard"),
]


@pytest.mark.parametrize(("family", "level"), WITHIN_REACH)
def test_a_second_method_agrees_and_the_hasty_reading_does_not(family, level):
    oracle = globals()[family.replace("-", "_")]
    for drawn, puzzle in some(family, level, 4 if level == "easy" else 1):
        assert agrees(puzzle.meta.answer, oracle(drawn, puzzle, False), family), puzzle
        assert not agrees(puzzle.meta.answer, oracle(drawn, puzzle, True), family), puzzle


def test_the_rope_is_right_to_ten_places():
    for p, puzzle in some("spliced-rope"):
        gaps = np.array([p.length - p.spliced_limit, p.inner_limit])
        chance = trapezoid(
            2 * (p.length - gaps) / p.length**2, gaps
        )  # The density of the inner piece.
        assert float(puzzle.meta.answer) == pytest.approx(chance, abs=6e-11)


def test_a_grid_of_the_middle_size_has_one_solution():
    p, puzzle = next(
        pair for pair in instances("shy-grid", "medium", 7) if len(pair[0].digits) == 4
    )
    assert shy_grid(p, puzzle, False) == puzzle.meta.answer


@pytest.mark.parametrize("length", [6, 7])
def test_tray_remainders_are_those_of_the_full_count(length):
    tray = TurningTray(length, 41, 29, MODULUS)
    assert tray.pose().answer == turning_tray(tray, None, False) % MODULUS


def test_a_hard_set_of_crates_agrees_with_the_table():
    [(drawn, _)] = some("mule-train", "hard", 1)
    smaller = (replace(drawn, order=order) for order in count(12_000))
    p = next(p for p in smaller if p.pose())
    assert p.pose().answer == mule_train(p, None, False)


def test_a_hard_set_of_moves_agrees_with_the_game_tree():
    for drawn, _ in some("no-echo", "hard"):
        p = replace(drawn, largest=4001)
        assert p.pose().answer == no_echo(p, None, False)


def test_a_hard_plan_agrees_with_the_walk():
    [(drawn, puzzle)] = some("pond-park", "hard", 1)
    p = replace(drawn, copies=4 + drawn.copies % 2)
    assert p.pose().answer == pond_park(p, puzzle, False)
