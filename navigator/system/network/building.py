"""The network layer of a trace, built on first use."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import Array, find, narrow, take
from navigator.base.ownership import cached_on_owner
from navigator.index.payloads import Payloads
from navigator.system.network.captured import read_frames
from navigator.system.network.connections import find_connections
from navigator.system.network.handles import resolve_handles
from navigator.system.network.layer import NetworkLayer
from navigator.system.network.reading import Reading
from navigator.system.network.sockets import read_sockets, socket_types
from navigator.system.packets.frames import begins_frame


@cached_on_owner
def network_types(payloads: Payloads) -> Array:
    """By type: whether the network layer reads its events."""
    return socket_types(payloads) | [begins_frame(kind) for kind in payloads.timeline.types]


def network_of(payloads: Payloads) -> NetworkLayer:
    return payloads.layers.get(NetworkLayer, lambda: _build(payloads))


def entries_at(payloads: Payloads, rows: Array) -> Array:
    """The position of each event in the layer's `events`, or -1. Other events do not have the layer built."""
    if not network_types(payloads)[payloads.timeline.type[rows]].any():
        return np.full(len(rows), -1)
    return find(network_of(payloads).events.row, rows)


def connections_at(payloads: Payloads, rows: Array) -> Array:
    """Each event's position in the layer's `connections`, or -1."""
    entries = entries_at(payloads, rows)
    return take(network_of(payloads).events.connection, entries) if (entries >= 0).any() else entries


def _build(payloads: Payloads) -> NetworkLayer:
    timeline = payloads.timeline
    rows = timeline.rows_of_types(network_types(payloads))
    reading, is_socket = Reading(timeline, rows), socket_types(payloads)[timeline.type[rows]]
    places = read_frames(reading, payloads, np.flatnonzero(~is_socket))
    read_sockets(reading, payloads, np.flatnonzero(is_socket))
    reading.events.gives_ends[:] = (reading.events.local | reading.events.remote) != 0
    resolve_handles(reading)
    connections = find_connections(reading)
    events = replace(reading.events, size=narrow(reading.events.size))
    return NetworkLayer(events, connections, reading.addresses.keys.copy(), places)
