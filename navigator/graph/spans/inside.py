"""What happens inside spans: their children, and between those the events of their thread."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, find, ranges
from navigator.graph.graph import Graph
from navigator.graph.spans.nesting import NestingLayer
from navigator.graph.spans.places import thread_keys

_SEARCHED_ROWS = 1 << 20


def _ends(graph: Graph, nesting: NestingLayer, which: Array) -> tuple[Array, Array, Array]:
    """The Starts and Stops of whole spans and of their children, span after span, each in time order.

    Returns whose each is, its row, and whether that span has the time after it to itself.
    """
    spans, own = graph.spans, np.arange(len(which))
    children = nesting.children(which)
    children = children[spans.duration_ns[children] >= 0]
    parents = find(which, nesting.parent[children])
    owner = np.r_[own, parents, parents, own]
    row = np.r_[spans.start[which], spans.start[children], spans.stop[children], spans.stop[which]]
    change = np.repeat([-1, 1, -1, 1], [len(which), len(children), len(children), len(which)])
    # A child's Stop can come after its parent's, where their times are equal.
    order = np.argsort(owner << 32 | np.minimum(row, spans.stop[which][owner]), kind="stable")
    return owner[order], row[order], np.cumsum(change[order]) < 0


def _between(graph: Graph, after: Array, before: Array, wanted_types: Array) -> tuple[Array, Array]:
    """For pairs of events on one thread: that thread's events between them, and which pair each is in."""
    timeline, keys = graph.timeline, thread_keys(graph, after)
    pairs = np.flatnonzero((before > after + 1) & (keys == thread_keys(graph, before)))
    if not len(pairs):
        return pairs, pairs
    after, before, keys = after[pairs], before[pairs], keys[pairs]
    threads, tids, parts = distinct(keys), distinct(timeline.tid[after]), []
    for low in range(int(after.min()), end := int(before.max()), _SEARCHED_ROWS):
        block = slice(low, min(low + _SEARCHED_ROWS, end))
        rows = low + np.flatnonzero(np.isin(timeline.tid[block], tids))
        rows = rows[wanted_types[timeline.type[rows]]]
        thread = find(threads, thread_keys(graph, rows))
        parts.append((thread << 32 | rows)[thread >= 0])
    packed, offset = np.sort(np.concatenate(parts)), threads.searchsorted(keys) << 32
    first, past = packed.searchsorted(offset | after, "right"), packed.searchsorted(offset | before)
    return packed[ranges(first, past)] & 0xFFFFFFFF, np.repeat(pairs, past - first)


def _own_events(
    graph: Graph, nesting: NestingLayer, which: Array, ends: tuple[Array, Array, Array], wanted_types: Array
) -> tuple[Array, Array]:
    """The events, and for each the position in `ends` that it follows."""
    owner, row, is_own = ends
    gaps = np.flatnonzero(is_own & nesting.holds_thread[which][owner])
    events, pairs = _between(graph, row[gaps], row[gaps + 1], wanted_types)
    is_new = find(graph.spans.repeat_rows, events) < 0
    return events[is_new], gaps[pairs[is_new]]


def own_events(graph: Graph, nesting: NestingLayer, span: int) -> Array:
    """All that a span's thread logs inside it and in none of its children. None for an asynchronous one."""
    which = np.array([span] if graph.spans.duration_ns[span] >= 0 else [], np.int64)
    every_type = np.ones(len(graph.timeline.types), np.bool_)
    return _own_events(graph, nesting, which, _ends(graph, nesting, which), every_type)[0]


def span_journeys(
    graph: Graph, nesting: NestingLayer, which: Array, step_types: Array
) -> tuple[Array, Array]:
    """The journeys of ascending whole spans, one after another: the span of each row, and its event.

    A journey is the Start, each child's Start and Stop, the own events of `step_types`, and the Stop.
    """
    ends = owner, row, _ = _ends(graph, nesting, which)
    events, after = _own_events(graph, nesting, which, ends, step_types)
    owner, row = np.insert(owner, after + 1, owner[after]), np.insert(row, after + 1, events)
    is_new = (np.diff(owner, prepend=-1) != 0) | (np.diff(row, prepend=-1) != 0)
    return which[owner[is_new]], row[is_new]


def span_around(graph: Graph, nesting: NestingLayer, row: int) -> int:
    """The innermost span that has an event's thread when it is logged, or -1."""
    spans = graph.spans
    around = np.flatnonzero(nesting.holds_thread & (spans.start < row) & (spans.stop > row))
    key = thread_keys(graph, np.array([row]))
    around = around[thread_keys(graph, spans.start[around]) == key]
    around = around[thread_keys(graph, spans.stop[around]) == key]
    return int(around[-1]) if len(around) else -1
