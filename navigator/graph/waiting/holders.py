"""Who had a CPU in each of many short stretches of time."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, groups, ranges
from decoders.base.tables import array_record
from navigator.graph.graph import Graph
from navigator.system.labels import module_labels, thread_label
from navigator.system.scheduling.cpu_runs import IDLE, UNKNOWN, cpu_runs
from navigator.system.system import System

IDLE_NAME = "Idle"


@array_record
class Shares:
    """In stretch `stretch[i]`, `holder[i]` had the CPU for `held_ns[i]`."""

    stretch: Array
    holder: Array
    held_ns: Array


def outer_calls(graph: Graph, start_ns: int, end_ns: int) -> Array:
    """The ISRs and DPCs that touch a window and interrupted no other, so that none of a CPU overlap."""
    first = int(graph.call_rows.searchsorted(np.int32(graph.timeline.time_ns.searchsorted(start_ns))))
    calls = first + np.flatnonzero(graph.call_entry_ns[first:] < end_ns)
    return calls[graph.call_of(graph.context(graph.call_rows[calls])) < 0]


def interruptions(graph: Graph, lanes: Array, start_ns: Array, end_ns: Array) -> Shares:
    """The holders are `outer_calls`."""
    parts = [np.zeros((3, 0), np.int64)]
    calls = outer_calls(graph, start_ns.min(), end_ns.max()) if len(lanes) else lanes
    by_lane = dict(groups(graph.timeline.lane(graph.call_rows[calls])))
    for lane, at in groups(lanes):
        own = calls[by_lane.get(lane, slice(0))]
        entry_ns, exit_ns = graph.call_entry_ns[own], graph.timeline.time_ns[graph.call_rows[own]]
        first = exit_ns.searchsorted(start_ns[at], "right")
        stop = np.maximum(entry_ns.searchsorted(end_ns[at]), first)
        stretch, call = np.repeat(at, stop - first), ranges(first, stop)
        held_ns = np.minimum(exit_ns[call], end_ns[stretch]) - np.maximum(entry_ns[call], start_ns[stretch])
        parts.append(np.stack([stretch, own[call], np.maximum(held_ns, 0)]))
    return Shares(*np.concatenate(parts, axis=1))


def interrupted_ns(graph: Graph, system: System, window: tuple[int, int]) -> Array:
    """By thread: how much of its running time in a window ISRs and DPCs took."""
    runs, calls = cpu_runs(system), outer_calls(graph, *window)
    rows = graph.call_rows[calls]
    entry_ns, exit_ns = (
        np.clip(ns, *window) for ns in (graph.call_entry_ns[calls], graph.timeline.time_ns[rows])
    )
    found = runs.between(graph.timeline.lane(rows), entry_ns, exit_ns)
    threads, totals_ns = runs.thread[found.piece], np.zeros(len(system.inventory.threads), np.int64)
    np.add.at(totals_ns, threads[threads >= 0], (found.end_ns - found.start_ns)[threads >= 0])
    return totals_ns


def call_labels(graph: Graph, system: System, calls: Array) -> tuple[Array, list[str]]:
    """A number for each, and names such as "DPC ndis.sys"."""
    modules, names = module_labels(system, graph.call_image[calls])
    keys, numbers = np.unique(
        graph.kind[graph.call_nodes(calls)] * np.int64(len(names)) + modules, return_inverse=True
    )
    parts = (divmod(key, len(names)) for key in keys.tolist())
    return numbers, [f"{graph.kind_names[kind].upper()} {names[module]}" for kind, module in parts]


def holders(
    graph: Graph, system: System, lanes: Array, start_ns: Array, end_ns: Array
) -> tuple[Shares, list[str]]:
    """Each holder once for each stretch, as a number into the names. A thread's time is less the calls'."""
    runs = cpu_runs(system)
    found = runs.between(lanes, start_ns, end_ns)
    calls = interruptions(graph, lanes[found.stretch], found.start_ns, found.end_ns)
    thread_ns = found.end_ns - found.start_ns
    np.subtract.at(thread_ns, calls.stretch, calls.held_ns)
    threads, thread_numbers = np.unique(runs.thread[found.piece], return_inverse=True)
    special = {IDLE: IDLE_NAME, UNKNOWN: "an unknown thread"}
    names = [special.get(thread) or thread_label(system, thread) for thread in threads.tolist()]
    call_numbers, call_names = call_labels(graph, system, calls.holder)
    stretch = np.r_[found.stretch, found.stretch[calls.stretch]]
    keys, numbers = np.unique(
        stretch << 32 | np.r_[thread_numbers, call_numbers + len(names)], return_inverse=True
    )
    held_ns = np.zeros(len(keys), np.int64)
    np.add.at(held_ns, numbers, np.r_[thread_ns, calls.held_ns])
    keys, held_ns = keys[held_ns > 0], held_ns[held_ns > 0]
    return Shares(keys >> 32, keys & 0xFFFF_FFFF, held_ns), names + call_names
