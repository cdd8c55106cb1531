"""The events in which a slice carries marks and their notes. `docs/export.md` has their layout.

They are the last of their file, so every other event keeps the index that it would have without them.
"""

from __future__ import annotations

import struct
import zlib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from decoders.base.arrays import Array
from decoders.base.errors import FileError
from decoders.base.problems import Problem
from navigator.index.timeline import Timeline
from navigator.system.own_events import OwnEvent

PROVIDER, PROVIDER_NAME = "b1c7a9e4-5d20-4f63-9c8b-3e6a41f0d275", "etwnav-marks"
"""Not the provider of `left_out`, all of whose events older versions read as gaps."""
FORMAT_VERSION = 1
MOST_MARKS = 10_000
MOST_NOTE_CHARACTERS = 10_000

_UINT32, _INT64, _HEX32, _HEX64, _COUNTED_UTF16 = 8, 9, 20, 21, 22
_FIELDS = {
    "Check": _HEX32,
    "Format": _UINT32,
    "Slice": _HEX64,
    "BeforeNs": _INT64,
    "EventCpu": _UINT32,
    "EventCrc": _HEX32,
    "Copy": _UINT32,
    "Note": _COUNTED_UTF16,
}
_CHECK, _BODY = struct.Struct("<I"), struct.Struct("<IQqIIIH")
_MARGIN_NS = 2
"""Times are rounded anew when a slice is opened beside other files."""


class _Mark(NamedTuple):
    slice_id: int
    before_ns: int
    cpu: int
    crc: int
    copy: int
    """How many records of that CPU with the same time and bytes precede it."""
    note: str


@dataclass
class CarriedMarks:
    notes: dict[int, str] = field(default_factory=dict)
    """By row."""
    slice_ids: dict[int, int] = field(default_factory=dict)
    """By the number of each file that carries marks: what tells it from its source and from other slices."""
    problems: list[Problem] = field(default_factory=list)


def carrier_types(timeline: Timeline) -> Array:
    return np.array([kind.provider == PROVIDER for kind in timeline.types])


def header_types(timeline: Timeline) -> Array:
    return np.array([(kind.kind, kind.group, kind.opcode) == ("kernel", 0, 0) for kind in timeline.types])


def mark_records(
    timeline: Timeline, kept: Array, marks: Sequence[tuple[int, str]], slice_id: int, ticks: int, at_ns: int
) -> Iterator[bytes]:
    """For marks on some of the rows that a slice keeps, of which `kept` is a mask."""
    event = OwnEvent(PROVIDER, PROVIDER_NAME, "Mark", _FIELDS)
    finder = _Finder(timeline)
    for row, note in marks:
        time_ns, (cpu, crc) = int(timeline.time_ns[row]), finder.key(row)
        copy = sum(bool(kept[other]) and other < row for other in finder.rows(time_ns, cpu, crc))
        text = note.encode("utf-16-le", "surrogatepass")
        body = _BODY.pack(FORMAT_VERSION, slice_id, at_ns - time_ns, cpu, crc, copy, len(text)) + text
        payload = _CHECK.pack(zlib.crc32(body)) + body
        yield event.record(ticks, payload)


def carried_marks(timeline: Timeline) -> CarriedMarks:
    """All that are readable. The others are counted by their cause."""
    found, faults = CarriedMarks(), Counter[str]()
    carriers = timeline.rows_of_types(carrier_types(timeline))
    finder = _Finder(timeline)
    for number in np.unique(timeline.file[carriers]).tolist():
        own = carriers[timeline.file[carriers] == number]
        name = timeline.files[number].short_name
        if len(own) > MOST_MARKS:
            faults[f"{name}: only the first {MOST_MARKS:,} are read"] = len(own) - MOST_MARKS
        for carrier in own[:MOST_MARKS].tolist():
            try:
                mark = _parsed(timeline.raw(carrier)[int(timeline.payload_at[carrier]) :])
                found.slice_ids.setdefault(number, mark.slice_id)
                alike = finder.rows(int(timeline.time_ns[carrier]) - mark.before_ns, mark.cpu, mark.crc)
                alike = [row for row in alike if timeline.file[row] == number]
                if len(alike) <= mark.copy:
                    raise FileError("the marked event is missing or has changed")
                found.notes[alike[mark.copy]] = mark.note
            except FileError as error:
                faults[f"{name}: {error}"] += 1
    found.problems = [Problem("carried_marks", count, cause) for cause, count in faults.items()]
    return found


def _parsed(payload: bytes) -> _Mark:
    body = payload[_CHECK.size :]
    if len(body) < _CHECK.size or _CHECK.unpack_from(payload) != (zlib.crc32(body),):
        raise FileError("the mark is damaged")
    if (version := _CHECK.unpack_from(body)[0]) != FORMAT_VERSION:
        raise FileError(f"the mark has format {version}, and this etwnav reads format {FORMAT_VERSION}")
    text = body[_BODY.size :]
    if len(body) < _BODY.size or _BODY.unpack_from(body)[-1] != len(text) or len(text) % 2:
        raise FileError("the mark is damaged")
    if len(note := text.decode("utf-16-le", "surrogatepass")) > MOST_NOTE_CHARACTERS:
        raise FileError(f"the note has over {MOST_NOTE_CHARACTERS:,} characters")
    return _Mark._make((*_BODY.unpack_from(body)[1:-1], note))


class _Finder:
    """Finds an event by its time, CPU and bytes. Those outlast damage to other buffers, as places do not."""

    def __init__(self, timeline: Timeline) -> None:
        self._timeline, self._is_header = timeline, header_types(timeline)
        self._at_times: dict[int, dict[tuple[int, int], list[int]]] = {}

    def key(self, row: int) -> tuple[int, int]:
        """The CPU and the CRC. Both are 0 for a log header, which a slice rewrites."""
        if self._is_header[self._timeline.type[row]]:
            return 0, 0
        return int(self._timeline.cpu[row]), zlib.crc32(self._timeline.raw(row))

    def rows(self, time_ns: int, cpu: int, crc: int) -> list[int]:
        if abs(time_ns) >= 2**62:
            return []
        if time_ns not in self._at_times:
            near = self._timeline.rows_between(time_ns - _MARGIN_NS, time_ns + _MARGIN_NS)
            by_key: dict[tuple[int, int], list[int]] = {}
            for row in range(near.start, near.stop):
                by_key.setdefault(self.key(row), []).append(row)
            self._at_times[time_ns] = by_key
        return self._at_times[time_ns].get((cpu, crc), [])
