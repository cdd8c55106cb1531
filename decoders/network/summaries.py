"""One line about each frame."""

from __future__ import annotations

from functools import cache
from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array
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
    layers = Layers(frames)
    texts = (column.tolist() for column in frame_texts(layers))
    lengths = np.where(frames.length_unknown, -1, frames.original)
    numbers = (column.tolist() for column in (layers.vlan, frames.sizes, lengths))
    return [
        (f"VLAN {vlan} " if vlan >= 0 else "")
        + (f"{source} → {destination} {protocol}" if source else protocol)
        + (f" {details}" if details else "")
        + (f" (first {size} of {length} bytes)" if size < length else "")
        + (f" (first {size} bytes)" if length < 0 else "")
        for source, destination, protocol, details, vlan, size, length in zip(*texts, *numbers, strict=True)
    ]


def frame_texts(layers: Layers) -> FrameTexts:
    transport, count = Transport(layers), len(layers.protocol)
    texts = FrameTexts(*np.full((4, count), "", object))
    has_hosts = layers.destination >= 0
    for ends, offsets, ports in (
        (texts.source, layers.source, transport.source_port),
        (texts.destination, layers.destination, transport.destination_port),
    ):
        for size in (4, 16):
            at = np.flatnonzero(has_hosts & (layers.address_size == size))
            ends[at] = _end_texts(layers.frames, at, offsets[at], size, ports[at])
        at = np.flatnonzero((layers.transport == 0) & (ports >= 0))
        ends[at] = [f":{port}" for port in ports[at].tolist()]

    is_transport = has_hosts | ((layers.transport == 0) & (layers.protocol >= 0))
    names, which = np.unique(layers.protocol[is_transport], return_inverse=True)
    texts.protocol[is_transport] = np.array([*map(protocol_name, names.tolist())], object)[which]
    texts.details[is_transport & (layers.transport < 0) & (layers.protocol >= 0)] = "fragment"
    _add_details(layers, transport, is_transport, texts.details)

    others = np.flatnonzero(~is_transport)
    for position, frame in zip(others.tolist(), layers.frames.part(others), strict=True):
        for column, text in zip(texts, _link_texts(layers, position, frame), strict=True):
            column[position] = text
    return texts


def _end_texts(frames: Frames, at: Array, offsets: Array, size: int, ports: Array) -> Array:
    """An end comes many times, and is spelled once."""
    raw = gather(frames.data, frames.starts[at] + offsets, "<u4" if size == 4 else "V16")
    addresses, numbers = np.unique(raw, return_inverse=True)
    hosts = [address_text(address.tobytes()) for address in addresses]
    ends, numbers = np.unique(numbers << 17 | ports + 1, return_inverse=True)
    texts = [end_text(hosts[end >> 17], (end & 0x1FFFF) - 1) for end in ends.tolist()]
    return np.array(texts, object)[numbers]


def end_text(host: str, port: int) -> str:
    """`10.0.0.7:80` or `[fe80::1]:443`; for a port of -1, the host alone."""
    return host if port < 0 else f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@cache
def protocol_name(protocol: int) -> str:
    if known := {-1: "IPv6", ICMP: "ICMP", TCP: "TCP", UDP: "UDP", ICMP6: "ICMPv6"}.get(protocol):
        return known
    from dpkt import ip

    return ip.get_ip_proto_name(protocol) or f"protocol {protocol}"


def _add_details(layers: Layers, transport: Transport, is_transport: Array, details: Array) -> None:
    """What was read before a header was cut stands."""

    def values(wanted: Array, *columns: Array) -> zip[tuple[int, ...]]:
        return zip(*(column[wanted].tolist() for column in columns), strict=True)

    tcp, names = is_transport & (transport.flags >= 0), cache(lambda flags: f"{flags_text(flags)} ".lstrip())
    details[tcp] = [
        (
            f"{names(flags)}seq={seq} ack={ack} win={window}"
            if flags & ACK
            else f"{names(flags)}seq={seq} win={window}"
        )
        + (f" len={size}" if size >= 0 else "")
        for flags, seq, ack, window, size in values(
            tcp, transport.flags, transport.seq, transport.ack, transport.window, transport.size
        )
    ]
    udp = is_transport & (layers.protocol == UDP) & (transport.size >= 0)
    details[udp] = [f"len={size}" for size in transport.size[udp].tolist()]
    icmp = is_transport & (transport.icmp_type >= 0)
    details[icmp] = [
        _ICMP_TYPES[protocol].get(kind, f"type={kind}")
        + (f" code={code}" if code else "")
        + (f" id={echo >> 16} seq={echo & 0xFFFF}" if echo >= 0 else "")
        for protocol, kind, code, echo in values(
            icmp, layers.protocol, transport.icmp_type, transport.icmp_code, transport.exchange
        )
    ]


def _link_texts(layers: Layers, at: int, frame: bytes) -> tuple[str, str, str, str]:
    frames, ether_type = layers.frames, int(layers.ether_type[at])
    if ether_type == ARP and (text := _arp_text(frame[layers.network[at] :])):
        return "", "", "ARP", text
    what = {ETHERNET: "Ethernet", WIFI: "802.11", RAW_IP: "IP"}.get(int(frames.medium[at]), "data")
    if ether_type >= 0:
        what = ETHER_TYPES.get(ether_type, f"type 0x{ether_type:04x}" if ether_type > 1500 else "802.3")
    has_ends = frames.medium[at] == ETHERNET and len(frame) >= 12
    source, destination = (frame[6:12].hex(":"), frame[:6].hex(":")) if has_ends else ("", "")
    return source, destination, what, "" if frames.length_unknown[at] else f"len={frames.original[at]}"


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
