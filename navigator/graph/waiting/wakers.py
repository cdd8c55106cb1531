"""What ended a wait: a thread, an ISR or DPC, or a disk operation."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, find, latest, sorted_with_order, take
from decoders.base.tables import array_record, rows_of
from navigator.graph.graph import Graph
from navigator.system.io.disk import disk_operations
from navigator.system.scheduling.cpu_runs import IDLE, cpu_runs
from navigator.system.scheduling.states import thread_states
from navigator.system.scheduling.waits import Waits, disk_issuers, ready_rows
from navigator.system.system import System

_COMPLETION_NS = 1_000_000
"""A DPC that readies a thread this soon after its disk operation ended is taken to complete that."""


@array_record
class Wakers:
    """For each wait. All are -1 where there is none or it is unknown."""

    row: Array
    """The ReadyThread event."""
    thread: Array
    call: Array
    """A row of the graph's `call_` arrays."""
    is_unlogged_call: Array
    """A timer or a DPC did it, of which the trace has no record."""
    disk: Array
    """A row of `disk_operations`."""
    is_disk_inferred: Array
    """Another thread issued it, or it ended outside the DPC that readied this one."""


def wakers_of(graph: Graph, system: System, waits: Waits) -> Wakers:
    rows = ready_rows(thread_states(system), waits.piece)
    # Searches in time order are several times as fast.
    ordered, at = sorted_with_order(rows + 1)
    ordered, at = (ordered[ordered > 0] - 1).astype(rows.dtype), at[ordered > 0]
    thread, call, disk = np.full((3, len(rows)), -1, np.int32)
    is_unlogged_call, is_disk_inferred = np.zeros((2, len(rows)), np.bool_)
    threads, calls = running_at(graph, system, ordered)
    readies = system.timeline.kernel.readies
    in_call = (calls >= 0) | (threads == IDLE) | readies.from_dpc[readies.rows.searchsorted(ordered)]
    thread[at] = np.where(in_call, -1, np.maximum(threads, -1))
    at, ordered, calls = at[in_call], ordered[in_call], calls[in_call]
    call[at], is_unlogged_call[at] = calls, calls < 0
    if len(at) and len(disk_operations(system)):
        disk[at], is_disk_inferred[at] = _completed(graph, system, rows_of(waits, at), ordered, calls)
    return Wakers(rows, thread, call, is_unlogged_call, disk, is_disk_inferred)


def running_at(graph: Graph, system: System, rows: Array) -> tuple[Array, Array]:
    """For each event: the thread that had its CPU, as `CpuRuns` numbers it, and its innermost call or -1."""
    runs, lanes, time_ns = cpu_runs(system), system.timeline.lane(rows), system.timeline.time_ns[rows]
    pieces = runs.at(lanes, time_ns)
    # A switch of the same tick may have come after the event. So does the end of the switches.
    tied = np.flatnonzero(runs.start_ns[pieces] == time_ns)
    tied = tied[(runs.row[pieces[tied]] > rows[tied]) | (runs.row[pieces[tied]] < 0)]
    pieces[tied] = runs.at(lanes[tied], time_ns[tied] - 1)
    return runs.thread[pieces], graph.call_of(graph.context(rows))


def _completed(graph: Graph, system: System, waits: Waits, rows: Array, calls: Array) -> tuple[Array, Array]:
    """The disk operation that each ReadyThread event in a DPC completes, and whether that is inferred."""
    operations, time_ns = disk_operations(system), system.timeline.time_ns
    bounds_ns = waits.start_ns.min(), time_ns[rows.max()] + _COMPLETION_NS
    near = np.arange(*operations.rows.searchsorted(time_ns.searchsorted(bounds_ns)))
    near_rows = operations.rows[near]
    near_calls = graph.call_of(graph.context(near_rows))
    # A completion may be logged just after the thread is readied, in the same DPC.
    last_rows = np.where(calls >= 0, take(graph.call_rows, calls), rows)
    own = latest(disk_issuers(system)[near] + 1, near_rows, waits.thread + 1, last_rows, or_next=False)
    is_exact = (calls >= 0) & (take(near_calls, own) == calls)
    own_ns = time_ns[take(near_rows, own, 0)]
    is_recent = (own >= 0) & (own_ns >= np.maximum(waits.start_ns, time_ns[rows] - _COMPLETION_NS))
    order = np.argsort(near_calls, kind="stable")
    other = np.where(calls >= 0, take(order, find(near_calls[order], calls)), -1)
    return take(near, np.where(is_exact | is_recent, own, other)), ~is_exact
