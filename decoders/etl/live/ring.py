"""The new buffers of a circular log. Each is copied, since the next lap writes over it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from itertools import chain
from typing import BinaryIO

import numpy as np

from decoders.base.arrays import Array
from decoders.base.problems import Problem
from decoders.etl.buffers import BUFFER, BufferHeader, find_buffers, parse_buffer_header
from decoders.etl.copies import CopyFile
from decoders.etl.layout import BUFFER_HEADER_SIZE, BUFFER_SEQUENCE, BUFFER_TIMESTAMP
from decoders.etl.live.settling import Settling
from decoders.etl.live.tail import Tail, read_at
from decoders.etl.live.torn import looks_torn
from decoders.etl.log_header import LogHeader

MOST_COPIED_BYTES = 1 << 30
"""Or two laps, if those are more."""
_SLOTS_A_LOOK = 2048
_LOOKS_A_SWEEP = 20


@dataclass(frozen=True)
class _Read:
    """The buffer that a slot held when it was last read."""

    raw_header: bytes
    header: BufferHeader
    start: int
    padding: bytes


@dataclass(frozen=True)
class _Doubted:
    """A buffer that may be unfinished."""

    raw_header: bytes
    before: bytes | None
    settling: Settling


class Ring(Tail):
    """A slot is a buffer's place in the file. Windows fills them in turn, and starts again at slot 1.

    It writes one buffer at a time. So of a run of changed slots, only the last can be unfinished.
    """

    copy_file: CopyFile

    def __init__(self, name: str, buffer_size: int, clock: Callable[[], float]) -> None:
        super().__init__(name, buffer_size, buffer_size, clock)
        self.copy_file, self._clock = CopyFile(), clock
        self._read: dict[int, _Read] = {}
        self._doubted: dict[int, _Doubted] = {}
        self._last_slot = self._looks = 0
        self._saw_first_lap = False
        self._missed: list[Problem] = []

    @property
    def problems(self) -> list[Problem]:
        return [*self._problems, *self._missed]

    @property
    def is_overfull(self) -> bool:
        return self._next_start > max(MOST_COPIED_BYTES, 2 * len(self._read) * self.buffer_size)

    def has_all(self, size: int, log: LogHeader) -> bool:
        return True

    def take(self, file: BinaryIO, size: int, log: LogHeader) -> Array:
        slots = size // self.buffer_size - 1
        new = self._new_headers(file, slots, is_sweep=log.is_closed or self._looks % _LOOKS_A_SWEEP == 0)
        if not self._looks:
            self._saw_first_lap = not 0 < log.max_file_bytes < (len(new) + 2) * self.buffer_size
        self._looks += 1
        # With no slot as it was, nothing says where the writer is, or what it wrote over.
        is_lost = bool(new) and all(slot in new for slot in chain(self._doubted, self._read))
        if is_lost and (self._read or self._doubted) and self._has_gap(new):
            self._missed = [Problem("overwritten", 1, "perhaps: it went right round between two reads")]
        ends = [slot for slot in new if slot % slots + 1 not in new]
        if is_lost:
            ends += [_latest(new, BUFFER_SEQUENCE), _latest(new, BUFFER_TIMESTAMP)]
        earlier = {slot: each for slot, each in self._doubted.items() if slot not in new}
        self._doubted = {} if new else earlier
        for slot in ends:
            self._doubt(slot, new[slot], None if is_lost else self._before(slot))
        self._last_slot = ends[-1] if ends else self._last_slot
        headers = {slot: each.raw_header for slot, each in earlier.items()}
        # In the order of writing. The first look keeps the file's, where the scan sees that it wrapped.
        oldest = self._last_slot + 1 if self._looks > 1 else 1
        headers |= sorted(new.items(), key=lambda item: (item[0] - oldest) % slots)
        rows = [self._take_slot(file, slot, raw, log, is_lost) for slot, raw in headers.items()]
        found = np.array(list(filter(None, rows)), BUFFER)
        self.is_waiting = bool(self._doubted)
        self.count += len(found)
        return found

    def _doubt(self, slot: int, raw: bytes, before: bytes | None) -> None:
        self._doubted[slot] = _Doubted(raw, before, Settling(self._clock))

    def _take_slot(
        self, file: BinaryIO, slot: int, raw: bytes, log: LogHeader, is_lost: bool
    ) -> tuple[int, ...] | None:
        data = read_at(file, slot * self.buffer_size, self.buffer_size)
        header = parse_buffer_header(raw, self.buffer_size)
        # The header is written first, so one that stands vouches for all that was read before.
        if not header or len(data) < header.filled or read_at(file, slot * self.buffer_size, len(raw)) != raw:
            return None
        filled, doubted = data[: header.filled], self._doubted.get(slot)
        if not log.is_closed and (doubted or is_lost):
            if looks_torn(filled, log):
                self._doubt(slot, raw, doubted.before if doubted else None)
                return None
            if doubted and not doubted.settling.is_whole(data, header.filled, doubted.before, is_final=False):
                return None
        self._doubted.pop(slot, None)
        return self._copy(slot, header, filled, data[-1:])

    def take_rest(self, file: BinaryIO, size: int, log: LogHeader) -> Array:
        self._problems = find_buffers(file, size, log, self.name)[1]
        if self._saw_first_lap and not self._problems and log.buffers_written >= self.count:
            missed = log.buffers_written - self.count
            detail = f"{missed:,} of {log.buffers_written:,}"
            self._missed = [Problem("overwritten", missed, detail)] if missed else []
        return np.zeros(0, BUFFER)

    def drop_overwritten(self) -> Array:
        """Starts a new copy of just the buffers that the file still holds, and gives their rows."""
        old, self.copy_file, self._next_start = self.copy_file, CopyFile(), self.buffer_size
        rows = [
            self._copy(slot, each.header, old.read(each.start, each.header.filled), each.padding)
            for slot, each in sorted(self._read.items(), key=lambda item: item[1].start)
        ]
        return np.array(rows, BUFFER)

    def _new_headers(self, file: BinaryIO, slots: int, *, is_sweep: bool) -> dict[int, bytes]:
        """By slot, from the one after the last that was written."""
        found = {}
        for step in range(slots if is_sweep else min(slots, _SLOTS_A_LOOK)):
            slot = (self._last_slot + step) % slots + 1
            raw = read_at(file, slot * self.buffer_size, BUFFER_HEADER_SIZE)
            known = self._doubted.get(slot) or self._read.get(slot)
            if known and raw == known.raw_header:
                continue
            if (header := parse_buffer_header(raw, self.buffer_size)) and not header.compressed:
                found[slot] = raw
        return found

    def _has_gap(self, new: dict[int, bytes]) -> bool:
        """Whether these are more than just the next lap."""
        stamps = [_word(raw, BUFFER_TIMESTAMP) for raw in new.values()]
        last_read = max((_word(each.raw_header, BUFFER_SEQUENCE) for each in self._read.values()), default=0)
        first_new = min(_word(raw, BUFFER_SEQUENCE) for raw in new.values())
        return bool(self._doubted) or stamps != sorted(stamps) or first_new > last_read + 1

    def _before(self, slot: int) -> bytes:
        if not (old := self._read.get(slot)):
            return bytes(self.buffer_size)
        return self.copy_file.read(old.start, old.header.filled).ljust(self.buffer_size, old.padding)

    def _copy(self, slot: int, header: BufferHeader, data: bytes, padding: bytes) -> tuple[int, ...]:
        start = self._next_start
        self.copy_file.write(start, data)
        self._next_start += (len(data) + 7) & ~7
        self._read[slot] = _Read(data[:BUFFER_HEADER_SIZE], header, start, padding)
        return (slot * self.buffer_size, len(data), len(data), start, 0, header.cpu, False, False)


def _latest(headers: dict[int, bytes], field_at: int) -> int:
    return max(reversed(headers), key=lambda slot: _word(headers[slot], field_at))


def _word(raw_header: bytes, at: int) -> int:
    return int.from_bytes(raw_header[at : at + 8], "little", signed=True)
