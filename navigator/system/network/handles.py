"""Gives ends to the events that name only a handle: TCPIP's Tcb, AFD's endpoint, or HTTP.sys's request."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array, latest, sorted_with_order, take
from decoders.base.intern import Interner
from decoders.network.frames import TCP
from navigator.system.network.layer import IN, OUT, Action, Source
from navigator.system.network.reading import Reading

_SAME_SEGMENT_NS = 100_000_000
_SAME_CALL_NS = 200_000


def inherit(values: Array, at: Array, keys: Array, gives: Array | bool = True) -> None:
    """Those of `values[at]` that are 0 take the last other one with their key or, failing that, the next."""
    givers, takers = (
        np.flatnonzero(wanted & (keys >= 0)) for wanted in ((values[at] != 0) & gives, values[at] == 0)
    )
    found = latest(keys[givers], givers, keys[takers], takers, or_next=True)
    values[at[takers]] = take(values[at[givers]], found, 0)


def resolve_handles(reading: Reading) -> None:
    """Frames must still have their senders in `local`."""
    events = reading.events
    tcpip, afd, http = (
        np.flatnonzero(events.source == each) for each in (Source.TCPIP, Source.AFD, Source.HTTP)
    )
    if len(tcpip):
        _resolve_tcbs(reading, tcpip)
    if len(afd):
        _resolve_endpoints(reading, afd)
    if len(http):
        _resolve_requests(reading, http)


def _lifetimes(reading: Reading, at: Array, handles: Array) -> Array:
    """A number for each use of a handle, since a handle is an address that comes round again. -1 for none."""
    keys = Interner().add(handles.view(np.int64), np.where(handles != 0, reading.machine(at) + 1, 0))
    ordered, order = sorted_with_order(keys + 1)
    is_new = reading.is_new_handle[at[order]]
    begins = (np.diff(ordered, prepend=-1) != 0) | (is_new & ~np.r_[False, is_new[:-1]])
    lifetimes = np.empty(len(at), np.int64)
    lifetimes[order] = np.cumsum(begins)
    return np.where(keys >= 0, lifetimes, -1)


def _inherit_ends(reading: Reading, at: Array, keys: Array, gives: Array | bool = True) -> None:
    inherit(reading.events.local, at, keys, gives)
    inherit(reading.events.remote, at, keys, gives)


def _resolve_tcbs(reading: Reading, at: Array) -> None:
    """A connection that is older than the trace may never be named. A frame's sequence number then tells."""
    events, lifetimes = reading.events, _lifetimes(reading, at, reading.handle[at])
    _inherit_ends(reading, at, lifetimes)

    segments = at[
        (events.remote[at] == 0) & (events.action[at] == Action.SEGMENT) & (events.protocol[at] == TCP)
    ]
    if not len(segments):
        return
    frames = np.flatnonzero(events.is_frame & (events.protocol == TCP) & (events.size > 0))
    both = np.r_[frames, segments]
    keys = reading.numbered(both, events.seq[both].astype(np.int64))
    frame = take(frames, latest(keys[: len(frames)], frames, keys[len(frames) :], segments, or_next=True))
    fits = (frame >= 0) & (np.abs(reading.time_ns(frame) - reading.time_ns(segments)) <= _SAME_SEGMENT_NS)
    segments, frame = segments[fits], frame[fits]
    sender, receiver, is_sent = events.local[frame], events.remote[frame], events.direction[segments] == OUT
    events.local[segments] = np.where(is_sent, sender, receiver)
    events.remote[segments] = np.where(is_sent, receiver, sender)
    reading.is_guess[segments] = True
    _inherit_ends(reading, at, lifetimes)


def _resolve_endpoints(reading: Reading, at: Array) -> None:
    events, listener = reading.events, reading.listener[at]
    inherit(events.local, at, _lifetimes(reading, at, np.where(listener != 0, listener, reading.handle[at])))
    lifetimes = _lifetimes(reading, at, reading.handle[at])
    inherit(events.local, at, lifetimes)
    # The address of one datagram, or of one caller at a listening socket, is not the socket's.
    inherit(events.remote, at, lifetimes, gives=events.action[at] == Action.OPEN)
    inherit(events.protocol, at, lifetimes)
    inherit(reading.pid, at, lifetimes)
    _adopt_neighbours(reading, at, lifetimes)
    events.protocol[at[(events.protocol[at] == 0) & (events.remote[at] != 0)]] = TCP

    # The bytes of a send that is refused at once, as when it would block, are sent again later.
    calls = np.flatnonzero(reading.doing(Action.SEND, Action.SENT, Action.REFUSED)[at])
    ordered, order = sorted_with_order(lifetimes[calls] + 1)
    calls = at[calls[order]]
    actions = events.action[calls]
    is_refused = (actions[:-1] == Action.SEND) & (actions[1:] == Action.REFUSED) & (np.diff(ordered) == 0)
    events.action[calls[:-1][is_refused]] = Action.OTHER


def _adopt_neighbours(reading: Reading, at: Array, lifetimes: Array) -> None:
    """A socket that is older than the trace takes the connection that mostly moves its bytes beside it.

    On one CPU, a send is followed by its post to TCP, and a receive follows its segment.
    """
    events, is_unnamed = reading.events, (reading.events.remote[at] == 0) & (lifetimes >= 0)
    if not (is_unnamed & reading.doing(Action.SEND, Action.RECEIVE)[at]).any():
        return
    lifetime_of = np.full(len(events), -1)
    lifetime_of[at[is_unnamed]] = lifetimes[is_unnamed]
    is_call = (events.source == Source.AFD) & reading.doing(Action.SEND, Action.RECEIVE)
    is_below = reading.doing(Action.POST) | (reading.doing(Action.SEGMENT) & (events.direction == IN))
    moves = np.flatnonzero(is_call | (is_below & (events.protocol == TCP)))
    lanes, order = sorted_with_order(reading.timeline.lane(events.row[moves]))
    first, second = moves[order[:-1]], moves[order[1:]]
    is_send = (events.action[first] == Action.SEND) & (events.action[second] == Action.POST)
    is_receive = (events.action[first] == Action.SEGMENT) & (events.action[second] == Action.RECEIVE)
    call, below = np.where(is_send, first, second), np.where(is_send, second, first)
    fits = (is_send | is_receive) & (np.diff(lanes) == 0) & (events.size[first] == events.size[second])
    fits &= reading.time_ns(second) - reading.time_ns(first) <= _SAME_CALL_NS
    fits &= (lifetime_of[call] >= 0) & (events.remote[below] != 0)
    call, below = call[fits], below[fits]

    votes = Interner().add(
        lifetime_of[call] + 1, reading.numbered(below, events.local[below], events.remote[below])
    )
    wins = 2 * np.bincount(votes)[votes] > np.bincount(lifetime_of[call])[lifetime_of[call]]
    call, below = call[wins], below[wins]
    events.local[call], events.remote[call] = events.local[below], events.remote[below]
    reading.is_guess[call] = True
    _inherit_ends(reading, at, lifetimes, gives=reading.is_guess[at])


def _resolve_requests(reading: Reading, at: Array) -> None:
    """A request comes under its connection's activity ID, and goes on under its own and its RequestId."""
    timeline, events = reading.timeline, reading.events
    rows, is_request = events.row[at], events.action[at] == Action.REQUEST
    _inherit_ends(reading, at, timeline.activity[rows])
    _inherit_ends(reading, at, np.where(is_request, timeline.related[rows], timeline.activity[rows]))
    _inherit_ends(reading, at, _lifetimes(reading, at, reading.handle[at]))
    _inherit_ends(reading, at, timeline.activity[rows])
