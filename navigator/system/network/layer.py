"""The network's events and connections as they are stored."""

from __future__ import annotations

import ipaddress
from enum import IntEnum, auto

from decoders.base.arrays import Array
from decoders.base.tables import array_record
from decoders.network.frames import TCP, UDP
from navigator.index.scan_layer import ScanLayer
from navigator.index.store import Input, Layer
from navigator.system.packets.places import CapturePoint

PROTOCOL_NAMES = {TCP: "tcp", UDP: "udp"}
OUT, IN = 1, 2
"""Directions, as the local end sees them. 0 is neither."""
PORT_BITS = 16
PORT_MASK = (1 << PORT_BITS) - 1
"""An *end* is one number: that of its address, then its port. Either part is 0 where it is not known."""


class Source(IntEnum):
    PKTMON = 0
    NDIS = auto()
    KERNEL = auto()
    KERNEL_NETWORK = auto()
    TCPIP = auto()
    AFD = auto()
    HTTP = auto()


SOURCE_NAMES = ("pktmon", "NDIS-PacketCapture", "kernel", "Kernel-Network", "TCPIP", "AFD", "HTTP.sys")
LAYER_NAMES = ("packet", "packet", "transport", "transport", "transport", "socket", "http")
"""Both by `Source`."""


class Action(IntEnum):
    OTHER = 0
    FRAME = auto()
    QUESTION = auto()
    """A frame with an echo request or a DNS query. `seq` is what its answer repeats."""
    ANSWER = auto()
    OPEN = auto()
    CLOSE = auto()
    SEND = auto()
    """A program hands bytes to its socket."""
    POST = auto()
    """They are handed to TCP."""
    SEGMENT = auto()
    """The transport sends or takes a segment or a datagram."""
    SENT = auto()
    """A send is complete."""
    REFUSED = auto()
    """A send has failed."""
    RECEIVE = auto()
    RETRANSMIT = auto()
    TIMEOUT = auto()
    """The retransmission timer ran out."""
    DROP = auto()
    """`size` counts the packets."""
    REQUEST = auto()
    RESPONSE = auto()


@array_record
class NetworkEvents:
    """In time order: each event at which a frame begins, and each that tells of a socket or a connection."""

    row: Array
    source: Array
    action: Array
    direction: Array
    protocol: Array
    """As IP numbers them, or 0."""
    local: Array
    remote: Array
    size: Array
    """The bytes that it moves, without headers."""
    seq: Array
    ack: Array
    flags: Array
    """TCP's."""
    place: Array
    """For a frame, its position in `places`; else -1."""
    gives_ends: Array
    """Whether it has an address of its own, and not just a handle."""
    connection: Array
    """Its position in `connections`, or -1."""

    def __len__(self) -> int:
        return len(self.row)

    @property
    def is_frame(self) -> Array:
        return self.source <= Source.NDIS


@array_record
class Connections:
    """In the order of their first events."""

    protocol: Array
    local: Array
    remote: Array
    pid: Array
    """0 where no event names the owner."""
    pid_row: Array
    """The event that names it."""
    is_assumed: Array
    """Whether its local end, or an event's part in it, is a guess."""

    def __len__(self) -> int:
        return len(self.protocol)


@array_record
class NetworkLayer(Layer):
    suffix = "network"
    needs = (ScanLayer, Input.SCHEMAS)

    events: NetworkEvents
    connections: Connections
    addresses: Array
    """16 bytes each, with IPv4 mapped into IPv6. Address number `n` is at `n - 1`."""
    places: list[CapturePoint]

    def address_text(self, number: int) -> str:
        address = ipaddress.IPv6Address(self.addresses[number - 1].tobytes())
        return str(address.ipv4_mapped or address)

    def end_text(self, end: int) -> str | None:
        """`10.0.0.7:80` or `[fe80::1]:443`, and `*:80` where no event gives the address."""
        host = self.address_text(end >> PORT_BITS) if end >> PORT_BITS else "*"
        host = f"[{host}]" if ":" in host else host
        return f"{host}:{end & PORT_MASK}" if end else None
