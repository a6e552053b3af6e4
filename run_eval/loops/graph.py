"""A linted loopfile's graph, with its panels spread out and its nodes in the order they run."""

from dataclasses import dataclass
from graphlib import TopologicalSorter

from run_eval.loops.loopfile import Loopfile, Node


@dataclass(frozen=True, eq=False)
class Seat:
    """A node, or one member of a panel."""

    id: str
    name: str
    """The node's name in the loopfile, which the members of a panel share."""
    node: Node
    agent: str


Layers = list[list[Seat]]


class Graph:
    def __init__(self, loop: Loopfile) -> None:
        self.seats = {name: _seats(name, node) for name, node in loop.graph.items()}
        self._upstream: dict[str, set[str]] = {}
        needs = {name: node.needs for name, node in loop.graph.items()}
        for name in TopologicalSorter(needs).static_order():
            self._upstream[name] = {
                earlier for need in needs[name] for earlier in (need, *self._upstream[need])
            }
        self.planning = self._layers([name for name in needs if loop.plans(name)])
        self.working = self._layers([name for name in needs if not loop.plans(name)])

    def follows(self, later: Seat, earlier: Seat) -> bool:
        """Whether `later` waits for `earlier`, directly or not."""
        return earlier.name in self._upstream[later.name]

    def with_role(self, role: str) -> list[Seat]:
        return [seat for seats in self.seats.values() for seat in seats if seat.node.role == role]

    def _layers(self, names: list[str]) -> Layers:
        sorter = TopologicalSorter({name: self._upstream[name] & set(names) for name in names})
        sorter.prepare()
        layers = []
        while ready := sorter.get_ready():
            layers.append([seat for name in names if name in ready for seat in self.seats[name]])
            sorter.done(*ready)
        return layers


def _seats(name: str, node: Node) -> list[Seat]:
    return [
        Seat(f"{name}@{number}" if node.panel else name, name, node, agent or "")
        for number, agent in enumerate(node.members, 1)
    ]
