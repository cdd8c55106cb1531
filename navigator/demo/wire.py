"""The bytes of Ethernet frames between the web server and its clients, many at a time."""

from __future__ import annotations

import struct
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from navigator.demo.machine import SERVER_IP, SERVER_PORT, Ints

Bytes = NDArray[np.uint8]

MSS, WINDOW = 1460, 64240
FIN, SYN, PSH, ACK = 0x01, 0x02, 0x08, 0x10
LOGGED_BYTES = 128
_ICMP, _TCP = 1, 6
_ECHO_REQUEST, _ECHO_REPLY = 8, 0
_MSS_OPTION = struct.pack(">BBH", 2, 4, MSS)
_DONT_FRAGMENT = 0x4000
# The clients are behind a router. Both addresses are from the block that is reserved for documentation.
_SERVER_MAC, _ROUTER_MAC = bytes.fromhex("00005e005301"), bytes.fromhex("00005e0053fe")
_IPV4 = b"\x08\x00"
_CLIENT_TTL, _SERVER_TTL = 63, 128
_IP_BYTES = _TCP_BYTES = 20


class Frames(NamedTuple):
    """Frames of one length and direction."""

    data: Bytes
    """A row for each, cut as pktmon cuts it."""
    size: int
    incoming: bool


def tcp_frames(
    clients: NDArray[Any],
    flags: int,
    *,
    incoming: bool,
    ip_id: Ints,
    seq: Ints,
    ack: Ints | int,
    text: bytes = b"",
) -> Frames:
    """A segment for each row of `clients`, which has `client_ip` and `client_port`."""
    options = _MSS_OPTION if flags & SYN else b""
    ports = _ends(clients["client_port"], SERVER_PORT, incoming)
    header_words = (_TCP_BYTES + len(options)) // 4
    words = [*ports, *_halves(seq), *_halves(ack), header_words << 12 | flags, WINDOW]
    tail = bytes(2) + options + text  # The urgent pointer comes first.
    source, target = _ends(clients["client_ip"], SERVER_IP, incoming)
    pseudo_header = [*_halves(source), *_halves(target), _TCP, 4 * header_words + len(text)]
    words.append(_checksum(pseudo_header + words, tail))
    return _frames(clients, _TCP, ip_id, words, tail, incoming)


def echo_frames(clients: NDArray[Any], *, incoming: bool) -> Frames:
    """An echo request from each client, or the reply to it."""
    kind = (_ECHO_REQUEST if incoming else _ECHO_REPLY) << 8
    tail = struct.pack(">HH", 1, 1) + bytes(range(32))  # Identifier, sequence number, data.
    return _frames(clients, _ICMP, 1, [kind, _checksum([kind], tail)], tail, incoming)


def _frames(
    clients: NDArray[Any],
    protocol: int,
    ip_id: Ints | int,
    words: list[ArrayLike],
    tail: bytes,
    incoming: bool,
) -> Frames:
    """The IP payload is the 16-bit `words`, which may vary, and then `tail`."""
    source, target = _ends(clients["client_ip"], SERVER_IP, incoming)
    ip_bytes = _IP_BYTES + 2 * len(words) + len(tail)
    ttl = _CLIENT_TTL if incoming else _SERVER_TTL
    before: list[ArrayLike] = [0x4500, ip_bytes, ip_id & 0xFFFF, _DONT_FRAGMENT, ttl << 8 | protocol]
    after = [*_halves(source), *_halves(target)]
    words = [*before, _checksum(before + after), *after, *words]

    link = (_SERVER_MAC + _ROUTER_MAC if incoming else _ROUTER_MAC + _SERVER_MAC) + _IPV4
    template = link + bytes(2 * len(words)) + tail
    data = np.tile(np.frombuffer(template[:LOGGED_BYTES], np.uint8), (len(clients), 1))
    columns = data[:, len(link) : len(link) + 2 * len(words)].view(">u2")
    for number, word in enumerate(words):
        columns[:, number] = word
    return Frames(data, len(template), incoming)


def _ends(client: Ints, server: int, incoming: bool) -> tuple[Ints | int, Ints | int]:
    return (client, server) if incoming else (server, client)


def _halves(value: Ints | int) -> tuple[ArrayLike, ArrayLike]:
    return value >> 16 & 0xFFFF, value & 0xFFFF


def _checksum(words: list[ArrayLike], tail: bytes = b"") -> Ints:
    total: Ints = np.asarray(np.frombuffer(tail + bytes(len(tail) % 2), ">u2").sum(dtype=np.int64))
    for word in words:
        total = total + np.asarray(word, np.int64)
    for _ in range(2):  # The first carry can carry again.
        total = (total >> 16) + (total & 0xFFFF)
    return 0xFFFF - total
