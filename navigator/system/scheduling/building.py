"""Builds the schedule: the lanes' runs become each thread's turns, and ReadyThread events end their waits."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array, groups, sorted_with_order, take
from navigator.system.inventory import Inventory
from navigator.system.scheduling.lanes import NO_STATE, Lanes, follow_lanes, machines_of_lanes
from navigator.system.scheduling.layer import (
    NO_REASON,
    PIECES_PER_TURN,
    CpuRuns,
    Schedule,
    State,
    ThreadStates,
)
from navigator.system.scheduling.switch_list import UNKNOWN, without_repeats

_STATE_AFTER_LEAVING = np.full(256, State.UNKNOWN, np.uint8)
"""By the switch's `OldThreadState`."""
_STATE_AFTER_LEAVING[[1, 2, 3, 7]] = State.READY  # Ready, Running, Standby, DeferredReady
_STATE_AFTER_LEAVING[[5, 6, 8, 9]] = State.WAITING  # Waiting, or for its stack, a gate or its process
_STATE_AFTER_LEAVING[[4, NO_STATE]] = State.ABSENT  # Terminated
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


def build_schedule(inventory: Inventory) -> Schedule:
    lanes = follow_lanes(inventory)
    while True:
        turns = _turns(inventory, lanes)
        # A thread cannot be on two CPUs, so the switches between were lost.
        overlaps = turns.out_ns[:-1] > turns.in_ns[1:]
        overlaps[turns.lasts[:-1]] = False
        if not overlaps.any():
            break
        lanes.is_whole[turns.arrival[:-1][overlaps]] = False
    switches, by_lane = lanes.switches, lanes.by_lane
    runs = CpuRuns(
        np.r_[0, np.cumsum(np.bincount(switches.lane))],
        switches.time_ns[by_lane],
        switches.row[by_lane],
        np.where(lanes.is_whole, switches.new_thread, UNKNOWN)[by_lane],
    )
    return Schedule(
        runs,
        _states(inventory, lanes, turns),
        lanes.covered_ns,
        int(np.count_nonzero(switches.row >= 0)),
        lanes.breaks,
        bool(lanes.is_filtered.any()),
    )


def _turns(inventory: Inventory, lanes: Lanes) -> _Turns:
    switches, threads = lanes.switches, inventory.threads
    # Each switch may give two turns: a departure whose arrival is unknown, and then an arrival.
    gives = np.stack([switches.old_thread >= 0, switches.new_thread >= 0], axis=1)
    gives[lanes.following[lanes.is_whole], 0] = False
    given = np.flatnonzero(gives)
    each, none = np.arange(len(threads), dtype=np.int32), np.full(len(threads), -1)
    thread = np.stack([switches.old_thread, switches.new_thread], axis=1).ravel()[given]
    thread, order = sorted_with_order(np.r_[each, thread, each])
    given = np.r_[none, given, none][order]
    switch, is_arrival = (given >> 1).astype(np.int32), (given & 1 == 1) & (given >= 0)
    arrival = np.where(is_arrival, switch, -1)
    departure = np.where(is_arrival, np.where(lanes.is_whole, lanes.following, -1)[switch], switch)
    in_ns = switches.time_ns[switch]
    out_ns = np.where(departure >= 0, switches.time_ns[departure], in_ns)

    firsts, lasts = np.flatnonzero(given < 0).reshape(-1, 2).T
    start_ns, end_ns = lanes.covered_ns[threads.machine].T
    born_ns = np.where(threads.since_row > 0, inventory.timeline.time_ns[threads.since_row], start_ns)
    in_ns[lasts] = out_ns[lasts] = end_ns
    in_ns[firsts] = out_ns[firsts] = np.minimum(np.maximum(born_ns, start_ns), in_ns[firsts + 1])
    return _Turns(thread, arrival, departure, in_ns, out_ns, firsts, lasts)


def _states(inventory: Inventory, lanes: Lanes, turns: _Turns) -> ThreadStates:
    switches, threads, count = lanes.switches, inventory.threads, len(turns.thread)
    away = take(_STATE_AFTER_LEAVING[switches.old_state], turns.departure, State.UNKNOWN)
    away[turns.firsts] = np.where(_is_seen_from_start(inventory, lanes, turns), State.WAITING, State.UNKNOWN)
    is_cut_off = (turns.arrival < 0) & (turns.departure >= 0)
    away[:-1][is_cut_off[1:] | ((away[:-1] == State.ABSENT) & (turns.arrival[1:] >= 0))] = State.UNKNOWN
    away[~lanes.is_followed[turns.thread]] = State.UNKNOWN
    next_ns = np.roll(turns.in_ns, -1)
    away[turns.lasts], next_ns[turns.lasts] = State.ABSENT, turns.in_ns[turns.lasts]

    woken, ready_rows, extra = _readied(inventory, lanes, turns)
    is_wait = away[woken] == State.WAITING
    # A thread is readied once for each wait. Any more show that it ran unseen.
    is_lost = (extra + ~is_wait > 0) & lanes.is_lossy[threads.machine[turns.thread[woken]]]
    away[woken[is_lost & (away[woken] != State.ABSENT)]] = State.UNKNOWN
    woken, ready_rows = woken[is_wait & ~is_lost], ready_rows[is_wait & ~is_lost]

    start_ns = np.empty((count, PIECES_PER_TURN), np.int64)
    state, row = np.full(start_ns.shape, State.ABSENT, np.uint8), np.full(start_ns.shape, -1, np.int32)
    is_preempted = away == State.READY
    start_ns[:, 0], start_ns[:, 1] = turns.in_ns, turns.out_ns
    start_ns[:, 2] = np.where(is_preempted, turns.out_ns, next_ns)
    start_ns[woken, 2] = inventory.timeline.time_ns[ready_rows]
    state[(turns.arrival >= 0) & (turns.departure >= 0), 0] = State.RUNNING
    state[:, 1] = np.where(is_preempted, np.uint8(State.ABSENT), away)
    state[is_preempted, 2] = state[woken, 2] = State.READY
    row[:, 0], row[:, 1] = take(switches.row, turns.arrival), take(switches.row, turns.departure)
    row[is_preempted, 2] = row[is_preempted, 1]
    row[woken, 2] = ready_rows
    return ThreadStates(
        PIECES_PER_TURN * np.r_[turns.firsts, count],
        start_ns.ravel(),
        row.ravel(),
        state.ravel(),
        switches.lane.astype(np.uint16 if switches.lane.max() < 1 << 16 else np.int32)[
            np.maximum(turns.arrival, turns.departure)
        ],
        take(switches.wait_reason, turns.departure, NO_REASON),
        _is_sure(inventory, lanes, turns, next_ns),
    )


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


def _readied(inventory: Inventory, lanes: Lanes, turns: _Turns) -> tuple[Array, Array, Array]:
    """The turns after which a thread was readied, the first such event, and how many more came unexpected.

    One that comes while the thread has yet to leave its CPU is left out.
    """
    timeline, switches = inventory.timeline, lanes.switches
    readies = timeline.kernel.readies
    thread = inventory.thread(readies.rows, readies.tid)
    if len(timeline.files) > 1:
        rows = readies.rows
        thread[~without_repeats(timeline, rows, timeline.time_ns[rows], timeline.file[rows])] = -1
    known = np.flatnonzero(thread >= 0)
    thread, order = sorted_with_order(thread[known])
    rows, flags = readies.rows[known[order]], readies.flags[known[order]]

    places = take(switches.place, np.where(turns.arrival >= 0, turns.arrival, turns.departure), 0)
    places[turns.lasts] = 2**32 - 1
    turn = (turns.thread << 32 | places).searchsorted(thread << 32 | 2 * rows.astype(np.int64), "right") - 1
    is_away = 2 * rows.astype(np.int64) > take(switches.place, turns.departure[turn], 0)
    is_away &= timeline.time_ns[rows] >= turns.out_ns[turn]
    turn, rows, flags = turn[is_away], rows[is_away], flags[is_away]
    firsts = np.flatnonzero(np.diff(turn, prepend=-1))
    extra = np.diff(firsts, append=len(turn)) - 1 - (flags[firsts] & _SWAPPED_OUT != 0)
    return turn[firsts], rows[firsts], np.maximum(extra, 0)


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
