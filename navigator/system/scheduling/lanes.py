"""Follows each CPU from switch to switch, and decides which runs can be believed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array
from decoders.base.tables import concatenated
from decoders.etl.layout import NO_ID
from navigator.index.timeline import Timeline
from navigator.system.inventory import Inventory
from navigator.system.scheduling.layer import NO_REASON
from navigator.system.scheduling.switch_list import AS_NEIGHBOUR, UNKNOWN, SwitchList, switch_list

STILL_RUNNING, NO_STATE = 254, 255
"""The `old_state` of the mark at which the switches end, and of the others."""
_LOSSES = {
    "cut_short",
    "not_closed",
    "events_lost",
    "buffers_lost",
    "wrapped",
    "zeroed_buffers",
    "damaged_buffers",
    "bad_compression",
    "damaged_records",
}
_FILTERED_BREAKS = 0.05
"""A lost buffer makes one break in hundreds of switches, and a filter one in a few."""
_WHOLE_PROCESS_BREAKS = 0.01


@dataclass(frozen=True)
class Lanes:
    """Each lane's switches stand between four marks, which have no row: the trace's start, the start and the
    end of the time that its machine's switches cover, and the trace's end.

    So the switch -1 is a mark, which serves for a switch that is missing.
    """

    switches: SwitchList
    by_lane: Array
    """The switches in order of lane and time."""
    following: Array
    """By switch, as is the next: the one after it on its lane."""
    is_whole: Array
    """Whether its new thread is known to have had the CPU until then."""
    covered_ns: Array
    """By machine, as are the next two."""
    is_lossy: Array
    is_filtered: Array
    is_followed: Array
    """By thread: False for one whose switches a filter left out."""
    breaks: int


def follow_lanes(inventory: Inventory) -> Lanes:
    timeline = inventory.timeline
    is_lossy = np.zeros(timeline.machines, np.bool_)
    for machine, file in zip(timeline.machine_of_file, timeline.files, strict=True):
        is_lossy[machine] |= any(problem.name in _LOSSES for problem in file.problems)
    logged = switch_list(inventory, bool(is_lossy.any()))
    covered_ns = _covered_ns(timeline, logged)
    switches = _with_marks(timeline, logged, covered_ns)
    by_lane = np.argsort(switches.lane, kind="stable")
    following = np.empty_like(by_lane)
    following[by_lane[:-1]], following[by_lane[-1]] = by_lane[1:], -1

    old, new, is_logged = switches.old_thread, switches.new_thread, switches.row >= 0
    leaves = old[following]
    broken = np.flatnonzero((new != leaves) & (new > UNKNOWN) & (leaves > UNKNOWN))
    machine_of_lane = machines_of_lanes(timeline)
    breaks = np.bincount(machine_of_lane[switches.lane[broken]], minlength=timeline.machines)
    is_filtered, is_followed = np.zeros_like(is_lossy), np.ones(len(inventory.threads), np.bool_)
    for machine in np.flatnonzero(breaks).tolist():
        own = is_logged & (machine_of_lane[switches.lane] == machine)
        if breaks[machine] >= _FILTERED_BREAKS * np.count_nonzero(own):
            kept = _kept_by_filter(inventory, old[own], new[own], np.r_[new[broken], leaves[broken]])
            if kept is not None:
                is_filtered[machine] = True
                is_followed &= kept | (inventory.threads.machine != machine)
    is_lossy |= (breaks > 0) & ~is_filtered

    # Where anything is missing, a lane's first switch may not be its first, nor its last one its last.
    is_complete = ~(is_lossy | is_filtered)[machine_of_lane]
    at = np.flatnonzero(new == AS_NEIGHBOUR)
    is_told = (leaves[at] > UNKNOWN) & (is_logged[at] | is_complete[switches.lane[at]])
    new[at] = np.where(is_told, leaves[at], UNKNOWN)
    at = np.flatnonzero(leaves == AS_NEIGHBOUR)
    old[following[at]] = leaves[at] = np.where(is_complete[switches.lane[at]], new[at], UNKNOWN)
    is_whole = (new == leaves) & (new != UNKNOWN)
    if is_filtered.any():
        is_kept = (new >= 0) & is_followed[np.maximum(new, 0)]
        is_whole &= is_kept | ~is_filtered[machine_of_lane[switches.lane]]
    return Lanes(
        switches, by_lane, following, is_whole, covered_ns, is_lossy, is_filtered, is_followed, len(broken)
    )


def machines_of_lanes(timeline: Timeline) -> Array:
    return np.repeat(np.arange(timeline.machines), np.diff(timeline.lane_starts))


def _covered_ns(timeline: Timeline, switches: SwitchList) -> Array:
    """From the first switch to the scheduler's or the profiler's last record. The rundown may come later."""
    kernel, covered_ns = timeline.kernel, np.full((timeline.machines, 2), timeline.time_ns[0])
    for machine in range(timeline.machines):

        def own(values: Array, rows: Array, machine: int = machine) -> Array:
            return values if timeline.machines == 1 else values[timeline.machine(rows) == machine]

        if len(time_ns := own(switches.time_ns, switches.row)):
            last = [
                own(table.rows, table.rows)[-1:] for table in (kernel.readies, kernel.samples, kernel.calls)
            ]
            covered_ns[machine] = time_ns[0], timeline.time_ns[np.concatenate(last)].max(initial=time_ns[-1])
    return covered_ns


def _with_marks(timeline: Timeline, switches: SwitchList, covered_ns: Array) -> SwitchList:
    start_ns, end_ns = covered_ns[machines_of_lanes(timeline)].T
    count = len(start_ns)

    def marks(time_ns: Array | int, old: int, new: int, place: int = 0, state: int = NO_STATE) -> SwitchList:
        return SwitchList(
            np.full(count, time_ns, np.int64),
            np.full(count, -1, np.int32),
            np.full(count, place, np.uint32),
            np.arange(count, dtype=switches.lane.dtype),
            np.full(count, old, np.int32),
            np.full(count, new, np.int32),
            np.full(count, state, np.uint8),
            np.full(count, NO_REASON, np.uint8),
        )

    return concatenated(
        [
            marks(np.minimum(timeline.time_ns[0], start_ns), UNKNOWN, UNKNOWN),
            marks(start_ns, UNKNOWN, AS_NEIGHBOUR),
            switches,
            marks(end_ns, AS_NEIGHBOUR, UNKNOWN, 2 * len(timeline), STILL_RUNNING),
            marks(timeline.time_ns[-1], UNKNOWN, UNKNOWN),
        ]
    )


def _kept_by_filter(inventory: Inventory, old: Array, new: Array, at_breaks: Array) -> Array | None:
    """By thread: those of the few processes that take part in every switch and have next to no breaks.

    A capture that is filtered by process keeps just their switches. Another thread may then seem to run
    from one of those to the next, while many came and went. None if no such processes exist.
    """
    pid = inventory.threads.pid.astype(np.int64)
    _, process = np.unique(np.where(pid == NO_ID, -1 - np.arange(len(pid)), pid), return_inverse=True)
    none = len(pid)
    numbers = np.r_[process, none, none, none]  # IDLE, UNKNOWN and AS_NEIGHBOUR index from the end.
    old, new = numbers[old], numbers[new]
    counts = np.bincount(np.r_[old, new], minlength=none + 1)
    is_whole = np.bincount(numbers[at_breaks], minlength=none + 1) <= _WHOLE_PROCESS_BREAKS * counts
    is_whole[none] = False
    if not (is_whole[old] | is_whole[new]).all():
        return None
    is_kept = np.zeros(none + 1, np.bool_)
    while len(old):
        is_kept[(np.bincount(np.r_[old, new], minlength=none + 1) * is_whole).argmax()] = True
        left = ~(is_kept[old] | is_kept[new])
        old, new = old[left], new[left]
    return is_kept[process]
