"""Decides which end of each event is the machine's own, and which connection the event belongs to."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, distinct, first_positions, sorted_with_order, take
from decoders.etl.layout import NO_ID
from decoders.network.frames import TCP, UDP
from decoders.network.transport import ACK, FIN, RST, SYN
from navigator.system.network.handles import inherit
from navigator.system.network.layer import IN, OUT, PORT_BITS, PORT_MASK, Action, Connections, Source
from navigator.system.network.reading import Reading


def find_connections(reading: Reading) -> Connections:
    """Fills in `connection` too."""
    events = reading.events
    _turn_false_receives(reading)
    _orient_frames(reading)
    at = np.flatnonzero(np.isin(events.protocol, (TCP, UDP)) & (events.remote & PORT_MASK != 0))
    _complete_local_ends(reading, at)
    pairs = reading.numbered(at, events.local[at], events.remote[at])
    connection = events.connection[at] = reading.numbered(
        at, pairs.astype(np.int64), _lifetimes(reading, at, pairs)
    )
    count = int(connection.max(initial=-1)) + 1

    first = at[first_positions(connection, count)]
    # The kernel gives HTTP.sys's sockets to System. The program that answers says more.
    owners = at[(reading.pid[at] != 0) & (reading.pid[at] != NO_ID)]
    owners = owners[np.argsort(events.source[owners] != Source.HTTP, kind="stable")]
    owner = take(owners, first_positions(events.connection[owners], count))
    return Connections(
        protocol=events.protocol[first],
        local=events.local[first],
        remote=events.remote[first],
        pid=take(reading.pid, owner, 0),
        pid_row=take(events.row, owner, 0),
        is_assumed=np.bincount(connection[reading.is_guess[at]], minlength=count) > 0,
    )


def _turn(reading: Reading, at: Array) -> None:
    events = reading.events
    events.local[at], events.remote[at] = events.remote[at], events.local[at]


def _turn_false_receives(reading: Reading) -> None:
    """Windows 7 logs a datagram that it sends over IPv6 as received.

    That shows where the sender is an address of the machine, and the receiver is another host.
    """
    events = reading.events
    at = np.flatnonzero(events.source == Source.KERNEL_NETWORK)
    local, remote = (
        reading.machine(at) << 32 | ends[at] >> PORT_BITS for ends in (events.local, events.remote)
    )
    is_receive = (events.protocol[at] == UDP) & (events.direction[at] == IN)
    own = distinct(local[~is_receive])
    at = at[is_receive & np.isin(remote, own) & ~np.isin(local, own) & (events.local[at] >> PORT_BITS != 0)]
    first_bytes = reading.addresses.keys[(events.local[at] >> PORT_BITS) - 1, 0] & 0xFF
    at = at[(first_bytes != 0) & (first_bytes != 0xFF)]  # Neither IPv4 nor multicast.
    _turn(reading, at)
    events.direction[at], events.action[at], reading.is_guess[at] = OUT, Action.SENT, True


def _orient_frames(reading: Reading) -> None:
    """By the sockets that the trace knows; failing that, by the direction that most sightings have."""
    events = reading.events
    at = np.flatnonzero(events.is_frame)
    sender, receiver, seen = events.local[at], events.remote[at], events.direction[at]

    pair = reading.numbered(at, np.minimum(sender, receiver), np.maximum(sender, receiver))
    count, from_lower = int(pair.max(initial=-1)) + 1, sender <= receiver
    says_lower = (seen == OUT) == from_lower
    for_lower, for_higher = (
        np.bincount(pair[(seen != 0) & vote], minlength=count) for vote in (says_lower, ~says_lower)
    )
    first = first_positions(pair, count)
    on_a_tie = np.where(seen[first] != 0, says_lower[first], from_lower[first])
    is_sent = np.where(for_lower == for_higher, on_a_tie, for_lower > for_higher)[pair] == from_lower
    is_guess = ((for_lower > 0) == (for_higher > 0))[pair]

    sockets = np.flatnonzero(~events.is_frame & (events.remote != 0))
    if len(at) and len(sockets):
        _, one_each = np.unique(pair.astype(np.int64) << 1 | from_lower, return_index=True)
        known = sockets[
            first_positions(reading.numbered(sockets, events.local[sockets], events.remote[sockets]))
        ]
        sends, receives = np.zeros((2, 2 * count), np.bool_)
        ways, ones = pair[one_each] * 2 + from_lower[one_each], at[one_each]
        sends[ways] = _has_socket(reading, known, ones, sender[one_each], receiver[one_each])
        receives[ways] = _has_socket(reading, known, ones, receiver[one_each], sender[one_each])
        sends, receives = sends[pair * 2 + from_lower], receives[pair * 2 + from_lower]
        # Over loopback both ends are sockets of the machine, and each has its own connection.
        is_sent = np.select([sends & receives, sends | receives], [seen != IN, sends], is_sent)
        is_guess &= ~(sends | receives)

    _turn(reading, at[~is_sent])
    events.direction[at], reading.is_guess[at] = np.where(is_sent, OUT, IN), is_guess


def _has_socket(reading: Reading, sockets: Array, frames: Array, local: Array, remote: Array) -> Array:
    """A socket that is bound to any address fits by its port."""
    events, both = reading.events, np.r_[sockets, frames, frames]
    keys = reading.numbered(
        both,
        np.r_[events.local[sockets], local, local & PORT_MASK],
        np.r_[events.remote[sockets], remote, remote],
    )
    return np.asarray(np.isin(keys[len(sockets) :], keys[: len(sockets)]).reshape(2, -1).any(axis=0))


def _complete_local_ends(reading: Reading, at: Array) -> None:
    """An event that lacks its local address, or its port too, takes them from others with its remote end."""
    events = reading.events
    at = at[np.isin(events.remote[at], distinct(events.remote[at[events.local[at] >> PORT_BITS == 0]]))]
    local = events.local[at]
    address = local >> PORT_BITS
    inherit(address, np.arange(len(at)), reading.numbered(at, local & PORT_MASK, events.remote[at]))
    local = address << PORT_BITS | local & PORT_MASK

    # Many connections can go to one server's port, so this holds only where there is just one.
    remote, has_port = reading.numbered(at, events.remote[at]), local & PORT_MASK != 0
    named = np.flatnonzero(has_port)
    named = named[first_positions(reading.numbered(at[named], local[named], events.remote[at[named]]))]
    only = np.zeros(len(at), np.int64)
    only[remote[named]] = local[named]
    only[np.bincount(remote[named], minlength=len(at)) > 1] = 0
    events.local[at] = np.where(has_port, local, only[remote])


def _lifetimes(reading: Reading, at: Array, pairs: Array) -> Array:
    """TCP's ends come round again. A lifetime begins at an opening after a close, or at a new SYN."""
    events = reading.events
    flags, action, is_tcp = events.flags[at], events.action[at], events.protocol[at] == TCP
    is_syn = flags & (SYN | ACK) == SYN
    opens, closes = is_syn | (action == Action.OPEN), (flags & (FIN | RST) != 0) | (action == Action.CLOSE)

    def with_the_one_before(wanted: Array) -> tuple[Array, Array]:
        chosen = np.flatnonzero(wanted & is_tcp)
        ordered, order = sorted_with_order(pairs[chosen])
        follows = np.diff(ordered) == 0
        return chosen[order[:-1][follows]], chosen[order[1:][follows]]

    begins = np.zeros(len(at), np.bool_)
    before, now = with_the_one_before(opens | closes)
    begins[now] = opens[now] & closes[before]
    # A SYN that is refused is sent again with the same number.
    before, now = with_the_one_before(is_syn)
    is_new = events.seq[at[now]] != events.seq[at[before]]
    begins[now[~is_new]] = False
    if not begins.any() and not is_new.any():
        return np.zeros(len(at), np.int64)

    _, order = sorted_with_order(pairs)
    lifetimes = np.empty(len(at), np.int64)
    lifetimes[order] = np.cumsum(begins[order])
    begins[now[is_new & (lifetimes[now] == lifetimes[before])]] = True  # Its close is not in the trace.
    lifetimes[order] = np.cumsum(begins[order])
    return lifetimes
