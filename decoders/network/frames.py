"""Network frames: where their layers lie, for many at once.

A capture keeps only the first bytes of a frame (128 by default), so every layer may be cut or missing.
"""

from __future__ import annotations

import ipaddress
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from decoders.base.arrays import Array
from decoders.schemas.locate import gather

# The layer at which a frame starts, numbered as in PKTMON_PACKET_TYPE.
UNKNOWN, ETHERNET, WIFI, RAW_IP, RAW_TCP, RAW_UDP, RAW_ARP, RAW_ICMP = 0, 1, 2, 3, 5, 6, 7, 8

IPV4, ARP, IPV6, EAPOL = 0x0800, 0x0806, 0x86DD, 0x888E
ICMP, TCP, UDP, ICMP6 = 1, 6, 17, 58

_VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
_MAX_VLAN_TAGS, _MAX_EXTENSIONS = 4, 8
_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _OPTIONS = 0, 43, 44, 51, 60
_SNAP = 0xAAAA03
_ARP_FOR_IPV4 = 0x0800_06_04
"""The protocol, and the sizes of its two kinds of address."""
_ETHERNET_HEADER = 14
MIN_ETHERNET_BODY = 46
"""A shorter one is padded on the wire."""
ETHER_TYPES = {IPV4: "IPv4", IPV6: "IPv6", ARP: "ARP", EAPOL: "EAPOL", 0x88CC: "LLDP", 0x88D9: "LLTD"}


@dataclass(frozen=True)
class Frames:
    """Frame `i` is `data[starts[i] : starts[i] + sizes[i]]`, of a packet of `original[i]` bytes."""

    data: Array
    starts: Array
    sizes: Array
    original: Array
    medium: Array
    vlan: Array
    """The VLAN that was logged beside the frame, or -1."""
    length_unknown: Array
    """Whether the frame was cut from a packet of unknown length. `original` is then the frame's size."""

    def part(self, which: Array) -> Frames:
        columns = (self.starts, self.sizes, self.original, self.medium, self.vlan, self.length_unknown)
        return Frames(self.data, *(column[which] for column in columns))

    def __iter__(self) -> Iterator[bytes]:
        view = self.data.data
        for start, size in zip(self.starts.tolist(), self.sizes.tolist(), strict=True):
            yield bytes(view[start : start + size])

    def number(self, offsets: Array | int, width: int) -> Array:
        """The big-endian number at an offset in each frame; -1 past its end or for a negative offset."""
        inside: Array = (self.sizes >= offsets + width) & (offsets >= 0)
        if width == 3:
            return np.where(inside, self.number(offsets, 2) << 8 | self.number(offsets + 2, 1), -1)
        if not inside.any():
            return np.full(len(inside), -1, np.int64)
        values = gather(self.data, np.where(inside, self.starts + offsets, 0), f">u{width}")
        return np.where(inside, values.astype(np.int64), -1)


class Layers:
    """An array for each attribute, with -1 for what a frame lacks. Offsets count from the frame's start."""

    def __init__(self, frames: Frames) -> None:
        self.frames = frames
        self.ether_type, self.network, self.vlan = _link_layer(frames)
        number, at = frames.number, self.network
        version = number(at, 1) >> 4
        v4 = (self.ether_type == IPV4) & (version == 4) & (number(at, 1) & 15 >= 5)
        v6 = (self.ether_type == IPV6) & (version == 6)
        self.address_size = np.select([v4, v6], [4, 16], 0)
        self.source, self.destination = (
            np.where((offset >= 0) & (offset + self.address_size <= frames.sizes), offset, -1)
            for offset in (
                np.select([v4, v6], [at + 12, at + 8], -1),
                np.select([v4, v6], [at + 16, at + 24], -1),
            )
        )

        bare = [frames.medium == medium for medium in (RAW_TCP, RAW_UDP, RAW_ICMP)]
        protocol = np.select([v4, v6, *bare], [number(at + 9, 1), number(at + 6, 1), TCP, UDP, ICMP], -1)
        transport = np.select([v4, v6, protocol >= 0], [at + (number(at, 1) & 15) * 4, at + 40, 0], -1)
        transport[v4 & (number(at + 6, 2) & 0x1FFF != 0)] = -1
        self.protocol, self.transport = _past_extensions(frames, v6, protocol, transport)
        """A later fragment of a datagram has a protocol, but no transport header."""
        # With segmentation offload the adapter fills the length in, and the capture sees zero.
        length = np.select([v4, v6], [number(at + 2, 2), number(at + 4, 2)], 0)
        self.end = np.select(
            [length > 0, frames.length_unknown], [at + length + 40 * v6, -1], frames.original
        )

    def port(self, protocol: int, *, destination: bool) -> Array:
        has_ports = (self.protocol == protocol) & (self.transport >= 0)
        return self.frames.number(np.where(has_ports, self.transport + 2 * destination, -1), 2)


def with_true_media(frames: Frames) -> Frames:
    """Windows labels a frame by its adapter or edge, which a filter's frames need not match.

    A label stands unless the bytes do not bear it out, and do bear out another.
    """
    tests = {WIFI: _is_wifi_data, ETHERNET: _is_ethernet, RAW_IP: _is_ip}
    medium, doubtful = frames.medium.copy(), frames.medium == UNKNOWN
    for label, test in tests.items():
        if len(labelled := np.flatnonzero(medium == label)):
            doubtful[labelled] = ~test(frames.part(labelled))
    for label, test in tests.items():
        if len(at := np.flatnonzero(doubtful)):
            found = at[test(frames.part(at))]
            medium[found], doubtful[found] = label, False
    # The low bits of 802.11's first byte are its version, 0. In Ethernet they mark a broadcast or multicast.
    medium[doubtful & (medium == WIFI) & (frames.number(0, 1) & 3 != 0) & (frames.sizes > 0)] = ETHERNET
    return replace(frames, medium=medium)


def _wifi_header_size(frames: Frames) -> Array:
    flags, has_qos = frames.number(1, 1), frames.number(0, 1) & 0x80 != 0
    qos_size = np.where(flags & 0x80 != 0, 6, 2)
    return np.where(flags & 3 == 3, 30, 24) + np.where(has_qos, qos_size, 0)


def _is_wifi_data(frames: Frames) -> Array:
    is_data: Array = frames.number(0, 1) & 0x0F == 0x08
    return is_data & (frames.number(_wifi_header_size(frames), 3) == _SNAP)  # type: ignore[no-any-return]


def _is_ethernet(frames: Frames) -> Array:
    """Bare IP has its source address where the EtherType would be, so a known type alone proves little."""
    fits = _has_ether_type(frames)
    if len(both := np.flatnonzero(fits & _has_ip_header(frames))):
        fits[both] = _holds_packet(frames.part(both))
    return fits


def _is_ip(frames: Frames) -> Array:
    return _has_ip_header(frames) & ~_is_ethernet(frames)


def _holds_packet(frames: Frames) -> Array:
    """Whether frames, read as Ethernet, hold ARP for IPv4, or an IP packet of the right length."""
    layers = Layers(replace(frames, medium=np.full(len(frames.medium), ETHERNET)))
    padded = (layers.end < frames.original) & (frames.original <= layers.network + MIN_ETHERNET_BODY)
    is_ip = (layers.address_size > 0) & ((layers.end == frames.original) | padded | frames.length_unknown)
    is_arp: Array = (layers.ether_type == ARP) & (frames.number(layers.network + 2, 4) == _ARP_FOR_IPV4)
    return is_ip | is_arp  # type: ignore[no-any-return]


def _has_ether_type(frames: Frames) -> Array:
    ether_type, first = frames.number(12, 2), frames.number(_ETHERNET_HEADER, 1)
    fits: Array = np.select(
        [ether_type == IPV4, ether_type == IPV6, ether_type <= 1500],
        [
            first >> 4 == 4,
            first >> 4 == 6,
            (ether_type > 0) & (ether_type == frames.original - _ETHERNET_HEADER),
        ],
        np.isin(ether_type, (*ETHER_TYPES, *_VLAN_TAGS)),
    )
    return fits


def _has_ip_header(frames: Frames) -> Array:
    """By the version, and a length that is the packet's own."""
    first, original = frames.number(0, 1), frames.original
    v4, v6 = (first >> 4 == 4) & (first & 15 >= 5), first >> 4 == 6
    length = np.where(v4, frames.number(2, 2), frames.number(4, 2))
    offloaded = (length == 0) & (frames.number(np.where(v4, 9, 6), 1) == TCP)
    length = np.where(v6, length + 40, length)
    padded = (length >= 20) & (length < original) & (original == MIN_ETHERNET_BODY)
    return (v4 | v6) & ((length == original) | offloaded | padded)  # type: ignore[no-any-return]


def with_ip_lengths(frames: Frames) -> Frames:
    """Where a cut frame's length was not logged, it is its link header and the length in its IP header."""
    if not frames.length_unknown.any():
        return frames
    end = Layers(frames).end
    found = frames.length_unknown & (end >= 0)
    return replace(
        frames,
        original=np.where(found, np.maximum(end, frames.sizes), frames.original),
        length_unknown=frames.length_unknown & ~found,
    )


def _link_layer(frames: Frames) -> tuple[Array, Array, Array]:
    """The EtherType, the offset of what it names, and the outermost VLAN."""
    number, medium = frames.number, frames.medium
    first = number(0, 1)
    type_at = np.where(medium == ETHERNET, 12, -1)
    if (medium == WIFI).any():
        type_at = np.where((medium == WIFI) & _is_wifi_data(frames), _wifi_header_size(frames) + 6, type_at)
    ether_type, vlan = number(type_at, 2), np.full(len(medium), -1)
    for _ in range(_MAX_VLAN_TAGS):
        tagged = np.isin(ether_type, _VLAN_TAGS)
        if not tagged.any():
            break
        tag = number(type_at + 2, 2)
        vlan = np.where(tagged & (vlan < 0) & (tag >= 0), tag & 0xFFF, vlan)
        type_at = type_at + 4 * tagged
        ether_type = number(type_at, 2)
    raw = medium == RAW_IP
    ether_type = np.select(
        [raw & (first >> 4 == 4), raw & (first >> 4 == 6), medium == RAW_ARP], [IPV4, IPV6, ARP], ether_type
    )
    network = np.select([ether_type < 0, type_at < 0], [-1, 0], type_at + 2)
    return ether_type, network, np.where(vlan < 0, frames.vlan, vlan)


def _past_extensions(frames: Frames, v6: Array, protocol: Array, at: Array) -> tuple[Array, Array]:
    for _ in range(_MAX_EXTENSIONS):
        more = (
            v6 & (at >= 0) & np.isin(protocol, (_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _OPTIONS))
        )
        if not more.any():
            break
        units, is_fragment = frames.number(at + 1, 1), protocol == _FRAGMENT
        size = np.select([is_fragment, protocol == _AUTHENTICATION], [8, (units + 2) * 4], (units + 1) * 8)
        lost = (units < 0) | (is_fragment & (frames.number(at + 2, 2) >> 3 != 0))
        protocol = np.where(more, frames.number(at, 1), protocol)
        at = np.where(more, np.where(lost, -1, at + size), at)
    return protocol, at


def address_text(raw: bytes) -> str:
    return str(ipaddress.ip_address(raw))
