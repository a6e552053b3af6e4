"""Where the marks of the search's charts go. The page's template draws them."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from puzzletune.report.search_tables import Listed
from puzzletune.store.search import SearchRecord
from puzzletune.text.wording import dollars

_MOST_IN_A_WHOLE_TREE = 24


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    """Like `x`, a share of the plot, from its bottom left."""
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
class TreeNode:
    candidate: Listed
    parent: "TreeNode | None"
    column: int
    row: int


def family_tree(listed: Mapping[str, Listed]) -> list[TreeNode]:
    """A generation to a column. The line from the baseline to the best runs along the top.

    In a large search, dropped candidates that have no children are left out.
    """
    parents = {each.record.parent for each in listed.values()}
    children = defaultdict(list)
    for key, each in listed.items():
        if len(listed) <= _MOST_IN_A_WHOLE_TREE or not each.dropped or key in parents:
            children[each.record.parent if each.record.parent in listed else None].append(each)

    nodes: list[TreeNode] = []
    row = 0
    waiting: list[tuple[Listed, TreeNode | None]] = [(each, None) for each in children[None][::-1]]
    while waiting:
        candidate, parent = waiting.pop()
        nodes.append(TreeNode(candidate, parent, parent.column + 1 if parent else 0, row))
        waiting += [(child, nodes[-1]) for child in children[candidate.record.id][::-1]]
        row += not children[candidate.record.id]
    return nodes
