"""The graph while it is built: each source of nodes, links or spans adds its arrays here."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import DTypeLike

from decoders.base.arrays import Array, blocks, narrow
from decoders.base.ordering import merge_ordered
from decoders.base.tables import Table, array_record, concatenated, rows_of
from decoders.base.workers import meanwhile
from navigator.graph import kinds
from navigator.graph.cycles import find_returns
from navigator.graph.layer import (
    KernelNodeColumns,
    LinksLayer,
    LinkTable,
    MemberTable,
    NetworkColumns,
    NodeTable,
    SpanTable,
)
from navigator.index.column_files import ColumnFiles
from navigator.index.timeline import Timeline

_NO_ROWS: Array = np.zeros(0, np.int32)


@array_record
class _NewNodes:
    kind: Array
    first: Array
    last: Array
    seen: Array
    id: Array
    lifetime: Array


class Draft:
    """What is finished goes to `files`, which keeps it out of memory while the rest is built."""

    def __init__(self, timeline: Timeline, files: ColumnFiles) -> None:
        self.timeline, self._files = timeline, files
        self.node_count = 0
        self.node_of: Array = np.zeros(0, np.int32)
        """Each event's node: the first that claimed it. The logged activities set it, and come first."""
        self.own_ids = timeline.activity
        """Each event's activity ID, as `identities` reads it."""
        self.ruled_halves: list[Array] = []
        """The logged Starts and Stops that a rule pairs, so that nothing else may."""
        self.ruled_ends: list[Array] = []
        """The events that start or stop a rule's spans."""
        self.notes: list[str] = []
        """What a rule could not do."""
        # The source of nodes that knows one of these sets it. `LinksLayer` says what they are.
        self.repeat_rows = self.repeat_originals = self.assumed_packets = self.short_sightings = _NO_ROWS
        self.network = NetworkColumns(0, 0, _NO_ROWS, _NO_ROWS, _NO_ROWS, _NO_ROWS > 0, _NO_ROWS)
        self.packet_members = _NO_ROWS, _NO_ROWS
        """The ascending rows, and their nodes, of the rule `packet`."""
        self.related_is_cause: Array = np.zeros(len(timeline.types), np.bool_)
        self._node_kinds = list(kinds.NODE_KINDS)
        self._span_names: dict[str, int] = {}
        self._span_ways: dict[tuple[str, bool], int] = {}
        self._nodes: list[_NewNodes] = []
        self._links: list[LinkTable] = []
        self._spans: list[SpanTable] = []
        self._further_members: list[MemberTable] = []
        # An empty part gives each table its types.
        self.add_nodes(0, _NO_ROWS, _NO_ROWS)
        self.add_members(_NO_ROWS, _NO_ROWS)
        self.add_links(_NO_ROWS, _NO_ROWS, _NO_ROWS, 0)
        self.add_spans(_NO_ROWS, _NO_ROWS, _NO_ROWS, 0, _NO_ROWS, 0)

    def node_kind(self, name: str) -> int:
        """The kind of the nodes whose ids start with `name@`."""
        if name not in self._node_kinds:
            self._node_kinds.append(name)
        return self._node_kinds.index(name)

    def span_name(self, name: str) -> int:
        return self._span_names.setdefault(name, len(self._span_names))

    def span_way(self, paired_by: str, *, exact: bool) -> int:
        """A number for one way to pair halves, such as by "activity ID" or by "thread"."""
        return self._span_ways.setdefault((paired_by, exact), len(self._span_ways))

    def add_nodes(
        self,
        kind: Array | int,
        first: Array,
        last: Array,
        *,
        seen: Array | None = None,
        ids: Array | int = -1,
        lifetime: Array | int = 1,
    ) -> int:
        """Returns the number of the first. `first`, `last` and `seen` (the first mention) are rows."""
        seen = first if seen is None else seen
        column = partial(_column, len(first))
        self._nodes.append(
            _NewNodes(
                column(kind, np.uint16),
                column(first),
                column(last),
                column(seen),
                column(ids),
                column(lifetime),
            )
        )
        self.node_count += len(first)
        return self.node_count - len(first)

    def add_members(self, rows: Array, nodes: Array) -> None:
        """Makes events belong to nodes, besides any that they belong to already. `rows` are distinct."""
        free = self.node_of[rows] < 0
        self.node_of[rows[free]] = nodes[free]
        self._further_members.append(MemberTable(rows[~free].astype(np.int32), nodes[~free].astype(np.int32)))

    def add_links(
        self, source: Array, target: Array, row: Array, kind: int, evidence: Array | int = kinds.EXACT
    ) -> None:
        """`row` is the event that proves each link."""
        column = partial(_column, len(row))
        flags = column(np.asarray(evidence, kinds.FLAGS_TYPE) | kind, kinds.FLAGS_TYPE)
        self._links.append(LinkTable(column(source), column(target), column(row), flags))

    def add_spans(
        self, start: Array, stop: Array, status: Array, name: Array | int, node: Array, way: Array | int
    ) -> None:
        """`start` and `stop` are rows, or -1 for a missing half. `node` is -1 for a span of no activity."""
        column = partial(_column, len(start))

        def small(numbers: Array | int) -> Array:
            return np.broadcast_to(narrow(np.asarray(numbers)), len(start))

        self._spans.append(
            SpanTable(
                column(start), column(stop), column(status, np.uint8), small(name), column(node), small(way)
            )
        )

    def finish_spans(self) -> None:
        """No span may be added after this."""
        self._spans = [self._merged(self._spans, lambda spans: spans.first_rows)]

    def finish_members(self) -> None:
        """No event may be given to a node after this."""
        self.node_of = self._files.stored(self.node_of)

    def _merged(self, parts: list[Table], key: Callable[[Table], Array]) -> Table:
        """Joins the parts in the order of their keys, and frees them. Most are in that order already."""
        keys = list(map(key, parts))
        for number, own in enumerate(keys):
            if (own[1:] < own[:-1]).any():
                order = np.argsort(own, kind="stable")
                parts[number], keys[number] = rows_of(parts[number], order), own[order]
        table = merge_ordered(parts, keys, self._files.new_column)
        parts.clear()
        return table

    def finish(self, kernel_nodes: KernelNodeColumns) -> LinksLayer:
        """After the other two. The layer still needs `finish_links`, and given names for its nodes."""
        with meanwhile(lambda: _drain(self._nodes)) as joined_nodes:
            links = self._merged(self._links, lambda links: links.row)
        links, nodes, [spans] = replace(links, flags=links.flags.copy()), joined_nodes(), self._spans
        self._seen = nodes.seen
        unnamed = np.zeros(self.node_count, np.uint8)
        return LinksLayer(
            nodes=NodeTable(
                narrow(nodes.kind), nodes.first, nodes.last, nodes.id, narrow(nodes.lifetime), unnamed
            ),
            node_kinds=self._node_kinds,
            given_names=[],
            node_of=self.node_of,
            further_members=_drain(self._further_members),
            links=links,
            related_is_cause=self.related_is_cause,
            spans=spans,
            span_names=list(self._span_names),
            span_ways=list(self._span_ways),
            repeat_rows=self.repeat_rows,
            repeat_originals=self.repeat_originals,
            assumed_packets=self.assumed_packets,
            short_sightings=self.short_sightings,
            network=self.network,
            kernel_nodes=kernel_nodes,
            notes=self.notes,
        )

    def finish_links(self, layer: LinksLayer) -> None:
        """Flags the returns, and makes each activity end at its last own event or incoming link."""
        links, nodes, first_call = layer.links, layer.nodes, layer.kernel_nodes.first_call
        links.flags[find_returns(links, self._seen, nodes.id, self.timeline.ids, first_call)] |= kinds.RETURN
        kernel_ends = nodes.last[first_call:].copy()
        for block in blocks(len(links.row)):
            np.maximum.at(nodes.last, links.target[block], links.row[block])
        nodes.last[first_call:] = kernel_ends


def _column(count: int, values: Array | int, dtype: DTypeLike = np.int32) -> Array:
    return np.broadcast_to(np.asarray(values, dtype), count)


def _drain(parts: list[Table]) -> Table:
    """Joins the parts and frees them."""
    table = concatenated(parts)
    parts.clear()
    return table
