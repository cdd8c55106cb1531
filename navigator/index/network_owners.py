"""Gives Kernel-Network's events to the process that owns the socket.

Their header names whichever thread the packet interrupted. The owner's ID opens the payload.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from decoders.base.arrays import narrow
from decoders.etl.columns import Scan, ThreadNumbers
from decoders.etl.layout import NO_ID
from decoders.etl.reader import RecordReader
from decoders.schemas.locate import gather

_KERNEL_NETWORK = "7dd42a49-5329-4832-8dfd-43d979153a88"
_WITH_OWNER = (*range(10, 17), 18, *range(26, 33), 34, 42, 43, 58, 59)
_PID_BYTES = 4


def with_socket_owners(scan: Scan, reader: RecordReader) -> Scan:
    has_owner = np.array([kind.provider == _KERNEL_NETWORK and kind.id in _WITH_OWNER for kind in scan.types])
    if not has_owner.any():
        return scan
    events, numbers = scan.events, ThreadNumbers.of(scan.threads)
    thread = events.thread.astype(np.int32)
    rows = np.flatnonzero(has_owner[events.type])
    rows = rows[events.size[rows].astype(np.int64) - events.payload_at[rows] >= _PID_BYTES]
    rows = rows[np.argsort(events.position[rows])]
    for part, data, starts in reader.chunks(events.position[rows]):
        own = rows[part]
        owners = gather(data, starts + events.payload_at[own], "<u4")
        # An event's thread must be one of its process.
        thread[own] = numbers.add(owners, np.where(scan.pid[own] == owners, scan.tid[own], NO_ID))
    return replace(scan, events=replace(events, thread=narrow(thread)), threads=numbers.ids)
