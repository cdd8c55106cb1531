"""Turns to unknown the time between a thread's switches where others are missing."""

from __future__ import annotations

import numpy as np

from decoders.base.tables import rows_of
from navigator.system.inventory import Inventory
from navigator.system.scheduling.compact import rows_near
from navigator.system.scheduling.layer import PIECES_PER_TURN, State, ThreadStates
from navigator.system.scheduling.left_out import Gaps
from navigator.system.threads import thread_numbers

_USUAL_READY_NS = 10_000_000


def forget_gaps(inventory: Inventory, states: ThreadStates, gaps: Gaps) -> None:
    """In a slice: the time around each gap, and all of a thread that has no switch."""
    if not len(gaps.row):
        return
    timeline, machines = inventory.timeline, inventory.timeline.machine(gaps.row)
    has_none = (np.diff(states.offsets) == 2 * PIECES_PER_TURN) & np.isin(inventory.threads.machine, machines)
    gaps, machines = rows_of(gaps, gaps.is_thread), machines[gaps.is_thread]
    near = rows_near(timeline, gaps.time_ns)
    threads = thread_numbers(timeline, inventory.threads, gaps.id, near, machines)
    threads, time_ns = threads[threads >= 0], gaps.time_ns[threads >= 0]
    first_ns, last_ns = (
        states.start_ns[at] for at in (states.offsets[threads], states.offsets[threads + 1] - 1)
    )
    is_inside = (first_ns <= time_ns) & (time_ns < last_ns)
    turns = states.at(threads[is_inside], time_ns[is_inside]) // PIECES_PER_TURN
    away = np.r_[PIECES_PER_TURN * turns, states.offsets[:-1][has_none]] + 1
    states.state[away], states.state[away + 1] = State.UNKNOWN, State.ABSENT
    states.start_ns[away + 1], states.row[away + 1] = states.start_ns[away + 2], -1


def forget_unsure_readiness(states: ThreadStates) -> None:
    """A thread that seems ready for long while switches were lost has most likely run."""
    ready = PIECES_PER_TURN * np.flatnonzero(~states.is_sure) + 2
    ready = ready[states.state[ready] == State.READY]
    is_long = states.start_ns[ready + 1] - states.start_ns[ready] > _USUAL_READY_NS
    states.state[ready[is_long | (states.row[ready + 1] < 0)]] = State.UNKNOWN
