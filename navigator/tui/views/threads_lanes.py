"""The lanes of the Threads view: each thread's state in each cell of a time window."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from decoders.base.arrays import Array
from navigator.base.progress import Progress
from navigator.model import Model
from navigator.query.threads import select_threads
from navigator.system.labels import thread_label
from navigator.system.scheduling.layer import State
from navigator.system.scheduling.states import thread_states
from navigator.system.scheduling.waits import Waits, is_sleep
from navigator.tui.state import Scope, Window
from navigator.tui.text import BOLD, CURSOR, DIM, ERROR, KEY, Cell, Line, fit, visible
from navigator.tui.views.lanes import LaneList, axis, cell_edges
from navigator.tui.views.threads_spot import Spot

_RUNS, _RUNS_A_LITTLE, _READY, _WAITS, _SLEEPS, _UNKNOWN = "█", "▁", "▒", "─", ".", "?"
_STYLES = {
    _RUNS: "green",
    _RUNS_A_LITTLE: "green",
    _READY: ERROR,
    _WAITS: "yellow",
    _SLEEPS: DIM,
    _UNKNOWN: DIM,
    " ": "",
}
_STATE_SHOWN = {_RUNS: State.RUNNING, _READY: State.READY, _UNKNOWN: State.UNKNOWN}
_LEGEND = {
    _RUNS + _RUNS_A_LITTLE: "running",
    _READY: "ready",
    _WAITS: "waiting",
    _SLEEPS: "~asleep",
    _UNKNOWN: "unknown",
}
_SHARE_WIDTH = 6
_PAINTED_AHEAD = 30
LINES_AROUND_LANES = 3


@dataclass(frozen=True)
class Picture:
    """Cell `x` lasts from `edges_ns[x]` to the next edge. A lane is drawn when it is first asked for."""

    model: Model
    edges_ns: Array
    threads: list[int]
    label_width: int
    _lanes: dict[int, tuple[str, int]] = field(default_factory=dict)

    def lane(self, thread: int) -> tuple[str, int]:
        """Its cells, and its running time."""
        if thread not in self._lanes:
            self._lanes[thread] = _lane(self.model, thread, self.edges_ns)
        return self._lanes[thread]

    def spot(self, thread: int, x: int) -> Spot:
        """What stands for a cell: its longest piece, of the state that the cell shows if that is plain."""
        states, (start_ns, end_ns) = thread_states(self.model), self.edges_ns[x : x + 2].tolist()
        pieces, edges_ns = states.edges_ns(thread, (start_ns, end_ns))
        lengths_ns = np.diff(edges_ns)
        if not lengths_ns.any():
            return Spot(self.model, thread, int(states.offsets[thread + 1]) - 1)
        if (shown := _STATE_SHOWN.get(self.lane(thread)[0][x])) is not None:
            lengths_ns = lengths_ns * (states.state[pieces] == shown)
        return Spot(self.model, thread, int(pieces.start + lengths_ns.argmax()))


def paint(
    scope: Scope, window: Window, first: Sequence[int], screen_width: int, progress: Progress
) -> Picture:
    """`first` lead, whatever the filter. The others that live in the window follow, the busiest first."""
    model = scope.model
    progress("Drawing the threads", 0.0)
    threads = select_threads(scope.selection(progress))
    totals_ns = thread_states(model).totals_ns(threads, window)
    order = np.lexsort(
        (totals_ns[:, State.UNKNOWN], -totals_ns[:, State.RUNNING] - totals_ns[:, State.READY])
    )
    alive = threads[order[totals_ns[order, : State.ABSENT].any(axis=1)]].tolist()
    label_width = 21 if screen_width < 120 else 40
    edges_ns = cell_edges(window, screen_width - label_width - _SHARE_WIDTH)
    picture = Picture(model, edges_ns, list(dict.fromkeys([*first, *alive])), label_width)
    for done, thread in enumerate(picture.threads[:_PAINTED_AHEAD]):
        progress("Drawing the threads", done / _PAINTED_AHEAD)
        picture.lane(thread)
    return picture


def _lane(model: Model, thread: int, cells_ns: Array) -> tuple[str, int]:
    states = thread_states(model)
    pieces, edges_ns = states.edges_ns(thread, (int(cells_ns[0]), int(cells_ns[-1])))
    state, lengths_ns = states.state[pieces], np.diff(edges_ns)
    inside_ns = np.clip(cells_ns, edges_ns[0], edges_ns[-1])
    at = np.minimum(edges_ns.searchsorted(inside_ns, "right") - 1, len(state) - 1)

    def time_ns(wanted: State) -> Array:
        before_ns = np.r_[0, np.cumsum(np.where(state == wanted, lengths_ns, 0))]
        return np.diff(before_ns[at] + np.where(state[at] == wanted, inside_ns - edges_ns[at], 0))  # type: ignore[no-any-return]

    running, ready, waiting, unknown = map(
        time_ns, (State.RUNNING, State.READY, State.WAITING, State.UNKNOWN)
    )
    cell_ns = np.maximum(np.diff(cells_ns), 1)
    middles = states.at(np.full(len(cell_ns), thread), (inside_ns[:-1] + inside_ns[1:]) // 2)
    waits = np.unique(middles[(states.state[middles] == State.WAITING) & (states.row[middles] >= 0)])
    is_blocked = np.isin(middles, waits[~is_sleep(model, Waits.at(states, waits))])
    rules = [
        (2 * running >= cell_ns, _RUNS),
        ((ready > running) & (4 * ready >= cell_ns), _READY),
        (running > 0, _RUNS_A_LITTLE),
        (unknown > waiting, _UNKNOWN),
        (is_blocked, _WAITS),
        (waiting > 0, _SLEEPS),
        (ready > 0, _READY),
    ]
    glyphs = np.select([test for test, _ in rules], [glyph for _, glyph in rules], " ")
    return "".join(glyphs.tolist()), int(running.sum())


class ThreadLanes(LaneList):
    """A row for each thread under a time axis, and a line on what is under the cursor."""

    picture: Picture | None = None
    readout = ""
    on_path: tuple[Array, Array, Array] | None = None
    """The thread, start and end of each step of a critical path."""

    @property
    def edges_ns(self) -> Array | None:
        return self.picture.edges_ns if self.picture else None

    @property
    def label_width(self) -> int:
        return self.picture.label_width if self.picture else 0

    def draw(self, width: int, height: int) -> Sequence[Cell]:
        if not self.count or not self.picture:
            return super().draw(width, height)
        legend: Line = [
            piece
            for glyph, word in _LEGEND.items()
            for piece in ((f"  {glyph}", _STYLES[glyph[0]]), (f" {word}", DIM))
        ]
        legend += [("  ", ""), ("on the path", f"{DIM} underline")] if self.on_path else []
        return [*super().draw(width, height - 2), self.pointing(self.readout), legend]

    def heading(self, width: int) -> Line | None:
        if not self.picture:
            return None
        title = f"  {self.count:,} thread{'s' * (self.count != 1)}".ljust(self.label_width)
        return [(f"{title}{axis(self.picture.edges_ns)}  ran", DIM)]

    def lines(self, rows: range, width: int) -> Sequence[Cell]:
        return [self._line(self.picture, position) for position in rows] if self.picture else []

    def _line(self, picture: Picture, position: int) -> Line:
        thread, is_here = picture.threads[position], position == self.cursor
        glyphs, running_ns = picture.lane(thread)
        cells = [(visible(glyph), _STYLES[glyph]) for glyph in glyphs]
        for x in self._path_cells(picture, thread):
            cells[x] = (cells[x][0], f"{cells[x][1]} underline".strip())
        if is_here:
            # A reversed block would be a hole.
            cells[self.x] = ("#" if glyphs[self.x] == _RUNS else cells[self.x][0], CURSOR)
        share = running_ns / max(int(picture.edges_ns[-1] - picture.edges_ns[0]), 1)
        return [
            ("▶" if is_here else " ", KEY if self.active else DIM),
            *self._label(picture, thread, BOLD if is_here else ""),
            *cells,
            (f"{share:.{0 if share > 0.0995 else 1}%}".rjust(_SHARE_WIDTH - 1) if running_ns else "", DIM),
        ]

    def _label(self, picture: Picture, thread: int, style: str) -> Line:
        """The process gives way to the TID, and the thread's own name has what is left."""
        process, _, tid = thread_label(picture.model, thread).rpartition(" ")
        room = picture.label_width - 3 - len(tid)
        shown = [(process, style)] if len(process) <= room else fit([(process, style)], room)
        name = picture.model.inventory.name_of_thread[thread] if room - len(process) > 4 else None
        label = [*shown, (f" {tid}", style), *([(f" {name}", DIM)] if name else [])]
        return [*fit(label, picture.label_width - 2), (" ", "")]

    def _path_cells(self, picture: Picture, thread: int) -> list[int]:
        if not self.on_path:
            return []
        threads, start_ns, end_ns = self.on_path
        start_ns, end_ns, edges_ns = start_ns[threads == thread], end_ns[threads == thread], picture.edges_ns
        touching = start_ns.searchsorted(edges_ns[1:]) - end_ns.searchsorted(edges_ns[:-1], "right")
        return np.flatnonzero(touching > 0).tolist()
