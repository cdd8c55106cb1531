"""The table that the readers of frames and of socket events fill."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from decoders.base.arrays import Array
from decoders.base.intern import Interner
from decoders.schemas.locate import gather
from navigator.index.timeline import Timeline
from navigator.system.network.layer import PORT_BITS, Action, NetworkEvents

_MAPPED_IPV4 = 0xFFFF << 16
"""In the second little-endian word of an address, below the four bytes of IPv4."""

RawEnds = tuple[Array, Array]
"""Addresses as pairs of words, and ports."""


def raw_addresses(data: Array, starts: Array, sizes: Array) -> Array:
    """Of 4 or 16 bytes. Any other size gives zeros, as do 0.0.0.0 and ::, which stand for any address."""
    words = np.zeros((len(starts), 2), np.uint64)
    long, short = np.flatnonzero(sizes == 16), np.flatnonzero(sizes == 4)
    words[long] = gather(data, starts[long], "V16").view(np.uint64).reshape(-1, 2)
    words[short, 1] = gather(data, starts[short], "<u4").astype(np.uint64) << np.uint64(32) | _MAPPED_IPV4
    words[(words[:, 0] == 0) & (words[:, 1] == _MAPPED_IPV4)] = 0
    return words


class Reading:
    """`events`, with the columns that are needed only until each event has its connection."""

    def __init__(self, timeline: Timeline, rows: Array) -> None:
        def zeros(dtype: type) -> Array:
            return np.zeros(len(rows), dtype)

        self.timeline = timeline
        self.events = NetworkEvents(
            row=rows.astype(np.int32),
            source=zeros(np.uint8),
            action=zeros(np.uint8),
            direction=zeros(np.uint8),
            protocol=zeros(np.uint8),
            local=zeros(np.int64),
            remote=zeros(np.int64),
            size=zeros(np.uint32),
            seq=zeros(np.uint32),
            ack=zeros(np.uint32),
            flags=zeros(np.uint8),
            place=np.full(len(rows), -1, np.int32),
            gives_ends=zeros(np.bool_),
            connection=np.full(len(rows), -1, np.int32),
        )
        self.pid = zeros(np.uint32)
        """The socket's owner, where the event names it."""
        self.handle = zeros(np.uint64)
        """What the provider knows the socket or the request by."""
        self.listener = zeros(np.uint64)
        """For an accept, the handle of the listening socket."""
        self.is_new_handle = zeros(np.bool_)
        self.is_guess = zeros(np.bool_)
        self.addresses = Interner()

    def fill(self, at: Array, columns: Mapping[str, Array | RawEnds | int]) -> None:
        """Each key names a column of `events`, or one of the others."""
        for name, values in columns.items():
            column = getattr(self.events if hasattr(self.events, name) else self, name)
            column[at] = self._ends(*values) if isinstance(values, tuple) else values

    def _ends(self, addresses: Array, ports: Array) -> Array:
        numbers = self.addresses.add_columns(addresses).astype(np.int64) + 1
        return np.asarray(numbers << PORT_BITS | ports)

    def machine(self, at: Array) -> Array:
        return self.timeline.machine(self.events.row[at])

    def time_ns(self, at: Array) -> Array:
        return self.timeline.time_ns[self.events.row[at]]

    def doing(self, *actions: Action) -> Array:
        return np.isin(self.events.action, actions, kind="table")

    def numbered(self, at: Array, first: Array, second: Array | int = 0) -> Array:
        """A number from 0 up for each machine, protocol and pair of ends, in order of first appearance."""
        scope = self.machine(at) << 8 | self.events.protocol[at]
        return Interner().add(first | (scope & 0xFFFF) << 47, second | (scope >> 16) << 47 | 1 << 62)
