"""Tells apart the threads that had one ID at different times."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, groups, latest, take
from decoders.base.tables import array_record, concatenated, rows_of
from decoders.etl.layout import NO_ID
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Layer
from navigator.index.timeline import Timeline
from navigator.system.scheduling.compact import compact_switches, rows_near

_START = 1
"""The opcode of a thread's start. The rundown of a thread that was alive already has another."""
_MOST_TABLED_TIDS = 1 << 22
_NEEDS_SEARCH = -2


@array_record
class Threads:
    """Each thread that a thread record, a switch, a ready event or a sample names, except the idle ones."""

    machine: Array
    tid: Array
    pid: Array
    """NO_ID for a thread that no record describes."""
    since_row: Array
    """It has its TID from this row until another thread does, since its last switch follows its end."""

    def __len__(self) -> int:
        return len(self.tid)


@array_record
class ThreadsLayer(Layer):
    suffix = "threads"
    needs = (ScanLayer,)

    threads: Threads


def find_threads(timeline: Timeline) -> Threads:
    return timeline.layers.get(ThreadsLayer, lambda: ThreadsLayer(_all_threads(timeline))).threads


def _all_threads(timeline: Timeline) -> Threads:
    described, kernel, compact = _described_threads(timeline), timeline.kernel, compact_switches(timeline)
    keys = []
    for tids, rows, logged in (
        (kernel.switches.new_tid, kernel.switches.rows, kernel.switches.rows),
        (kernel.switches.old_tid, kernel.switches.rows, kernel.switches.rows),
        (compact.old_tid, rows_near(timeline, compact.time_ns), compact.rows),
        (kernel.readies.tid, kernel.readies.rows, kernel.readies.rows),
        (timeline.tid[kernel.samples.rows], kernel.samples.rows, kernel.samples.rows),
    ):
        machines = timeline.machine(logged)
        lacking = (thread_numbers(timeline, described, tids, rows, machines) < 0) & _is_thread(tids)
        keys.append(machines[lacking] << 32 | tids[lacking])
    others = distinct(np.concatenate(keys))
    pid, since_row = np.full(len(others), NO_ID, np.uint32), np.zeros(len(others), np.int32)
    return concatenated([described, Threads(others >> 32, others.astype(np.uint32), pid, since_row)])


def thread_numbers(
    timeline: Timeline, threads: Threads, tids: Array, rows: Array, machines: Array | None = None
) -> Array:
    """The row of `threads` that had each TID at the time of each event, or -1.

    That is on the event's machine, unless `machines` says otherwise.
    """
    if timeline.machines == 1:
        return _on_one_machine(threads, np.arange(len(threads)), tids, rows)
    numbers = np.full(len(rows), -1, np.int32)
    for machine, at in groups(timeline.machine(rows) if machines is None else machines):
        numbers[at] = _on_one_machine(threads, np.flatnonzero(threads.machine == machine), tids[at], rows[at])
    return numbers


def _on_one_machine(threads: Threads, own: Array, tids: Array, rows: Array) -> Array:
    """Most TIDs are small and have one thread throughout, and a table finds those without a search."""
    own_tids, since_rows = threads.tid[own], threads.since_row[own]
    size = min(int(own_tids.max(initial=0)) + 1, _MOST_TABLED_TIDS, len(rows))
    table = np.full(size + 1, -1, np.int32)
    table[np.minimum(own_tids, size)] = own
    table[np.minimum(own_tids[since_rows > 0], size)] = table[size] = _NEEDS_SEARCH
    numbers: Array = table[np.minimum(tids.astype(np.uint32, copy=False), size)]
    at = np.flatnonzero(numbers == _NEEDS_SEARCH)
    numbers[at] = take(own, latest(own_tids, since_rows, tids[at], rows[at], or_next=False))
    return numbers


def _described_threads(timeline: Timeline) -> Threads:
    """A TID passes to a new thread at a start or, if that was lost, at a record with another PID."""
    records = rows_of(timeline.kernel.threads, _is_thread(timeline.kernel.threads.tid))
    records = rows_of(records, np.lexsort((records.tid, timeline.machine(records.rows))))
    machine, file = timeline.machine(records.rows), timeline.file[records.rows]
    is_start = np.array([kind.opcode == _START for kind in timeline.types])[timeline.type[records.rows]]
    is_first = _differs_from_previous(machine) | _differs_from_previous(records.tid)
    # Two sessions on one machine each log the start.
    is_repeat = np.roll(is_start, 1) & _differs_from_previous(file)
    begins = is_first | _differs_from_previous(records.pid) | (is_start & ~is_repeat)
    since_row = np.where(is_first & ~is_start, 0, records.rows)
    return rows_of(Threads(machine, records.tid, records.pid, since_row), begins)


def _differs_from_previous(values: Array) -> Array:
    return np.asarray(np.r_[True, values[1:] != values[:-1]][: len(values)])


def _is_thread(tids: Array) -> Array:
    return np.asarray((tids != 0) & (tids != NO_ID))
