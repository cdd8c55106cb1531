"""Adds the network's nodes and links to the graph. An event becomes a node only if something links to it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from decoders.base.arrays import Array, distinct, find, latest, take
from navigator.graph import kinds
from navigator.graph.draft import Draft
from navigator.graph.kernel_nodes import KernelNodes
from navigator.graph.layer import LinkTable, NetworkColumns
from navigator.graph.links import Links
from navigator.graph.links.ran_in import links_to
from navigator.graph.network import exchanges
from navigator.graph.network.layers import Stack
from navigator.index.payloads import Payloads
from navigator.system.network.building import network_of
from navigator.system.network.layer import Action, NetworkEvents, Source
from navigator.system.packets.frames import is_drop

_NODE_NAMES = {
    **dict.fromkeys((Action.FRAME, Action.QUESTION, Action.ANSWER), kinds.FRAME),
    Action.SEGMENT: "segment",
    Action.RECEIVE: "socket_receive",
    Action.SEND: "socket_send",
    Action.POST: "tcp_post",
    Action.SENT: "send_done",
}
_LONGEST_WAKE_NS = 100_000


class NetworkLinker:
    """Making one adds the logged nodes and links. The two public methods follow, in their order."""

    def __init__(self, draft: Draft, payloads: Payloads) -> None:
        self._draft, self._first_step = draft, draft.node_count
        self._step_rows: list[Array] = [np.zeros(0, np.int32)]
        self._receives = np.zeros((2, 0), np.int32)
        network, timeline = network_of(payloads), draft.timeline
        events = self._events = network.events
        self._node = np.full(len(events), -1, np.int32)
        """By entry."""
        is_a_drop = np.array([is_drop(kind) for kind in timeline.types])[timeline.type[events.row]]
        packet_of, packets = self._gather_packets()
        is_dropped = np.bincount(packet_of[is_a_drop], minlength=len(packets)) > 0
        is_request = events.action == Action.REQUEST
        self._request_rows = events.row[is_request]
        self._node[is_request] = draft.node_of[self._request_rows]

        stack = Stack(network, timeline.time_ns[events.row], packets, is_dropped)
        resent = exchanges.retransmits(events, packets, is_a_drop)
        resent_segments = exchanges.retransmits(events, _segments_without_packets(events, packets), is_a_drop)
        asking = packets[~is_dropped | (events.action[packets] == Action.ANSWER)]
        found = [
            *((kinds.DELIVERED, kinds.ASSUMED, pairs) for pairs in stack.upward()),
            *((kinds.SENT, kinds.ASSUMED, pairs) for pairs in stack.downward()),
            (
                kinds.REPLY,
                kinds.EXACT,
                exchanges.replies(events, asking, timeline.machine(events.row[asking])),
            ),
            (kinds.ACKED, kinds.EXACT, exchanges.acknowledgements(events, packets[~is_dropped], resent)),
            (kinds.RETRANSMIT, kinds.INFERRED, resent),
            (kinds.RETRANSMIT, kinds.ASSUMED, resent_segments),
        ]
        self._add_nodes(distinct(np.concatenate([side for _, _, pairs in found for side in pairs])))
        for kind, evidence, (cause, effect) in found:
            self._add_links(kind, evidence, cause, effect)
        draft.network = NetworkColumns(
            first_step=self._first_step,
            end_step=draft.node_count,
            packet_of=packet_of,
            packet_entry=packets.astype(np.int32),
            packet_node=self._node[packets],
            is_dropped=is_dropped,
            resent_entries=distinct(np.r_[resent[1], resent_segments[1]]).astype(np.int32),
        )

    def _gather_packets(self) -> tuple[Array, Array]:
        """Each entry's packet, and each packet's first entry. A frame that no rule gathered is a packet."""
        events, (rows, nodes) = self._events, self._draft.packet_members
        frames = np.flatnonzero(events.is_frame)
        node = self._node[frames] = take(nodes, find(rows, events.row[frames]))
        first_of_node = np.full(self._draft.node_count + 1, len(events))
        np.minimum.at(first_of_node, node, frames)
        first = np.where(node >= 0, first_of_node[node], frames)
        packets, packet_of = frames[first == frames], np.full(len(events), -1, np.int32)
        packet_of[packets] = np.arange(len(packets))
        packet_of[frames] = packet_of[first]
        return packet_of, packets

    def _add_nodes(self, linked: Array) -> None:
        draft, events = self._draft, self._events
        linked = linked[self._node[linked] < 0]
        for action, name in _NODE_NAMES.items():
            if len(at := linked[events.action[linked] == action]):
                rows = events.row[at]
                self._node[at] = draft.add_nodes(draft.node_kind(name), rows, rows) + np.arange(len(at))
                draft.add_members(rows, self._node[at])
                self._step_rows.append(rows)
                if action is Action.RECEIVE:
                    self._receives = np.stack([rows, self._node[at]])

    def _add_links(self, kind: int, evidence: int, cause: Array, effect: Array) -> None:
        source, target = self._node[cause], self._node[effect]
        kept = (source >= 0) & (target >= 0) & (source != target)
        source, target, guessed = source[kept], target[kept], self._draft.assumed_packets
        rests_on_guess = (find(guessed, source) >= 0) | (find(guessed, target) >= 0)
        sureness = np.where(rests_on_guess, kinds.ASSUMED, evidence)
        self._draft.add_links(source, target, self._events.row[effect[kept]], kind, sureness)

    def add_kernel_links(self, nodes: KernelNodes, found: Mapping[str, Sequence[Links]]) -> None:
        """`found` has the kernel's own links, by kind."""
        draft, rows = self._draft, np.concatenate(self._step_rows)
        if not len(nodes.contexts) or not len(rows):
            return
        # The kernel's links lead only to an event's first node, which is that of its activity ID.
        steps = self._first_step + np.arange(len(rows))
        is_second = (draft.node_of[rows] != steps) & (nodes.context(rows) >= 0)
        draft.add_links(*links_to(nodes, rows[is_second], steps[is_second])[:3], kinds.RAN_IN)
        for readied in found["readied"]:
            self._add_wakes(nodes, readied)

    def keep_connections_apart(self, links: LinkTable) -> None:
        """Flags the links by which a walk would reach all that a connection carried.

        An acknowledgement rides on the next data. HTTP.sys's activity for a connection leads to every request
        on it, which the interrupt and the thread that opened it do not.
        """
        if not len(self._draft.network.packet_of):
            return
        kind = links.kind(slice(None))
        related = np.flatnonzero(kind == kinds.RELATED)
        is_connection = np.zeros(self._draft.node_count, np.bool_)
        is_connection[links.source[related[find(self._request_rows, links.row[related]) >= 0]]] = True
        ends_walk = (kind == kinds.ACKED) | ((kind == kinds.RAN_IN) & is_connection[links.target])
        links.flags[ends_walk] |= kinds.ENDS_WALK

    def _add_wakes(self, nodes: KernelNodes, readied: Links) -> None:
        """A receive that completes in a DPC wakes the thread that this DPC readies next."""
        timeline, (rows, receives) = nodes.timeline, self._receives
        context = nodes.context(rows)
        in_call = (context >= nodes.calls.first_node) & (context < nodes.runs.first_node)
        rows, receives, context = rows[in_call], receives[in_call], context[in_call]
        wakes = np.flatnonzero(np.isin(readied.source, context))
        receive = latest(context, rows, readied.source[wakes], readied.row[wakes], or_next=False)
        receive, first = np.unique(receive, return_index=True)
        receive, wakes = receive[receive >= 0], wakes[first[receive >= 0]]
        is_near = timeline.time_ns[readied.row[wakes]] - timeline.time_ns[rows[receive]] <= _LONGEST_WAKE_NS
        receive, wakes = receive[is_near], wakes[is_near]
        self._draft.add_links(
            receives[receive], readied.target[wakes], readied.row[wakes], kinds.DELIVERED, kinds.ASSUMED
        )


def _segments_without_packets(events: NetworkEvents, packets: Array) -> Array:
    segments = np.flatnonzero((events.source == Source.TCPIP) & (events.action == Action.SEGMENT))
    return segments[~np.isin(events.connection[segments], events.connection[packets])]
