"""What ran during a wait. Without ReadyThread events, that is the best guess at what it waited for."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct
from decoders.etl.layout import NO_ID
from navigator.system.scheduling.lanes import machines_of_lanes
from navigator.system.scheduling.states import schedule
from navigator.system.system import System

_PROBES = 8
"""The candidates are the threads that had a CPU at this many evenly spaced moments."""
_OWN_PROCESS_WEIGHT = 4
_LEAST_SHARE = 0.1


def busiest_meanwhile(system: System, threads: Array, start_ns: Array, end_ns: Array) -> tuple[Array, Array]:
    """For each wait: the thread that ran most in it, or -1 if none ran for a tenth, and for how long.

    One of the waiting thread's own process is preferred, since it is the likelier cause.
    """
    runs, states, known = schedule(system).runs, schedule(system).states, system.inventory.threads
    waits = np.repeat(np.arange(len(threads)), _PROBES)
    steps = np.tile(2 * np.arange(_PROBES) + 1, len(threads))
    probes_ns = start_ns[waits] + (end_ns - start_ns)[waits] // (2 * _PROBES) * steps
    pairs = [np.zeros(0, np.int64)]
    for lane, machine in enumerate(machines_of_lanes(system.timeline).tolist()):
        running = runs.thread[runs.at(np.full(len(waits), lane), probes_ns)]
        is_candidate = (running >= 0) & (known.machine[threads[waits]] == machine)
        pairs.append(waits[is_candidate] << 32 | running[is_candidate])
    packed = distinct(np.concatenate(pairs))
    wait, other = packed >> 32, packed & 0xFFFF_FFFF
    ran_ns = states.running_ns(other, start_ns[wait], end_ns[wait])
    is_kin = (known.pid[other] == known.pid[threads[wait]]) & (known.pid[other] != NO_ID)
    order = np.argsort(ran_ns * np.where(is_kin, _OWN_PROCESS_WEIGHT, 1), kind="stable")
    order = order[ran_ns[order] >= _LEAST_SHARE * (end_ns - start_ns)[wait[order]]]
    busiest, busiest_ns = np.full(len(threads), -1), np.zeros(len(threads), np.int64)
    # Of repeated assignments the last stays.
    busiest[wait[order]], busiest_ns[wait[order]] = other[order], ran_ns[order]
    return busiest, busiest_ns
