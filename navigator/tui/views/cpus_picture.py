"""What each CPU, and all of them together, did in each cell of a time window. No widgets here."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from decoders.base.arrays import Array, groups, largest
from navigator.base.ownership import cached_on_owner
from navigator.base.progress import Progress
from navigator.graph import kinds
from navigator.graph.cpu_load import CpuLoad, cpu_load
from navigator.graph.cpu_time import Holders
from navigator.model import Model
from navigator.system.scheduling.cpu_runs import IDLE, UNKNOWN
from navigator.tables.shared.calls import Calls
from navigator.tui.state import Scope
from navigator.tui.text import BOLD, DIM, ERROR, IDENTITY, KERNEL, LEVELS, Line, is_ascii_only, visible

THREAD_STYLE, BUSIEST_STYLE = "green", f"{BOLD} {IDENTITY}"
STYLES = {"I": KERNEL, "i": KERNEL, "D": "yellow", "d": "yellow", ".": DIM, " ": "", "!": ERROR}
QUIET = ". "

_ASCII_LEVELS = " __--==##"
_QUIET_LOAD, _NOTICEABLE_CALLS = 0.05, 0.1
"""Shares of a cell. A clock interrupt in every cell would hide all else."""
_BUSY = 0.25
"""The share of one CPU from which a process stands out."""
_HARMFUL_DPC_NS, _HARMFUL_ISR_NS = 1_000_000, 500_000
"""Healthy machines exceed the limits for drivers all the time. From these, a call is marked at any zoom."""
_CELLS_PER_LONG_MARK = 12
_LEAST_NAMED_CELLS = 8


def levels() -> str:
    """By eighths of load."""
    return _ASCII_LEVELS if is_ascii_only() else LEVELS


@dataclass(frozen=True)
class Strip:
    """One CPU, or all."""

    cells: Line
    """A character and its style for each."""
    holder: Array
    """By cell: the number of the holder that stands for it."""
    busy: float
    """The share of the window in threads, DPCs and ISRs."""
    unknown: float
    busiest: int
    """The holder with the most of that, or -1."""
    busiest_cpus: float
    """How many CPUs that one kept busy, on average."""

    @property
    def stands_out(self) -> bool:
        return self.busiest_cpus >= _BUSY


@dataclass(frozen=True)
class Picture:
    """All lanes over one window. Cell `x` lasts from `edges_ns[x]` to the next edge."""

    model: Model
    load: CpuLoad
    edges_ns: Array
    lanes: list[Strip]
    total: Strip
    top: Line
    """Cells that name whoever had at least half a CPU's worth of all CPUs' time."""
    long_calls: dict[tuple[int, int], int]
    """By lane and cell: the node of the call that is marked there."""
    matched: Array | None
    """By lane and cell: whether the filter has an event there."""

    @property
    def width(self) -> int:
        return len(self.edges_ns) - 1

    def marks(self, lanes: Array, time_ns: Array) -> Array:
        return _marks(self.edges_ns, len(self.lanes), lanes, time_ns)


def paint(scope: Scope, edges_ns: Array, progress: Progress) -> Picture:
    model = scope.model
    load = cpu_load(model.graph, model, progress)
    known, cell_ns = load.holders, np.maximum(np.diff(edges_ns), 1)
    totals_ns = load.total_ns(edges_ns[0], edges_ns[-1]) * (known.kinds >= 0)
    busiest = int(totals_ns.argmax()) if totals_ns.max() >= _BUSY * cell_ns.sum() else -1
    all_ns, lanes = np.zeros((len(cell_ns), len(known.names)), np.int64), []
    for number, lane in enumerate(load.lanes):
        progress("Drawing the CPUs", number / len(load.lanes))
        held_ns = lane.held_ns(edges_ns)
        all_ns[:, lane.holders] += held_ns
        lanes.append(_strip(known, lane.holders, held_ns, cell_ns, 1, busiest))
        _write_names(known, _leaders(known, lane.holders, held_ns, cell_ns), lanes[-1].cells)
    everyone = np.arange(len(known.names))
    total = _strip(known, everyone, all_ns, cell_ns, len(lanes), -1)

    leaders = _leaders(known, everyone, all_ns, cell_ns)
    top = [
        (" ", "") if holder < 0 else ("=", BUSIEST_STYLE) if holder == busiest else ("-", THREAD_STYLE)
        for holder in leaders.tolist()
    ]
    _write_names(known, leaders, top)

    long_calls = _long_calls(model, edges_ns)
    for number, x in long_calls:
        lanes[number].cells[x] = ("!", STYLES["!"])
    matched = None
    if scope.matched is not None:
        rows = scope.rows()
        matched = _marks(edges_ns, len(lanes), model.timeline.lane(rows), model.timeline.time_ns[rows])
    return Picture(model, load, edges_ns, lanes, total, top, long_calls, matched)


def _strip(known: Holders, numbers: Array, held_ns: Array, cell_ns: Array, cpus: int, busiest: int) -> Strip:
    """`held_ns` is by cell and by each of the holders `numbers`."""
    if not len(numbers):  # The trace has no length.
        return Strip([(" ", "")] * len(cell_ns), np.full(len(cell_ns), -1), 0.0, 1.0, -1, 0.0)
    kind = known.kinds[numbers]
    isr, dpc, thread, idle = (
        held_ns[:, kind == wanted].sum(axis=1) / (cpus * cell_ns)
        for wanted in (kinds.ISR, kinds.DPC, kinds.RUN, IDLE)
    )
    calls, busy = isr + dpc, isr + dpc + thread
    rules: list[tuple[Array, Any]] = [
        (calls >= 0.5, np.where(isr > dpc, "I", "D")),
        (calls >= _NOTICEABLE_CALLS, np.where(isr > dpc, "i", "d")),
        ((busy < min(_QUIET_LOAD, 0.5 / cpus)) & (idle >= 0.5), "."),
        (
            (busy >= _QUIET_LOAD) | (thread > 0) | (idle >= 0.5),
            np.array(list(levels()))[np.clip(np.ceil(8 * busy), 1, 8).astype(int)],
        ),
    ]
    glyphs = np.select([test for test, _ in rules], [glyph for _, glyph in rules], " ").tolist()

    def most(wanted: Array) -> Array:
        return numbers[np.argmax(held_ns * wanted, axis=1)]  # type: ignore[no-any-return]

    in_call = (kind == kinds.ISR) | (kind == kinds.DPC)
    holder = np.select(
        [calls >= _NOTICEABLE_CALLS, thread > 0, calls > 0],
        [most(in_call), most(kind == kinds.RUN), most(in_call)],
        most(kind < 0),
    )
    cells = [
        (glyph, STYLES.get(glyph, BUSIEST_STYLE if own == busiest else THREAD_STYLE))
        for glyph, own in zip(glyphs, holder.tolist(), strict=True)
    ]
    shares = held_ns.sum(axis=0) / cell_ns.sum()
    working = shares * (kind >= 0)
    first = int(numbers[working.argmax()]) if working.any() else -1
    return Strip(
        cells, holder, working.sum() / cpus, shares[kind == UNKNOWN].sum() / cpus, first, working.max()
    )


def _leaders(known: Holders, numbers: Array, held_ns: Array, cell_ns: Array) -> Array:
    """By cell: the holder with the most time, if that is half of the cell's length, or else -1."""
    if not len(numbers):
        return np.full(len(cell_ns), -1)
    working_ns = held_ns * (known.kinds[numbers] >= 0)
    return np.where(2 * working_ns.max(axis=1) >= cell_ns, numbers[working_ns.argmax(axis=1)], -1)


def short_name(name: str, room: int) -> str:
    """In characters that each take one cell. The extension goes first."""
    name = visible(name.encode("ascii", "replace").decode())
    name = name if len(name) <= room else name.rsplit(".", 1)[0]
    return name if len(name) <= room else f"{name[: room - 1]}~"


def _write_names(known: Holders, leaders: Array, cells: Line) -> None:
    """Names each holder that leads enough cells in a row."""
    bounds = [0, *(np.flatnonzero(np.diff(leaders)) + 1).tolist(), len(leaders)]
    for start, stop in pairwise(bounds):
        if stop - start >= _LEAST_NAMED_CELLS and leaders[start] >= 0:
            text = f" {short_name(known.names[leaders[start]], stop - start - 4)} "
            at, style = (start + stop - len(text)) // 2, cells[(start + stop) // 2][1]
            cells[at : at + len(text)] = [(char, f"{style} {BOLD}") for char in text]


@cached_on_owner
def _over_limit(model: Model) -> Calls:
    calls = Calls.of(model, None, None)
    return Calls.numbered(model, calls.numbers[calls.is_long])


def _long_calls(model: Model, edges_ns: Array) -> dict[tuple[int, int], int]:
    """The longest few of each CPU, among those over their limit that are harmful or would fill a cell."""
    calls, width = _over_limit(model), len(edges_ns) - 1
    least_ns = np.minimum([_HARMFUL_DPC_NS, _HARMFUL_ISR_NS], (edges_ns[-1] - edges_ns[0]) // width)
    duration_ns = calls.duration_ns
    long = np.flatnonzero(duration_ns >= np.where(calls.is_isr, least_ns[1], least_ns[0]))
    long = long[(calls.exit_ns[long] >= edges_ns[0]) & (calls.entry_ns[long] <= edges_ns[-1])]
    found: dict[tuple[int, int], int] = {}
    for lane, at in groups(model.timeline.lane(calls.rows[long])):
        longest = long[at[largest(duration_ns[long[at]], width // _CELLS_PER_LONG_MARK + 1)]][::-1]
        cells = np.clip(edges_ns.searchsorted(calls.entry_ns[longest], "right") - 1, 0, width - 1)
        nodes = model.graph.call_nodes(calls.numbers[longest])
        found |= {(lane, x): node for x, node in zip(cells.tolist(), nodes.tolist(), strict=True)}
    return found


def _marks(edges_ns: Array, lane_count: int, lanes: Array, time_ns: Array) -> Array:
    marked = np.zeros((lane_count, len(edges_ns) - 1), np.bool_)
    inside = (time_ns >= edges_ns[0]) & (time_ns <= edges_ns[-1])
    marked[lanes[inside], edges_ns[1:-1].searchsorted(time_ns[inside], "right")] = True
    return marked
