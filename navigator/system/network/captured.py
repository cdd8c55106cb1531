"""Reads the ends and the transport headers of captured frames."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.network.frames import Frames, Layers
from decoders.network.transport import Transport
from navigator.index.payloads import Payloads
from navigator.system.network.layer import IN, OUT, Action, Source
from navigator.system.network.reading import RawEnds, Reading, raw_addresses
from navigator.system.packets import frames
from navigator.system.packets.places import CapturePoint, places_of

_DIRECTIONS = {"Rx": IN, "In": IN, "Tx": OUT, "Out": OUT}
"""Ingress and Egress are those of a switch port, and do not tell which end is the machine's own."""


def read_frames(reading: Reading, payloads: Payloads, at: Array) -> list[CapturePoint]:
    """Leaves each frame's sender in `local`, and in `direction` what its place says. Returns the places."""
    events, timeline = reading.events, payloads.timeline
    rows = events.row[at]
    for which, columns in frames.map_frames(payloads, rows, _headers):
        reading.fill(at[which], columns)
    numbers, places = places_of(payloads, rows)
    sources = [Source.PKTMON if kind.provider == frames.PKTMON else Source.NDIS for kind in timeline.types]
    events.source[at], events.place[at] = np.array(sources)[timeline.type[rows]], numbers
    events.direction[at] = np.array([_DIRECTIONS.get(place.direction, 0) for place in places], int)[numbers]
    return places


def _headers(found: Frames) -> dict[str, Array | RawEnds]:
    layers = Layers(found)
    transport = Transport(layers)
    sizes = np.where(layers.destination >= 0, layers.address_size, 0)

    def ends(offsets: Array, ports: Array) -> RawEnds:
        return raw_addresses(found.data, found.starts + offsets, sizes), np.where(
            sizes, np.maximum(ports, 0), 0
        )

    is_exchange = transport.exchange >= 0
    return {
        "action": np.select(
            [~is_exchange, transport.is_reply], [Action.FRAME, Action.ANSWER], Action.QUESTION
        ),
        "protocol": np.maximum(layers.protocol, 0),
        "local": ends(layers.source, transport.source_port),
        "remote": ends(layers.destination, transport.destination_port),
        "size": np.maximum(transport.size, 0),
        "seq": np.where(is_exchange, transport.exchange, np.maximum(transport.seq, 0)),
        "ack": np.maximum(transport.ack, 0),
        "flags": np.maximum(transport.flags, 0) & 0xFF,
    }
