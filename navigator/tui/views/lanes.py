"""What views with lanes along a time axis share. The visible stretch of time is the shared window."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from navigator.base.units import duration_text
from navigator.tui.actions import action
from navigator.tui.controller import Navigator
from navigator.tui.state import Window
from navigator.tui.text import KEY, Line, visible
from navigator.tui.views.base import View
from navigator.tui.widgets.grid import SortableGrid
from navigator.tui.widgets.line_list import LineList

_SHORTEST_WINDOW_NS = 1000
_ZOOM = 3
_LEAST_CELLS_PER_TICK = 14


def cell_edges(window: Window, cells: int) -> Array:
    """The window in at least one cell. Cell `x` lasts from edge `x` to the next."""
    cells, length_ns = max(cells, 1), max(window[1] - window[0], 1)
    return np.array([window[0] + length_ns * x // cells for x in range(cells + 1)])


def cell_at(edges_ns: Array, time_ns: int) -> int:
    """The nearest, for a time outside the cells."""
    return max(0, min(int(edges_ns.searchsorted(time_ns, "right")) - 1, len(edges_ns) - 2))


def axis(edges_ns: Array) -> str:
    """As wide as the cells: the window's start, then round steps from it."""
    cells, length_ns = len(edges_ns) - 1, int(edges_ns[-1] - edges_ns[0])
    steps = (digit * 10**power for power in range(20) for digit in (1, 2, 5))
    step_ns = next(step for step in steps if step * cells >= _LEAST_CELLS_PER_TICK * length_ns)
    line = ""
    for offset_ns in range(0, length_ns, step_ns):
        label = visible(f"|+{duration_text(offset_ns)}" if offset_ns else f"|{edges_ns[0] / 1e9:.6f} s")
        x = offset_ns * cells // length_ns
        if len(line) <= x < cells - len(label):
            line = line.ljust(x) + label
    return line.ljust(cells)


class LaneList(LineList):
    """A row for each lane, under a heading that holds the `axis`. The cursor is on one cell of a row."""

    x = 0
    """The cursor's cell."""

    @property
    def edges_ns(self) -> Array | None:
        """Those of the cells on screen, or None while there are none."""
        raise NotImplementedError

    @property
    def label_width(self) -> int:
        """The width of what stands left of the cells."""
        raise NotImplementedError

    @property
    def has_heading(self) -> bool:
        return True

    def highlight(self, line: Line) -> Line:
        """`lines` marks the cursor's cell, not its whole row."""
        return line

    def pointing(self, text: str) -> Line:
        """A line on the cursor's cell. Its caret shows the column where reverse video does not."""
        at = self.label_width + self.x
        if at + 2 + len(text) <= self.size.width:
            return [(" " * at, ""), ("^ ", KEY), (text, "")]
        if len(text) < at:
            return [(text.rjust(at - 1), ""), (" ^", KEY)]
        return [(f" {text}", "")]

    def click_at(self, x: int, position: int) -> None:
        if (edges_ns := self.edges_ns) is not None:
            self.x = max(0, min(x - self.label_width, len(edges_ns) - 2))
            self.move_to(position if position >= 0 else self.cursor)


class LanesView(View):
    """Zooms and pans. A subclass sets `lanes`, whose `moved` sets `at_ns`, and draws the window in `load`."""

    lanes: LaneList

    def __init__(self, nav: Navigator) -> None:
        super().__init__(nav)
        self.at_ns = 0
        """The lanes' cursor, which is finer than a cell so that zooming keeps its aim."""

    @property
    def whole(self) -> Window:
        return int(self.model.timeline.time_ns[0]), int(self.model.timeline.time_ns[-1])

    @property
    def window(self) -> Window:
        return self.state.window or self.whole

    def look(self, start_ns: int, length_ns: int) -> None:
        """Sets the window, moved to lie within the trace."""
        first_ns, last_ns = self.whole
        start_ns = max(first_ns, min(start_ns, last_ns - length_ns))
        window = None if length_ns >= last_ns - first_ns else (start_ns, start_ns + length_ns)
        if window != self.state.window:
            self.nav.set_window(window)

    def look_around(self, stretch: Window) -> None:
        """Zooms to a stretch with as much time on each side, and aims at its middle."""
        self.at_ns = (stretch[0] + stretch[1]) // 2
        self._centre(_ZOOM * (stretch[1] - stretch[0]))

    def _centre(self, length_ns: int) -> None:
        length_ns = max(length_ns, _SHORTEST_WINDOW_NS)
        self.look(self.at_ns - length_ns // 2, length_ns)

    def _zoom(self, length_ns: int) -> None:
        start_ns, end_ns = self.window
        self.at_ns = max(start_ns, min(self.at_ns, end_ns))
        self._centre(length_ns)

    def _pan(self, direction: int) -> None:
        start_ns, end_ns = self.window
        self.look(start_ns + direction * (end_ns - start_ns) // 2, end_ns - start_ns)

    def _step(self, cells: int) -> None:
        lanes, pane = self.lanes, self.pane
        if isinstance(pane, SortableGrid):
            (pane.column_right if cells > 0 else pane.column_left)()
        elif pane is lanes and (edges_ns := lanes.edges_ns) is not None:
            x = lanes.x + cells
            lanes.x = max(0, min(x, len(edges_ns) - 2))
            lanes.move_to(lanes.cursor)
            if x != lanes.x:
                self._pan(1 if cells > 0 else -1)

    @action("+ i", "Zoom in on the cursor", hint="in")
    def zoom_in(self) -> None:
        self._zoom((self.window[1] - self.window[0]) // _ZOOM)

    @action("- _", "Zoom out", hint="out")
    def zoom_out(self) -> None:
        self._zoom((self.window[1] - self.window[0]) * _ZOOM)

    @action("0", "Show the whole trace")
    def zoom_all(self) -> None:
        self.look(self.whole[0], self.whole[1] - self.whole[0])

    @action("h left", "Earlier, or the column to the left")
    def earlier(self) -> None:
        self._step(-1)

    @action("l right", "Later, or the column to the right")
    def later(self) -> None:
        self._step(1)

    @action("H shift+left", "Ten cells earlier")
    def much_earlier(self) -> None:
        self._step(-10)

    @action("L shift+right", "Ten cells later")
    def much_later(self) -> None:
        self._step(10)
