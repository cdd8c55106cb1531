"""The graph as it is stored. Rows are events; nodes, links and spans are positions in their tables."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.base.tables import array_record
from navigator.graph import kinds
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Input, Layer
from navigator.system.inventory import ImagesLayer
from navigator.system.network.layer import NetworkLayer


@array_record
class NodeTable:
    kind: Array
    first: Array
    last: Array
    id: Array
    """A row of the timeline's `ids`, or -1."""
    lifetime: Array
    given_name: Array
    """Its name in `given_names`, counting from 1. At 0, its first event or its kind names a node."""


@array_record
class LinkTable:
    source: Array
    target: Array
    row: Array
    """The event that proves each link. It ascends."""
    flags: Array

    def kind(self, links: Array | slice) -> Array:
        return self.flags[links] & kinds.KIND_BITS


@array_record
class SpanTable:
    start: Array
    """Like `stop`, a row, or -1 for a missing half."""
    stop: Array
    status: Array
    name: Array
    node: Array
    way: Array

    @property
    def first_rows(self) -> Array:
        return np.where(self.start < 0, self.stop, self.start)


@array_record
class MemberTable:
    row: Array
    node: Array


@array_record
class KernelNodeColumns:
    first_call: int
    first_run: int
    call_entry_ns: Array
    call_exclusive_ns: Array
    call_routine: Array
    call_image: Array


@array_record
class NetworkColumns:
    """An entry is a position in the network layer's `events`. Packets are in time order."""

    first_step: int
    end_step: int
    """The nodes between these are single events of the network stack."""
    packet_of: Array
    """By entry, or -1."""
    packet_entry: Array
    packet_node: Array
    """-1 for a frame that is no node."""
    is_dropped: Array
    resent_entries: Array
    """Ascending: the packets and segments that repeat an earlier one."""


@array_record
class LinksLayer(Layer):
    suffix = "links"
    needs = (ScanLayer, ImagesLayer, NetworkLayer, Input.SCHEMAS, Input.RULES)

    nodes: NodeTable
    node_kinds: list[str]
    given_names: list[str]
    node_of: Array
    """By event: the first node that claimed it, or -1."""
    further_members: MemberTable
    """The other nodes of the events that belong to several."""
    links: LinkTable
    related_is_cause: Array
    """By type: the direction that most of its related IDs were given."""
    spans: SpanTable
    span_names: list[str]
    span_ways: list[tuple[str, bool]]
    """What a Start and its Stop have in common, and whether that is exact."""
    repeat_rows: Array
    """Ascending: the Starts and Stops that only repeat another in a second version."""
    repeat_originals: Array
    assumed_packets: Array
    """Like `short_sightings`, described in `graph.packets`."""
    short_sightings: Array
    network: NetworkColumns
    kernel_nodes: KernelNodeColumns
    notes: list[str]
    """What a rule could not do."""
