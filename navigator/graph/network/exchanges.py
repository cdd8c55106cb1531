"""Links between packets: a request to its reply, a segment to its acknowledgement, and to its next copy.

Each function gives pairs of entries of the network layer, the cause first.
"""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, latest, take
from decoders.base.intern import Interner
from decoders.network.frames import TCP
from decoders.network.transport import ACK, FIN, PUSH, RST, SYN
from navigator.graph.network.streams import positions, repeats, streams_of
from navigator.system.network.handles import inherit
from navigator.system.network.layer import Action, NetworkEvents

Pairs = tuple[Array, Array]


def replies(events: NetworkEvents, packets: Array, machine: Array) -> Pairs:
    """Echo and DNS. `packets` are those that were not dropped, or are replies."""
    asks = events.action[packets] == Action.QUESTION
    chosen = asks | (events.action[packets] == Action.ANSWER)
    at, asks = packets[chosen], asks[chosen]
    ends = Interner().add(events.local[at] + 1, events.remote[at])
    way = np.where(asks, events.direction[at], 3 - events.direction[at]).astype(np.int64)
    keys = Interner().add(ends.astype(np.int64) << 32 | events.seq[at], machine[chosen] << 2 | way)
    question = latest(keys[asks], at[asks], keys[~asks], at[~asks], or_next=False)
    return at[asks][question[question >= 0]], at[~asks][question >= 0]


def _lengths(events: NetworkEvents, at: Array) -> Array:
    """In sequence numbers, of which a SYN and a FIN take one each."""
    flags = events.flags[at]
    return events.size[at].astype(np.int64) + (flags & SYN != 0) + (flags & FIN != 0)  # type: ignore[no-any-return]


def _of_tcp(events: NetworkEvents, at: Array) -> Array:
    """A reset's numbers can be anything."""
    return at[(events.protocol[at] == TCP) & (events.connection[at] >= 0) & (events.flags[at] & RST == 0)]  # type: ignore[no-any-return]


def retransmits(events: NetworkEvents, at: Array, is_only_drop: Array) -> Pairs:
    """Of packets, or of TCPIP's segments. `is_only_drop` is by entry of the layer.

    Copies count only if they were first seen at one place, since a capture can see one packet at several.
    """
    at = _of_tcp(events, at)
    is_keep_alive = (events.size[at] == 1) & (events.flags[at] & (SYN | FIN | PUSH) == 0)
    at = at[(_lengths(events, at) > 0) & ~is_keep_alive]
    streams, place = streams_of(events, at), np.where(is_only_drop[at], 0, events.place[at] + 1)
    inherit(place, np.arange(len(at)), streams)
    start = positions(Interner().add(streams + 1, place), events.seq[at])
    first, again = (at[which] for which in repeats(start, start + _lengths(events, at)))
    return first[~is_only_drop[again]], again[~is_only_drop[again]]


def acknowledgements(events: NetworkEvents, packets: Array, resent: Pairs) -> Pairs:
    """Of packets that were not dropped. Of a segment's copies, the last before the ACK gets the link."""
    at = _of_tcp(events, packets)
    streams, lengths = streams_of(events, at), _lengths(events, at)
    data, acks = np.flatnonzero(lengths > 0), np.flatnonzero(events.flags[at] & ACK != 0)
    order = np.argsort(np.r_[data, acks], kind="stable")
    line = np.empty(len(order), np.int64)
    line[order] = positions(
        np.r_[streams[data], streams[acks] ^ 1][order],
        np.r_[events.seq[at[data]], events.ack[at[acks]]][order],
    )
    by_stream = np.argsort(streams[acks] ^ 1, kind="stable")
    reach = np.maximum.accumulate(line[len(data) :][by_stream])
    ack = np.r_[acks[by_stream], -1][np.searchsorted(reach, line[: len(data)] + lengths[data])]
    fits = (ack > data) & (streams[ack] == streams[data] ^ 1)
    segment, ack = at[data[fits]], at[ack[fits]]

    arrived = np.isin(resent[1], packets)
    first, again = resent[0][arrived], resent[1][arrived]
    next_copy = take(again, latest(first, 0 * first, segment, 0 * segment, or_next=False))
    kept = (next_copy < 0) | (next_copy > ack)
    return segment[kept], ack[kept]
