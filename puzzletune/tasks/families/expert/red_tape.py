"""Credible threats. The idea: to deviate for ever can pay where no single deviation does."""

from dataclasses import dataclass
from functools import cached_property
from random import Random
from typing import Self

import numpy as np
from numpy.typing import NDArray

from puzzletune.tasks.families.base import EXPERT, ExpertFamily, Posed
from puzzletune.tasks.families.wording import csv_file, listed

_MINISTERS = ("Arts", "Farms", "Mines", "Ports")
_MOST_PAY = 9

Ends = NDArray[np.bool_]
"""A row for each desk and then each verdict. A column for each verdict, and a last for no end."""
Pay = NDArray[np.float64]


@dataclass(frozen=True)
class RedTape(ExpertFamily):
    name = "red-tape"

    owners: tuple[int, ...]
    moves: tuple[tuple[int, int], ...]
    """Verdicts are numbered on from the desks."""
    payoffs: tuple[tuple[int, ...], ...]
    labels: tuple[int, ...]
    subtle: bool
    """Whether the answer must differ from that of every known shortcut."""

    @classmethod
    def draw(cls, rng: Random, level: str) -> Self:
        offices, size, verdicts = (rng.randint(24, 28), 8, 60) if level == EXPERT else (3, 4, 8)
        desks, moves = offices * size, []
        for desk in range(desks):
            own = range(desk - desk % size, desk - desk % size + size)
            onward = own[(desk + 1) % size]
            inside = [other for other in own if other not in (desk, onward)]
            ends = range(desks, desks + verdicts)
            places = rng.choices((inside, range(own.start) or ends, ends), (4, 1, 3))[0]
            moves.append((onward, rng.choice(places)))
        owners = rng.choices(range(len(_MINISTERS)), k=desks)
        payoffs = [
            tuple(rng.randint(-_MOST_PAY // 2, _MOST_PAY) for _ in _MINISTERS)
            for _ in range(verdicts)
        ]
        labels = rng.sample(range(10_000, 100_000), desks + verdicts)
        return cls(tuple(owners), tuple(moves), tuple(payoffs), tuple(labels), level == EXPERT)

    def pose(self) -> Posed | None:
        anything = self._reached(np.ones((len(self.owners), len(self.payoffs) + 1), dtype=bool))
        right = self._credible(anything, endless=True)
        # Some games have a subgame with no equilibrium.
        if not right.any(axis=1).all():
            return None
        nash = self._nash()
        single, both = (self._credible(ends, endless=False) for ends in (anything, nash))
        answer, reachable, threats, one_step, patched = (
            int(ends[: len(self.owners), :-1].sum())
            for ends in (right, anything, nash, single, both)
        )
        if answer == threats or (self.subtle and answer == patched):
            return None
        return Posed(
            statement=f"""
            Four ministers ({listed(_MINISTERS)}) own {len(self.owners)} desks between them, such as
            desk {self._names[0]}. A bill lies on one desk. The owner of that desk must send it to
            one of the two places that `assets/desks.csv` lists: another desk, whose owner moves
            next, or a verdict. A verdict ends the game, and `assets/verdicts.csv` gives each
            minister's payoff. If no verdict is ever reached, every payoff is zero.

            Everyone knows both files and sees every move. Each minister cares only about her own
            payoff. A strategy chooses a move, without chance, from the whole history so far. An
            equilibrium is one strategy for each minister such that, after any history, none of them
            can get strictly more by changing her own strategy alone.

            For how many pairs of a starting desk and a verdict is there an equilibrium in which the
            bill goes from that desk to that verdict?
            """,
            answer=answer,
            explanation=f"""
            The moves alone allow {reachable} pairs, and threats that need not be credible allow
            {threats}. A path is an equilibrium's if each owner on it gets at least what she can be
            held to after moving otherwise, by paths that are themselves an equilibrium's. Striking
            out paths until no single deviation pays leaves {one_step}. But a minister who faces a
            negative payoff may deviate from every punishment in turn, for ever, and get zero. So
            she can be held below zero only by credible punishments that leave her finitely many
            deviations. Build those up from the paths on which she never moves, strike out what
            they do not support, and repeat both steps until nothing changes. That leaves {answer}.
            """,
            milestones={
                "The pairs that the moves alone allow": reachable,
                "The pairs when threats need not be credible": threats,
                "The pairs when only single deviations are checked": one_step,
            },
            wrong_answers={
                "Nobody may gain after any history, so a threat must itself be credible.": threats,
                """A minister may change her whole strategy. Deviating for ever pays zero, which
                can beat a verdict from which no single deviation gains.""": one_step,
                """Endless deviation was checked only against ministers who would do anything to
                stop it. They will use only punishments that are equilibria.""": patched,
            },
            assets=self._files(),
        )

    @cached_property
    def _names(self) -> list[str]:
        return [f"{'DV'[at >= len(self.owners)]}{label}" for at, label in enumerate(self.labels)]

    def _files(self) -> dict[str, bytes]:
        names = self._names
        desks = [
            (name, _MINISTERS[owner], *sorted(names[place] for place in places))
            for name, owner, places in zip(names, self.owners, self.moves, strict=False)
        ]
        ends = zip(names[len(desks) :], self.payoffs, strict=True)
        return {
            "assets/desks.csv": csv_file(("desk", "owner", "first", "second"), desks),
            "assets/verdicts.csv": csv_file(("verdict", *_MINISTERS), ((n, *p) for n, p in ends)),
        }

    @cached_property
    def _pay(self) -> Pay:
        """By minister and end."""
        return np.array([*self.payoffs, (0,) * len(_MINISTERS)], dtype=float).T

    @cached_property
    def _places(self) -> NDArray[np.int64]:
        return np.array(self.moves).T

    def _reached(self, allowed: Ends) -> Ends:
        """The ends to which a path leads through desks that all allow that end."""
        desks, verdicts = len(self.owners), len(self.payoffs)
        ends = np.eye(desks + verdicts, verdicts + 1, -desks, dtype=bool)
        ends[:desks, -1] = True
        while ((new := allowed[:desks] & ends[self._places].any(axis=0)) != ends[:desks]).any():
            ends[:desks] = new
        return ends

    def _accepted(self, minister: int, held_to: Pay) -> Ends:
        """The ends that she lets pass at each desk, given what she would get at each place."""
        content = self._pay[minister] >= held_to[self._places].max(axis=0)[:, None]
        return np.asarray(content | (np.array(self.owners) != minister)[:, None])

    def _least(self, minister: int, ends: Ends) -> Pay:
        return np.asarray(np.where(ends, self._pay[minister], np.inf).min(axis=1))

    def _credible(self, ends: Ends, *, endless: bool) -> Ends:
        """Strikes out ends until those left deter single, or also `endless`, deviations."""
        while True:
            before = ends
            for minister in range(len(_MINISTERS)):
                allowed, held_to = ends[: len(self.owners)], self._least(minister, ends)
                if endless:
                    # Lowered from zero, so that no punishment can rest on itself.
                    held_to = np.maximum(held_to, 0)
                while True:
                    ends = self._reached(allowed & self._accepted(minister, held_to))
                    lower = np.minimum(held_to, self._least(minister, ends))
                    if (lower == held_to).all():
                        break
                    held_to = lower
            if (ends == before).all():
                return ends

    def _nash(self) -> Ends:
        """The ends that give each owner on the way what she can get against all the others."""
        desks, accepted = len(self.owners), []
        for minister, pay in enumerate(self._pay):
            hers, value = np.array(self.owners) == minister, np.append(np.zeros(desks), pay[:-1])
            for _ in range(desks):
                options = value[self._places]
                value[:desks] = np.where(hers, options.max(axis=0), options.min(axis=0))
            accepted.append(self._accepted(minister, value))
        return self._reached(np.logical_and.reduce(accepted))
