"""One frame's headers, a line for each layer. A header that is cut shows the fields that are whole."""

from __future__ import annotations

import struct
from collections.abc import Iterator

import numpy as np

from decoders.network.frames import ETHER_TYPES, ETHERNET, TCP, UDP, WIFI, Frames, Layers, address_text
from decoders.network.summaries import FrameTexts, frame_texts, protocol_name
from decoders.network.transport import ACK, Transport, flags_text

_DNS_PORTS = {53: "DNS", 5353: "mDNS", 5355: "LLMNR"}
_DNS_TYPES = {1: "A", 2: "NS", 5: "CNAME", 6: "SOA", 12: "PTR", 15: "MX", 16: "TXT", 28: "AAAA", 33: "SRV"}
_DNS_ERRORS = {1: "format error", 2: "server failure", 3: "no such name", 4: "not implemented", 5: "refused"}
_DNS_HEADER, _UDP_HEADER, _TCP_HEADER = 12, 8, 20
_LONGEST_LABEL = 63
_SHORTEST_TEXT = 8

Header = tuple[str, str]
"""A layer's name, and its fields."""


def headers(frames: Frames) -> list[Header]:
    """Of the one frame that `frames` holds."""
    (frame,), layers = frames, Layers(frames)
    transport, texts = Transport(layers), frame_texts(layers)
    length = "" if frames.length_unknown[0] else f" of {frames.original[0]}"
    found = [("frame", f"{len(frame)}{length} bytes captured"), *_link(layers, frame)]
    protocol, at = int(layers.protocol[0]), int(layers.transport[0])
    if layers.destination[0] >= 0:
        found.append(_ip(layers, frame))
    if protocol in (TCP, UDP) and transport.source_port[0] >= 0:
        text = f"{transport.source_port[0]} → {transport.destination_port[0]}"
        if transport.flags[0] >= 0:
            text += f"  {_tcp(transport, frame[at:])}"
        size = f"  {transport.size[0]} bytes of data" if transport.size[0] >= 0 else ""
        found.append((protocol_name(protocol), text + size))
    elif texts.protocol[0] != "IPv6" and (protocol >= 0 or not texts.source[0]):
        found.append((texts.protocol[0], texts.details[0]))
    return found + list(filter(None, [_application(layers, transport, 0, frame)]))


def _link(layers: Layers, frame: bytes) -> Iterator[Header]:
    medium, ether_type = layers.frames.medium[0], int(layers.ether_type[0])
    carried = f"  {ETHER_TYPES.get(ether_type, f'type {ether_type:#06x}')}" if ether_type >= 0 else ""
    vlan = f"  VLAN {layers.vlan[0]}" if layers.vlan[0] >= 0 else ""
    if medium == ETHERNET and len(frame) >= 12:
        yield "Ethernet", f"{frame[6:12].hex(':')} → {frame[:6].hex(':')}{vlan}{carried}"
    elif medium == WIFI and len(frame) >= 16:
        yield "802.11", f"{frame[10:16].hex(':')} → {frame[4:10].hex(':')}{vlan}{carried}"


def _ip(layers: Layers, frame: bytes) -> Header:
    at, size = int(layers.network[0]), int(layers.address_size[0])
    hosts = " → ".join(
        address_text(frame[end[0] : end[0] + size]) for end in (layers.source, layers.destination)
    )
    if size == 16:
        first, length, _, hops = struct.unpack_from(">IHBB", frame, at)
        traffic_class, flow = first >> 20 & 0xFF, first & 0xFFFFF
        return (
            "IPv6",
            f"{hosts}  hop limit {hops}  payload {length}  class {traffic_class:#x}  flow {flow:#x}",
        )
    _, service, length, number, fragment, hops = struct.unpack_from(">BBHHHB", frame, at)
    words = [hosts, f"TTL {hops}", f"id {number:#06x}", f"length {length}"]
    words += [name for bit, name in ((0x4000, "DF"), (0x2000, "MF")) if fragment & bit]
    words += [f"offset {8 * (fragment & 0x1FFF)}"] if fragment & 0x1FFF else []
    words += [f"DSCP {service >> 2}  ECN {service & 3}"] if service else []
    return "IPv4", "  ".join(words)


def _tcp(transport: Transport, segment: bytes) -> str:
    from dpkt import tcp

    flags = int(transport.flags[0])
    words = [flags_text(flags), f"seq {transport.seq[0]}"]
    words += [f"ack {transport.ack[0]}"] if flags & ACK else []
    words.append(f"window {transport.window[0]}")
    for option in filter(None, tcp.parse_opts(segment[_TCP_HEADER : 4 * (segment[12] >> 4)])):
        kind, data = option
        numbers = [int.from_bytes(data[at : at + 4], "big") for at in range(0, len(data), 4)]
        match kind, len(data):
            case tcp.TCP_OPT_MSS, 2:
                words.append(f"MSS {numbers[0]}")
            case tcp.TCP_OPT_WSCALE, 1:
                words.append(f"scale {numbers[0]}")
            case tcp.TCP_OPT_SACKOK, 0:
                words.append("SACK allowed")
            case tcp.TCP_OPT_SACK, 8 | 16 | 24 | 32:
                words += [f"SACK {low}-{high}" for low, high in zip(numbers[::2], numbers[1::2], strict=True)]
            case tcp.TCP_OPT_TIMESTAMP, 8:
                words.append(f"timestamp {numbers[0]} echo {numbers[1]}")
    return "  ".join(filter(None, words))


def with_applications(frames: Frames) -> FrameTexts:
    """As `frame_texts`, with DNS in place of UDP, and with a line of text that the data starts with."""
    layers = Layers(frames)
    transport, texts = Transport(layers), frame_texts(layers)
    at = np.flatnonzero(transport.size > 0)
    for which, frame in zip(at.tolist(), frames.part(at), strict=True):
        match _application(layers, transport, which, frame):
            case "text", line:
                texts.details[which] = f"{line}  {texts.details[which]}"
            case name, message:
                texts.protocol[which], texts.details[which] = name, message
    return texts


def _application(layers: Layers, transport: Transport, which: int, frame: bytes) -> Header | None:
    """What one frame's data starts with, if that is a DNS message or a line of text."""
    at = int(layers.transport[which])
    if transport.size[which] <= 0:
        return None
    is_udp = layers.protocol[which] == UDP
    data = frame[at + (_UDP_HEADER if is_udp else 4 * (frame[at + 12] >> 4)) :][: transport.size[which]]
    name = _DNS_PORTS.get(int(transport.source_port[which])) or _DNS_PORTS.get(
        int(transport.destination_port[which])
    )
    if is_udp and name and len(data) >= _DNS_HEADER:
        return name, _dns(data)
    line = data.partition(b"\r\n")[0]
    if len(line) >= _SHORTEST_TEXT and line.isascii() and line.decode().isprintable():
        return "text", line.decode()
    return None


def _dns(message: bytes) -> str:
    """Its first question is read here, since a library would refuse a message that the capture has cut."""
    number, flags, questions, answers = struct.unpack_from(">4H", message)
    words, labels, at = ["reply" if flags & 0x8000 else "query", f"{number:#06x}"], [], _DNS_HEADER
    while questions and at < len(message) and 0 < message[at] <= _LONGEST_LABEL:
        labels.append(message[at + 1 : at + 1 + message[at]].decode("ascii", "backslashreplace"))
        at += 1 + message[at]
    if questions and at + 3 <= len(message) and not message[at]:
        kind = int.from_bytes(message[at + 1 : at + 3], "big")
        words += [_DNS_TYPES.get(kind, f"type {kind}"), ".".join(labels) or "."]
    elif labels:
        words.append(".".join(labels) + "…")
    if flags & 0x8000:
        words.append(
            _DNS_ERRORS.get(flags & 15, f"error {flags & 15}") if flags & 15 else f"answers={answers}"
        )
    return " ".join(words)
