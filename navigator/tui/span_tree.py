"""The rows of the Spans view's tree: spans summed by their path of names."""

from __future__ import annotations

from heapq import heappop, heappush

from navigator.base.units import duration_text
from navigator.graph.spans.sums import SpanTree
from navigator.tui.text import DIM, WARNING, Cell, bar
from navigator.tui.widgets.grid import GridColumn
from navigator.tui.widgets.tree import Branch, paged

TREE_COLUMNS = [
    GridColumn("name", least=24, keep_end=True),
    GridColumn("total", right=True),
    GridColumn("self", right=True),
    GridColumn("count", right=True),
    GridColumn("unmatched", right=True, optional=True),
    GridColumn("", least=8, optional=True),
]
_BAR_WIDTH = 8
_OPEN_ROWS = 12
"""The tree opens by itself, longest first, until it has this many rows more than its roots."""


def tree_roots(tree: SpanTree) -> list[Branch]:
    """Each branch has its path as its value."""
    longest_ns = max(int(tree.weight_ns.max(initial=0)), 1)

    def cells(path: int) -> list[Cell]:
        count, unmatched = int(tree.count[path]), int(tree.unmatched[path])
        times = [
            duration_text(int(ns[path])) if ns[path] >= 0 else "" for ns in (tree.total_ns, tree.self_ns)
        ]
        share = bar(int(tree.total_ns[path]) / longest_ns, _BAR_WIDTH)
        return [
            [
                ("~" if tree.guessed[path] else "", WARNING),
                (tree.name(path), "" if count or unmatched else DIM),
            ],
            *times,
            f"{count:,}" if count or unmatched else "",
            [(f"{unmatched:,}" if unmatched else "", WARNING)],
            [("doubtful", WARNING)] if tree.doubtful[path] else share,
        ]

    def branch(path: int) -> Branch:
        return Branch(lambda: cells(path), (lambda: below(path)) if tree.children(path) else None, path)

    def below(path: int) -> list[Branch]:
        return paged(len(tree.children(path)), lambda at: branch(tree.children(path)[at]))

    roots = below(-1)
    _open_longest(tree, roots)
    return roots


def _open_longest(tree: SpanTree, roots: list[Branch]) -> None:
    """A row that only leads to selected spans opens whatever the room."""
    pending: list[tuple[int, int, Branch]] = []
    room, added = _OPEN_ROWS, roots
    while True:
        for each in added:
            if each.load and not each.is_more:
                heappush(pending, (-int(tree.weight_ns[each.value]), each.value, each))
        if not pending:
            return
        _, path, branch = heappop(pending)
        branch.expanded = len(tree.children(path)) <= room or not tree.count[path]
        added = branch.children if branch.expanded else []
        room -= len(added)
