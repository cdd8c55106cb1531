"""Links from one layer of the network stack to the next, by sequence numbers and by counting bytes.

A trace may have any of the layers, so on each connection a layer is joined to the nearest one that is there.
The results are pairs of entries of the network layer, the cause first.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import Array, latest, take
from decoders.network.frames import TCP
from navigator.graph.network.exchanges import Pairs
from navigator.graph.network.streams import covering, hand_over, new_bytes, positions, streams_of
from navigator.system.network.layer import IN, OUT, Action, NetworkLayer, Source

_LONGEST_WAIT_NS = 10**9
"""Between a packet and its segment, and for a datagram, whose loss no sequence number shows."""


class Stack:
    def __init__(self, network: NetworkLayer, time_ns: Array, packets: Array, is_dropped: Array) -> None:
        """`packets` are their first sightings. `time_ns` is by entry, and `is_dropped` by packet."""
        events = self._events = network.events
        self._time_ns, self._count = time_ns, len(network.connections)
        self._moving = np.flatnonzero((events.connection >= 0) & (events.size > 0) & ~events.is_frame)
        has_data = (events.connection[packets] >= 0) & (events.size[packets] > 0)
        is_in = events.direction[packets] == IN
        self._packets = {IN: packets[has_data & is_in & ~is_dropped], OUT: packets[has_data & ~is_in]}
        self._segments = {way: self._logged(Source.TCPIP, Action.SEGMENT, way) for way in (IN, OUT)}
        self._requests = np.flatnonzero((events.action == Action.REQUEST) & (events.connection >= 0))
        self._bytes = events.size.astype(np.int64)
        """By entry. Bytes that come again count for their first copy alone."""
        for at in (*self._packets.values(), *self._segments.values()):
            at = at[events.protocol[at] == TCP]
            start = positions(streams_of(events, at), events.seq[at])
            self._bytes[at] = new_bytes(start, start + events.size[at])

    def upward(self) -> Iterator[Pairs]:
        packets, segments = self._packets[IN], self._segments[IN]
        from_socket, from_kernel = (
            self._logged(Source.AFD, Action.RECEIVE, IN),
            self._kernel(Action.RECEIVE, IN),
        )
        yield from self._packets_and_segments(IN)
        yield self._by_bytes(self._first(segments, packets), self._first(from_socket, from_kernel))
        yield self._to_requests(self._first(from_socket, segments, from_kernel, packets))

    def downward(self) -> Iterator[Pairs]:
        events, packets, segments = self._events, self._packets[OUT], self._segments[OUT]
        sends, posts = (
            self._logged(Source.AFD, Action.SEND, OUT),
            self._logged(Source.TCPIP, Action.POST, OUT),
        )
        yield self._from_requests(self._first(sends, posts, segments, packets))
        yield self._by_bytes(sends, posts)
        yield self._by_bytes(self._first(posts, sends), self._first(segments, packets))
        yield from self._packets_and_segments(OUT)
        yield self._by_bytes(sends, self._logged(Source.AFD, Action.SENT, OUT))
        done = self._first(self._logged(Source.TCPIP, Action.SENT, OUT), self._kernel(Action.SENT, OUT))
        # Nothing tells whether the kernel logs a datagram before its packet or after.
        yield self._by_bytes(self._first(posts, sends, segments, packets), done[events.protocol[done] == TCP])

    def _logged(self, source: Source, action: Action, direction: int) -> Array:
        events, at = self._events, self._moving
        at = at[events.action[at] == action]
        return at[(events.source[at] == source) & (events.direction[at] == direction)]  # type: ignore[no-any-return]

    def _kernel(self, action: Action, direction: int) -> Array:
        return self._first(
            *(self._logged(source, action, direction) for source in (Source.KERNEL_NETWORK, Source.KERNEL))
        )

    def _first(self, *layers: Array) -> Array:
        """For each connection, its entries in the first of these layers that has any."""
        is_taken, found = np.zeros(self._count, np.bool_), []
        for at in layers:
            found.append(at[~is_taken[self._events.connection[at]]])
            is_taken[self._events.connection[at]] = True
        return np.sort(np.concatenate(found))

    def _by_bytes(self, givers: Array, takers: Array) -> Pairs:
        if not len(givers) or not len(takers):
            return givers[:0], takers[:0]
        events, at = self._events, np.sort(np.r_[givers, takers])
        time_ns = self._time_ns[at]
        oldest_ns = np.where(events.protocol[at] == TCP, time_ns[0], time_ns - _LONGEST_WAIT_NS)
        is_taker = np.isin(at, takers, kind="table")
        giver, taker = hand_over(streams_of(events, at), self._bytes[at], is_taker, time_ns, oldest_ns)
        return at[giver], at[taker]

    def _packets_and_segments(self, direction: int) -> Iterator[Pairs]:
        """Offloads make one segment of several packets."""
        events, step = self._events, 1 if direction == IN else -1
        packets, segments = self._packets[direction], self._segments[direction]
        if not len(packets) or not len(segments):
            return
        yield self._by_bytes(*[at[events.protocol[at] != TCP] for at in (packets, segments)][::step])

        at = np.sort(np.r_[packets, segments])
        at = at[events.protocol[at] == TCP]
        start, is_packet = positions(streams_of(events, at), events.seq[at]), events.is_frame[at]
        points = np.flatnonzero(is_packet)
        found = covering(start, start + events.size[at], np.flatnonzero(~is_packet), points, later=step > 0)
        points, found = points[found >= 0], found[found >= 0]
        # A copy that was lost where the capture did not see it must not share the segment of the next one.
        order = np.lexsort((step * points, events.place[at[points]], start[points], found))
        points, found = points[order], found[order]
        keys = (found, start[points], events.place[at[points]])
        is_nearest = np.logical_or.reduce([np.diff(key, append=-1) != 0 for key in keys])
        packet, segment = at[points[is_nearest]], at[found[is_nearest]]
        is_near = np.abs(self._time_ns[segment] - self._time_ns[packet]) <= _LONGEST_WAIT_NS
        yield (packet[is_near], segment[is_near]) if direction == IN else (segment[is_near], packet[is_near])

    def _to_requests(self, received: Array) -> Pairs:
        """A request is made of what came in since the request before it, and since anything went out.

        That leaves out the body of the last request, and a TLS handshake.
        """
        events, requests, end = self._events, self._requests, len(self._events)
        received = received[self._bytes[received] > 0]
        sends = self._first(
            self._logged(Source.AFD, Action.SEND, OUT),
            self._logged(Source.TCPIP, Action.POST, OUT),
            self._segments[OUT],
            self._packets[OUT],
            self._kernel(Action.SENT, OUT),
        )
        responses = np.flatnonzero((events.action == Action.RESPONSE) & (events.connection >= 0))
        turns, connection = np.r_[requests, responses, sends[self._bytes[sends] > 0]], events.connection
        following = take(
            turns, latest(connection[turns], end - turns, connection[received], end - received, or_next=False)
        )
        is_request = (following >= 0) & (events.action[following] == Action.REQUEST)
        return received[is_request], following[is_request]

    def _from_requests(self, sent: Array) -> Pairs:
        requests, connection = self._requests, self._events.connection
        sent = sent[self._bytes[sent] > 0]
        request = latest(connection[requests], requests, connection[sent], sent, or_next=False)
        return requests[request[request >= 0]], sent[request >= 0]
