"""The lanes of the CPUs view: what each CPU did in each cell of a time window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from decoders.base.arrays import Array, groups, largest
from navigator.base.progress import Progress
from navigator.base.units import duration_text
from navigator.graph import kinds
from navigator.graph.cpu_time import IDLE, UNKNOWN, Lane, cpu_lanes, holder_kinds, holder_labels
from navigator.model import Model
from navigator.tables.shared.calls import Calls
from navigator.tables.shared.chain import chain
from navigator.tui.state import Scope, Window
from navigator.tui.text import BOLD, CURSOR, DIM, ERROR, IDENTITY, KERNEL, KEY, Cell, Line, visible
from navigator.tui.views.lanes import LaneList, axis, cell_edges

_THREAD, _DPC, _ISR = "green", "yellow", KERNEL
_GLYPHS = {
    "I": _ISR,
    "D": _DPC,
    "i": _ISR,
    "d": _DPC,
    "=": _THREAD,
    "-": _THREAD,
    ".": DIM,
    " ": "",
    "!": ERROR,
    "*": f"{BOLD} {IDENTITY}",
    "@": BOLD,
}
_LEGEND = {"Ii": "ISR", "Dd": "DPC", "=-": "thread", ".": "idle", "!": "long", "*": "filter", "@": "chain"}
_NOTICEABLE = 0.05
"""The share of a cell from which calls show over threads. A clock interrupt in every cell would hide all."""
_CELLS_PER_LONG_MARK = 12
_LEAST_NAMED_CELLS = 8
_KERNEL_CHAIN_STEPS = 3
"""Threads wake each other without end."""
_USAGE_WIDTH = 6


def lane_name(model: Model, lane: int) -> str:
    """The CPU's number, after its machine's if there are several."""
    starts = model.timeline.lane_starts
    machine = int(starts.searchsorted(lane, "right")) - 1
    return f"{machine}:{lane - starts[machine]}" if model.timeline.machines > 1 else str(lane)


def _gutter(model: Model) -> int:
    return max(len(lane_name(model, int(stop) - 1)) for stop in model.timeline.lane_starts[1:]) + 3


@dataclass(frozen=True)
class Picture:
    """All lanes over one window. Cell `x` lasts from `edges_ns[x]` to the next edge."""

    model: Model
    edges_ns: Array
    cells: list[list[tuple[str, str]]]
    """By lane and cell: a character and its style."""
    usage: list[float]
    """By lane: the share of the window in ISRs and DPCs."""
    matched: Array
    """By lane and cell: whether the filter has an event there."""

    @property
    def width(self) -> int:
        return len(self.edges_ns) - 1

    def marks(self, lanes: Array, time_ns: Array) -> Array:
        return _marks(self.edges_ns, len(self.cells), lanes, time_ns)

    def holder(self, lane: int, x: int) -> int:
        """Who stands for a cell: the holder of its longest piece of the kind that it shows."""
        start_ns, end_ns = self.edges_ns[x : x + 2].tolist()
        pieces = cpu_lanes(self.model.graph)[lane].between(start_ns, end_ns)
        if not len(pieces.holder):
            return UNKNOWN
        held_ns = np.diff(np.clip(pieces.edges_ns, start_ns, end_ns))
        kind = holder_kinds(self.model.graph, pieces.holder)
        in_call = (kind == kinds.ISR) | (kind == kinds.DPC)
        calls_show = self.cells[lane][x][0] == "!" or held_ns[in_call].sum() >= _NOTICEABLE * held_ns.sum()
        for wanted in (in_call & calls_show, kind == kinds.RUN, in_call):
            if held_ns[wanted].any():
                return int(pieces.holder[np.argmax(np.where(wanted, held_ns, 0))])
        return int(pieces.holder[np.argmax(held_ns)])


def paint(scope: Scope, window: Window, screen_width: int, progress: Progress) -> Picture:
    model, length_ns = scope.model, max(window[1] - window[0], 1)
    width = max(screen_width - _gutter(model) - _USAGE_WIDTH, 1)
    edges_ns = cell_edges(window, width)
    progress("Drawing the CPUs", 0.0)
    lanes, cells, usage = cpu_lanes(model.graph), [], []
    for number, whole in enumerate(lanes):
        progress("Drawing the CPUs", number / len(lanes))
        lane = whole.between(*window)
        own, in_calls_ns = _cells(model, lane, edges_ns)
        _write_names(model, lane, edges_ns, own)
        cells.append(own)
        usage.append(in_calls_ns / length_ns)

    calls = Calls.of(model, None, window)
    long = np.flatnonzero(calls.is_long)
    long_ns = calls.duration_ns[long]
    for number, at in groups(model.timeline.lane(calls.rows[long])):
        longest = long[at[largest(long_ns[at], width // _CELLS_PER_LONG_MARK + 1)]]
        for x in np.clip(edges_ns.searchsorted(calls.entry_ns[longest], "right") - 1, 0, width - 1).tolist():
            cells[number][x] = ("!", _GLYPHS["!"])

    rows = np.zeros(0, np.int64) if scope.matched is None else scope.rows()
    matched = _marks(edges_ns, len(lanes), model.timeline.lane(rows), model.timeline.time_ns[rows])
    return Picture(model, edges_ns, cells, usage, matched)


def _cells(model: Model, lane: Lane, edges_ns: Array) -> tuple[list[tuple[str, str]], int]:
    """A lane's cells, and its time in calls."""
    kind = holder_kinds(model.graph, lane.holder)
    isr, dpc, thread, idle = (
        lane.held_ns(kind == wanted, edges_ns) for wanted in (kinds.ISR, kinds.DPC, kinds.RUN, IDLE)
    )
    cell_ns, calls = np.maximum(np.diff(edges_ns), 1), isr + dpc
    rules: list[tuple[Array, Any]] = [
        (2 * calls >= cell_ns, np.where(isr > dpc, "I", "D")),
        (calls >= _NOTICEABLE * cell_ns, np.where(isr > dpc, "i", "d")),
        (2 * thread >= cell_ns, "="),
        (thread > 0, "-"),
        (idle > 0, "."),
    ]
    glyphs = np.select([test for test, _ in rules], [glyph for _, glyph in rules], " ").tolist()
    return [(glyph, _GLYPHS[glyph]) for glyph in glyphs], int(calls.sum())


def _write_names(model: Model, lane: Lane, edges_ns: Array, cells: list[tuple[str, str]]) -> None:
    """Names each holder that has the middle of enough cells in a row."""
    holders = np.r_[lane.holder, UNKNOWN][lane.piece_at((edges_ns[:-1] + edges_ns[1:]) // 2)]
    bounds = [0, *(np.flatnonzero(np.diff(holders)) + 1).tolist(), len(holders)]
    for start, stop in pairwise(bounds):
        if stop - start >= _LEAST_NAMED_CELLS and holders[start] >= 0:
            numbers, names = holder_labels(model.graph, model, holders[start : start + 1])
            # One character must take one cell.
            name = visible(names[numbers[0]].partition(" ")[2].encode("ascii", "replace").decode())
            room = stop - start - 4
            name = name if len(name) <= room else name.rsplit(".", 1)[0]
            text = f" {name} " if len(name) <= room else f" {name[: room - 1]}~ "
            at, style = (start + stop - len(text)) // 2, cells[(start + stop) // 2][1]
            cells[at : at + len(text)] = [(char, f"{style} {BOLD}") for char in text]


def _marks(edges_ns: Array, lane_count: int, lanes: Array, time_ns: Array) -> Array:
    marked = np.zeros((lane_count, len(edges_ns) - 1), np.bool_)
    inside = (time_ns >= edges_ns[0]) & (time_ns <= edges_ns[-1])
    marked[lanes[inside], edges_ns[1:-1].searchsorted(time_ns[inside], "right")] = True
    return marked


def chain_moments(model: Model, node: int) -> tuple[Array, Array]:
    """The lanes and times of the events of a node's chain."""
    graph = model.graph
    steps = _KERNEL_CHAIN_STEPS if graph.is_kernel(node) else None
    rows = graph.events_of(chain(model, node, back=steps, forward=steps).nodes)
    return model.timeline.lane(rows), graph.standing_ns(rows)


class Lanes(LaneList):
    """A row for each CPU under a time axis, and a line on what is under the cursor."""

    picture: Picture | None = None
    chain: Array | None = None
    """Marks, by lane and cell."""

    @property
    def edges_ns(self) -> Array | None:
        return self.picture.edges_ns if self.picture else None

    @property
    def label_width(self) -> int:
        return _gutter(self.picture.model) if self.picture else 0

    def draw(self, width: int, height: int) -> Sequence[Cell]:
        if not self.count or not self.picture:
            return super().draw(width, height)
        legend = [
            piece
            for glyph, word in _LEGEND.items()
            for piece in ((f"  {glyph}", _GLYPHS[glyph[0]]), (f" {word}", DIM))
        ]
        return [*super().draw(width, height - 2), self._readout(self.picture), legend]

    def heading(self, width: int) -> Line | None:
        if not self.picture:
            return None
        model = self.picture.model
        usage_title = "calls" if len(model.graph.call_rows) else ""
        return [(" " * _gutter(model) + axis(self.picture.edges_ns) + usage_title, DIM)]

    def lines(self, rows: range, width: int) -> Sequence[Cell]:
        return [self._line(self.picture, lane) for lane in rows] if self.picture else []

    def _line(self, picture: Picture, lane: int) -> Line:
        cells = list(picture.cells[lane])
        for glyph, marked in (("*", picture.matched), ("@", self.chain)):
            if marked is not None:
                at = np.flatnonzero(marked[lane]).tolist()
                # Marks that would hide the lane only underline it.
                dense = 3 * len(at) > 2 * picture.width
                for x in at:
                    cells[x] = (cells[x][0], f"{cells[x][1]} underline") if dense else (glyph, _GLYPHS[glyph])
        here = lane == self.cursor
        if here:
            cells[self.x] = (cells[self.x][0], CURSOR)
        name = lane_name(picture.model, lane).rjust(_gutter(picture.model) - 2)
        usage = f"{picture.usage[lane]:.{0 if picture.usage[lane] > 0.0995 else 1}%}".rjust(_USAGE_WIDTH - 1)
        return [
            ("▶" if here else " ", KEY if self.active else DIM),
            (f"{name} ", BOLD if here else ""),
            *cells,
            (usage if len(picture.model.graph.call_rows) else "", DIM),
        ]

    def _readout(self, picture: Picture) -> Line:
        model, node = picture.model, picture.holder(self.cursor, self.x)
        if node >= 0:
            nodes = np.array([node])
            duration_ns = int((model.graph.end_ns(nodes) - model.graph.start_ns(nodes))[0])
            what = f"{model.names.name(node)}  {duration_text(duration_ns)}"
        else:
            what = "idle" if node == IDLE else "no context switch says which thread"
        moment = f"{picture.edges_ns[self.x] / 1e9:.7f} s"
        return self.pointing(f"CPU {lane_name(model, self.cursor)}  {moment}  {what}")
