"""The fields of TCP, UDP and ICMP headers, for many frames at once."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.network.frames import ICMP, ICMP6, TCP, UDP, Layers

FIN, SYN, RST, PUSH, ACK = 1, 2, 4, 8, 16
_FLAG_NAMES = ("FIN", "SYN", "RST", "PUSH", "ACK", "URG", "ECE", "CWR", "NS")
ECHO_REQUESTS, ECHO_REPLIES = {ICMP: 8, ICMP6: 128}, {ICMP: 0, ICMP6: 129}
_TCP_HEADER, _UDP_HEADER = 20, 8
_DNS_PORT = 53


def flags_text(flags: int) -> str:
    return ",".join(name for bit, name in enumerate(_FLAG_NAMES) if flags >> bit & 1)


class Transport:
    """An array for each attribute, with -1 where a frame is of another protocol or is cut before it."""

    def __init__(self, layers: Layers) -> None:
        frames, protocol, at = layers.frames, layers.protocol, layers.transport

        def field(present: Array, offset: int, width: int) -> Array:
            if not present.any():
                return np.full(len(at), -1, np.int64)
            return frames.number(np.where(present, at + offset, -1), width)

        is_tcp, is_udp = (protocol == TCP) & (at >= 0), (protocol == UDP) & (at >= 0)
        ports = field(is_tcp | is_udp, 0, 4)
        self.source_port, self.destination_port = ports >> 16, np.where(ports < 0, -1, ports & 0xFFFF)

        control = field(is_tcp & (frames.sizes >= at + _TCP_HEADER), 12, 2)
        header_size = 4 * (control >> 12)
        is_tcp = header_size >= _TCP_HEADER
        self.flags = np.where(is_tcp, control & 0x1FF, -1)
        self.seq, self.ack, self.window = field(is_tcp, 4, 4), field(is_tcp, 8, 4), field(is_tcp, 14, 2)

        length = np.where(layers.end >= 0, layers.end - at, -1)
        udp_length = field(is_udp & (frames.sizes >= at + _UDP_HEADER), 4, 2)
        length = np.where(udp_length > 0, udp_length, length)
        self.size = np.select(
            [length < 0, is_tcp, udp_length >= 0],
            [-1, np.maximum(length - header_size, 0), np.maximum(length - _UDP_HEADER, 0)],
            -1,
        )
        """Of what the segment or datagram carries, however much of it was captured."""

        is_icmp = np.isin(protocol, (ICMP, ICMP6)) & (at >= 0) & (frames.sizes >= at + 4)
        self.icmp_type, self.icmp_code = field(is_icmp, 0, 1), field(is_icmp, 1, 1)
        is_request, is_reply = (
            is_icmp & (self.icmp_type == np.where(protocol == ICMP, types[ICMP], types[ICMP6]))
            for types in (ECHO_REQUESTS, ECHO_REPLIES)
        )
        is_dns = is_udp & ((self.source_port == _DNS_PORT) | (self.destination_port == _DNS_PORT))
        dns = field(is_dns & (self.size >= 12), _UDP_HEADER, 3)
        self.exchange = np.where(dns >= 0, dns >> 8, field(is_request | is_reply, 4, 4))
        """What a request and its reply share: an echo's ID and number, or the ID of a DNS message."""
        self.is_reply = np.where(dns >= 0, dns & 0x80 != 0, is_reply)
