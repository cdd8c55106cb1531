"""Addresses and ports as columns, of frames and of all that the sockets log."""

from __future__ import annotations

import numpy as np

from decoders.base.arrays import Array
from decoders.network.frames import TCP, UDP
from navigator.base.progress import Progress, silent
from navigator.base.series import texts_at
from navigator.index.payloads import FieldValues, Payloads
from navigator.system.network.building import entries_at, network_of
from navigator.system.network.layer import IN, OUT, PORT_BITS, PORT_MASK, NetworkLayer
from navigator.system.network.sockets import socket_types
from navigator.system.packets.frames import frame_columns


def address_columns(payloads: Payloads, name: str, progress: Progress = silent) -> list[FieldValues]:
    """One of FRAME_FIELDS. An event is in two of the columns where either of its ends counts."""
    import polars as pl

    found = frame_columns(payloads, name, progress)
    if not socket_types(payloads).any():
        return found
    network = network_of(payloads)
    at = np.flatnonzero(~network.events.is_frame)
    for numbers in _numbers(network, at, name):
        rows, numbers = network.events.row[at[numbers > 0]], numbers[numbers > 0]
        if name.endswith(".port"):
            found = [*found, (rows, pl.Series(numbers, dtype=pl.UInt64))]
        else:
            texts = [network.address_text(number) for number in range(1, len(network.addresses) + 1)]
            found = [*found, (rows, texts_at(texts, numbers - 1))]
    return found


def socket_values(payloads: Payloads, row: int, name: str) -> list[int] | list[str]:
    """What those columns have for one event that holds no frame."""
    at = entries_at(payloads, np.array([row]))
    if at[0] < 0:
        return []
    network = network_of(payloads)
    numbers = [int(each[0]) for each in _numbers(network, at, name) if each[0] > 0]
    return numbers if name.endswith(".port") else list(map(network.address_text, numbers))


def _numbers(network: NetworkLayer, at: Array, name: str) -> list[Array]:
    """Ports, or the numbers of addresses; 0 for none. Only an event that moves data has a sender."""
    events = network.events
    local, remote, direction = events.local[at], events.remote[at], events.direction[at]
    if name.endswith(".port"):
        is_wanted = events.protocol[at] == (TCP if name == "tcp.port" else UDP)
        return [np.where(is_wanted, ends & PORT_MASK, 0) for ends in (local, remote)]
    if name == "ip.addr":
        return [local >> PORT_BITS, remote >> PORT_BITS]
    ends = (local, remote) if name == "ip.src" else (remote, local)
    return [np.select([direction == OUT, direction == IN], ends) >> PORT_BITS]
