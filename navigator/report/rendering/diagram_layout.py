"""Where the boxes, labels and lines of a flow stand.

Boxes stand in rows, causes above their effects, with a row of labels between each two. A line has a place of
its own in every row that it passes, and bends only between rows. So no line crosses a label or a box.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from statistics import fmean

from rich.cells import cell_len, chop_cells

from navigator.base.printable import printable
from navigator.report.document.model import Arrow, Diagram
from navigator.report.rendering.scales import CHARACTER_WIDTH

LINE_HEIGHT = 15
_NAME_CELLS, _NAME_LINES = 24, 3
_PADDING, _GAP, _ROW_GAP, _MARGIN, _LOOP_WIDTH = 9, 14, 26, 4, 26
_SWEEPS = 8


@dataclass(eq=False)
class Node:
    """A box, a label or, with no lines, a place where a line passes."""

    lines: list[str]
    row: int
    own_width: float
    own_height: float
    loops: list[Arrow] = field(default_factory=list)
    """Arrows from a box to itself. They stand to its right."""
    above: list[Node] = field(default_factory=list)
    below: list[Node] = field(default_factory=list)
    x: float = 0.0
    """Like `y`, of its middle."""
    y: float = 0.0

    @property
    def loop_width(self) -> float:
        return _LOOP_WIDTH + max(_text_width(list(loop.lines)) for loop in self.loops) if self.loops else 0

    @property
    def height(self) -> float:
        return max(self.own_height, sum(map(_loop_height, self.loops)))


@dataclass(frozen=True)
class Line:
    arrow: Arrow
    path: str
    """For SVG."""
    head: str
    """The points of a triangle."""
    label: Node


def _text_width(lines: list[str]) -> float:
    return max(map(cell_len, lines), default=0) * CHARACTER_WIDTH + 6


def _loop_height(arrow: Arrow) -> float:
    return max(len(arrow.lines), 2) * LINE_HEIGHT + 6


def _label(arrow: Arrow, row: int) -> Node:
    lines = list(map(printable, arrow.lines))
    return Node(lines, row, _text_width(lines), len(lines) * LINE_HEIGHT + 4)


def _name_lines(name: str) -> list[str]:
    """Of a very long name the start and the end stay, since names often differ only at their ends."""
    lines = chop_cells(printable(name), _NAME_CELLS) or [""]
    if len(lines) > _NAME_LINES:
        end = chop_cells(printable(name)[::-1], _NAME_CELLS - 1)[0][::-1]
        lines = [*lines[: _NAME_LINES - 1], f"…{end}"]
    return lines


class DiagramLayout:
    def __init__(self, diagram: Diagram) -> None:
        self.boxes = self._boxes(diagram)
        routes = [(arrow, self._route(arrow)) for arrow in diagram.arrows if arrow.source != arrow.target]
        by_row: dict[int, list[Node]] = defaultdict(list)
        for node in dict.fromkeys([*self.boxes, *(node for _, route in routes for node in route)]):
            by_row[node.row].append(node)
        rows = [by_row[row] for row in sorted(by_row)]
        self.width = _place_across(rows)
        self._row_heights = [max(node.height for node in row) for row in rows]
        tops = list(accumulate((height + _ROW_GAP for height in self._row_heights), initial=float(_MARGIN)))
        for row, top, height in zip(rows, tops, self._row_heights, strict=False):
            for node in row:
                node.y = top + height / 2
        self.height = tops[-1] - _ROW_GAP + _MARGIN
        self.lines = [self._line(arrow, route) for arrow, route in routes]
        self.lines += [line for box in self.boxes for line in _loop_lines(box)]

    @staticmethod
    def _boxes(diagram: Diagram) -> list[Node]:
        """Each stands as low as its effects allow, which keeps lines short."""
        pairs = [
            sorted((arrow.source, arrow.target)) for arrow in diagram.arrows if arrow.source != arrow.target
        ]
        depths = [0] * len(diagram.boxes)
        for upper, lower in sorted(pairs):
            depths[lower] = max(depths[lower], depths[upper] + 1)
        for at in reversed(range(len(depths))):
            depths[at] = min((depths[lower] - 1 for upper, lower in pairs if upper == at), default=depths[at])
        boxes = []
        for at, name in enumerate(diagram.boxes):
            lines, loops = (
                _name_lines(name),
                [each for each in diagram.arrows if each.source == each.target == at],
            )
            height = max(len(lines) * LINE_HEIGHT + 2 * _PADDING, sum(map(_loop_height, loops)))
            boxes.append(
                Node(lines, 2 * depths[at], max(_text_width(lines) + 2 * _PADDING, 84), height, loops)
            )
        return boxes

    def _route(self, arrow: Arrow) -> list[Node]:
        """From the upper box to the lower. The label is the last node before that."""
        upper, lower = (self.boxes[at] for at in sorted((arrow.source, arrow.target)))
        passed = [Node([], row, 0, 0) for row in range(upper.row + 1, lower.row - 1)]
        route = [upper, *passed, _label(arrow, lower.row - 1), lower]
        for above, below in pairwise(route):
            above.below.append(below)
            below.above.append(above)
        return route

    def _line(self, arrow: Arrow, route: list[Node]) -> Line:
        upper, *between, lower = route
        x, end_x = _port(upper, upper.below, between[0]), _port(lower, lower.above, between[-1])
        start, end = (x, upper.y + upper.own_height / 2), (end_x, lower.y - lower.own_height / 2)
        y = upper.y + self._row_heights[upper.row] / 2
        path = [f"M{x:.1f},{start[1]:.1f} V{y:.1f}"]
        for node in (*between, lower):
            to_x, top = end_x if node is lower else node.x, y + _ROW_GAP
            # The last stretch is straight, for the arrow's head.
            bend_end = top - 7 * (node is lower)
            middle = (y + bend_end) / 2
            path.append(f"C{x:.1f},{middle:.1f} {to_x:.1f},{middle:.1f} {to_x:.1f},{bend_end:.1f}")
            x, y = to_x, top + self._row_heights[node.row]
            if node is between[-1]:
                path.append(
                    f"V{node.y - node.own_height / 2:.1f} M{x:.1f},{node.y + node.own_height / 2:.1f}"
                )
            path.append(f"V{end[1] - 2 if node is lower else y:.1f}")
        (tip_x, tip_y), back = (end, -8) if arrow.source < arrow.target else (start, 8)
        head = _points((tip_x, tip_y), (tip_x - 4.5, tip_y + back), (tip_x + 4.5, tip_y + back))
        return Line(arrow, " ".join(path), head, between[-1])


def _points(*corners: tuple[float, float]) -> str:
    return " ".join(f"{x:.1f},{y:.1f}" for x, y in corners)


def _port(box: Node, neighbours: list[Node], neighbour: Node) -> float:
    """Lines meet a box side by side, in the order in which they come."""
    at = sorted(neighbours, key=lambda node: node.x).index(neighbour)
    return box.x + box.own_width * ((at + 1) / (len(neighbours) + 1) - 0.5)


def _loop_lines(box: Node) -> list[Line]:
    lines, left, top = [], box.x + box.own_width / 2, box.y - box.own_height / 2
    for arrow in box.loops:
        label, y = _label(arrow, box.row), top + _loop_height(arrow) / 2
        label.x, label.y, top = left + _LOOP_WIDTH + label.own_width / 2, y, top + _loop_height(arrow)
        path = f"M{left:.1f},{y - 9:.1f} h12 a9,9 0 0 1 0,18 h-10"
        head = _points((left, y + 9), (left + 8, y + 4.5), (left + 8, y + 13.5))
        lines.append(Line(arrow, path, head, label))
    return lines


def _place_across(rows: list[list[Node]]) -> float:
    """Sweeps down and up, moving each node towards its neighbours. Gives the width of the whole."""
    for row in rows:
        _spread(row, [0.0] * len(row))
    for sweep in range(_SWEEPS):
        for row in rows[:: -1 if sweep % 2 else 1]:
            wanted = {}
            for node in row:
                near = node.below if sweep % 2 else node.above
                near = node.above + node.below if sweep >= _SWEEPS // 2 else near
                wanted[node] = fmean(other.x for other in near) if near else node.x
            row.sort(key=wanted.__getitem__)
            _spread(row, [wanted[node] for node in row])
    nodes = [node for row in rows for node in row]
    shift = _MARGIN - min(node.x - node.own_width / 2 for node in nodes)
    for node in nodes:
        node.x += shift
    return max(node.x + node.own_width / 2 + node.loop_width for node in nodes) + _MARGIN


def _spread(row: list[Node], wanted: list[float]) -> None:
    """As near to the wanted places as the gaps allow: the mean of pushing right and of pushing left."""
    gaps = [(left.own_width + right.own_width) / 2 + left.loop_width + _GAP for left, right in pairwise(row)]
    offsets = list(accumulate(gaps, initial=0.0))
    free = [x - offset for x, offset in zip(wanted, offsets, strict=True)]
    rightward, leftward = accumulate(free, max), reversed(list(accumulate(reversed(free), min)))
    for node, offset, one, other in zip(row, offsets, rightward, leftward, strict=True):
        node.x = offset + (one + other) / 2
