"""The older events that the newest need, to be named and linked as they are in the whole trace."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, find, take
from decoders.base.intern import Interner
from decoders.base.tables import array_record, columns_of
from decoders.etl.event_type import EventType
from decoders.schemas.model import EventSchema
from navigator.graph import kinds
from navigator.graph.graph import Graph
from navigator.graph.layer import NodeTable
from navigator.graph.short_ids import LastingShortIds
from navigator.live.growing import GrowingTable
from navigator.live.timeline import LiveTimeline
from navigator.model import Model
from navigator.system.bookkeeping import Bookkeeping, bookkeeping_kind, is_lifetime_record
from navigator.system.io.naming import NAME_RECORDS
from navigator.system.io.reading import events_meaning
from navigator.system.network.building import network_of
from navigator.system.processes import KERNEL_PROCESS

NEWEST_EVENTS = 100_000
"""So many are linked again with each new piece."""
MOST_WAITING = 20_000
"""Of the older halves that still lack their other, and of the events that name a file or a socket."""


@array_record
class _Latest:
    """By ID, its latest lifetime that began before the newest events. The others are keys, plus 1."""

    lifetime: Array
    first: Array
    last: Array
    span_start: Array
    span_stop: Array


class Context:
    """It learns from each model what the next one needs."""

    def __init__(self) -> None:
        self.keys = np.zeros(0, np.int64)
        """The newest events, and the older ones that are needed whatever comes."""
        self.short_ids = LastingShortIds()
        self._ids = Interner()
        self._latest = GrowingTable(_Latest(*[self.keys] * 5))
        self._recalled: Array | None = None

    def recall(self, ids: Array) -> Array:
        """The keys of the events that outline the activities with these IDs."""
        self._recalled = distinct(self._numbers(ids))
        keys = np.concatenate(columns_of(self._latest.take(self._recalled))[1:])
        return np.asarray(keys[keys > 0] - 1)

    def _numbers(self, ids: Array) -> Array:
        numbers = self._ids.add_columns(np.array(ids))
        self._latest.grow_to(self._ids.count)
        return numbers

    def lifetimes(self, timeline: LiveTimeline, nodes: NodeTable) -> Array:
        """Each node's lifetime in the whole trace. The newest events alone would count from 1 again."""
        activities = np.flatnonzero(nodes.kind == kinds.ACTIVITY)
        own_ids, latest = nodes.id[activities], self._latest.take(self._numbers(timeline.ids))
        recalled = activities[latest.first[own_ids] == timeline.keys[nodes.first[activities]] + 1]
        earlier = np.zeros(len(timeline.ids), np.int64)
        earlier[nodes.id[recalled]] = latest.lifetime[nodes.id[recalled]] - nodes.lifetime[recalled]
        lifetimes = nodes.lifetime.astype(np.int32)
        lifetimes[activities] += earlier[own_ids].clip(0).astype(np.int32)
        return lifetimes

    def learn(self, model: Model, timeline: LiveTimeline) -> None:
        graph, cut = model.graph, len(timeline) - NEWEST_EVENTS
        if cut <= 0:
            self.keys = timeline.keys
            return
        self._remember_activities(graph, timeline, cut)
        crossing = graph.first[graph.logged][graph.last[graph.logged] >= cut]
        older = np.r_[
            timeline.rows_of_types(
                np.array(list(map(_names_others, timeline.types, model.payloads.schemas)))
            ),
            events_meaning(model.payloads, NAME_RECORDS)[0][-MOST_WAITING:],
            _span_halves(graph, cut),
            crossing,
            _last_switches(timeline, cut),
            _socket_names(model, cut),
        ]
        self.keys = np.r_[timeline.keys[distinct(older[(older >= 0) & (older < cut)])], timeline.keys[cut:]]

    def _remember_activities(self, graph: Graph, timeline: LiveTimeline, cut: int) -> None:
        nodes = np.flatnonzero((graph.kind == kinds.ACTIVITY) & (graph.first < cut))
        nodes = nodes[graph.has_events(nodes)]
        numbers = self._numbers(timeline.ids)[graph.id[nodes]]
        # A recalled event can belong to an activity that was not recalled, and so is here only in part.
        if timeline.is_partial and self._recalled is not None:
            is_later = graph.lifetime[nodes] >= self._latest.take(numbers).lifetime
            at = np.flatnonzero((find(self._recalled, numbers) >= 0) & is_later)
            nodes, numbers = nodes[at], numbers[at]
        spans = graph.span[nodes]
        rows = (graph.first[nodes], graph.last[nodes], *(take(half, spans) for half in _halves(graph)))
        # Nodes ascend with their lifetimes, and of repeated assignments the last stays.
        latest = _Latest(graph.lifetime[nodes], *(take(timeline.keys, each) + 1 for each in rows))
        self._latest.put(numbers, latest)


def _names_others(kind: EventType, schema: EventSchema) -> bool:
    """Schemas, rundown, and the coming and going of processes, threads and images."""
    return (
        bookkeeping_kind(kind, schema) not in (None, Bookkeeping.STACK)
        or is_lifetime_record(schema)
        or kind.provider == KERNEL_PROCESS
    )


def _halves(graph: Graph) -> tuple[Array, Array]:
    return graph.spans.start, graph.spans.stop


def with_other_halves(graph: Graph, rows: Array) -> Array:
    """These rows, the other halves of their spans, and the events that their activities are named after."""
    spans, nodes = graph.spans.at(rows), graph.node_of[rows]
    found = np.concatenate([rows, *(take(half, spans) for half in _halves(graph)), take(graph.first, nodes)])
    return distinct(found[found >= 0])


def has_context(graph: Graph, new_rows: Array) -> Array:
    """A mask of the events on which a filter can be trusted. The others lack some of their own past here."""
    mask = np.zeros(len(graph.timeline), np.bool_)
    mask[-(NEWEST_EVENTS // 2 + len(new_rows)) :] = True
    mask[with_other_halves(graph, new_rows)] = True
    return mask


def _span_halves(graph: Graph, cut: int) -> Array:
    """Those of the spans that reach into the newest events, and those that may yet."""
    spans = graph.spans
    reaching = np.flatnonzero(np.maximum(spans.start, spans.stop) >= cut)
    lone = np.flatnonzero((spans.status > kinds.LINKED) & (np.maximum(spans.start, spans.stop) < cut))
    # An ID finds its own span again, whenever it comes. A Stop may wait for a CPU that flushes late.
    has_id = take(graph.kind, spans.node[lone], kinds.EVENT) == kinds.ACTIVITY
    is_found_by_id = has_id & ((take(graph.span, spans.node[lone]) == lone) | (spans.start[lone] < 0))
    kept = np.r_[reaching, lone[~is_found_by_id][-MOST_WAITING:]]
    return np.concatenate([half[kept] for half in _halves(graph)])


def _last_switches(timeline: LiveTimeline, cut: int) -> Array:
    """They say which thread each CPU is running."""
    rows = timeline.kernel.switches.rows
    rows = rows[rows < cut]
    last = np.full(int(timeline.lane_starts[-1]), -1)
    last[timeline.lane(rows)] = rows
    return last


def _socket_names(model: Model, cut: int) -> Array:
    """Most of a socket's events have only a handle. One event of each type that gives its ends is enough."""
    if not len(model.graph.network.packet_of):
        return np.zeros(0, np.int64)
    events = network_of(model.payloads).events
    at = np.flatnonzero(events.gives_ends & (events.connection >= 0) & (events.row < cut))
    keys = events.connection[at].astype(np.int64) << 32 | model.timeline.type[events.row[at]]
    return np.sort(events.row[at[np.unique(keys, return_index=True)[1]]])[-MOST_WAITING:]
