"""Where a slice lacks the context switches of a CPU or of a thread."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, take
from decoders.etl.roles import Role
from navigator.model import Model
from navigator.system.scheduling.layer import PIECES_PER_TURN, Pieces, ThreadStates
from navigator.system.scheduling.left_out import GAP
from navigator.system.scheduling.states import has_switches, schedule

_MARGIN_NS = 2
"""Times are rounded anew when a slice is opened beside other files."""


def switch_gaps(model: Model, rows: Array, from_ns: int) -> Array:
    """For a slice of these rows. Empty if it has all of the switches, or none."""
    if not has_switches(model):
        return np.zeros(0, GAP)
    kept, found = np.zeros(len(model.timeline), np.bool_), schedule(model)
    kept[rows] = True
    runs, states = found.runs, found.states
    switches = np.flatnonzero(runs.row >= 0)
    is_kept = kept[runs.row[switches]]
    lanes, lanes_ns = _gaps(runs, switches, is_kept)
    if not len(lanes) and is_kept.any():
        # At most whole CPUs are left out. One gap on such a CPU still says that this is a slice.
        first = switches[~is_kept][:1]
        lanes, lanes_ns = runs.owner(first), runs.start_ns[first]
    threads, threads_ns = _gaps(states, *_switches_of_threads(model, states, kept))
    gaps = np.zeros(len(lanes) + len(threads), GAP)
    gaps["after_ns"], gaps["is_thread"][len(lanes) :] = np.r_[lanes_ns, threads_ns] - from_ns, 1
    gaps["id"] = np.r_[model.timeline.cpu_of_lanes(lanes), model.inventory.threads.tid[threads]]
    return gaps


def _switches_of_threads(model: Model, states: ThreadStates, kept: Array) -> tuple[Array, Array]:
    """The pieces that begin with a switch, and whether the slice tells of each."""
    is_switch = states.row >= 0
    is_switch[2::PIECES_PER_TURN] = False
    pieces = np.flatnonzero(is_switch)
    is_kept = kept[states.row[pieces]]
    # A compact switch does not name the thread that arrives: the next one does, as it leaves.
    is_compact = model.timeline.role(states.row[pieces]) == Role.COMPACT_SWITCHES
    at = np.flatnonzero(is_compact & (pieces % PIECES_PER_TURN == 0))
    is_kept[at] &= take(kept, states.row[pieces[at] + 1], False)
    return pieces, is_kept


def _gaps(pieces: Pieces, switches: Array, is_kept: Array) -> tuple[Array, Array]:
    """The owner of each series of switches that is left out beside a kept one, and a moment within it."""
    owner = pieces.owner(switches)
    is_same = owner[1:] == owner[:-1]
    after_kept = np.flatnonzero(is_same & is_kept[:-1] & ~is_kept[1:]) + 1
    kept_at = np.flatnonzero(is_kept)
    first_kept = kept_at[np.unique(owner[kept_at], return_index=True)[1]]
    first_kept = first_kept[np.r_[False, is_same][first_kept]]
    time_ns = pieces.start_ns[switches]
    return (
        owner[np.r_[after_kept, first_kept]],
        np.r_[time_ns[after_kept] + _MARGIN_NS, time_ns[first_kept] - _MARGIN_NS],
    )
