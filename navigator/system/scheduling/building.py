"""Builds the schedule: the lanes' runs become each thread's turns, and ReadyThread events end their waits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, groups
from decoders.base.workers import together
from navigator.system.inventory import Inventory
from navigator.system.scheduling.forgetting import forget_gaps, forget_unsure_readiness
from navigator.system.scheduling.lanes import STILL_RUNNING, Lanes, follow_lanes, machines_of_lanes
from navigator.system.scheduling.layer import (
    PIECES_PER_TURN,
    CpuRuns,
    Schedule,
    State,
    ThreadStates,
)
from navigator.system.scheduling.left_out import logged_gaps
from navigator.system.scheduling.switch_list import UNKNOWN, without_repeats

_STATE_AFTER_LEAVING = np.full(256, State.UNKNOWN, np.uint8)
"""By the switch's `OldThreadState`."""
_STATE_AFTER_LEAVING[[1, 2, 3, 7]] = State.READY  # Ready, Running, Standby, DeferredReady
_STATE_AFTER_LEAVING[[5, 6, 8, 9]] = State.WAITING  # Waiting, or for its stack, a gate or its process
_STATE_AFTER_LEAVING[[4, STILL_RUNNING]] = State.ABSENT  # Terminated
_LOW_BITS = 2**32 - 1
_SWAPPED_OUT = 0b110
"""Flags of a ReadyThread event after which Windows logs a second one."""


@dataclass(frozen=True)
class _Turns:
    """By thread and time. Each thread has one with no switches at either end of its own."""

    thread: Array
    arrival: Array
    """The switch that brought it onto a CPU, or -1 where that was lost."""
    departure: Array
    """The one that took it off, likewise. A turn with both is a run."""
    in_ns: Array
    out_ns: Array
    firsts: Array
    """By thread, as is the next."""
    lasts: Array


@dataclass(frozen=True)
class _Readies:
    """By thread and time."""

    key: Array
    """The thread, and then the event's place as `SwitchList.place` counts it, in 32 bits."""
    row: Array
    time_ns: Array
    is_swapped_out: Array


def build_schedule(inventory: Inventory) -> Schedule:
    gaps = logged_gaps(inventory.timeline)
    lanes, readies = together(lambda: follow_lanes(inventory, gaps), lambda: _sorted_readies(inventory))
    while True:
        turns = _turns(inventory, lanes)
        # A thread cannot be on two CPUs, so the switches between were lost.
        overlaps = turns.out_ns[:-1] > turns.in_ns[1:]
        overlaps[turns.lasts[:-1]] = False
        if not overlaps.any():
            break
        lanes.is_whole[turns.arrival[:-1][overlaps]] = False
    runs, woken = together(lambda: _runs(lanes), lambda: _woken(lanes, turns, readies))
    states = _states(inventory, lanes, turns, readies, *woken)
    forget_gaps(inventory, states, gaps)
    forget_unsure_readiness(states)
    return Schedule(runs, states, lanes.covered_ns, lanes.breaks, bool(lanes.is_filtered.any()))


def _runs(lanes: Lanes) -> CpuRuns:
    switches, by_lane = lanes.switches, lanes.by_lane
    return CpuRuns(
        np.r_[0, np.cumsum(np.bincount(switches.lane))],
        switches.time_ns[by_lane],
        switches.row[by_lane],
        np.where(lanes.is_whole, switches.new_thread, UNKNOWN)[by_lane],
    )


def _turns(inventory: Inventory, lanes: Lanes) -> _Turns:
    switches, threads = lanes.switches, inventory.threads
    # A switch may give two turns: a departure whose arrival is unknown, and then an arrival.
    departures = lanes.following[~lanes.is_whole]
    departures, arrivals = (
        departures[switches.old_thread[departures] >= 0],
        np.flatnonzero(switches.new_thread >= 0),
    )
    each = np.arange(len(threads)) << 32
    keys = np.r_[
        each,
        switches.old_thread[departures].astype(np.int64) << 32 | 2 * departures,
        switches.new_thread[arrivals].astype(np.int64) << 32 | 2 * arrivals + 1,
        each | _LOW_BITS,
    ]
    keys.sort()
    firsts, lasts = keys.searchsorted(each), keys.searchsorted(each | _LOW_BITS)
    arrival = (keys & _LOW_BITS) >> 1
    arrival[firsts] = arrival[lasts] = -1
    in_ns, departure = together(
        lambda: switches.time_ns[arrival], lambda: np.where(lanes.is_whole, lanes.following, -1)[arrival]
    )
    only_leaves = np.flatnonzero(keys & 1 == 0)
    departure[only_leaves], arrival[only_leaves] = arrival[only_leaves], -1
    out_ns = np.where(departure >= 0, switches.time_ns[departure], in_ns)

    start_ns, end_ns = lanes.covered_ns[threads.machine].T
    born_ns = np.where(threads.since_row > 0, inventory.timeline.time_ns[threads.since_row], start_ns)
    in_ns[lasts] = out_ns[lasts] = end_ns
    in_ns[firsts] = out_ns[firsts] = np.minimum(np.maximum(born_ns, start_ns), in_ns[firsts + 1])
    return _Turns(keys >> 32, arrival, departure, in_ns, out_ns, firsts, lasts)


def _states(
    inventory: Inventory,
    lanes: Lanes,
    turns: _Turns,
    readies: _Readies,
    woken: Array,
    ready: Array,
    has_extra: Array,
) -> ThreadStates:
    switches, count = lanes.switches, len(turns.thread)
    away = _states_away(inventory, lanes, turns)
    if lanes.is_lossy.any():
        # A thread is readied once for each wait. Any more show that it ran unseen.
        is_lost = has_extra | (away[woken] == State.READY)
        is_lost &= lanes.is_lossy[inventory.threads.machine[turns.thread[woken]]] & (
            away[woken] != State.ABSENT
        )
        away[woken[is_lost]] = State.UNKNOWN
    woken, ready = (column[away[woken] == State.WAITING] for column in (woken, ready))
    preempted, next_ns = np.flatnonzero(away == State.READY), np.roll(turns.in_ns, -1)
    next_ns[turns.lasts] = turns.in_ns[turns.lasts]

    def starts_ns() -> Array:
        found = np.stack([turns.in_ns, turns.out_ns, next_ns], axis=1)
        found[preempted, 2], found[woken, 2] = turns.out_ns[preempted], readies.time_ns[ready]
        return found.ravel()

    def rows() -> Array:
        found = np.full((count, PIECES_PER_TURN), -1, np.int32)
        found[:, 0], found[:, 1] = switches.row[turns.arrival], switches.row[turns.departure]
        found[preempted, 2], found[woken, 2] = found[preempted, 1], readies.row[ready]
        return found.ravel()

    state = np.full((count, PIECES_PER_TURN), State.ABSENT, np.uint8)
    state[(turns.arrival >= 0) & (turns.departure >= 0), 0], state[:, 1] = State.RUNNING, away
    state[preempted, 1] = State.ABSENT
    state[preempted, 2] = state[woken, 2] = State.READY
    start_ns, row = together(starts_ns, rows)
    return ThreadStates(
        PIECES_PER_TURN * np.r_[turns.firsts, count],
        start_ns,
        row,
        state.ravel(),
        switches.lane[np.maximum(turns.arrival, turns.departure)],
        switches.wait_reason[turns.departure],
        _is_sure(inventory, lanes, turns, next_ns),
    )


def _states_away(inventory: Inventory, lanes: Lanes, turns: _Turns) -> Array:
    """By turn: the thread's state from then until its next."""
    away: Array = _STATE_AFTER_LEAVING[lanes.switches.old_state][turns.departure]
    away[turns.firsts] = np.where(_is_seen_from_start(inventory, lanes, turns), State.WAITING, State.UNKNOWN)
    is_cut_off = (turns.arrival < 0) & (turns.departure >= 0)
    away[:-1][is_cut_off[1:] | ((away[:-1] == State.ABSENT) & (turns.arrival[1:] >= 0))] = State.UNKNOWN
    if not lanes.is_followed.all():
        away[~lanes.is_followed[turns.thread]] = State.UNKNOWN
    away[turns.lasts] = State.ABSENT
    return away


def _is_seen_from_start(inventory: Inventory, lanes: Lanes, turns: _Turns) -> Array:
    """By thread: whether it is known to have been off the CPUs until its first switch."""
    threads, samples = inventory.threads, inventory.timeline.kernel.samples.rows
    is_seen: Array = ~lanes.is_lossy[threads.machine] | (threads.since_row > 0)
    # One that had a CPU all along has no switch at all.
    never_switched = turns.lasts == turns.firsts + 1
    if never_switched.any():
        sampled = inventory.thread(samples)
        is_sampled = np.bincount(sampled[sampled >= 0], minlength=len(threads)) > 0
        is_seen &= ~(never_switched & is_sampled)
    return is_seen


def _sorted_readies(inventory: Inventory) -> _Readies:
    timeline, records = inventory.timeline, inventory.timeline.kernel.readies
    rows, thread = records.rows, inventory.thread(records.rows, records.tid)
    if len(timeline.files) > 1:
        thread[~without_repeats(timeline, rows, timeline.time_ns[rows], timeline.file[rows])] = -1
    keys = (thread.astype(np.int64) << 32 | 2 * rows.astype(np.int64) | (records.flags & _SWAPPED_OUT != 0))[
        thread >= 0
    ]
    keys.sort()
    rows = (keys & _LOW_BITS) >> 1
    return _Readies(keys & ~1, rows.astype(np.int32), timeline.time_ns[rows], keys & 1 == 1)


def _woken(lanes: Lanes, turns: _Turns, readies: _Readies) -> tuple[Array, Array, Array]:
    """The turns after which a thread was readied, the first of `readies` to do it, and whether more came
    than were due. One that comes while the thread has yet to leave its CPU is left out."""
    threads, place = turns.thread << 32, lanes.switches.place
    left = threads | place[np.maximum(turns.arrival, turns.departure)]
    left[turns.lasts] |= _LOW_BITS
    first = readies.key.searchsorted(left)
    next_arrival = np.roll(threads | place[np.where(turns.arrival >= 0, turns.arrival, turns.departure)], -1)
    next_arrival[turns.lasts - 1] |= _LOW_BITS
    keys = np.r_[readies.key, np.iinfo(np.int64).max]
    woken = np.flatnonzero(keys[first] < next_arrival)
    first = first[woken]
    second = first + 1 + readies.is_swapped_out[first]
    return woken, first, keys[np.minimum(second, len(keys) - 1)] < next_arrival[woken]


def _is_sure(inventory: Inventory, lanes: Lanes, turns: _Turns, next_ns: Array) -> Array:
    switches, is_sure = lanes.switches, np.ones(len(next_ns), np.bool_)
    if not lanes.is_lossy.any():
        return is_sure
    holes = np.flatnonzero(~lanes.is_whole & ((switches.row >= 0) | (switches.row[lanes.following] >= 0)))
    for machine, at in groups(machines_of_lanes(inventory.timeline)[switches.lane[holes]]):
        if lanes.is_lossy[machine]:
            own = np.flatnonzero(inventory.threads.machine[turns.thread] == machine)
            open_until_ns = np.maximum.accumulate(switches.time_ns[lanes.following[holes[at]]])
            last = switches.time_ns[holes[at]].searchsorted(next_ns[own]) - 1
            is_sure[own] = (last < 0) | (open_until_ns[last] <= turns.out_ns[own])
    return is_sure
