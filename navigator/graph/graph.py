"""The finished graph. Nodes, links and spans are row numbers into its arrays."""

from __future__ import annotations

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from decoders.base.arrays import Array, distinct, find, ranges, take
from decoders.base.workers import together
from navigator.base.ownership import Owner
from navigator.graph import kinds
from navigator.graph.contexts import ContextLayer, context_nodes, find_contexts
from navigator.graph.layer import LinksLayer
from navigator.graph.lists import Incoming, Members, NodeLists, Outgoing, bucket, members_of
from navigator.graph.row_search import RowSearch
from navigator.graph.spans.own import own_spans
from navigator.index.store import LayerStore
from navigator.index.timeline import Timeline


class LinkDescription(NamedTuple):
    kind: str
    evidence: str
    is_return: bool


class Spans(Owner):
    """In order of their first event. `start` and `stop` are rows, -1 for a missing half."""

    def __init__(self, timeline: Timeline, layer: LinksLayer) -> None:
        self._time_ns, spans = timeline.time_ns, layer.spans
        self.start, self.stop, self.status, self.node = spans.start, spans.stop, spans.status, spans.node
        self.name, self.names, self.way = spans.name, layer.span_names, spans.way
        self.paired_by = [text for text, _ in layer.span_ways]
        """By way: what a Start and its Stop have in common."""
        self._is_exact_way = np.array([exact for _, exact in layer.span_ways], np.bool_)
        self.repeat_rows, self.repeat_originals = layer.repeat_rows, layer.repeat_originals

    def __len__(self) -> int:
        return len(self.start)

    @cached_property
    def duration_ns(self) -> Array:
        """-1 for a span that lacks a half."""
        return np.where(self.status <= kinds.LINKED, self._time_ns[self.stop] - self._time_ns[self.start], -1)

    def is_assumed(self, spans: Array) -> Array:
        return ~self._is_exact_way[self.way[spans]]

    @cached_property
    def doubtful_names(self) -> Array:
        """By name: whether it has assumed spans, though most of its halves are unmatched."""
        unmatched = np.bincount(self.name[self.status > kinds.LINKED], minlength=len(self.names))
        suspects = np.flatnonzero((unmatched > 0)[self.name] & (self.status <= kinds.LINKED))
        whole, assumed = (
            np.bincount(self.name[spans], minlength=len(self.names))
            for spans in (suspects, suspects[self.is_assumed(suspects)])
        )
        return (unmatched > 2 * whole) & (assumed > 0)

    def is_doubtful(self, spans: Array) -> Array:
        """Whole spans that are likely false, and so stay out of rankings."""
        if not self.doubtful_names.any():
            return np.zeros(len(spans), np.bool_)
        is_whole = self.status[spans] <= kinds.LINKED
        return is_whole & self.doubtful_names[self.name[spans]] & self.is_assumed(spans)

    def first_row(self, spans: Array) -> Array:
        return np.where(self.start[spans] < 0, self.stop[spans], self.start[spans])

    def touching(self, selected: Array) -> Array:
        """The spans of which a mask over the events selects either end."""
        return np.flatnonzero(
            (selected[self.start] & (self.start >= 0)) | (selected[self.stop] & (self.stop >= 0))
        )

    @cached_property
    def ends(self) -> tuple[RowSearch, RowSearch]:
        """The Stops and the Starts."""
        return RowSearch(self.stop), RowSearch(self.start)

    def first_at(self, row: int) -> Array:
        """The spans whose first event this is."""
        spans = np.concatenate([ends.between(row, row) for ends in self.ends])
        return spans[self.first_row(spans) == row]  # type: ignore[no-any-return]

    def at(self, rows: Array) -> Array:
        """A span that each event starts or stops, or -1. Cheap for rows that lie close together."""
        found = np.full(len(rows), -1, np.int64)
        if len(rows):
            low, high, order = int(rows.min()), int(rows.max()), np.argsort(rows, kind="stable")
            for ends in self.ends:
                spans = ends.between(low, high)
                at = np.minimum(np.searchsorted(rows[order], ends.rows[spans]), len(rows) - 1)
                hit = rows[order[at]] == ends.rows[spans]
                found[order[at[hit]]] = spans[hit]
            repeats = find(self.repeat_rows, rows)
            if len(again := np.flatnonzero((repeats >= 0) & (found < 0))):
                found[again] = self.at(self.repeat_originals[repeats[again]])
        return found


class Graph(Owner):
    """The nodes are in three stretches: `logged` (by providers, or found by rules), `calls` (ISRs and DPCs)
    and `runs` (of threads). The last two are the kernel's.

    Links are in the order of `link_row`, the event that proves each, and so are a node's lists of them.
    """

    def __init__(self, timeline: Timeline, layer: LinksLayer, layers: LayerStore) -> None:
        """`layers` is where the lists and the contexts are kept, once something has needed them."""
        self.timeline, self.layer, self._layers = timeline, layer, layers
        nodes, links, kernel = layer.nodes, layer.links, layer.kernel_nodes
        self.kind_names, self.notes = layer.node_kinds, layer.notes
        self.kind, self.id, self.lifetime = nodes.kind, nodes.id, nodes.lifetime
        self.first, self.last = nodes.first, nodes.last
        self.given_name, self.given_names = nodes.given_name, layer.given_names
        self.node_of = layer.node_of
        self._extra_rows, self._extra_nodes = layer.further_members.row, layer.further_members.node
        self.source, self.target, self.link_row, self.flags = (
            links.source,
            links.target,
            links.row,
            links.flags,
        )
        self.related_is_cause = layer.related_is_cause
        self.logged, self.calls = slice(0, kernel.first_call), slice(kernel.first_call, kernel.first_run)
        self.runs = slice(kernel.first_run, len(self.kind))
        self.call_entry_ns, self.call_exclusive_ns = kernel.call_entry_ns, kernel.call_exclusive_ns
        self.call_routine, self.call_image = kernel.call_routine, kernel.call_image
        self.network = layer.network
        self.spans = Spans(timeline, layer)

    def __len__(self) -> int:
        return len(self.kind)

    def close(self) -> None:
        if not self.closed:
            self.spans.close()
        super().close()

    def build_lists(self) -> None:
        """Builds or loads now what the first walk would otherwise wait for."""
        together(self._members, self._outgoing, self._incoming, self._contexts, lambda: self.spans.ends)

    def _members(self) -> NodeLists:
        return self._layers.get(
            Members, lambda: members_of(self.node_of, self.layer.further_members, len(self))
        )

    def _outgoing(self) -> NodeLists:
        return self._layers.get(Outgoing, lambda: Outgoing(*bucket(self.source, len(self))))

    def _incoming(self) -> NodeLists:
        return self._layers.get(Incoming, lambda: Incoming(*bucket(self.target, len(self))))

    def _contexts(self) -> Array:
        if not self.kernel_count:
            return self.node_of[:0]
        return self._layers.get(
            ContextLayer, lambda: ContextLayer(find_contexts(self.timeline).context)
        ).context

    @property
    def member_offsets(self) -> Array:
        return self._members().offsets

    @property
    def members(self) -> Array:
        return self._members().items

    @property
    def out_offsets(self) -> Array:
        return self._outgoing().offsets

    @property
    def out_links(self) -> Array:
        return self._outgoing().items

    @property
    def in_offsets(self) -> Array:
        return self._incoming().offsets

    @property
    def in_links(self) -> Array:
        return self._incoming().items

    def is_logged(self, nodes: Array | int) -> Any:
        return (nodes >= 0) & (nodes < self.logged.stop)

    def is_kernel(self, nodes: Array | int) -> Any:
        return nodes >= self.logged.stop

    def is_call(self, nodes: Array | int) -> Any:
        return (nodes >= self.calls.start) & (nodes < self.calls.stop)

    def is_run(self, nodes: Array | int) -> Any:
        return nodes >= self.runs.start

    def is_network_step(self, nodes: Array | int) -> Any:
        """A segment, a socket's send or receive, or a frame that is no sighting of pktmon's."""
        return (nodes >= self.network.first_step) & (nodes < self.network.end_step)

    def is_packet(self, nodes: Array) -> Array:
        by_kind = np.array([name in (kinds.PACKET, kinds.FRAME) for name in self.kind_names])
        return by_kind[self.kind[nodes]]

    @property
    def logged_count(self) -> int:
        return int(self.logged.stop)

    @property
    def kernel_count(self) -> int:
        return len(self) - self.logged_count

    @property
    def activity_count(self) -> int:
        """The logged nodes, less the lone events that links hang on."""
        return self.logged_count - int(np.count_nonzero(self.kind == kinds.EVENT))

    def has_other_lifetimes(self, node: int) -> bool:
        return self._reuses_ids and bool(np.count_nonzero(self.id == self.id[node]) > 1)

    @cached_property
    def _reuses_ids(self) -> bool:
        return bool(self.lifetime.max(initial=1) > 1)

    @property
    def call_rows(self) -> Array:
        return self.first[self.calls]

    @cached_property
    def run_tids(self) -> Array:
        return np.asarray(self.timeline.tid[self.first[self.runs]])

    @cached_property
    def call_inclusive_ns(self) -> Array:
        return self.timeline.time_ns[self.call_rows] - self.call_entry_ns

    def call_of(self, nodes: Array) -> Array:
        """Each node's row in the `call_` arrays, or -1."""
        return np.where(self.is_call(nodes), nodes - self.calls.start, -1)

    def call_nodes(self, calls: Array) -> Array:
        """The node of each row of the `call_` arrays."""
        return calls + int(self.calls.start)

    def context(self, rows: Array) -> Array:
        """The innermost ISR, DPC or thread run around each event, or -1."""
        return context_nodes(self._contexts(), rows, self.calls.start)

    def node_at(self, row: int) -> int:
        """An event's activity; failing that, what it ran in; failing that, -1."""
        return int(self.node_of[row] if self.node_of[row] >= 0 else self.context(np.array([row]))[0])

    def step_at(self, row: int) -> int:
        """As `node_at`, but a step through the network stack comes before its connection's activity."""
        if self.network.end_step > self.network.first_step and self.node_of[row] >= 0:
            nodes = self._extra_nodes[self._extra_rows == row]
            if len(steps := nodes[self.is_network_step(nodes)]):
                return int(steps[0])
        return self.node_at(row)

    def start_ns(self, nodes: Array) -> Array:
        calls = self.call_of(nodes)
        return np.where(calls >= 0, take(self.call_entry_ns, calls), self.timeline.time_ns[self.first[nodes]])

    def end_ns(self, nodes: Array) -> Array:
        return self.timeline.time_ns[self.last[nodes]]

    @cached_property
    def span(self) -> Array:
        """By node: the span that is the activity as a whole, or -1."""
        return own_spans(self.layer)

    @cached_property
    def duration_ns(self) -> Array:
        """By node: that of its own span, or else from its start to its end. -1 where there is none."""
        nodes = np.arange(self.calls.stop)
        found = np.full(len(self), -1, np.int64)
        found[nodes] = np.where(
            self.kind[nodes] == kinds.EVENT, -1, self.end_ns(nodes) - self.start_ns(nodes)
        )
        return np.where(self.span >= 0, take(self.spans.duration_ns, self.span), found)

    def standing_ns(self, rows: Array) -> Array:
        """Event times, with an ISR or DPC at its entry."""
        calls = self.call_of(self.node_of[rows])
        return np.where(calls >= 0, take(self.call_entry_ns, calls), self.timeline.time_ns[rows])

    def link_ns(self, links: Array) -> Array:
        """A `queued` link stands at its DPC's entry, and any other at the event that proves it."""
        queued = self.is_kind(links, "queued")
        return np.where(
            queued, self.start_ns(self.target[links]), self.timeline.time_ns[self.link_row[links]]
        )

    def events(self, node: int) -> Array:
        return self.members[self.member_offsets[node] : self.member_offsets[node + 1]]

    def events_of(self, nodes: Array) -> Array:
        """Node after node."""
        return self.members[ranges(self.member_offsets[nodes], self.member_offsets[nodes + 1])]

    def has_events(self, nodes: Array) -> Array:
        return self.member_offsets[nodes + 1] > self.member_offsets[nodes]  # type: ignore[no-any-return]

    def nodes_of(self, selected: Array) -> Array:
        """The nodes, ascending, of the events that a mask selects."""
        nodes = np.r_[self.node_of[selected], self._extra_nodes[selected[self._extra_rows]]]
        return distinct(nodes[nodes >= 0])

    def nodes_at(self, rows: Array) -> Array:
        """As `nodes_of`, for a list of rows."""
        nodes = np.r_[self.node_of[rows], self._extra_nodes[np.isin(self._extra_rows, rows)]]
        return distinct(nodes[nodes >= 0])

    def links(self, node: int, *, backward: bool, wanted: int = kinds.ALL_LINKS) -> Array:
        """A node's incoming or outgoing links of the wanted kinds, in time order."""
        offsets, order = (self.in_offsets, self.in_links) if backward else (self.out_offsets, self.out_links)
        links = order[offsets[node] : offsets[node + 1]]
        return links if wanted == kinds.ALL_LINKS else links[self.of_kinds(links, wanted)]

    def related_link(self, row: int) -> int:
        """The link that an event's related ID makes, or -1."""
        low, high = self.link_row.searchsorted(np.array([row, row + 1], self.link_row.dtype))
        found = np.flatnonzero(self.is_kind(slice(low, high), "related"))
        return int(low + found[0]) if len(found) else -1

    def link_kind(self, links: Array | slice) -> Array:
        """Positions in `kinds.LINK_KINDS`."""
        return self.layer.links.kind(links)

    def link_evidence(self, links: Array | slice) -> Array:
        """Positions in `kinds.EVIDENCE`."""
        return self.flags[links] >> kinds.EVIDENCE_SHIFT & 3

    def is_return(self, links: Array | slice) -> Array:
        return np.asarray(self.flags[links] & kinds.RETURN != 0)

    def ends_walk(self, links: Array | int) -> Array:
        return np.asarray(self.flags[links] & kinds.ENDS_WALK != 0)

    def is_kind(self, links: Array | slice, *names: str) -> Array:
        return self.of_kinds(links, kinds.link_set(names))

    def has_evidence(self, links: Array | slice, name: str) -> Array:
        return np.asarray(self.link_evidence(links) == kinds.EVIDENCE.index(name))

    def of_kinds(self, links: Array | slice, wanted: int) -> Array:
        """`wanted` is a set from `kinds.link_set`."""
        if wanted.bit_count() == 1:  # A comparison is several times as fast as a look-up.
            return np.asarray(self.link_kind(links) == wanted.bit_length() - 1)
        return kinds.flags_in(wanted)[self.flags[links]]

    def describe_link(self, link: int) -> LinkDescription:
        flags = int(self.flags[link])
        return LinkDescription(kinds.link_kind(flags), kinds.link_evidence(flags), bool(flags & kinds.RETURN))

    def merge_repeats(self, links: Array) -> tuple[Array, Array]:
        """Of ascending links, the first of each source, target and kind, and how many it stands for."""
        ends = self.source[links].astype(np.int64) << 32 | self.target[links]
        kind = self.link_kind(links)
        order = (
            np.argsort(ends, kind="stable")
            if kind.min(initial=0) == kind.max(initial=0)
            else np.lexsort((kind, ends))
        )
        ends, kind = ends[order], kind[order]
        firsts = np.flatnonzero(np.r_[True, (ends[1:] != ends[:-1]) | (kind[1:] != kind[:-1])][: len(links)])
        counts = np.zeros(len(links), np.int64)
        counts[order[firsts]] = np.diff(firsts, append=len(links))
        return links[counts > 0], counts[counts > 0]
