"""Follows each CPU from switch to switch, and decides which runs can be believed."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.problems import LOSSES
from decoders.base.tables import concatenated
from decoders.etl.layout import NO_ID
from navigator.index.timeline import Timeline
from navigator.system.inventory import Inventory
from navigator.system.scheduling.layer import NO_REASON
from navigator.system.scheduling.left_out import Gaps
from navigator.system.scheduling.switch_list import AS_NEIGHBOUR, UNKNOWN, SwitchList, switch_list

STILL_RUNNING, NO_STATE = 254, 255
"""The `old_state` of the mark at which the switches end, and of the others."""
_FILTERED_BREAKS = 0.05
"""A lost buffer makes one break in hundreds of switches, and a filter one in a few."""
_WHOLE_PROCESS_BREAKS = 0.01
_SILENCE_NS, _SWITCHES_OF_A_BUSY_MACHINE = 1_000_000_000, 200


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


def follow_lanes(inventory: Inventory, gaps: Gaps) -> Lanes:
    timeline = inventory.timeline
    is_lossy = np.zeros(timeline.machines, np.bool_)
    for machine, file in zip(timeline.machine_of_file, timeline.files, strict=True):
        is_lossy[machine] |= any(problem.name in LOSSES for problem in file.problems)
    logged = switch_list(inventory, bool(is_lossy.any()))
    covered_ns = _covered_ns(timeline, logged)
    switches = _with_marks(timeline, logged, covered_ns)
    by_lane = np.argsort(switches.lane, kind="stable")
    following = np.empty_like(by_lane)
    following[by_lane[:-1]], following[by_lane[-1]] = by_lane[1:], -1

    old, new, is_logged = switches.old_thread, switches.new_thread, switches.row >= 0
    leaves, machine_of_lane = old[following], machines_of_lanes(timeline)
    is_cut = np.zeros(len(switches), np.bool_)
    is_cut[_switches_before(switches, by_lane, *_lane_gaps(timeline, gaps))] = True
    broken = np.flatnonzero((new != leaves) & (new > UNKNOWN) & (leaves > UNKNOWN) & ~is_cut)
    broken = broken[~is_cut[following[broken]]]  # A gap that ties with a switch falls after it.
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
    for machine in set(np.flatnonzero(~is_filtered).tolist()) - set(timeline.machine(gaps.row).tolist()):
        if len(silent_ns := _silences(timeline, logged, machine)):
            lanes = np.flatnonzero(machine_of_lane == machine)
            moments = np.repeat(lanes, len(silent_ns)), np.tile(silent_ns, len(lanes))
            is_lossy[machine] = is_cut[_switches_before(switches, by_lane, *moments)] = True

    # Where anything is missing, a lane's first switch may not be its first, nor its last one its last.
    is_complete = ~(is_lossy | is_filtered)[machine_of_lane]
    at = np.flatnonzero(new == AS_NEIGHBOUR)
    is_told = (leaves[at] > UNKNOWN) & (is_logged[at] | is_complete[switches.lane[at]]) & ~is_cut[at]
    new[at] = np.where(is_told, leaves[at], UNKNOWN)
    at = np.flatnonzero(leaves == AS_NEIGHBOUR)
    is_told = is_complete[switches.lane[at]] & ~is_cut[at]
    old[following[at]] = leaves[at] = np.where(is_told, new[at], UNKNOWN)
    is_whole = (new == leaves) & (new != UNKNOWN) & ~is_cut
    if is_filtered.any():
        is_kept = (new >= 0) & is_followed[np.maximum(new, 0)]
        is_whole &= is_kept | ~is_filtered[machine_of_lane[switches.lane]]
    return Lanes(
        switches, by_lane, following, is_whole, covered_ns, is_lossy, is_filtered, is_followed, len(broken)
    )


def machines_of_lanes(timeline: Timeline) -> Array:
    return np.repeat(np.arange(timeline.machines), np.diff(timeline.lane_starts))


def _lane_gaps(timeline: Timeline, gaps: Gaps) -> tuple[Array, Array]:
    machine = timeline.machine(gaps.row)
    lanes = timeline.lane_starts[machine] + gaps.id.astype(np.int64)
    is_own = ~gaps.is_thread & (lanes < timeline.lane_starts[machine + 1])
    return lanes[is_own], gaps.time_ns[is_own]


def _silences(timeline: Timeline, switches: SwitchList, machine: int) -> Array:
    """A moment in each long stretch in which a sampled machine has neither a switch nor a sample.

    It slept or was paused, or the file is a slice that does not say so.
    """
    time_ns, samples = switches.time_ns, timeline.kernel.samples.rows
    if timeline.machines > 1:
        time_ns = time_ns[timeline.machine(switches.row) == machine]
        samples = samples[timeline.machine(samples) == machine]
    if len(time_ns) < _SWITCHES_OF_A_BUSY_MACHINE or not len(samples):
        return time_ns[:0]
    at = np.flatnonzero(np.diff(time_ns) > _SILENCE_NS)
    middle_ns, sampled_ns = (time_ns[at] + time_ns[at + 1]) // 2, timeline.time_ns[samples]
    before, after = (sampled_ns.searchsorted(middle_ns + side * _SILENCE_NS // 2) for side in (-1, 1))
    return middle_ns[before == after]  # type: ignore[no-any-return]


def _switches_before(switches: SwitchList, by_lane: Array, lanes: Array, time_ns: Array) -> Array:
    """The last switch or mark of each lane up to each time."""
    found = np.zeros(len(lanes), np.int64)
    if len(lanes):
        offsets = np.r_[0, np.cumsum(np.bincount(switches.lane))]
        for lane, at in groups(lanes):
            own = by_lane[offsets[lane] : offsets[lane + 1]]
            found[at] = own[switches.time_ns[own[1:]].searchsorted(time_ns[at], "right")]
    return found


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
