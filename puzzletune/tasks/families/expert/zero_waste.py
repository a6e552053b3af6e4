"""Production planning. The idea: a plan that balances may have no first batch, or no last one."""

from collections.abc import Collection
from dataclasses import dataclass
from random import Random
from typing import Self

import numpy as np
from scipy.optimize import linprog

from puzzletune.tasks.families.base import EXPERT, ExpertFamily, Posed
from puzzletune.tasks.families.wording import csv_file, invented_names, listed, summed

_GOLD = "gold"
_USABLE = ("plain", "trace")


@dataclass(frozen=True)
class Recipe:
    inputs: dict[str, int]
    outputs: dict[str, int]
    kind: str
    """`plain`; `trace`, which needs a scarce catalyst; or why no legal plan has it: it has no
    `first` batch, has no `last` one, or `depends` on a recipe that no legal plan has."""


class _Book:
    """Collects recipes. Each rich one turns a material of its own into much gold, with a catch."""

    def __init__(self, rng: Random, size: int) -> None:
        self.rng, self.names = rng, invented_names(rng)
        self.recipes: list[Recipe] = []
        self.poisons: list[str] = []
        self.stock: dict[str, int] = {}
        self.basics = [self.material() for _ in range(3)]
        self.goods = [next(self.names) for _ in range(size)]
        for at, good in enumerate(self.goods):
            earlier = [*self.basics, *self.goods[: at // 2]]
            for _ in range(2):
                inputs = {name: rng.randint(2, 5) for name in rng.sample(earlier, 2)}
                self.add(inputs, {good: rng.randint(2, 6)})
            self.add({good: rng.randint(3, 9)}, {_GOLD: rng.randint(1, 3)})

    def add(self, inputs: dict[str, int], outputs: dict[str, int], kind: str = "plain") -> None:
        self.recipes.append(Recipe(inputs, outputs, kind))

    def material(self) -> str:
        self.stock[name := next(self.names)] = self.rng.randint(300, 900)
        return name

    def poison(self) -> str:
        self.poisons.append(next(self.names))
        return self.poisons[-1]

    def good(self) -> str:
        return self.rng.choice(self.goods)

    def rich(self, needs: dict[str, int], leaves: dict[str, int], kind: str) -> None:
        material, number = self.material(), self.rng.randint
        self.add({material: number(5, 9)}, {_GOLD: 1})
        inputs = {material: number(5, 9), self.good(): 1}
        self.add(inputs | needs, {_GOLD: number(6, 9)} | leaves, kind)

    def dwindling(self, kind: str) -> str:
        """A rich recipe's poison, which a ring of recipes shrinks but never ends."""
        ring = [self.poison() for _ in range(3)]
        self.rich({}, {ring[0]: 1}, kind)
        for at, name in enumerate(ring):
            inputs = {name: self.rng.randint(7, 9), self.rng.choice(self.basics): 1}
            self.add(inputs, {ring[at - 1]: self.rng.randint(2, 5)}, kind)
        return ring[1]


@dataclass(frozen=True)
class ZeroWaste(ExpertFamily):
    name = "zero-waste"

    recipes: tuple[Recipe, ...]
    stock: dict[str, int]
    poisons: tuple[str, ...]

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        book = _Book(rng, 40 if level == EXPERT else 2)
        add, good, basic = book.add, book.good, book.basics[0]

        seed, sprout = next(book.names), next(book.names)
        book.rich({seed: 1}, {sprout: 2}, "first")
        add({sprout: 3}, {seed: 2}, "first")

        trace = basic
        for _ in range(36 if level == EXPERT else 1):
            before, trace = trace, next(book.names)
            add({before: rng.randint(6, 9), good(): rng.randint(1, 4)}, {trace: 1})
        book.rich({trace: 2}, {trace: 2}, "trace")

        lasting = book.dwindling("last")
        # A dear recipe is enough to end a ring, since it need only take the last speck.
        add({book.dwindling("plain"): 1, _GOLD: 9, good(): 9}, {good(): 1})
        if level == EXPERT:
            tainted = next(book.names)
            add({good(): 4}, {tainted: 3, lasting: 1}, "last")
            add({book.dwindling("depends"): 1, tainted: 5, _GOLD: 8}, {good(): 1}, "depends")
            # These two poisons come in one proportion and go in another.
            one, other = book.poison(), book.poison()
            add({book.dwindling("depends"): 1, good(): 3}, {one: 2, other: 3}, "depends")
            add({one: 3, other: 4}, {good(): 1}, "depends")
        return cls(tuple(book.recipes), book.stock, tuple(sorted(book.poisons)))

    def _most_gold(self, kinds: Collection[str]) -> float:
        """The linear program over the total use of each recipe of these kinds."""
        recipes = [recipe for recipe in self.recipes if recipe.kind in kinds]
        names = sorted({name for r in recipes for name in (*r.inputs, *r.outputs)})
        used = np.array(
            [[r.inputs.get(n, 0) - r.outputs.get(n, 0) for r in recipes] for n in names]
        )
        stock, poison = (
            np.array([self.stock.get(n, 0) for n in names]),
            np.isin(names, self.poisons),
        )
        cost = used[names.index(_GOLD)]
        plan = linprog(cost, used[~poison], stock[~poison], used[poison], stock[poison])
        return -float(np.dot(cost, np.asarray(plan.x)))

    def pose(self) -> Posed | None:
        extras = ((), ("depends",), ("depends", "last"), ("depends", "last", "first"))
        golds = [self._most_gold(["plain"]), *(self._most_gold([*_USABLE, *e]) for e in extras)]
        # Near a tie, the last digit would depend on the version of the solver.
        if any(abs(gold * 10**4 % 1 - 0.5) < 0.01 for gold in golds):
            return None
        no_trace, answer, one_pass, startable, balanced = (f"{gold:.4f}" for gold in golds)
        if len({no_trace, answer, startable, balanced}) < 4:
            return None
        return Posed(
            statement=f"""
            An alchemist's recipes are in `assets/recipes.csv`, with amounts in grams. To make a
            batch, she picks a recipe and scales it by any positive real number. She takes all of
            its inputs from her shelves, where they must already be, and then shelves its outputs.
            She can neither buy, borrow nor throw away anything. Substances can be divided
            without limit.

            She starts with {summed(self.stock)}, and nothing else. She makes any finite number of
            batches, one after another, and then the inspector calls. By then she must have none
            of these poisons: {listed(self.poisons)}. Anything else may be left over.

            What is the least upper bound on the grams of gold that she can have when the inspector
            calls?
            """,
            answer=answer,
            explanation=f"""
            A linear program over the total use of each recipe gives {balanced}, but totals that
            balance need not have an order. A recipe needs a first batch: its inputs must be
            obtainable, if only as a trace, since a catalyst can be used again and again. That
            leaves {startable}. It also needs a last batch: run backwards from a clean shelf, its
            outputs must be obtainable. A ring of recipes that only shrinks a poison never ends it,
            though one dear recipe for the last speck is enough. Drop the recipes that fail either
            test, and those that no balanced plan uses at all (judged exactly, not with a
            tolerance). Repeat until none is dropped. The linear program over the rest gives
            {answer}, which plans can approach as closely as she likes.
            """,
            milestones={
                "The bound from balancing the totals alone": balanced,
                "The bound from the recipes that can be started": startable,
            },
            wrong_answers={
                "The inputs of a batch must be on the shelves before it is made.": balanced,
                """The number of batches is finite. Recipes that only shrink a poison always leave
                some of it.""": startable,
                """A recipe that no legal plan can use was still counted on to supply or to clear
                another. The tests must be repeated until nothing changes.""": one_pass,
                """A trace of a catalyst, however far below a solver's tolerance, is enough for
                any amount of work.""": no_trace,
            },
            form="a decimal number, rounded to four places",
            decimals=4,
            assets={
                "assets/recipes.csv": csv_file(
                    ("inputs", "outputs"),
                    ((summed(r.inputs), summed(r.outputs)) for r in self.recipes),
                )
            },
        )
