"""The density strip: where in time the listed events are."""

from __future__ import annotations

from collections.abc import Iterable
from itertools import groupby

import numpy as np

from navigator.index.row_set import RowSet
from navigator.system.bookkeeping import ordinary_events
from navigator.tui.state import State
from navigator.tui.text import DIM, IDENTITY, LEVELS, WARNING, Line
from navigator.tui.time_axis import TimeAxis


def strip_axis(state: State, cells: int) -> TimeAxis:
    """A filter leaves the axis as it is, so the strip shows where in the trace its events lie."""
    scope, time_ns = state.scope, state.model.timeline.time_ns
    lists_bookkeeping = len(state.listed) > len(scope.ordinary)
    events = RowSet(0, len(time_ns)) if lists_bookkeeping else ordinary_events(state.model)
    stretch = scope.window or (int(time_ns[0]), int(time_ns[-1]))
    return TimeAxis.of(time_ns, events.within(scope.bounds), stretch, max(cells, 1))


def density_strip(state: State, marked_rows: Iterable[int], cells: int) -> Line:
    """Only the cursor's cell is full. Beside ordinary events bookkeeping adds no height, or a rundown would
    flatten them."""
    scope, time_ns, axis = state.scope, state.model.timeline.time_ns, strip_axis(state, cells)
    edge_rows = time_ns.searchsorted(axis.edges_ns)
    listed = np.diff(state.listed.positions(edge_rows))
    counts = np.diff(scope.ordinary.positions(edge_rows)) if len(scope.ordinary) else listed
    levels = np.ceil(counts / max(counts.max(), 1) * (len(LEVELS) - 2)).astype(int)
    strip = [
        (LEVELS[level], IDENTITY) if level or not count else (LEVELS[1], DIM)
        for level, count in zip(levels, listed, strict=True)
    ]
    for first, text in axis.breaks.items():
        strip[first : first + len(text)] = [(character, DIM) for character in text]
    for row, sign in [*((row, "●") for row in marked_rows), (state.row, LEVELS[-1])]:
        if (cell := axis.cell_at(time_ns[row])) is not None:
            strip[cell] = (sign, WARNING)
    runs = groupby(strip, key=lambda cell: cell[1])
    return [("".join(text for text, _ in run), style) for style, run in runs]


def row_at_cell(state: State, cell: int, cells: int) -> int:
    """The first listed event in a cell or after it, or else the last."""
    edges_ns = strip_axis(state, cells).edges_ns
    time_ns = edges_ns[min(max(cell, 0), len(edges_ns) - 1)]
    return state.listed.nearest(int(state.model.timeline.time_ns.searchsorted(time_ns)))
