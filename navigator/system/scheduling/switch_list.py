"""A machine's context switches as one list, whether they were logged in full or in compact batches."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.tables import array_record, concatenated, rows_of
from navigator.index.timeline import Timeline
from navigator.system.inventory import Inventory
from navigator.system.scheduling.compact import compact_switches, rows_near
from navigator.system.threads import thread_numbers

IDLE, UNKNOWN = -1, -2
"""In place of a thread's number."""
AS_NEIGHBOUR = -3
"""The record does not name this thread, but the next or the previous switch on its CPU does."""


@array_record
class SwitchList:
    """In time order."""

    time_ns: Array
    row: Array
    """The event that logged it."""
    place: Array
    """Twice its row, or an odd number for one between two rows. It orders switches among events that tie."""
    lane: Array
    old_thread: Array
    new_thread: Array
    old_state: Array
    wait_reason: Array

    def __len__(self) -> int:
        return len(self.time_ns)


def switch_list(inventory: Inventory, may_have_lost_batches: bool) -> SwitchList:
    timeline = inventory.timeline
    records = timeline.kernel.switches
    full = SwitchList(
        timeline.time_ns[records.rows],
        records.rows,
        2 * records.rows.astype(np.uint32),
        _lanes(timeline, records.rows),
        inventory.thread(records.rows, records.old_tid),
        inventory.thread(records.rows, records.new_tid),
        records.old_state,
        records.wait_reason,
    )
    compact = _compact(inventory, may_have_lost_batches)
    if not len(compact) and len(timeline.files) == 1:
        return full
    both = concatenated([full, compact])
    source = 2 * timeline.file[both.row].astype(np.int64) + (both.place & 1)
    kept = np.flatnonzero(without_repeats(timeline, both.row, both.time_ns, source))
    return rows_of(both, kept[np.argsort(both.time_ns[kept], kind="stable")])


def without_repeats(timeline: Timeline, rows: Array, time_ns: Array, source: Array) -> Array:
    """A mask. Two sessions on one machine log the same switches, so at any time only the fuller counts."""
    kept = np.ones(len(rows), np.bool_)
    taken: list[tuple[int, int, int]] = []
    for _, at in sorted(groups(source), key=lambda group: -len(group[1])):
        machine, own_ns = int(timeline.machine(rows[at[:1]])[0]), time_ns[at]
        for other, first_ns, last_ns in taken:
            if other == machine:
                kept[at[(own_ns >= first_ns) & (own_ns <= last_ns)]] = False
        taken.append((machine, int(own_ns.min()), int(own_ns.max())))
    return kept


def _compact(inventory: Inventory, may_have_lost_batches: bool) -> SwitchList:
    timeline = inventory.timeline
    found = compact_switches(timeline)
    near, lane = rows_near(timeline, found.time_ns), _lanes(timeline, found.rows)
    new_thread = np.full(len(near), AS_NEIGHBOUR, np.int32)
    if may_have_lost_batches:
        for _, at in groups(lane):
            new_thread[at[:-1][found.follows_pause[at[1:]]]] = UNKNOWN
    return SwitchList(
        found.time_ns,
        found.rows,
        2 * near.astype(np.uint32) + 1,
        lane,
        thread_numbers(timeline, inventory.threads, found.old_tid, near, timeline.machine(found.rows)),
        new_thread,
        found.old_state,
        found.wait_reason,
    )


def _lanes(timeline: Timeline, rows: Array) -> Array:
    """NumPy sorts 16-bit keys by radix, several times faster."""
    return timeline.lane(rows).astype(np.uint16 if timeline.lane_starts[-1] <= 1 << 16 else np.int32)
