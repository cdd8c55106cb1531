"""Each CPU's time in DPCs and ISRs, interval by interval."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from decoders.base.arrays import Array, take
from decoders.base.errors import UsageError
from navigator.graph.cpu_time import call_lanes, holder_kinds
from navigator.query import Selection
from navigator.tables import Parameter, Takes
from navigator.tables.shared.calls import CALL_KINDS, Calls, Window, cpu_keys, measured_window

if TYPE_CHECKING:
    import polars as pl

INTERVAL = Parameter("interval", Takes.TIME, "The length of an interval, such as 100ms.")

_MOST_INTERVAL_ROWS = 10_000_000


class Usage:
    """`frame` has a row for each interval and lane. The last interval may be shorter.

    By default an interval is the least power of ten that makes at most 100 of them.
    """

    def __init__(self, selection: Selection, interval_ns: int | None) -> None:
        import polars as pl

        self._selection = selection
        model, selected, window = selection.model, selection.events, selection.window
        graph, lanes = model.graph, call_lanes(model.graph)
        edges_ns = _interval_edges(measured_window(model, window), interval_ns, len(lanes))
        held_ns = np.zeros((len(CALL_KINDS), len(edges_ns) - 1, len(lanes)), np.int64)
        for number, whole in enumerate(lanes):
            lane = whole.between(edges_ns[0], edges_ns[-1])
            kind = holder_kinds(graph, lane.holder)
            counted = True if selected is None else selected[take(graph.first, lane.holder, 0)]
            for at, wanted in enumerate(CALL_KINDS.values()):
                held_ns[at, :, number] = lane.held_ns((kind == wanted) & counted, edges_ns)
        columns = {
            "start_ns": np.repeat(edges_ns[:-1], len(lanes)),
            "end_ns": np.repeat(edges_ns[1:], len(lanes)),
            **cpu_keys(model, np.tile(np.arange(len(lanes)), len(edges_ns) - 1)),
            "dpc_ns": held_ns[0].ravel(),
            "isr_ns": held_ns[1].ravel(),
        }

        def percent(time_ns: pl.Expr) -> pl.Expr:
            return (time_ns * 100.0 / (pl.col("end_ns") - pl.col("start_ns"))).round(4)

        self._edges_ns, self.lanes = edges_ns, len(lanes)
        self.frame = pl.DataFrame(columns).with_columns(
            dpc_percent=percent(pl.col("dpc_ns")),
            isr_percent=percent(pl.col("isr_ns")),
            percent=percent(pl.col("dpc_ns") + pl.col("isr_ns")),
        )

    def calls_in(self, lane: int, intervals: Array) -> Array:
        """The events of the selected calls that ran on a lane in any of these ascending intervals."""
        model = self._selection.model
        calls = Calls.of(model, self._selection.events, self._selection.window)
        first = np.searchsorted(self._edges_ns[intervals + 1], calls.entry_ns, "right")
        past = np.searchsorted(self._edges_ns[intervals], calls.exit_ns)
        return calls.rows[(first < past) & (model.timeline.lane(calls.rows) == lane)]  # type: ignore[no-any-return]


def _interval_edges(window: Window, interval_ns: int | None, cpus: int) -> Array:
    length_ns = max(window[1] - window[0], 1)
    if interval_ns is None:
        interval_ns = next(10**power for power in range(19) if length_ns <= 100 * 10**power)
    if interval_ns <= 0:
        raise UsageError("an interval must be longer than zero")
    if length_ns // interval_ns * cpus > _MOST_INTERVAL_ROWS:
        raise UsageError(f"that interval makes over {_MOST_INTERVAL_ROWS:,} rows; choose a longer one")
    starts = np.arange(-(-length_ns // interval_ns)) * min(interval_ns, length_ns)
    return window[0] + np.r_[starts, length_ns]  # type: ignore[no-any-return]
