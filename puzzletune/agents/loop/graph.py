"""A linted loopfile's graph, with its panels spread out and its nodes in the order they run."""

from dataclasses import dataclass
from graphlib import TopologicalSorter

from puzzletune.agents.loop.loopfile import Loopfile, Node


@dataclass(frozen=True, eq=False)
class NodeInstance:
    """A node, or one member of a panel."""

    id: str
    name: str
    """The node's name in the loopfile, which the members of a panel share."""
    node: Node
    agent: str


Layers = list[list[NodeInstance]]


class Graph:
    def __init__(self, loop: Loopfile) -> None:
        self.instances = {name: _instances(name, node) for name, node in loop.graph.items()}
        self._upstream: dict[str, set[str]] = {}
        needs = {name: node.needs for name, node in loop.graph.items()}
        for name in TopologicalSorter(needs).static_order():
            self._upstream[name] = {
                earlier for need in needs[name] for earlier in (need, *self._upstream[need])
            }
        self.planning = self._layers([name for name in needs if loop.plans(name)])
        self.working = self._layers([name for name in needs if not loop.plans(name)])

    def follows(self, later: NodeInstance, earlier: NodeInstance) -> bool:
        """Whether `later` waits for `earlier`, directly or not. A guard waits for none."""
        return earlier.name in self._upstream.get(later.name, ())

    def with_role(self, role: str) -> list[NodeInstance]:
        return [
            instance
            for instances in self.instances.values()
            for instance in instances
            if instance.node.role == role
        ]

    def _layers(self, names: list[str]) -> Layers:
        sorter = TopologicalSorter({name: self._upstream[name] & set(names) for name in names})
        sorter.prepare()
        layers = []
        while ready := sorter.get_ready():
            layers.append(
                [instance for name in names if name in ready for instance in self.instances[name]]
            )
            sorter.done(*ready)
        return layers


def _instances(name: str, node: Node) -> list[NodeInstance]:
    return [
        NodeInstance(f"{name}@{number}" if node.panel else name, name, node, agent or "")
        for number, agent in enumerate(node.members, 1)
    ]
