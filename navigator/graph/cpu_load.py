"""How long each holder had each CPU in any stretch of time, at a cost that does not grow with its length."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise
from threading import Lock

import numpy as np

from decoders.base.arrays import Array, groups, ranges
from navigator.base.ownership import cached_on_owner
from navigator.base.progress import Progress, silent
from navigator.graph.cpu_time import Holders, Lane, call_lanes, holders, thread_lane, with_calls
from navigator.graph.graph import Graph
from navigator.system.scheduling.cpu_runs import IDLE, UNKNOWN, cpu_runs
from navigator.system.stacks.samples import sample_weights_ns
from navigator.system.system import System

_LEAST_BLOCK = 128
_JITTER = 1.5
"""A sample stands for all the time since the one before, if that is no more than this times its weight."""


@dataclass(frozen=True)
class LaneLoad:
    threads: Lane
    """As `thread_lane`."""
    rows: Array
    """By piece of `threads`: the switch that began it or the sample that stands for it, or -1."""
    is_sampled: bool
    holders: Array
    """Those that had this CPU at all, ascending."""
    _pieces: Lane
    """With calls. A holder is a position in `holders`."""
    _block: int
    _before_ns: Array
    """By block of pieces and by holder: its time in all earlier blocks."""

    def held_ns(self, edges_ns: Array) -> Array:
        """Between each two of the ascending edges, the time of each of `holders`."""
        pieces, count = self._pieces, len(self.holders)
        edges_ns = np.clip(edges_ns, pieces.edges_ns[0], pieces.edges_ns[-1])
        stop = pieces.edges_ns.searchsorted(edges_ns)
        block = np.maximum(stop - 1, 0) // self._block
        first = block * self._block
        edge, at = np.repeat(np.arange(len(edges_ns)), stop - first), ranges(first, stop)
        totals = self._before_ns[block].ravel()
        lengths_ns = np.minimum(pieces.edges_ns[at + 1], edges_ns[edge]) - pieces.edges_ns[at]
        np.add.at(totals, edge * count + pieces.holder[at], lengths_ns)
        return np.diff(totals.reshape(len(edges_ns), count), axis=0)  # type: ignore[no-any-return]


@dataclass(frozen=True)
class CpuLoad:
    holders: Holders
    lanes: list[LaneLoad]

    @property
    def is_sampled(self) -> bool:
        return any(lane.is_sampled for lane in self.lanes)

    def total_ns(self, start_ns: int, end_ns: int) -> Array:
        """By holder, over all CPUs."""
        totals = np.zeros(len(self.holders.names), np.int64)
        for lane in self.lanes:
            totals[lane.holders] += lane.held_ns(np.array([start_ns, end_ns]))[0]
        return totals


def cpu_load(graph: Graph, system: System, progress: Progress = silent) -> CpuLoad:
    """Threads come from a machine's context switches or, if it has none, from its samples."""
    lock, kept = _kept(graph)
    with lock:
        if not kept:
            lanes, calls = [], call_lanes(graph)
            for number, (threads, rows, is_sampled) in enumerate(_threads(system)):
                progress("Adding up CPU time", number / len(calls))
                lanes.append(
                    _lane_load(threads, rows, is_sampled, with_calls(graph, system, threads, calls[number]))
                )
            kept.append(CpuLoad(holders(system), lanes))
    return kept[0]


@cached_on_owner
def _kept(_: Graph) -> tuple[Lock, list[CpuLoad]]:
    return Lock(), []


def _threads(system: System) -> list[tuple[Lane, Array, bool]]:
    """By lane, the first three fields of its `LaneLoad`."""
    timeline, runs, rows = system.timeline, cpu_runs(system), system.timeline.kernel.samples.rows
    found = []
    for first, stop in pairwise(timeline.lane_starts.tolist()):
        has_switches = (runs.thread[runs.offsets[first] : runs.offsets[stop]] != UNKNOWN).any()
        samples = {} if has_switches else dict(groups(timeline.lane(rows)))
        for lane in range(first, stop):
            if lane in samples:
                found.append((*_sampled(system, rows[samples[lane]]), True))
            else:
                own = slice(runs.offsets[lane], runs.offsets[lane + 1] - 1)
                found.append((thread_lane(system, lane), runs.row[own], False))
    return found


def _sampled(system: System, rows: Array) -> tuple[Lane, Array]:
    """One CPU's samples, each for the interval that it ends. Time that none stands for is unknown."""
    timeline, weights_ns = system.timeline, sample_weights_ns(system, rows)
    end_ns = timeline.time_ns[rows]
    before_ns = np.r_[timeline.time_ns[0], end_ns[:-1]]
    start_ns = np.where(end_ns - before_ns <= _JITTER * weights_ns, before_ns, end_ns - weights_ns)
    thread = system.inventory.thread(rows)
    thread = np.where(timeline.tid[rows] == 0, IDLE, np.where(thread >= 0, thread, UNKNOWN))

    def in_turn(gaps: Array | int, samples: Array, last: int) -> Array:
        """Each sample comes after a gap, which mostly has no length."""
        return np.r_[np.column_stack(np.broadcast_arrays(gaps, samples)).ravel(), last]  # type: ignore[no-any-return]

    edges_ns = np.r_[in_turn(before_ns, start_ns, end_ns[-1]), timeline.time_ns[-1]]
    kept = np.diff(edges_ns) > 0
    lane = Lane(edges_ns[np.r_[kept, True]], in_turn(UNKNOWN, thread, UNKNOWN)[kept].astype(np.int32))
    return lane, in_turn(-1, rows, -1)[kept].astype(np.int32)


def _lane_load(threads: Lane, rows: Array, is_sampled: bool, whole: Lane) -> LaneLoad:
    is_here = np.bincount(whole.holder, minlength=1) > 0
    own, count = np.flatnonzero(is_here), int(is_here.sum())
    position = (np.cumsum(is_here) - 1).astype(np.min_scalar_type(count))[whole.holder]
    block = max(_LEAST_BLOCK, count)  # So the sums take no more room than the pieces.
    sums = np.zeros((len(position) // block + 2) * count, np.int64)
    np.add.at(sums, (np.arange(len(position)) // block + 1) * count + position, np.diff(whole.edges_ns))
    before_ns = sums.reshape(len(position) // block + 2, count).cumsum(axis=0)
    return LaneLoad(threads, rows, is_sampled, own, Lane(whole.edges_ns, position), block, before_ns)
