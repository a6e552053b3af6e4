"""Where the marks of the search's charts go. The page's template draws them."""

from collections import defaultdict
from dataclasses import dataclass

from puzzletune.core.text import dollars
from puzzletune.store.search import CandidateRecord, SearchRecord


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    """Both are shares of the plot, from its bottom left."""
    label: str
    new_leader: bool


@dataclass(frozen=True)
class Curve:
    axis: str
    end: str
    points: list[Point]


def progress_curves(search: SearchRecord) -> list[Curve]:
    """The leader's estimate against rollouts, and against dollars if they are known."""
    history = search.history
    axes: dict[str, list[float]] = {"rollouts": [moment.rollouts for moment in history]}
    if all(moment.cost_usd is not None for moment in history):
        axes["dollars"] = [moment.cost_usd or 0 for moment in history]
    curves = []
    for axis, values in axes.items():
        if end := max(values, default=0):
            points = [
                Point(
                    x=value / end,
                    y=min(1, max(0, moment.estimate)),
                    label=f"{moment.leader}: estimate {moment.estimate:.2f} after "
                    f"{moment.rollouts} rollouts, cost {dollars(moment.cost_usd)}",
                    new_leader=index == 0 or moment.leader != history[index - 1].leader,
                )
                for index, (value, moment) in enumerate(zip(values, history, strict=True))
            ]
            curves.append(Curve(axis, dollars(end) if axis == "dollars" else f"{end:,}", points))
    return curves


@dataclass
class Node:
    candidate: CandidateRecord
    parent: "Node | None"
    column: int
    row: int
    leads_to_best: bool


def family_tree(search: SearchRecord) -> list[Node]:
    """A generation to a column. The line from the baseline to the best runs along the top."""
    by_id = {candidate.id: candidate for candidate in search.candidates}
    lineage = set()
    ancestor: str | None = search.best
    while ancestor in by_id and ancestor not in lineage:
        lineage.add(ancestor)
        ancestor = by_id[ancestor].parent
    children = defaultdict(list)
    for candidate in sorted(by_id.values(), key=lambda candidate: candidate.id not in lineage):
        children[candidate.parent if candidate.parent in by_id else None].append(candidate)

    nodes: list[Node] = []
    row = 0
    waiting: list[tuple[CandidateRecord, Node | None]] = [(c, None) for c in children[None][::-1]]
    while waiting:
        candidate, parent = waiting.pop()
        column = parent.column + 1 if parent else 0
        nodes.append(Node(candidate, parent, column, row, candidate.id in lineage))
        waiting += [(child, nodes[-1]) for child in children[candidate.id][::-1]]
        row += not children[candidate.id]
    return nodes
