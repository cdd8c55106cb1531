"""What ended a wait: a thread, an ISR or DPC, or a disk operation."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, find, latest, take
from decoders.base.tables import array_record
from navigator.graph.graph import Graph
from navigator.system.io.disk import disk_operations
from navigator.system.scheduling.cpu_runs import cpu_runs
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
    at = np.flatnonzero(rows >= 0)
    thread, call, disk = np.full((3, len(rows)), -1, np.int32)
    is_unlogged_call, is_disk_inferred = np.zeros((2, len(rows)), np.bool_)
    thread[at], call[at] = running_at(graph, system, rows[at])
    readies = system.timeline.kernel.readies
    in_dpc = readies.from_dpc[readies.rows.searchsorted(rows[at])]
    is_unlogged_call[at] = (call[at] < 0) & (in_dpc | (thread[at] == -1))
    thread[(call >= 0) | is_unlogged_call | (thread < 0)] = -1
    if len(disk_operations(system)):
        at = np.flatnonzero((call >= 0) | is_unlogged_call)
        disk[at], is_disk_inferred[at] = _completed(graph, system, waits, at, rows[at], call[at])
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


def _completed(
    graph: Graph, system: System, waits: Waits, at: Array, rows: Array, calls: Array
) -> tuple[Array, Array]:
    """The disk operation that each ReadyThread event in a DPC completes, and whether that is inferred."""
    if not len(rows):
        return rows, rows
    operations, time_ns = disk_operations(system), system.timeline.time_ns
    bounds_ns = waits.start_ns[at].min(), time_ns[rows.max()] + _COMPLETION_NS
    near = np.arange(*operations.rows.searchsorted(time_ns.searchsorted(bounds_ns)))
    near_rows = operations.rows[near]
    near_calls = graph.call_of(graph.context(near_rows))
    # A completion may be logged just after the thread is readied, in the same DPC.
    last_rows = np.where(calls >= 0, take(graph.call_rows, calls), rows)
    own = latest(disk_issuers(system)[near] + 1, near_rows, waits.thread[at] + 1, last_rows, or_next=False)
    is_exact = (calls >= 0) & (take(near_calls, own) == calls)
    own_ns = time_ns[take(near_rows, own, 0)]
    is_recent = (own >= 0) & (own_ns >= np.maximum(waits.start_ns[at], time_ns[rows] - _COMPLETION_NS))
    order = np.argsort(near_calls, kind="stable")
    other = np.where(calls >= 0, take(order, find(near_calls[order], calls)), -1)
    return take(near, np.where(is_exact | is_recent, own, other)), ~is_exact
