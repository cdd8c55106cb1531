"""A trail is the nodes that carry one piece of data through the layers. A journey shows them together."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, find, ranges
from navigator.graph import kinds
from navigator.graph.graph import Graph

_ACROSS = kinds.link_set("delivered,sent")
_WITH_COPIES = _ACROSS | kinds.link_set("retransmit")


def trails(graph: Graph, nodes: Array) -> tuple[Array, Array]:
    """Pairs of a position in `nodes` and another node of its trail.

    A packet is one copy, from the wire to the program or back. A request also has the copies that were lost,
    but not its response. A send has all its copies, and the packets that acknowledge them.
    """
    if not len(graph.network.packet_of):
        return np.zeros(0, np.int64), np.zeros(0, np.int64)
    is_packet, is_step = graph.is_packet(nodes), graph.is_network_step(nodes)
    packets, steps = np.flatnonzero(is_packet), np.flatnonzero(is_step & ~is_packet)
    found = [
        _follow(graph, nodes, packets, _ACROSS, backward=True),
        _follow(graph, nodes, packets, _ACROSS, backward=False),
        _follow(
            graph, nodes, np.flatnonzero(~is_packet & graph.is_logged(nodes)), _WITH_COPIES, backward=True
        ),
        _follow(graph, nodes, steps, _WITH_COPIES | kinds.link_set("acked"), backward=False),
    ]
    pairs = distinct(np.concatenate(found))
    return pairs >> 32, pairs & 0xFFFFFFFF


def has_trail(graph: Graph, nodes: Array) -> bool:
    """Whether any of them has one."""
    if not len(graph.network.packet_of):
        return False
    incoming = graph.in_links[ranges(graph.in_offsets[nodes], graph.in_offsets[nodes + 1])]
    nodes = nodes[graph.is_packet(nodes) | graph.is_network_step(nodes)]
    outgoing = graph.out_links[ranges(graph.out_offsets[nodes], graph.out_offsets[nodes + 1])]
    return bool(graph.of_kinds(np.r_[incoming, outgoing], _ACROSS).any())


def _follow(graph: Graph, nodes: Array, owners: Array, wanted: int, *, backward: bool) -> Array:
    """Each pair as one number."""
    offsets, order = (graph.in_offsets, graph.in_links) if backward else (graph.out_offsets, graph.out_links)
    found, here = np.zeros(0, np.int64), nodes[owners]
    while len(here):
        links = order[ranges(offsets[here], offsets[here + 1])]
        owners = np.repeat(owners, offsets[here + 1] - offsets[here])
        kept = graph.of_kinds(links, wanted)
        links, owners = links[kept], owners[kept]
        far = (graph.source if backward else graph.target)[links]
        pairs, carries = owners << 32 | far, graph.is_packet(far) | graph.is_network_step(far)
        goes_on = distinct(pairs[carries & ~graph.is_kind(links, "acked") & (find(found, pairs) < 0)])
        found = distinct(np.r_[found, pairs[carries] if backward else pairs])
        owners, here = goes_on >> 32, goes_on & 0xFFFFFFFF
    return found


def interrupt_before(graph: Graph, rows: Array) -> Array:
    """When the ISR or DPC around each event began, or the ISR that queued it. Else the event's own time."""
    start_ns, context = graph.timeline.time_ns[rows], graph.context(rows)
    at = np.flatnonzero(graph.is_call(context))
    calls = context[at]
    start_ns[at] = graph.start_ns(calls)
    links = graph.in_links[ranges(graph.in_offsets[calls], graph.in_offsets[calls + 1])]
    at = np.repeat(at, graph.in_offsets[calls + 1] - graph.in_offsets[calls])
    is_isr = graph.kind[graph.source[links]] == kinds.ISR
    np.minimum.at(start_ns, at[is_isr], graph.start_ns(graph.source[links[is_isr]]))
    return start_ns
