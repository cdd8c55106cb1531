"""The events of many journeys at once."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from decoders.base.arrays import Array
from decoders.base.jit import kernel
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.graph.network.trails import interrupt_before, trails

_PLAIN_PYTHON_ROWS = 2000
_MAX_PERIOD = 4
_MAX_THREADS = 64
_OWNER, _ROW, _ANCHOR, _VISIT = range(4)
_STAMP, _NEXT_EVENT, _NEXT_LINK = range(3)


@dataclass(frozen=True)
class Journeys:
    """Folded rows, journey after journey, each in time order."""

    owner: Array
    """The position of the row's activity among those asked for."""
    row: Array
    time_ns: Array
    count: Array
    unfolded_row: Array
    folded_into: Array
    """For each of `unfolded_row`, the event that stands for it."""


@kernel
def _gather(
    targets: Array,
    since_rows: Array,
    seeds: tuple[Array, Array, Array],
    lists: tuple[Array, Array, Array, Array],
    links: tuple[Array, Array, Array, Array, Array],
    threads: tuple[int, int, Array, Array],
    state: Array,
    out: Array,
) -> int:
    """Lists each journey's events, unordered and with repeats, or returns -1 if `out` is too short.

    `out` doubles as the queue: an entry with a node to visit asks for that node up to its row. A journey
    starts with its `seeds`, and crosses no link of the network, since those lead to other data too.
    """
    member_offsets, members, in_offsets, in_links = lists
    seed_offsets, seed_nodes, seed_bounds = seeds
    source, link_row, flags, is_readied, is_network = links
    first_call, first_run, run_tids, seen_tids = threads
    count = 0
    for owner in range(len(targets)):
        since, thread_count, at = since_rows[owner], 0, count
        for seed in range(seed_offsets[owner], seed_offsets[owner + 1]):
            if count == len(out):
                return -1
            out[count, _OWNER], out[count, _ROW] = -1, seed_bounds[seed]
            out[count, _ANCHOR], out[count, _VISIT] = 0, seed_nodes[seed]
            count += 1
        while at < count:
            node, bound = out[at, _VISIT], out[at, _ROW]
            at += 1
            if node < 0:
                continue
            own = 1 if node == targets[owner] else 0
            if state[node, _STAMP] != owner + 1:
                state[node, _STAMP] = owner + 1
                low, high = member_offsets[node], member_offsets[node + 1]
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if members[middle] < since else (low, middle)
                state[node, _NEXT_EVENT] = low
                low, high = in_offsets[node], in_offsets[node + 1]
                while low < high:
                    middle = (low + high) // 2
                    low, high = (middle + 1, high) if link_row[in_links[middle]] < since else (low, middle)
                state[node, _NEXT_LINK] = low
                if node >= first_run and thread_count < _MAX_THREADS:
                    seen_tids[thread_count] = run_tids[node - first_run]
                    thread_count += 1
            for member in range(state[node, _NEXT_EVENT], member_offsets[node + 1]):
                # An ISR or DPC is stamped at its exit, after the link, but stands at its entry.
                if members[member] > bound and not first_call <= node < first_run:
                    break
                if count == len(out):
                    return -1
                out[count, _OWNER], out[count, _ROW], out[count, _ANCHOR], out[count, _VISIT] = (
                    owner,
                    members[member],
                    own,
                    -1,
                )
                count += 1
                state[node, _NEXT_EVENT] += 1
            for position in range(state[node, _NEXT_LINK], in_offsets[node + 1]):
                link = in_links[position]
                if link_row[link] > bound:
                    break
                state[node, _NEXT_LINK] += 1
                if is_network[flags[link]]:
                    continue
                if count == len(out):
                    return -1
                cause = source[link]
                if is_readied[flags[link]] and cause >= first_run and state[cause, _STAMP] != owner + 1:
                    # Threads that keep waking each other are followed once round.
                    for known in range(thread_count):
                        if seen_tids[known] == run_tids[source[link] - first_run]:
                            cause = -1
                out[count, _OWNER], out[count, _ROW], out[count, _ANCHOR], out[count, _VISIT] = (
                    owner,
                    link_row[link],
                    own,
                    cause,
                )
                count += 1
    return count


@kernel
def _fold(keys: Array, into: Array) -> None:
    """Where up to _MAX_PERIOD keys repeat at least twice, each goes `into` its like in the first round."""
    at = 0
    while at < len(keys):
        best_period, best_length = 1, 1
        for period in range(1, _MAX_PERIOD + 1):
            length = period
            while at + length < len(keys) and keys[at + length] == keys[at + length - period]:
                length += 1
            if length >= 2 * period and length > best_length:
                best_period, best_length = period, length
        for step in range(best_length):
            into[at + step] = at + step % best_period
        at += best_length


def _seeds(graph: Graph, nodes: Array) -> tuple[Array, Array, tuple[Array, Array, Array]]:
    """When and at which row each journey starts, and for each its nodes and how far into each it goes."""
    time_ns, start_ns, since = graph.timeline.time_ns, graph.start_ns(nodes), graph.first[nodes]
    owners, seeds, bounds = np.arange(len(nodes)), nodes, graph.last[nodes]
    starts_at_call = graph.is_call(nodes)
    if len(graph.network.packet_of):
        trail_owners, trail = trails(graph, nodes)
        np.minimum.at(since, trail_owners, graph.first[trail])
        carries = graph.is_packet(nodes) | graph.is_network_step(nodes)
        carries[trail_owners] = True
        start_ns[carries] = interrupt_before(graph, since[carries])
        starts_at_call |= start_ns < time_ns[since]
        owners, seeds = np.r_[owners, trail_owners], np.r_[nodes, trail]
        # Of the thread that the data wakes, only its start.
        bounds = np.r_[bounds, np.where(graph.is_run(trail), graph.first[trail], graph.last[trail])]
    since = np.where(starts_at_call, np.searchsorted(time_ns, start_ns), since)
    order = np.argsort(owners, kind="stable")
    offsets = np.searchsorted(owners[order], np.arange(len(nodes) + 1))
    return start_ns, since.astype(np.int32), (offsets, seeds[order].astype(np.int32), bounds[order])


def journeys(graph: Graph, nodes: Array, label_of_type: Array, never_folds: Array) -> Journeys:
    """An activity's own events, and each cause's events up to its link, from the activity's first event on.

    Network data has the events of its whole trail, from the interrupt on.
    Rows fold if their types have the same label, unless `never_folds` says so of the type.
    The activity's own never fold into those of its causes.
    """
    timeline, (start_ns, since, seeds) = graph.timeline, _seeds(graph, nodes)
    link_tests = kinds.flags_in(1 << kinds.READIED), kinds.flags_in(kinds.NETWORK_LINKS)
    # One short journey is over in plain Python before numba would have loaded.
    plain = len(nodes) <= 1
    capacity = _PLAIN_PYTHON_ROWS + 64 * len(nodes)
    while True:
        out = np.empty((capacity, 4), np.int32)
        count = (_gather.python if plain else _gather)(
            nodes.astype(np.int32),
            since,
            seeds,
            (graph.member_offsets, graph.members, graph.in_offsets, graph.in_links),
            (graph.source, graph.link_row, graph.flags, *link_tests),
            (graph.calls.start, graph.runs.start, graph.run_tids, np.empty(_MAX_THREADS, np.int64)),
            np.zeros((len(graph), 3), np.int32),
            out,
        )
        if count >= 0:
            break
        plain, capacity = False, capacity * 4

    found = out[:count][out[:count, _OWNER] >= 0].astype(np.int64)
    packed = np.sort(found[:, _OWNER] << 32 | found[:, _ROW] << 1 | found[:, _ANCHOR])
    packed = packed[np.r_[packed[1:] >> 1 != packed[:-1] >> 1, True][: len(packed)]]
    owner, row, anchor = packed >> 32, (packed & 0xFFFFFFFF) >> 1, packed & 1
    time_ns = graph.standing_ns(row)

    # A call goes before whatever was logged from its entry on, and among calls the earlier entry first.
    place = 2 * row + 1
    calls = np.flatnonzero(graph.call_of(graph.node_of[row]) >= 0)
    place[calls] = 2 * np.searchsorted(timeline.time_ns, time_ns[calls])
    order = calls[np.argsort(time_ns[calls], kind="stable")]
    order = np.r_[order, np.flatnonzero(place & 1)]
    order = order[np.argsort((owner << 32 | place)[order], kind="stable")]
    order = order[time_ns[order] >= start_ns[owner[order]]]
    owner, row, anchor, time_ns = owner[order], row[order], anchor[order], time_ns[order]

    into = np.zeros(len(row), np.int64)
    keys = owner << 32 | label_of_type[timeline.type[row]].astype(np.int64) << 1 | anchor
    is_last = np.diff(owner, append=-1) != 0  # Folded away, it would take the end of the journey with it.
    keys = np.where(never_folds[timeline.type[row]] | is_last, -1 - np.arange(len(row)), keys)
    (_fold.python if plain else _fold)(keys, into)
    counts = np.bincount(into, minlength=len(row))
    kept = counts > 0
    return Journeys(owner[kept], row[kept], time_ns[kept], counts[kept], row, row[into])
