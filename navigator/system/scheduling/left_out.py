"""The event in which a slice says where it left context switches out.

Without it, a thread would seem to run, or to wait, from one kept switch to the next.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from decoders.base.arrays import Array
from decoders.base.tables import array_record
from navigator.index.timeline import Timeline
from navigator.system.own_events import OwnEvent

PROVIDER, PROVIDER_NAME = "6f0e1c52-93b4-4d7a-8a31-e7a5d0c4b912", "etwnav"
GAP = np.dtype([("after_ns", "<i8"), ("id", "<u4"), ("is_thread", "<u4")])
"""A moment, counted from the event, in a stretch that lacks the switches of this CPU or TID."""
_BINARY, _LENGTH_BYTES = 14, 2
_GAPS_AN_EVENT = 3000


@array_record
class Gaps:
    row: Array
    """The event that tells of it."""
    time_ns: Array
    id: Array
    is_thread: Array


def gap_records(ticks: int, gaps: Array) -> Iterator[bytes]:
    event = OwnEvent(PROVIDER, PROVIDER_NAME, "SwitchesLeftOut", {"Gaps": _BINARY})
    for start in range(0, len(gaps), _GAPS_AN_EVENT):
        data = gaps[start : start + _GAPS_AN_EVENT].tobytes()
        payload = len(data).to_bytes(_LENGTH_BYTES, "little") + data
        yield event.record(ticks, payload)


def gap_rows(timeline: Timeline) -> Array:
    return timeline.rows_of_types(np.array([kind.provider == PROVIDER for kind in timeline.types]))


def logged_gaps(timeline: Timeline) -> Gaps:
    rows, parts = gap_rows(timeline), [np.zeros(0, GAP)]
    for row in rows.tolist():
        data = timeline.raw(row)[int(timeline.payload_at[row]) + _LENGTH_BYTES :]
        parts.append(np.frombuffer(data, GAP, len(data) // GAP.itemsize))
    found, rows = np.concatenate(parts), np.repeat(rows, [len(part) for part in parts[1:]])
    return Gaps(rows, timeline.time_ns[rows] + found["after_ns"], found["id"], found["is_thread"] != 0)
