"""One line about each frame."""

from __future__ import annotations

from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from decoders.base.arrays import Array
from decoders.base.pieces import Piece, joined, joined_series, spelled
from decoders.network.frames import (
    ARP,
    ETHER_TYPES,
    ETHERNET,
    ICMP,
    ICMP6,
    RAW_IP,
    TCP,
    UDP,
    WIFI,
    Frames,
    Layers,
    address_text,
)
from decoders.network.transport import ACK, Transport, flags_text
from decoders.schemas.locate import gather

if TYPE_CHECKING:
    import polars as pl

_ICMP_TYPES = {
    ICMP: {0: "echo reply", 3: "unreachable", 5: "redirect", 8: "echo request", 11: "time exceeded"},
    ICMP6: {
        1: "unreachable",
        2: "packet too big",
        3: "time exceeded",
        128: "echo request",
        129: "echo reply",
        133: "router solicitation",
        134: "router advertisement",
        135: "neighbor solicitation",
        136: "neighbor advertisement",
        143: "multicast listener report",
    },
}


class FrameTexts(NamedTuple):
    """Arrays of text, with one for each frame. A part that a frame lacks is empty."""

    source: Array
    destination: Array
    protocol: Array
    details: Array


def summaries(frames: Frames) -> list[str]:
    """Such as `10.0.0.1:443 → 10.0.0.2:50000 TCP SYN,ACK seq=1 ack=8 win=512 len=0`."""
    return joined(_summary(frames)).tolist()  # type: ignore[no-any-return]


def summary_series(frames: Frames) -> pl.Series:
    """The same, for many."""
    return joined_series(_summary(frames))


def frame_texts(layers: Layers) -> FrameTexts:
    source, destination, protocol, details = map(joined, _parts(layers))
    return FrameTexts(source, destination, protocol, np.array([text.lstrip() for text in details], object))


def _summary(frames: Frames) -> list[Piece]:
    layers = Layers(frames)
    source, destination, protocol, details = _parts(layers)
    has_vlan, has_ends = layers.vlan >= 0, np.logical_or.reduce([piece.where for piece in source])
    is_known_cut = (frames.sizes < frames.original) & ~frames.length_unknown
    is_cut = is_known_cut | frames.length_unknown
    return [
        Piece(has_vlan, "VLAN ", layers.vlan),
        Piece(has_vlan, " "),
        *source,
        Piece(has_ends, " → "),
        *destination,
        Piece(has_ends, " "),
        *protocol,
        *details,
        Piece(is_cut, " (first ", frames.sizes),
        Piece(is_known_cut, " of ", frames.original),
        Piece(is_cut, " bytes)"),
    ]


def _parts(layers: Layers) -> list[list[Piece]]:
    """In the order of `FrameTexts`. The details start with a space."""
    transport = Transport(layers)
    is_transport = (layers.destination >= 0) | ((layers.transport == 0) & (layers.protocol >= 0))
    parts = [
        _end(layers, layers.source, np.where(is_transport, transport.source_port, -1)),
        _end(layers, layers.destination, np.where(is_transport, transport.destination_port, -1)),
        [spelled(is_transport, layers.protocol[is_transport], protocol_name)],
        _details(layers, transport, is_transport),
    ]
    others = np.flatnonzero(~is_transport)
    described = [
        _link_texts(layers, at, frame)
        for at, frame in zip(others.tolist(), layers.frames.part(others), strict=True)
    ]
    numbers = np.maximum(np.cumsum(~is_transport) - 1, 0)
    for pieces, texts in zip(parts, zip(*described, strict=True), strict=False):
        pieces.append(Piece(~is_transport & np.array(list(map(bool, texts)))[numbers], texts, numbers))
    return parts


def _end(layers: Layers, offsets: Array, ports: Array) -> list[Piece]:
    frames, pieces = layers.frames, []
    is_ipv4, is_ipv6 = ((layers.destination >= 0) & (layers.address_size == size) for size in (4, 16))
    for is_own, dtype, spell in ((is_ipv4, ">u4", _ipv4_text), (is_ipv6, "V16", _ipv6_text)):
        pieces.append(spelled(is_own, gather(frames.data, (frames.starts + offsets)[is_own], dtype), spell))
    in_brackets = is_ipv6 & (ports >= 0)
    return [Piece(in_brackets, "["), *pieces, Piece(in_brackets, "]"), Piece(ports >= 0, ":", ports)]


_ipv6_text = lru_cache(maxsize=1 << 14)(address_text)


@lru_cache(maxsize=1 << 14)
def _ipv4_text(address: int) -> str:
    return address_text(address.to_bytes(4))


def protocol_name(protocol: int) -> str:
    if known := {-1: "IPv6", ICMP: "ICMP", TCP: "TCP", UDP: "UDP", ICMP6: "ICMPv6"}.get(protocol):
        return known
    from dpkt import ip

    return ip.get_ip_proto_name(protocol) or f"protocol {protocol}"


def _details(layers: Layers, transport: Transport, is_transport: Array) -> list[Piece]:
    """What was read before a header was cut stands."""
    tcp, icmp = is_transport & (transport.flags >= 0), is_transport & (transport.icmp_type >= 0)
    has_flags, echo = tcp & (transport.flags > 0), icmp & (transport.exchange >= 0)
    return [
        Piece(is_transport & (layers.transport < 0) & (layers.protocol >= 0), " fragment"),
        spelled(has_flags, transport.flags[has_flags], lambda flags: f" {flags_text(flags)}"),
        Piece(tcp, " seq=", transport.seq),
        Piece(tcp & (transport.flags & ACK != 0), " ack=", transport.ack),
        Piece(tcp, " win=", transport.window),
        Piece(is_transport & (transport.size >= 0), " len=", transport.size),
        spelled(icmp, (layers.protocol << 8 | transport.icmp_type)[icmp], _icmp_text),
        Piece(icmp & (transport.icmp_code > 0), " code=", transport.icmp_code),
        Piece(echo, " id=", transport.exchange >> 16),
        Piece(echo, " seq=", transport.exchange & 0xFFFF),
    ]


def _icmp_text(protocol_and_type: int) -> str:
    protocol, number = divmod(protocol_and_type, 256)
    return f" {_ICMP_TYPES[protocol].get(number, f'type={number}')}"


def _link_texts(layers: Layers, at: int, frame: bytes) -> tuple[str, str, str, str]:
    frames, ether_type = layers.frames, int(layers.ether_type[at])
    if ether_type == ARP and (text := _arp_text(frame[layers.network[at] :])):
        return "", "", "ARP", f" {text}"
    what = {ETHERNET: "Ethernet", WIFI: "802.11", RAW_IP: "IP"}.get(int(frames.medium[at]), "data")
    if ether_type >= 0:
        what = ETHER_TYPES.get(ether_type, f"type 0x{ether_type:04x}" if ether_type > 1500 else "802.3")
    has_ends = frames.medium[at] == ETHERNET and len(frame) >= 12
    source, destination = (frame[6:12].hex(":"), frame[:6].hex(":")) if has_ends else ("", "")
    return source, destination, what, "" if frames.length_unknown[at] else f" len={frames.original[at]}"


def _arp_text(body: bytes) -> str:
    from dpkt import UnpackError, arp

    try:
        packet = arp.ARP(body)
    except UnpackError:
        return ""
    if (packet.hln, packet.pln) != (6, 4):
        return ""
    sender, target = address_text(packet.spa), address_text(packet.tpa)
    return {
        arp.ARP_OP_REQUEST: f"who has {target}? tell {sender}",
        arp.ARP_OP_REPLY: f"{sender} is at {packet.sha.hex(':')}",
    }.get(packet.op, "")
